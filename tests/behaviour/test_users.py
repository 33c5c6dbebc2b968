"""Aliases, lookup, erasure and deferred selects."""

import pytest

from tests.support.api import LocalApi
from upperhand.store.redis.backend import Unavailable

SHOP = {"reward": {"event": "purchase", "max": 500, "window_seconds": 100}}


def everything_stored(api):
    redis, words = api.store.backend.client, []
    for key in api.store.backend.scan("*"):
        is_hash = redis.type(key) == b"hash"
        words += sum(redis.hgetall(key).items(), ()) if is_hash else redis.zrange(key, 0, -1)
    return b"\n".join(words)


def look_up(api, user):
    return api.ok("POST", "/users/lookup", {"user_id": user})


def test_a_guest_who_logs_in_keeps_their_arm_in_every_experiment(api):
    before = api.create(**SHOP)
    before.select()
    seen = before.select(user_id="guest")
    assert api.alias("ann", "guest").json == {"result": "linked"}
    assert api.alias("ann", "guest").json == {"result": "duplicate"}
    assert before.select(user_id="ann") == seen | {"reason": "sticky"}
    after = api.create(**SHOP)
    first = after.select(user_id="ann")
    assert after.select(user_id="guest") == first | {"reason": "sticky"}
    assert api.track("ann", "purchase", 5) == {before.name: "counted", after.name: "counted"}
    assert api.alias("bob", "guest").refusal == (409, "conflict")


def test_where_both_have_an_arm_the_users_stands_and_an_event_counts_once(api):
    experiment = api.create(**SHOP)
    own, guest = experiment.selects([{"user_id": "ann"}, {"user_id": "guest"}])
    api.track("guest", "purchase", 30, event_id="order")
    api.advance(10)
    api.alias("ann", "guest")
    assert experiment.select(user_id="guest")["decision_id"] == own["decision_id"]
    assert api.track("ann", "purchase", 30, event_id="order") == {experiment.name: "duplicate"}
    api.track("guest", "purchase", 1, event_id="as a guest", age_seconds=5)
    api.track("guest", "purchase", 7, event_id="logged in")
    sums = experiment.column("reward_sum")
    assert (sums[own["arm"]], sums[guest["arm"]]) == (7, 31)


def test_a_guest_in_the_holdout_stays_there(local):
    experiment = local.create(holdout=0.5)
    guests = experiment.selects([{"user_id": f"guest {n}"} for n in range(40)])
    for n in range(40):
        local.alias(f"user {n}", f"guest {n}")
    users = experiment.selects([{"user_id": f"user {n}"} for n in range(40)])
    assert [each["decision_id"] for each in users] == [each["decision_id"] for each in guests]


def test_links_join_up_and_another_worker_follows_them_at_once(local, redis_url):
    experiment = local.create()
    with LocalApi(redis_url) as other:
        body = {"experiment": experiment.name, "user_id": "phone"}
        seen = other.ok("POST", "/select", body)
        local.alias("old account", "phone")
        local.alias("ann", "old account")
        local.alias("phone", "laptop")
        again = other.ok("POST", "/select", body | {"user_id": "laptop"})
    assert again["decision_id"] == seen["decision_id"]
    found = look_up(local, "laptop")
    assert (found["user_id"], found["aliases"]) == ("ann", ["old account", "phone", "laptop"])
    assert local.alias("phone", "ann").json == {"result": "duplicate"}


