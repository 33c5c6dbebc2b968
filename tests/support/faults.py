"""Faults to inflict. The tests run each briefly, and benchmarks/faults.py at length."""

import itertools
import os
import resource
import signal
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from redis import RedisError

from tests.support.api import in_parallel
from tests.support.crowd import Crowd
from tests.support.proxy import Proxy
from tests.support.redis_servers import (
    RedisServer,
    cluster,
    free_port,
    joining,
    replica_of,
    sentinel_group,
)
from tests.support.service import Service, children
from tests.support.shoppers import Shoppers
from tests.support.waiting import eventually

NOTHING_WRONG = dict.fromkeys(
    ("lost decisions", "lost rewards", "doubled decisions", "doubled rewards"), 0
)


@contextmanager
def stopped(redis):
    redis.kill()
    yield
    redis.start()


@contextmanager
def frozen(redis):
    redis.freeze()
    yield
    redis.thaw()


@contextmanager
def full(redis):
    redis.client.config_set("maxmemory", 1)
    yield
    redis.client.config_set("maxmemory", 0)


@contextmanager
def read_only(redis):
    redis.client.replicaof("127.0.0.1", free_port())
    yield
    redis.client.replicaof("NO", "ONE")


@contextmanager
def full_disk(service):
    """The private Redis's files cannot grow by more than a few calls' worth. Linux only."""

    def limit(size):
        for pid in (*children(service.process.pid).keys() - service.workers, service.process.pid):
            with suppress(ProcessLookupError):
                resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    (file,) = service.data_dir.glob("appendonlydir/*.incr.aof")
    limit(file.stat().st_size + 50_000)
    yield
    limit(resource.RLIM_INFINITY)


def disk_fills():
    """Meanwhile /readyz must name the cause, and reports must go on."""
    with Service() as service:
        with Crowd(service.create(), callers=8, batch=5) as crowd:
            crowd.go_on(200)
            with full_disk(service):
                eventually(lambda: "disk" in service.send("GET", "/readyz").json.get("detail", ""))
                assert crowd.experiment.stats()["total_pulls"] >= len(crowd.decisions)
            crowd.go_on(200)
        return crowd, crowd.audit()


def owner(nodes, experiment):
    """The cluster primary that holds the experiment."""
    for node in nodes[:3]:
        if node.client.keys(f"upperhand:{{{experiment.name}}}"):
            return node
    raise AssertionError("no node holds it")


def everything_at_once(decisions, between, batch=5, seconds=120):
    """A fault after every `between` decisions, each kind in turn. Returns the crowd and audit.

    It stops early if `seconds` run out.
    """
    deadline = time.monotonic() + seconds
    with (
        RedisServer("appendonly yes", "appendfsync always") as redis,
        Proxy(redis.port) as proxy,
        Service(proxy.url, workers=2) as service,
    ):

        def drop_replies():
            proxy.to_drop = 3
            eventually(lambda: proxy.to_drop <= 0)

        def kill_a_worker():
            os.kill(min(service.workers), signal.SIGKILL)  # the oldest, which has callers

        def until_noticed(trouble):
            before = crowd.setbacks["unavailable"]
            with trouble(redis):
                eventually(lambda: crowd.setbacks["unavailable"] > before)

        faults = [drop_replies, kill_a_worker, redis.client.script_flush]
        faults += [partial(until_noticed, each) for each in (stopped, full, frozen, read_only)]
        with Shoppers(service, callers=8, batch=batch) as crowd:
            for crowd.faults, fault in enumerate(itertools.cycle(faults), 1):
                crowd.go_on(between)
                fault()
                done = len(crowd.decisions) >= decisions and crowd.faults >= len(faults)
                if done or time.monotonic() > deadline:
                    break
            crowd.go_on(between)
        return crowd, crowd.audit()


def sentinel_failover(*, kill, lag=0, replicas=1):
    """The primary is killed, or else Sentinel is told to fail over while it lives."""
    with (
        Proxy() as proxy,
        sentinel_group(replicas=replicas, proxy=proxy) as (url, primary, *followers, sentinel),
        Service(url) as service,
    ):
        proxy.lag = lag
        with Crowd(service.create(), callers=8, batch=5) as crowd:
            crowd.go_on(100)
            if kill:
                primary.kill()
            else:
                command = ("SENTINEL", "FAILOVER", "main")
                eventually(lambda: sentinel.client.execute_command(*command), ignoring=RedisError)
            eventually(lambda: any(map(_serves, followers)), 40, RedisError)
            crowd.go_on(200)
        return crowd, _audit_when_settled(crowd)


def cluster_failover(lag=0):
    with ExitStack() as stack:
        proxies = [stack.enter_context(Proxy()) for _ in range(3)]
        url, nodes = stack.enter_context(
            cluster("cluster-node-timeout 1000", replicas=True, proxies=proxies)
        )
        service = stack.enter_context(Service(url))
        for proxy in proxies:
            proxy.lag = lag
        with Crowd(service.create(), callers=8, batch=5) as crowd:
            crowd.go_on(100)
            owner(nodes, crowd.experiment).kill()
            eventually(lambda: any(map(_serves, nodes[3:])), 40)
            crowd.go_on(200)
        return crowd, _audit_when_settled(crowd)


def lost_replica(trouble):
    """The only replica is in trouble for as long as it takes the service to go on without it."""
    with (
        RedisServer() as primary,
        replica_of(primary) as replica,
        Service(primary.url, workers=1) as service,
    ):
        with Crowd(service.create()) as crowd:
            crowd.go_on(50)
            with trouble(replica):
                eventually(lambda: "A replica is lost" in service.output)
                crowd.go_on(100)
            eventually(lambda: "A replica keeps up" in service.output)
            crowd.go_on(50)
        return crowd, crowd.audit()


def slot_migration(*, to_new_node=False):
    """Moves the experiment's slot, with traffic at each stage."""
    with cluster() as (url, nodes), Service(url) as service, ExitStack() as stack:
        with Crowd(service.create()) as crowd:
            key, source = f"upperhand:{{{crowd.experiment.name}}}", owner(nodes, crowd.experiment)
            target = next(node for node in nodes if node is not source)
            if to_new_node:
                nodes.append(target := stack.enter_context(joining(nodes)))
            slot = source.client.execute_command("CLUSTER", "KEYSLOT", key)
            ids = {node: node.client.execute_command("CLUSTER", "MYID") for node in nodes}
            for node, *command in [
                (target, "CLUSTER", "SETSLOT", slot, "IMPORTING", ids[source]),
                (source, "CLUSTER", "SETSLOT", slot, "MIGRATING", ids[target]),
                (source, "MIGRATE", "127.0.0.1", target.port, key, 0, 5000),
                (target, "CLUSTER", "SETSLOT", slot, "NODE", ids[target]),
                (source, "CLUSTER", "SETSLOT", slot, "NODE", ids[target]),
            ]:
                crowd.go_on(100)
                node.client.execute_command(*command)
            crowd.go_on(100)
        assert target.client.exists(key)
        return crowd, crowd.audit()


def _serves(server):
    """Whether it is a primary now, and workers have written to it."""
    promoted = server.client.info("replication")["role"] == "master"
    return promoted and "cmdstat_evalsha" in server.client.info("commandstats")


def _audit_when_settled(crowd):
    """A worker that served none of the crowd learns of the new primary a moment later."""
    pulls = lambda _: crowd.experiment.stats()["total_pulls"]  # noqa: E731
    eventually(lambda: len(set(in_parallel(pulls, 20))) == 1, 20, AssertionError)
    return crowd.audit()
