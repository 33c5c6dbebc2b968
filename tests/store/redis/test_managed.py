"""Local servers and proxies that behave as managed Redis services do."""

from contextlib import contextmanager

import pytest

from tests.support.api import LocalApi, in_parallel
from tests.support.proxy import Proxy
from tests.support.redis_servers import RedisServer, free_port, replica_of
from tests.support.service import Service
from tests.support.waiting import eventually


@contextmanager
def one_endpoint(*config):
    """A cluster of one node: every slot at one address, yet no script may span two."""
    with RedisServer("cluster-enabled yes", f"cluster-port {free_port()}", *config) as node:
        node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        eventually(lambda: b"state:ok" in node.client.execute_command("CLUSTER", "INFO"))
        yield node


def reasons(api, experiments):
    batch = {"requests": [{"experiment": each.name} for each in experiments]}
    answers = in_parallel(lambda _: api.ok("POST", "/select/batch", batch)["results"], 18, 9)
    return {each["reason"] for some in answers for each in some}


@pytest.mark.parametrize("hidden", [[], ["INFO", "WAIT", "CONFIG"]], ids=["open", "restricted"])
def test_a_plain_url_to_one_endpoint_in_cluster_mode_is_served(hidden):
    config = [f'rename-command {command} ""' for command in hidden]
    with one_endpoint(*config) as node, LocalApi(node.url) as api:
        assert reasons(api, [api.create() for _ in range(3)]) == {"policy"}
        assert ["WAIT" in each for each in api.store.backend.warnings] == [True] * bool(hidden)


def test_a_plain_url_to_a_node_of_a_cluster_is_served(cluster_url):
    with LocalApi(cluster_url.replace("+cluster", "")) as api:
        assert api.ok("GET", "/experiments") == {"experiments": []}
        experiments = [api.create() for _ in range(9)]
        assert reasons(api, experiments) == {"policy"}
        assert {api.send("DELETE", each.path).status for each in experiments} == {204}


def test_an_endpoint_that_moves_to_a_new_primary_is_followed():
    with (
        RedisServer() as old,
        replica_of(old) as new,
        Proxy(old.port) as endpoint,
        LocalApi(endpoint.url) as api,
    ):
        experiment = api.create()
        decision = experiment.select()
        new.client.replicaof("NO", "ONE")
        old.client.replicaof("127.0.0.1", new.port)
        endpoint.target = new.port
        eventually(lambda: experiment.try_reward(decision).status == 200, 3)
        assert experiment.select()["reason"] == "policy"
        assert experiment.stats()["total_pulls"] == 2


def test_a_cluster_that_returns_at_new_addresses_is_found_through_its_seed():
    with Proxy() as seed, LocalApi(seed.url.replace("://", "+cluster://")) as api:

        def create():
            api.store.backend.follow_failover()
            return api.create()

        for _ in range(2):
            with one_endpoint() as node:
                seed.target = node.port
                eventually(create, ignoring=AssertionError).select()
                assert node.client.dbsize() > 0


def test_a_retry_is_not_acknowledged_before_the_replica_has_the_first_try(program):
    """Unlike Redis 7.0, later servers wait only for what the same connection wrote."""
    server = {"program": program("valkey-server")}
    with (
        RedisServer(**server) as primary,
        replica_of(primary, **server) as replica,
        LocalApi(primary.url) as one,
        LocalApi(primary.url) as other,
    ):
        experiment = one.create()
        reward = {"decision_id": experiment.select()["decision_id"]}
        other.ok("GET", experiment.path)
        replica.freeze()
        for api in (one, other):
            assert "waiting for a replica" in api.send("POST", "/reward", reward).json["detail"]
        assert experiment.select()["reason"] == "fallback"
        assert experiment.stats()["total_pulls"] == 1  # reads go on, and fallbacks count nothing
        replica.thaw()
        eventually(lambda: other.send("POST", "/reward", reward).json.get("result") == "duplicate")


def test_replicas_are_found_without_info():
    with (
        RedisServer("user app on >secret ~upperhand:* +@all -@dangerous") as primary,
        replica_of(primary) as replica,
        LocalApi(primary.url.replace("://", "://app:secret@")) as api,
    ):
        experiment = api.create()

        def waits_for_the_replica():
            api.store.backend.follow_failover()
            primary.client.config_resetstat()
            return experiment.selects(1) and primary.client.info("commandstats").get("cmdstat_wait")

        eventually(waits_for_the_replica)
        replica.freeze()
        eventually(lambda: experiment.select()["reason"] == "fallback")


@pytest.mark.parametrize("options", ["protocol=3", "decode_responses=true"])
def test_a_url_cannot_change_the_shape_of_replies(options):
    with RedisServer() as redis, LocalApi(f"{redis.url}?{options}") as api:
        experiment = api.create()
        api.store.index.poll()
        assert experiment.reward(experiment.select()) == "counted"


def test_an_idle_worker_sends_few_commands_for_a_vendor_to_bill():
    with RedisServer() as redis, Service(redis.url, workers=1), redis.client.monitor() as monitor:

        def until_polls(count):
            sent = []
            while sent.count("ZRANGE") < count:
                if (command := monitor.next_command())["client_type"] != "lua":
                    sent.append(command["command"].split()[0])
            return command["time"], sent

        started, _ = until_polls(3)  # past the start
        ended, sent = until_polls(4)
        assert len(sent) / (ended - started) < 2, sent