def test_erasure_leaves_neither_id_anywhere_and_the_counts_stay(api):
    experiments = [api.create(**SHOP), api.create()]
    for experiment in experiments:
        experiment.selects([{"user_id": each} for each in ("guest-17", "other", "ann@example")])
    api.alias("ann@example", "guest-17")
    api.track("ann@example", "purchase", 30, event_id="order")
    api.advance(101)
    experiments[0].select(user_id="guest-17")
    found = look_up(api, "guest-17")
    rows = [each | {"experiment": x.name} for x in experiments for each in x.log()]
    assert sorted(found["decisions"], key=rows.index) == [
        x for x in rows if x["user_id"] != "other"
    ]
    assert len(found["arms"]) == 4
    stats = [experiment.stats() for experiment in experiments]
    assert api.ok("POST", "/users/erase", {"user_id": "guest-17"}) == {"ids": 2, "decisions": 5}
    stored = everything_stored(api)
    assert (b"other" in stored, b"guest-17" in stored, b"ann@example" in stored) == (1, 0, 0)
    assert [row["user_id"] for row in experiments[0].log()] == [None, "other", None, None]
    assert [experiment.stats() for experiment in experiments] == stats
    empty = {"user_id": "ann@example", "aliases": [], "arms": [], "decisions": []}
    assert look_up(api, "ann@example") == empty
    assert experiments[1].select(user_id="ann@example")["reason"] == "policy"


def test_a_long_history_is_found_and_erased_in_steps(local):
    experiment = local.create(sticky_seconds=0)
    for _ in range(2):
        experiment.selects([{"user_id": "ann@example"}] * 700)
    assert len(look_up(local, "ann@example")["decisions"]) == 1400
    assert local.ok("POST", "/users/erase", {"user_id": "ann@example"})["decisions"] == 1400
    assert b"ann@example" not in everything_stored(local)


def test_an_interrupted_erasure_finishes_by_itself(local, monkeypatch):
    experiment = local.create()
    experiment.select(user_id="guest-17")
    local.alias("ann@example", "guest-17")

    def cut_short(*_):
        raise Unavailable

    with monkeypatch.context() as patch:
        patch.setattr(local.store.users, "_in_each_experiment", cut_short)
        assert local.send("POST", "/users/erase", {"user_id": "ann@example"}).status == 503
    assert b"guest-17" in everything_stored(local)
    local.advance(6)
    local.upkeep()
    stored = everything_stored(local)
    assert (b"guest-17" in stored, b"ann@example" in stored) == (False, False)


@pytest.mark.parametrize("settings", [{}, {"policy": "uniform"}, {"holdout": 1}])
def test_a_deferred_arm_is_counted_by_the_next_select(api, settings):
    experiment = api.create(**SHOP, **settings)
    scores = experiment.column("score")
    kept = experiment.select(user_id="u", defer=True)
    assert (kept["reason"], kept["decision_id"]) == ("deferred", None)
    assert experiment.select(user_id="u", defer=True) == kept
    assert (experiment.log(), experiment.column("score")) == ([], scores)
    assert api.track("u", "purchase", 1) == {}
    experiment.selects(1)
    shown = experiment.select(user_id="u")
    assert (shown["arm"], shown["reason"]) == (kept["arm"], experiment.log()[0]["reason"])
    assert experiment.log()[1]["probability"] == (1 / 3 if "policy" in settings else 1)
    assert experiment.select(user_id="u", defer=True) == shown | {"reason": "deferred"}
    assert len(experiment.log()) == 2
    assert experiment.try_select(defer=True).status == 400


@pytest.mark.parametrize("placeholder", ["undefined", "None", "null", "[object Object]"])
def test_an_id_that_only_a_bug_produces_is_nobody(local, placeholder):
    def counted():
        lines = local.send("GET", "/metrics").body.decode().splitlines()
        return float(
            next(x for x in lines if x.startswith("upperhand_placeholder_ids_t")).split()[1]
        )

    experiment, before = local.create(), counted()
    experiment.selects([{"user_id": placeholder, "request_id": placeholder}] * 30)
    assert (experiment.column("pulls"), counted() - before) == (dict.fromkeys("ABC", 10), 30)
    assert {row["user_id"] for row in experiment.log()} == {None}
    for refused in (experiment.try_reward(placeholder), local.alias("ann", placeholder)):
        assert (refused.status, "missing value" in refused.json["detail"]) == (400, True)


def test_a_segment_is_matched_as_json_spells_it(local):
    experiment = local.create(segments=["true", "True", "7", "1.5"])
    experiment.selects([{"segment": each} for each in (True, "True", 7, 1.5, False)])
    assert [row["segment"] for row in experiment.log()] == ["true", "True", "7", "1.5", None]
