import time

import pytest

from tests.support.api import LocalApi, in_parallel
from tests.support.faults import frozen, full, read_only, stopped
from tests.support.proxy import Proxy
from tests.support.redis_servers import RedisServer
from tests.support.service import Service
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def stack():
    with (
        RedisServer("appendonly yes", "appendfsync always") as redis,
        Service(redis.url, workers=1) as service,
    ):
        yield redis, service


@pytest.mark.parametrize("trouble", [stopped, frozen, full, read_only])
def test_pages_get_a_fallback_and_service_returns_unaided(stack, trouble):
    redis, service = stack
    experiment = service.create([{"name": "A"}, {"name": "B", "payload": [1]}, "C"], control="B")
    decisions = experiment.selects(2)
    with trouble(redis):
        answers = in_parallel(lambda _: experiment.select(), 32, threads=32)
        assert {(a["arm"], a["reason"], a["decision_id"]) for a in answers} == {
            ("B", "fallback", None)
        }
        assert answers[0]["payload"] == [1]
        assert experiment.select(eligible=["C"])["arm"] == "C"
        assert [each["arm"] for each in experiment.rank(2)] == ["B", "A"]
        refused = experiment.try_reward(decisions[0])
        assert (refused.refusal, refused.headers["Retry-After"]) == ((503, "unavailable"), "1")
        assert [service.send("GET", path).status for path in ("/healthz", "/readyz")] == [200, 503]
    eventually(lambda: experiment.select()["reason"] == "policy")
    assert service.send("GET", "/readyz").status == 200
    assert experiment.reward(decisions[1]) == "counted"
    assert b"upperhand_fallbacks_total" in service.send("GET", "/metrics").body


def test_a_worker_that_served_no_call_still_falls_back_to_the_pin():
    with RedisServer() as redis, LocalApi(redis.url) as one, LocalApi(redis.url) as other:
        experiment = one.create()
        other.store.index.poll()
        experiment.act("pin", "C")
        other.store.index.poll()
        redis.kill()
        assert other.ok("POST", "/select", {"experiment": experiment.name})["arm"] == "C"
        assert other.send("POST", "/select", {"experiment": "unseen"}).status == 503


def test_nothing_queues_behind_a_frozen_redis():
    with RedisServer() as redis, LocalApi(redis.url) as api:
        experiment = api.create()
        experiment.select()
        with frozen(redis):
            reasons = {experiment.select()["reason"] for _ in range(20)}
        eventually(lambda: experiment.select()["reason"] == "policy")
        assert reasons == {"fallback"}
        assert experiment.stats()["total_pulls"] <= 3  # only the call that was in flight


def test_a_batch_over_many_experiments_waits_for_a_frozen_redis_once(monkeypatch):
    with RedisServer() as redis, LocalApi(redis.url) as api:
        batch = {"requests": [{"experiment": api.create().name} for _ in range(100)]}
        waits, sleep = [], time.sleep
        monkeypatch.setattr(time, "sleep", lambda seconds: waits.append(sleep(seconds)))
        with frozen(redis):
            answers = [api.ok("POST", "/select/batch", batch)["results"] for _ in range(2)]
        assert {each["reason"] for some in answers for each in some} == {"fallback"}
        assert len(waits) < 20


def test_a_lost_reply_is_not_retried_and_the_callers_retry_counts_once():
    with RedisServer() as redis, Proxy(redis.port) as proxy, LocalApi(proxy.url) as api:
        experiment = api.create()
        proxy.to_drop = 1
        assert experiment.select(request_id="r")["reason"] == "fallback"
        decision = experiment.select(request_id="r")
        proxy.to_drop = 1
        assert experiment.try_reward(decision).status == 503
        assert experiment.reward(decision) == "duplicate"
        assert (experiment.stats()["total_pulls"], experiment.column("rewards")["A"]) == (1, 1)


def test_a_full_redis_can_still_be_read_swept_and_emptied():
    with RedisServer() as redis, LocalApi(redis.url) as api:
        experiment = api.create(reward={"window_seconds": 1}, retention_seconds=1)
        experiment.selects(100)
        with full(redis):
            api.advance(10)
            api.upkeep()
            assert redis.client.hlen(f"upperhand:{{{experiment.name}}}") < 17
            assert experiment.stats()["total_pulls"] == 100
            assert api.send("DELETE", experiment.path).status == 204
            assert redis.client.keys() == []


@pytest.mark.parametrize("policy", ["volatile-lru", "allkeys-random"])
def test_an_evicting_redis_leaves_an_experiment_whole_or_gone(policy):
    with RedisServer(f"maxmemory-policy {policy}") as redis, LocalApi(redis.url) as api:
        experiments = [api.create() for _ in range(12)]
        decisions = [each.selects([{"user_id": n} for n in range(500)]) for each in experiments]
        for experiment, made in zip(experiments, decisions, strict=True):
            experiment.rewards(made[:100])
        redis.client.config_set("maxmemory", redis.client.info("memory")["used_memory"] - 250_000)
        redis.client.config_set("maxmemory", 0)
        gone = 0
        for experiment, made in zip(experiments, decisions, strict=True):
            again = {each.get("result") or each["code"] for each in experiment.rewards(made[:100])}
            gone += again == {"unknown_experiment"}
            if again != {"unknown_experiment"}:
                assert (again, len(experiment.log())) == ({"duplicate"}, 500)
        assert (gone > 0) == policy.startswith("allkeys")


def test_a_lost_index_mends_itself(local):
    name = local.create().name
    local.store.backend.client.delete("upperhand:{.index}:due:upkeep", "upperhand:{.index}:changed")
    local.store.experiments.mend_index()
    assert [each["name"] for each in local.ok("GET", "/experiments")["experiments"]] == [name]


def test_the_service_starts_before_its_redis():
    redis = RedisServer()
    with Service(redis.url, workers=1) as service:
        assert service.send("GET", "/readyz").status == 503
        with redis:
            assert service.create().select()["reason"] == "policy"
