"""Sends commands to one Redis node in a single round trip."""

from collections.abc import Iterable
from time import monotonic
from typing import Any

import hiredis
from redis import ConnectionPool, ResponseError

# Taking a connection from the pool checks that it is alive, which costs a fifth of a lone select.
# One that has only just answered is used again unchecked, though not for long, because the pool
# is also where Sentinel's news of a new primary takes effect.
_JUST_ANSWERED, _LONGEST_LOAN = 0.005, 0.1


class Wire:
    def __init__(self) -> None:
        self._warm: dict[ConnectionPool, tuple[Any, float, float]] = {}

    def exchange(self, pool: ConnectionPool, commands: list[tuple[Any, ...]]) -> list[Any]:
        """Each command's reply or `ResponseError`. Any other failure is raised."""
        connection, taken_at = self._take(pool)
        try:
            # One write, where redis-py's own packing would make several.
            connection.send_packed_command([b"".join(map(hiredis.pack_command, commands))])
            replies = list(_read(connection, len(commands)))
        except BaseException:
            connection.disconnect()  # unread replies must not reach the next caller
            pool.release(connection)
            raise
        warm = (connection, taken_at, monotonic())
        if self._warm.setdefault(pool, warm) is not warm:
            pool.release(connection)
        return replies

    def _take(self, pool: ConnectionPool) -> tuple[Any, float]:
        now = monotonic()
        if warm := self._warm.pop(pool, None):
            connection, taken_at, answered_at = warm
            if now - answered_at < _JUST_ANSWERED and now - taken_at < _LONGEST_LOAN:
                return connection, taken_at
            pool.release(connection)
        return pool.get_connection(), now


def _read(connection: Any, count: int) -> Iterable[Any]:
    for _ in range(count):
        try:
            yield connection.read_response()
        except ResponseError as error:
            yield error
