"""Runs scripts and commands on Redis, at most once each, whatever the topology."""

import hashlib
import logging
import time
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from redis import Redis, RedisCluster, exceptions
from redis.sentinel import SentinelConnectionPool

from upperhand.model.errors import Refusal
from upperhand.policies.bundle import bundle
from upperhand.store.redis import topology
from upperhand.store.redis.wire import Wire

log = logging.getLogger(__name__)

# With this first line Redis refuses a script whole when it is full or a replica.
_FLAGS = {"inspect": "no-writes", "load": "no-writes"} | dict.fromkeys(
    ("announce", "delete", "fold", "lease", "snapshot", "sweep"), "allow-oom"
)
_FAULTS = (exceptions.RedisError, exceptions.RedisClusterException, OSError)
_NOT_RUN = (exceptions.NoScriptError, exceptions.AskError, exceptions.TryAgainError)  # MOVED too
_CAUSES: list[tuple[type[Exception], str]] = [
    (exceptions.TimeoutError, "does not answer"),
    (exceptions.OutOfMemoryError, "is full"),
    (exceptions.ReadOnlyError, "is read-only"),
    (exceptions.AuthenticationError, "refuses the user or password in the URL"),
    (exceptions.NoPermissionError, "denies this user a command or key"),
    (exceptions.BusyLoadingError, "is loading its data"),
    (exceptions.ResponseError, "refuses the call; the service's log says why"),
    (Exception, "cannot be reached"),
]


class Unavailable(Refusal):
    """Redis cannot serve. The call may have been applied, at most once."""

    def __init__(self, cause: str = "does not answer", *, silent: bool = True) -> None:
        super().__init__("unavailable", f"Redis {cause}. Try again in a second.")
        self.silent = silent  # it kept the caller waiting, rather than failing at once


class Script(NamedTuple):
    """One run of store/lua/NAME.lua, or of a module elsewhere by its dotted name."""

    name: str
    keys: Sequence[str]
    args: Sequence[Any] = ()


@cache
def _compiled(name: str, in_memory: bool) -> tuple[str, str]:
    if in_memory:  # fakeredis rejects the flags line
        first = files("upperhand.store.redis").joinpath("struct.lua").read_text("utf-8")
    else:
        first = f"#!lua flags={_FLAGS[name]}\n" if name in _FLAGS else "#!lua\n"
    source = first + bundle(name if "." in name else f"store.lua.{name}")
    return source, hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()


class Backend:
    def __init__(self, url: str) -> None:
        self.skew = 0  # milliseconds added to Redis's clock, to try out the passing of time
        self._connect = topology.connector(url)
        self._client: topology.Client | None = None
        self._in_memory = url == topology.MEMORY
        self._password = unquote(urlsplit(url).password or "")
        self._wire, self._logged_at = Wire(), 0.0

    @property
    def client(self) -> topology.Client:
        if self._client is None:
            client = self._connect()  # no lock: it would queue callers behind a frozen node
            self._client = self._client or client
        return self._client

    @property
    def is_cluster(self) -> bool:
        return isinstance(self._client, RedisCluster)

    def call(self, *command: Any) -> Any:
        try:
            return self.client.execute_command(*command)  # type: ignore[no-untyped-call]
        except _FAULTS as error:
            raise self._unavailable(error) from None

    def scan(self, pattern: str) -> list[bytes]:
        """The matching keys, on every shard."""
        try:
            return list(self.client.scan_iter(pattern, count=1000))
        except _FAULTS as error:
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
        if not isinstance(self._client, RedisCluster):
            return ""
        nodes = self._client.nodes_manager.slots_cache.get(self._client.keyslot(key))
        return str(nodes[0].name) if nodes else "?"

    def script_failed(self, cause: str) -> Unavailable:
        """For an error that a script caught and reported."""
        return self._unavailable(exceptions.ResponseError(cause))

    def follow_failover(self) -> None:
        """Notice a new primary before a caller has to."""
        client = self._client
        try:
            if isinstance(client, RedisCluster):
                client.ping(target_nodes=client.PRIMARIES)  # a failure refreshes the slot map
            elif client and isinstance(client.connection_pool, SentinelConnectionPool):
                # A demoted primary takes writes, and then loses them, for many seconds.
                client.connection_pool.get_master_address()
        except _FAULTS as error:
            self._unavailable(error)

    def _on_one_shard(self, scripts: Sequence[Script]) -> list[Any]:
        commands = [self._command(script, by_digest=True) for script in scripts]
        try:
            replies = self._wire.exchange(self._node(scripts[0].keys[0]).connection_pool, commands)
        except _FAULTS as error:
            return [self._unavailable(error)] * len(scripts)
        return [
            self._mend(script, reply) if isinstance(reply, Exception) else reply
            for script, reply in zip(scripts, replies, strict=True)
        ]

    def _node(self, key: str) -> Redis:
        client = self.client
        if not isinstance(client, RedisCluster):
            return client
        return client.get_redis_connection(client.get_node_from_key(key))

    def _mend(self, script: Script, error: Exception) -> Any:
        """Send a script again only if Redis has said that it did not run."""
        if not isinstance(error, _NOT_RUN):
            return self._unavailable(error)
        try:
            # Plain EVAL follows redirects and, unlike SCRIPT LOAD, needs no other shard alive.
            return self.call(*self._command(script, by_digest=False))
        except Unavailable as unavailable:
            return unavailable

    def _command(self, script: Script, *, by_digest: bool) -> tuple[Any, ...]:
        source, digest = _compiled(script.name, self._in_memory)
        head = ("EVALSHA", digest) if by_digest else ("EVAL", source)
        return (*head, len(script.keys), *script.keys, self.skew, *script.args)

    def _unavailable(self, error: Exception) -> Unavailable:
        if time.monotonic() - self._logged_at > 5:  # an outage must not flood the log
            self._logged_at = time.monotonic()
            text = str(error).replace(self._password, "…") if self._password else str(error)
            log.error("Redis cannot serve: %s: %s", type(error).__name__, text)
        cause = next(words for kind, words in _CAUSES if isinstance(error, kind))
        return Unavailable(cause, silent=isinstance(error, exceptions.TimeoutError))
