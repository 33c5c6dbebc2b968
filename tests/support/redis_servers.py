"""Real Redis servers on free loopback ports: alone, as a cluster, or under Sentinel."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from random import SystemRandom

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.support.waiting import eventually
from upperhand.server.private_redis import find_program

PASSWORD = "p@ss/word"
IN_URL = "p%40ss%2Fword"


def free_port():
    """Below the ephemeral range, so that no outgoing connection takes it during a restart."""
    while True:
        port = SystemRandom().randrange(12000, 32000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


class RedisServer:
    """`config` holds redis.conf lines. Use it in a `with` block."""

    def __init__(self, *config, program=None, password=None, sentinel=False):
        self.port, self.directory = free_port(), Path(tempfile.mkdtemp(prefix="redis-"))
        self.url = f"redis://127.0.0.1:{self.port}"
        lines = ["bind 127.0.0.1", f"port {self.port}", "logfile log", *config]
        lines += (
            []
            if sentinel
            else ['save ""', "repl-diskless-sync-delay 0", "repl-ping-replica-period 1"]
        )
        lines += [f"requirepass {password}", f"masterauth {password}"][: 2 - sentinel] * bool(
            password
        )
        (self.directory / "conf").write_text("\n".join(lines) + "\n")
        self._command = [program or find_program(), "./conf", *["--sentinel"] * sentinel]
        self.client = Redis(
            "127.0.0.1", self.port, password=password, protocol=2, retry=Retry(NoBackoff(), 0)
        )

    def start(self):
        self.process = subprocess.Popen(self._command, cwd=self.directory)
        eventually(self.client.ping, ignoring=RedisError)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        os.kill(self.process.pid, signal.SIGSTOP)

    def thaw(self):
        os.kill(self.process.pid, signal.SIGCONT)

    __enter__ = start

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.directory, ignore_errors=True)


@contextmanager
def cluster(*config, replicas=False, password=None, proxies=()):
    """Yields the URL and the nodes: three primaries, then a replica for each if asked.

    Given a proxy for each primary, everyone reaches the primaries through those.
    """
    with ExitStack() as stack:
        buses = [free_port() for _ in range(6 if replicas else 3)]
        shared = ["cluster-enabled yes", "cluster-require-full-coverage no", *config]
        nodes = [
            stack.enter_context(RedisServer(*shared, f"cluster-port {bus}", password=password))
            for bus in buses
        ]
        for proxy, node in zip(proxies, nodes, strict=False):
            proxy.target = node.port
            node.client.config_set("cluster-announce-port", proxy.port)
        for index, node in enumerate(nodes[:3]):
            first, past = (16384 * share // 3 for share in (index, index + 1))
            node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", first, past - 1)
            node.client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
        for node in nodes:
            for other, bus in zip(nodes, buses, strict=True):
                node.client.execute_command("CLUSTER", "MEET", "127.0.0.1", other.port, bus)
        for primary, replica in zip(nodes, nodes[3:], strict=False):
            _replicate(replica, primary.client.execute_command("CLUSTER", "MYID"))
        for primary in nodes[: len(nodes) - 3]:
            _feeding(primary, 1)
        eventually(lambda: all(_knows_all(node, len(nodes)) for node in nodes), 30)
        login = f":{IN_URL}@" if password else ""
        yield f"redis+cluster://{login}127.0.0.1:{nodes[0].port}", nodes


@contextmanager
def joining(nodes):
    """Yields a new primary of that cluster, with no slots."""
    bus = free_port()
    with RedisServer("cluster-enabled yes", f"cluster-port {bus}") as new:
        for node in nodes:
            node.client.execute_command("CLUSTER", "MEET", "127.0.0.1", new.port, bus)
        known = new.client.execute_command("CLUSTER", "MYID")
        eventually(lambda: b"state:ok" in new.client.execute_command("CLUSTER", "INFO"))
        eventually(
            lambda: all(known in n.client.execute_command("CLUSTER", "NODES") for n in nodes)
        )
        yield new


def _replicate(replica, primary_id):
    command = ("CLUSTER", "REPLICATE", primary_id)
    eventually(lambda: replica.client.execute_command(*command), ignoring=RedisError)


@contextmanager
def replica_of(primary, *config, **options):
    with RedisServer(f"replicaof 127.0.0.1 {primary.port}", *config, **options) as replica:
        _feeding(primary, 1)
        yield replica


def _feeding(primary, replicas):
    """A new replica reports its link up a moment before the primary starts to feed it."""

    def caught_up():
        info = primary.client.info("replication")
        return sum(info[f"slave{n}"]["offset"] > 0 for n in range(info["connected_slaves"]))

    eventually(lambda: caught_up() == replicas)


def _knows_all(node, size):
    slots = node.client.execute_command("CLUSTER", "SLOTS")
    ready = b"cluster_state:ok" in node.client.execute_command("CLUSTER", "INFO")
    return ready and sum(len(each) - 2 for each in slots) == size


@contextmanager
def sentinel_group(password=None, *, replicas=1, proxy=None):
    """Yields the URL, the primary, its replicas and a sentinel."""
    with ExitStack() as stack:
        primary = stack.enter_context(RedisServer(password=password))
        if proxy:
            proxy.target = primary.port
        port = (proxy or primary).port
        followers = [
            stack.enter_context(RedisServer(f"replicaof 127.0.0.1 {port}", password=password))
            for _ in range(replicas)
        ]
        _feeding(primary, replicas)
        config = [
            f"sentinel monitor main 127.0.0.1 {port} 1",
            "sentinel down-after-milliseconds main 1000",
            "sentinel failover-timeout main 3000",
            *[f"sentinel auth-pass main {password}"] * bool(password),
        ]
        sentinel = stack.enter_context(RedisServer(*config, sentinel=True))
        eventually(
            lambda: (
                [r["flags"] for r in sentinel.client.sentinel_slaves("main")]
                == ["slave"] * replicas
            )
        )
        login = f":{IN_URL}@" if password else ""
        yield (
            f"redis+sentinel://{login}127.0.0.1:{sentinel.port}/main",
            primary,
            *followers,
            sentinel,
        )
