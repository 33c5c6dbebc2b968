"""One Redis primary: round trips to it, and waiting until its replicas have what was written.

A primary answers before it replicates, so a failover can lose what it has answered. Each round
trip that writes therefore ends with WAIT. When that times out, either a replica is lost or it has
just been promoted, and only time tells which: writes are refused until the replica confirms again,
another primary answers, or `_GRACE` has passed.
"""

import logging
import threading
from contextlib import suppress
from time import monotonic, sleep
from typing import Any

import hiredis
from redis import Redis, ResponseError

from upperhand.store.redis.errors import FAULTS, TooOld, Unconfirmed

log = logging.getLogger(__name__)

Command = tuple[Any, ...]

_WAIT_MS = 500  # under the batcher's patience, so that a slow replica is not taken for a silence
_GRACE = 4.0  # seconds; sentinels learn of a promotion within 1 s, and tell each other within 2 s
_SURVEY_BUSY, _SURVEY_IDLE = 1.0, 10.0  # seconds between looks at the replicas
_RETRY = 0.1  # seconds

# WAIT covers only what its own connection wrote. A retry that finds its call already applied
# writes nothing, so this write stands in for all that came before it.
_MARK = "#!lua flags=allow-oom\nredis.call('SET', KEYS[1], 1) redis.call('DEL', KEYS[1])"


class Node:
    def __init__(self, redis: Redis, key: str, *, every_replica: bool) -> None:
        """`key` is any that it serves. A write waits for one replica, or for every one."""
        self.redis, self._every_replica = redis, every_replica
        self.warnings: list[str] = []
        self._run_id: str | None = None  # tells one server from the next behind the same address
        self._can_wait = True
        self._needed = 0  # replicas that must confirm a write
        self._unconfirmed_since: float | None = None
        self._last_key, self._surveyed_at, self._written_at = key, 0.0, 0.0
        self._watching = threading.Lock()

    def exchange(self, commands: list[Command]) -> list[Any]:
        """Each command's reply or `ResponseError`, in one round trip. Other failures are raised."""
        pool = self.redis.connection_pool
        connection = pool.get_connection()
        try:
            # One write, where redis-py's pipeline would make several.
            connection.send_packed_command([b"".join(map(hiredis.pack_command, commands))])
            return [_reply(connection) for _ in commands]
        except BaseException:
            connection.disconnect()  # unread replies must not reach the next caller
            raise
        finally:
            pool.release(connection)

    def write(self, commands: list[Command], key: str, *, asking: bool = False) -> list[Any]:
        """As `exchange`, but raises Unconfirmed unless the replicas have it all."""
        self._last_key, self._written_at = key, monotonic()
        if not (needed := self._needed):
            return self.exchange(commands)
        if self._unconfirmed_since is not None:  # a select would be counted, yet never shown
            self.watch()
            raise Unconfirmed("no replica has confirmed a write lately")
        wait = [("ASKING",)] * asking + _wait(key, needed)
        replies = self.exchange(commands + wait)
        confirmed, replies = _count(replies[-1]), replies[: len(commands)]
        if confirmed < needed and not all(isinstance(each, Exception) for each in replies):
            self._unconfirmed_since = self._unconfirmed_since or monotonic()
            self.watch()
            raise Unconfirmed(f"{confirmed} of {needed} replicas confirmed within {_WAIT_MS} ms")
        return replies

    def reconnect(self) -> None:
        """Have the next round trip look the address up again."""
        self.redis.connection_pool.update_active_connections_for_reconnect()
        self.redis.connection_pool.disconnect(inuse_connections=False)

    def survey(self) -> int | None:
        """Reads what the server says of itself. Returns the replicas to wait for, if it says."""
        self._surveyed_at = monotonic()
        (text,) = self.exchange([("INFO",)])
        info = {} if isinstance(text, Exception) else self.redis.response_callbacks["INFO"](text)
        if int(str(version := info.get("redis_version", 7)).partition(".")[0]) < 7:
            raise TooOld(version)
        listed = [each for name, each in info.items() if name.removeprefix("slave").isdigit()]
        online = sum(each.get("state") == "online" for each in listed)
        wanted = online if self._every_replica else min(online, 1)
        if (run_id := str(info.get("run_id"))) != self._run_id:
            (reply,) = self.exchange([("WAIT", 0, 1)])
            self._can_wait = isinstance(reply, int) or info.get("role") == "slave"
            self._run_id, self._needed = run_id, wanted * self._can_wait
            self._unconfirmed_since = None
        self.warnings = _warnings(info, self._can_wait)
        return wanted if info.get("connected_slaves") == len(listed) else None

    def watch(self) -> None:
        """Look at the replicas in the background, if that is due."""
        pause = _SURVEY_BUSY if self._written_at > self._surveyed_at else _SURVEY_IDLE
        due = self._unconfirmed_since is not None or monotonic() > self._surveyed_at + pause
        if due and self._watching.acquire(blocking=False):
            threading.Thread(target=self._watch, name="upperhand-replicas", daemon=True).start()

    def _watch(self) -> None:
        try:
            with suppress(*FAULTS):  # the next caller will meet it too, and report it
                self._adjust()
                while self._unconfirmed_since is not None:
                    sleep(_RETRY)
                    self._adjust()
        finally:
            self._watching.release()

    def _adjust(self) -> None:
        """Bring `_needed` in line with the replicas that keep up."""
        if self._unconfirmed_since is not None:
            self.reconnect()
        wanted, needed = self.survey(), self._needed
        if wanted is None:
            wanted = needed + 1 if self._every_replica else 1
        if wanted < needed:
            self._unconfirmed_since = self._unconfirmed_since or monotonic()
        if (since := self._unconfirmed_since) is not None:
            confirmed = self._confirm(needed)
            if confirmed < needed and monotonic() > since + _GRACE:
                log.warning("A replica is lost or slow. Writes now wait for %d", confirmed)
                self._needed = needed = confirmed
            if confirmed >= needed:
                self._unconfirmed_since = None
        elif wanted > needed and self._can_wait:
            # Being listed is not enough: a replica that is too slow would stop writes again.
            self._needed = max(needed, min(self._confirm(wanted), wanted))
            if self._needed > needed:
                log.info("A replica keeps up. Writes now wait for %d", self._needed)

    def _confirm(self, replicas: int) -> int:
        return _count(self.exchange(_wait(self._last_key, replicas))[-1])


def _wait(key: str, replicas: int) -> list[Command]:
    # The key's hash tag keeps the mark on this node.
    return [("EVAL", _MARK, 1, f"{key}:mark"), ("WAIT", replicas, _WAIT_MS)]


def _count(reply: int | ResponseError) -> int:
    return reply if isinstance(reply, int) else 0  # a demoted primary refuses to wait


def _reply(connection: Any) -> Any:
    try:
        return connection.read_response()
    except ResponseError as error:
        return error


def _warnings(info: dict[str, Any], can_wait: bool) -> list[str]:
    found = []
    if (policy := str(info.get("maxmemory_policy"))).startswith("allkeys"):
        found.append(
            f"Redis's maxmemory-policy is {policy}, so it deletes whole experiments when it is "
            "full. Set it to noeviction."
        )
    if not can_wait:
        found.append(
            "Redis refuses WAIT, so a failover can lose selects and rewards that were answered."
        )
    return found
