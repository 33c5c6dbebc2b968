"""Runs scripts and commands on Redis, at most once each, whatever the topology.

A script that writes is answered only once the replicas have it too. `call` makes no such promise,
and is for reads and hints.
"""

import logging
import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

from redis import Redis, RedisCluster, exceptions
from redis.sentinel import SentinelConnectionPool

from upperhand.store.redis import errors, topology
from upperhand.store.redis.errors import FAULTS, Unavailable
from upperhand.store.redis.node import Command, Node
from upperhand.store.redis.scripts import Script, program

__all__ = ["Backend", "Script", "Unavailable"]

log = logging.getLogger(__name__)

_RESENDS = 3  # enough for a redirect, another for a slot in motion, and an unknown script
_LOOK_TROUBLED, _LOOK_CALM = 0.25, 5.0  # seconds between looks for a new primary
_TROUBLE_LASTS = 30.0  # seconds after a fault, within which a failover may follow
_LOG_EVERY = 5.0  # seconds; an outage must not flood the log
_TWO_SLOTS = ("EVAL", "return 1", 2, "upperhand:{a}", "upperhand:{b}")


class Backend:
    def __init__(self, url: str) -> None:
        self.skew = 0  # milliseconds added to Redis's clock, to try out the passing of time
        self.causes = dict(errors.BY_CODE)  # what callers are told, by Redis's error code
        self._url, self._connect = url, topology.connector(url)
        self._client: topology.Client | None = None
        self._cluster: RedisCluster | None = None  # the same, if it is one: `isinstance` is slow
        self._nodes: dict[str, Node] = {}
        self._in_memory, self._keys_apart = url == topology.MEMORY, False
        self._password = unquote(urlsplit(url).password or "")
        self._looked_at = self._logged_at = -_TROUBLE_LASTS
        self._warned: set[str] = set()

    @property
    def client(self) -> topology.Client:
        if self._client is None:
            client = self._connect()  # no lock: it would queue callers behind a frozen node
            client = self._client or client
            self._cluster = client if isinstance(client, RedisCluster) else None
            self._client = client
        return self._client

    @property
    def is_cluster(self) -> bool:
        """Whether a script's keys must share a hash tag, as behind some single endpoints too."""
        return self._keys_apart or self._cluster is not None

    @property
    def warnings(self) -> list[str]:
        """How this Redis is set up to lose data, as last seen. Never waits."""
        return sorted({each for node in list(self._nodes.values()) for each in node.warnings})

    def now(self) -> float:
        """The time in seconds, without asking Redis."""
        return time.time() + self.skew / 1000

    def call(self, *command: Any) -> Any:
        try:
            return self.client.execute_command(*command)  # type: ignore[no-untyped-call]
        except FAULTS as error:
            if isinstance(error, exceptions.MovedError) and self._discover_cluster():
                return self.call(*command)
            raise self._unavailable(error) from None

    def scan(self, pattern: str) -> list[bytes]:
        """The matching keys, on every shard."""
        try:
            return list(self.client.scan_iter(pattern, count=1000))
        except FAULTS as error:
            raise self._unavailable(error) from None

    def run(self, name: str, keys: Sequence[str], *args: Any) -> Any:
        """One script's reply. Raises Unavailable."""
        return self.checked(self.run_all([Script(name, keys, args)]))[0]

    def run_all(self, scripts: Sequence[Script]) -> list[Any]:
        """Each script's reply or its Unavailable, in one round trip to each shard."""
        if scripts and not self.is_cluster:
            return self._on_one_shard(scripts)
        shards: dict[str, list[int]] = {}
        for at, script in enumerate(scripts):
            shards.setdefault(self.shard(script.keys[0]), []).append(at)
        replies: list[Any] = [None] * len(scripts)
        for places in shards.values():
            answered = self._on_one_shard([scripts[at] for at in places])
            for at, reply in zip(places, answered, strict=True):
                replies[at] = reply
        return replies

    @staticmethod
    def checked(replies: list[Any]) -> list[Any]:
        for reply in replies:
            if isinstance(reply, Unavailable):
                raise reply
        return replies

    def shard(self, key: str) -> str:
        """The node that serves `key`, as last known. Never waits."""
        if not (cluster := self._cluster):
            return ""
        nodes = cluster.nodes_manager.slots_cache.get(cluster.keyslot(key))
        return str(nodes[0].name) if nodes else "?"

    def script_failed(self, cause: str) -> Unavailable:
        """For an error that a script caught and reported."""
        return self._unavailable(exceptions.ResponseError(cause))

    def follow_failover(self) -> None:
        """Call it each second or so, to notice a new primary or replica before a caller has to.

        It sends Redis nothing unless that is due, so calling it more often costs nothing.
        """
        if self._in_memory:
            return
        now = time.monotonic()
        pause = _LOOK_TROUBLED if now < self._logged_at + _TROUBLE_LASTS else _LOOK_CALM
        if now > self._looked_at + pause:
            self._looked_at = now
            try:
                self._find_primaries()
            except FAULTS as error:
                self._unavailable(error)
        for node in list(self._nodes.values()):
            node.watch()
        for warning in set(self.warnings) - self._warned:
            self._warned.add(warning)
            log.warning(warning)

    def _find_primaries(self) -> None:
        if not self._nodes:
            self._node(_TWO_SLOTS[-1], None)  # so that its warnings come at the start
        client = self.client
        if isinstance(client, RedisCluster):
            primaries = {node.name for node in client.get_primaries()}
            self._nodes = {name: node for name, node in self._nodes.items() if name in primaries}
            client.ping(target_nodes=client.PRIMARIES)  # a failure refreshes the slot map
        elif isinstance(client.connection_pool, SentinelConnectionPool):
            client.connection_pool.get_master_address()

    def _on_one_shard(
        self, scripts: Sequence[Script], resends: int = 0, ask: tuple[str, int] | None = None
    ) -> list[Any]:
        """`ask` is the node that a slot is moving to, once Redis has pointed there."""
        key, commands, writes = scripts[0].keys[0], [], False
        sent: set[str] = set()
        for script in scripts:
            source, digest, writing = program(script.name, self._in_memory)
            # Plain EVAL, unlike SCRIPT LOAD, needs no other shard alive. It loads the script for
            # those after it, unless it is redirected.
            in_full = resends > 1 or (resends == 1 and digest not in sent)
            head = ("EVAL", source) if in_full else ("EVALSHA", digest)
            sent.add(digest)
            commands.append((*head, len(script.keys), *script.keys, self.skew, *script.args))
            writes = writes or writing
        try:
            replies = self._exchange(commands, key, writes, ask)
        except FAULTS as error:
            return [self._unavailable(error)] * len(scripts)
        again: dict[tuple[str, Any], list[int]] = {}
        for at, reply in enumerate(replies):
            if not isinstance(reply, Exception):
                continue
            if isinstance(reply, exceptions.AskError):  # no host means the one that answered
                reply.host = reply.host or self.shard(key).rpartition(":")[0]
            if resends < _RESENDS and self._can_resend(reply):
                target = (reply.host, reply.port) if type(reply) is exceptions.AskError else None
                again.setdefault((self.shard(scripts[at].keys[0]), target), []).append(at)
            else:
                replies[at] = self._unavailable(reply)
        for (_, target), places in again.items():
            answered = self._on_one_shard([scripts[at] for at in places], resends + 1, target)
            for at, reply in zip(places, answered, strict=True):
                replies[at] = reply
        return replies

    def _exchange(
        self, commands: list[Command], key: str, writes: bool, ask: tuple[str, int] | None
    ) -> list[Any]:
        node = self._node(key, ask)
        if ask:
            commands = [each for command in commands for each in (("ASKING",), command)]
        replies = node.write(commands, key, asking=bool(ask)) if writes else node.exchange(commands)
        return replies[1::2] if ask else replies

    def _node(self, key: str, ask: tuple[str, int] | None) -> Node:
        client: Any = self.client
        name = ""
        if cluster := self._cluster:
            member = cluster.get_node(*ask) if ask else cluster.get_node_from_key(key)
            client, name = cluster.get_redis_connection(member), member.name
        node = self._nodes.get(name)
        if node is None or node.redis is not client:
            node = self._nodes[name] = self._meet(client, key)
        return node

    def _meet(self, redis: Redis, key: str) -> Node:
        # A cluster promotes the replica that is furthest along. Sentinel may pick any, and while
        # it does the old primary goes on feeding the others.
        under_sentinel = isinstance(redis.connection_pool, SentinelConnectionPool)
        node = Node(redis, key, every_replica=under_sentinel)
        if not self._in_memory:
            node.survey()
            (reply,) = node.exchange([_TWO_SLOTS])
            self._keys_apart = isinstance(reply, exceptions.ClusterCrossSlotError)
        return node

    def _can_resend(self, error: Exception) -> bool:
        """Whether Redis has said that the script did not run, and another try may get through."""
        if isinstance(error, exceptions.ClusterCrossSlotError):
            self._keys_apart = True  # the database was sharded after it was first met
        if isinstance(error, exceptions.ReadOnlyError):
            self._reconnect()
            return True
        if not isinstance(error, exceptions.AskError):  # MOVED is one too
            return isinstance(error, exceptions.NoScriptError | exceptions.TryAgainError)
        if not (cluster := self._cluster):
            return self._discover_cluster()
        if isinstance(error, exceptions.MovedError):
            cluster.nodes_manager.move_slot(error)
        return True

    def _reconnect(self) -> None:
        """The address may lead to a new primary, while open connections lead to the old one."""
        for node in list(self._nodes.values()):
            node.reconnect()

    def _discover_cluster(self) -> bool:
        """A plain URL that leads to a node of a cluster is taken as a seed."""
        if not self._url.startswith(("redis://", "rediss://")):
            return self._client is None
        self._url = topology.as_cluster(self._url)
        self._connect, self._client = topology.connector(self._url), None
        return True

    def _unavailable(self, error: Exception) -> Unavailable:
        if isinstance(error, exceptions.ReadOnlyError):
            self._reconnect()
        if time.monotonic() - self._logged_at > _LOG_EVERY:
            self._logged_at = time.monotonic()
            text = str(error).replace(self._password, "…") if self._password else str(error)
            log.error("Redis cannot serve: %s: %s", type(error).__name__, text)
        return errors.unavailable(error, self.causes)
