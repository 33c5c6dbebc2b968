import signal
import sys

import pytest

from tests.support import faults
from tests.support.crowd import Crowd
from tests.support.faults import NOTHING_WRONG
from tests.support.redis_servers import RedisServer, cluster
from tests.support.service import Service
from tests.support.waiting import eventually


def test_nothing_acknowledged_is_lost_or_doubled_through_every_fault():
    crowd, audit = faults.everything_at_once(decisions=2000, between=200)
    assert audit == NOTHING_WRONG
    assert crowd.setbacks["unavailable"] > 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_loses_nothing_and_is_named():
    crowd, audit = faults.disk_fills()
    assert audit == NOTHING_WRONG
    assert crowd.setbacks["unavailable"] > 0


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_bare_sentinel_failover_loses_nothing(replicas):
    assert faults.sentinel_failover(kill=False, replicas=replicas)[1] == NOTHING_WRONG


def test_killing_a_sentinel_primary_whose_replica_lags_loses_nothing():
    assert faults.sentinel_failover(kill=True, lag=0.2)[1] == NOTHING_WRONG


def test_killing_a_cluster_primary_whose_replica_lags_loses_nothing():
    assert faults.cluster_failover(lag=0.2)[1] == NOTHING_WRONG


@pytest.mark.parametrize("trouble", [faults.stopped, faults.frozen])
def test_the_service_goes_on_without_a_lost_replica_and_takes_it_back(trouble):
    crowd, audit = faults.lost_replica(trouble)
    assert audit == NOTHING_WRONG
    assert crowd.setbacks["unavailable"] > 0


@pytest.mark.parametrize("to_new_node", [False, True])
def test_a_slot_migration_goes_unnoticed(to_new_node):
    crowd, audit = faults.slot_migration(to_new_node=to_new_node)
    assert audit == NOTHING_WRONG
    assert not crowd.setbacks


@pytest.mark.parametrize("trouble", [RedisServer.kill, RedisServer.freeze])
def test_one_dead_shard_leaves_the_others_unharmed(trouble):
    with cluster() as (url, nodes), Service(url, workers=1) as service:
        homes = {faults.owner(nodes, each): each for each in (service.create() for _ in range(40))}
        dead = next(node for node in nodes if node.client.keys("*index*"))
        lost, spared = homes.pop(dead), homes.popitem()[1]
        with Crowd(spared) as crowd:
            for node in nodes:
                node.client.script_flush()
            trouble(dead)
            eventually(lambda: "Redis cannot serve" in service.output)
            for _ in range(10):
                both = {"requests": [{"experiment": each.name} for each in (lost, *homes.values())]}
                answers = service.ok("POST", "/select/batch", both)["results"]
                assert [each["reason"] for each in answers] == ["fallback", "policy"]
                crowd.go_on(200)
        assert (crowd.setbacks, crowd.audit()) == ({}, NOTHING_WRONG)
        assert spared.act("pause")["state"] == "paused"
        assert service.send("GET", "/readyz").status == 200


def test_a_busy_service_gives_no_fallbacks(service):
    wide = service.create([str(n) for n in range(1000)], policy="thompson")
    with Crowd(wide, callers=16, batch=100) as heavy, Crowd(service.create(), 16) as light:
        heavy.go_on(3000)
    assert not heavy.setbacks + light.setbacks
    assert light.audit() == NOTHING_WRONG


def test_kill_9_of_the_service_and_its_redis_loses_nothing():
    with Service() as service:
        with Crowd(service.create()) as crowd:
            crowd.go_on(200)
            service.kill()
            service.start()
            crowd.go_on(200)
            so_far = crowd.setbacks["unavailable"]  # a worker may outlive Redis by a moment
            assert service.stop(signal.SIGTERM) == 0
            service.start()
            crowd.go_on(50)
        assert crowd.audit() == NOTHING_WRONG
        assert crowd.setbacks["unavailable"] == so_far  # SIGTERM drained before Redis stopped
