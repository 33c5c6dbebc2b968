"""A catalog's items in Redis, and each worker's copy of them."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.api import Experiment, LocalApi
from tests.support.redis_servers import RedisServer
from upperhand.store import layout
from upperhand.store.catalog import payloads, rows, sample


def names(decisions):
    return {each["arm"] for each in decisions}


def catalog(api, items=(), **settings):
    experiment = api.create([], catalog=True, **settings)
    experiment.patch(items)
    return experiment


def fields(experiment, letters):
    stored = experiment.api.store.backend.call("HKEYS", layout.key(experiment.name))
    return [field for field in stored if chr(field[0]) in letters]


def test_a_catalogs_items_come_only_from_patch(api):
    experiment = catalog(api, [{"name": "a", "payload": {"n": 1}}])
    definition = api.ok("GET", experiment.path)
    assert (definition["arms"], definition["policy"]) == ([], {"name": "contextual"})
    api.ok("PUT", experiment.path, definition | {"holdout": 0.0, "floor": 0.1})
    decision = experiment.select(user_id="u")
    assert (decision["arm"], decision["payload"], "position" in decision) == ("a", {"n": 1}, False)
    assert experiment.reward("u") == "counted"
    assert experiment.arms()["a"]["reward_sum"] == experiment.column("reward_sum")["a"] == 1
    assert api.ok("GET", "/experiments")["experiments"][0]["arms"] == 1
    assert experiment.try_put(["a"]).refusal == (409, "conflict")
    assert api.send("POST", f"{experiment.path}/pin", {"arm": "a"}).refusal == (409, "conflict")
    experiment.act("pause")
    assert [(d["reason"], d["decision_id"]) for d in experiment.rank(2)] == [("paused", None)]


@pytest.mark.parametrize(
    "setting",
    [{"arms": ["a"]}, {"policy": "ucb1"}, {"segments": ["s"]}, {"finish": {"on_winner": True}}],
)
def test_a_setting_that_a_catalog_cannot_honour_is_refused_by_name(local, setting):
    reply = local.send("PUT", "/experiments/news", {"catalog": True, **setting})
    assert reply.refusal == (400, "invalid_request")
    assert f"`{next(iter(setting))}`" in reply.json["detail"]


def test_every_worker_serves_exactly_the_live_items_through_random_changes(local, redis_url):
    rng, experiment, live = random.Random(0), catalog(local), {}
    with LocalApi(redis_url) as other:
        workers = [experiment, Experiment(other, experiment.name)]
        for step in range(120):
            some = rng.sample([f"item-{n}" for n in range(40)], rng.randrange(12))
            put = {name: rng.randrange(3) for name in some[::2]}
            arms = [{"name": n, "payload": step, "features": {"kind": k}} for n, k in put.items()]
            rng.choice(workers).patch(arms, some[1::2])
            live = {n: v for n, v in live.items() if n not in some}
            live |= {name: (kind, step) for name, kind in put.items()}
            if step % 40 == 39:
                rng.choice(workers).act("reset")
                local.upkeep()
            ranking = rng.choice(workers).rank(100, filter={"kind": step % 3})
            expected = {name: at for name, (kind, at) in live.items() if kind == step % 3}
            assert {each["arm"]: each["payload"] for each in ranking} == expected
        assert workers[0].arms() == workers[1].arms()
        assert workers[0].arms().keys() == live.keys()


def test_an_item_that_is_removed_while_a_worker_chooses_is_not_logged(local, monkeypatch):
    experiment = catalog(local, ["gone", "kept"])
    replica = local.store.catalogs.replica(experiment.name)
    follow = replica.follow

    def follow_then_lose_one(*arguments, **options):
        done = follow(*arguments, **options)
        rows.change(
            local.store.backend, local.store.experiments.load(experiment.name), [], ["gone"]
        )
        return done

    monkeypatch.setattr(replica, "follow", follow_then_lose_one)
    assert names(experiment.rank(2)) == names(experiment.log()) == {"kept"}


def test_storage_is_freed_once_an_items_decisions_expire(api):
    expiry = (datetime.now(UTC) + timedelta(seconds=50)).isoformat()
    items = ["removed", "back", "never shown", {"name": "expiring", "expires_at": expiry}]
    experiment = catalog(api, items, retention_seconds=100, reward={"window_seconds": 100})
    shown = experiment.rank(3, exclude=["never shown"], request_id="r")
    experiment.patch(remove=["removed", "back", "never shown"])
    experiment.patch(["back"])
    api.advance(60)
    assert names(experiment.rank(3, preview=True)) == {"back"}
    api.upkeep()
    assert experiment.rank(3, exclude=["never shown"], request_id="r") == shown
    assert {each["result"] for each in experiment.rewards(shown)} == {"counted"}
    assert names(experiment.log()) == {"removed", "back", "expiring"}
    assert len(fields(experiment, "I")) == 3
    api.advance(60)
    api.upkeep()
    assert len(fields(experiment, "IJN")) == 3
    assert {name: arm["rewards"] for name, arm in experiment.arms().items()} == {"back": 1}


def test_a_reset_keeps_the_items_and_nothing_else(api):
    experiment = catalog(api, "abc")
    before = experiment.rank(3, user_id="u", context={"city": "Oslo"})
    experiment.rewards(before)
    assert experiment.act("reset")["total_pulls"] == 0
    api.upkeep()
    assert (experiment.log(), fields(experiment, "dx")) == ([], [])
    assert experiment.try_reward(before[0]).refusal == (410, "decision_expired")
    experiment.rank(3)
    assert {(arm["pulls"], arm["rewards"]) for arm in experiment.arms().values()} == {(1, 0)}
    assert experiment.results()["total_pulls"] == 3


def test_a_worker_notices_that_redis_has_gone_back_in_time(local):
    experiment, call = catalog(local, "ab"), local.store.backend.call
    key = layout.key(experiment.name)
    earlier = call("DUMP", key)
    experiment.patch(["lost"])
    assert names(experiment.rank(9)) == {"a", "b", "lost"}
    call("RESTORE", key, 0, earlier, "REPLACE")
    experiment.patch(["c", "d"])
    assert names(experiment.rank(9)) == set("abcd")
    assert {arm["pulls"] for arm in experiment.stats()["arms"]} == {1}


def test_a_full_catalog_refuses_the_whole_patch(local, monkeypatch):
    monkeypatch.setattr(rows, "MAX_ITEMS", 3)
    expiry = (datetime.now(UTC) + timedelta(seconds=50)).isoformat()
    experiment = catalog(local, ["a", "b", {"name": "c", "expires_at": expiry}])
    assert experiment.try_patch(["d", "e"], ["a"]).refusal == (409, "conflict")
    assert [*experiment.arms()] == ["a", "b", "c"]
    local.advance(60)
    assert experiment.patch(["d", "e"], ["a"])["arms"] == 3


def test_payloads_that_a_worker_cannot_hold_are_served_all_the_same(local, monkeypatch):
    monkeypatch.setattr(payloads, "_MOST_BYTES", 200_000)
    experiment = catalog(local, [{"name": f"n{n}", "payload": f"n{n}" * 20_000} for n in range(50)])
    assert all(each["payload"] == each["arm"] * 20_000 for each in experiment.rank(50))
    assert len(experiment.arms()) == 50


def test_pages_of_arms_follow_on_and_can_be_searched(local):
    experiment = catalog(local, [f"Story {n:03}" for n in range(250)])
    page = local.ok("GET", f"{experiment.path}/arms")
    assert (len(page["arms"]), page["next"]) == (100, "Story 099")
    page = local.ok("GET", f"{experiment.path}/arms?search=story+24&after=Story+247&limit=2")
    assert ([arm["name"] for arm in page["arms"]], page["next"]) == (
        ["Story 248", "Story 249"],
        None,
    )


def test_without_redis_a_ranking_falls_back_to_good_items_within_the_filter():
    with RedisServer() as server:
        api = LocalApi(server.url)
        items = [{"name": f"n{n}", "features": {"odd": n % 2 == 1}} for n in range(20)]
        experiment = catalog(api, items)
        for _ in range(10):
            experiment.rewards(
                [each for each in experiment.rank(20) if each["arm"] in ("n3", "n4")]
            )
        experiment.stats()
    with api:
        ranking = experiment.rank(3, filter={"odd": True}, exclude=["n19"])
    assert (ranking[0]["arm"], {each["reason"] for each in ranking}) == ("n3", {"fallback"})
    assert names(ranking) <= {f"n{n}" for n in range(1, 19, 2)}


def test_a_sample_spans_the_log_keeps_contexts_with_their_slots_and_is_bounded(local, monkeypatch):
    monkeypatch.setattr(sample, "MAX_DECISIONS", 400)
    monkeypatch.setattr(sample, "_PIECE", 50)
    experiment = catalog(local, "abcdefg")
    call = {"experiment": experiment.name, "count": 3}
    calls = [
        call | {"context": {"page": n}, "eligible": [*"abcdefg"[n % 5 :][:3]]} for n in range(500)
    ]
    local.ok("POST", "/rank/batch", {"requests": calls})
    view = local.store.experiments.view(experiment.name)
    read = sample.read_sample(local.store.backend, view)
    pages = [read.context_of(ranking)["page"] for ranking in read.rankings]
    assert all(1 <= item - page % 5 <= 3 for item, page in zip(read.items, pages, strict=True))
    assert (pages == sorted(pages), pages[0], pages[-1]) == (True, 0, 499)
    assert 380 <= len(pages) <= 400
    monkeypatch.setattr(sample, "_CONTEXT_BYTES", 150)
    assert len(sample.read_sample(local.store.backend, view).items) <= 100
