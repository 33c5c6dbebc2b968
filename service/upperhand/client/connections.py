"""Kept-alive connections on which every wait ends by a deadline."""

import socket
import ssl
import threading
from collections import deque
from collections.abc import Callable
from time import monotonic

from upperhand.client.exchange import seconds_left

_DIALERS = 4  # threads, however many callers wait on a DNS look-up that hangs
_DIAL_SECONDS = 3
_IDLE_SECONDS = 50  # past this, a firewall or proxy may have dropped a connection without a word


def in_background(work: Callable[[], None]) -> None:
    threading.Thread(target=work, name="upperhand-client", daemon=True).start()


class Pool:
    """A few threads open the connections, since nothing can interrupt a DNS look-up.

    A connection that comes too late for its caller serves the next one.
    """

    def __init__(self, host: str, port: int, tls: ssl.SSLContext | None) -> None:
        self._host, self._port, self._tls = host, port, tls
        self._idle: deque[tuple[socket.socket, float, bool]] = deque()  # since when, and if used
        self._lock = threading.RLock()  # quicker to take directly than through the condition
        self._changed = threading.Condition(self._lock)
        self._dialing = self._waiting = 0
        self._failure: Exception | None = None

    def take(self, deadline: float) -> socket.socket:
        with self._lock:
            earlier = self._failure
            self._waiting += 1
            try:
                while (connection := self._reusable()) is None:
                    if self._failure is not earlier:
                        raise OSError(str(self._failure))
                    if self._dialing < min(self._waiting, _DIALERS):
                        self._start_dialing()
                    else:
                        self._changed.wait(seconds_left(deadline))
            finally:
                self._waiting -= 1
        return connection

    def give(self, connection: socket.socket, *, used: bool = True) -> None:
        with self._lock:
            self._idle.append((connection, monotonic(), used))
            if self._waiting:
                self._changed.notify()

    def clear(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop()[0].close()

    def __del__(self) -> None:
        for connection, *_ in self._idle:  # no lock: after a fork it may be held for good
            connection.close()

    def _reusable(self) -> socket.socket | None:
        while self._idle and self._idle[0][1] < monotonic() - _IDLE_SECONDS:
            self._idle.popleft()[0].close()
        while self._idle:
            connection, _, used = self._idle.pop()
            # A new one is tried unchecked, or a proxy that hangs up would be dialled in a loop.
            if not used or _is_open(connection):
                return connection
            connection.close()
        return None

    def _start_dialing(self) -> None:
        self._dialing += 1
        try:
            in_background(self._dial)
        except RuntimeError:  # Python 3.12 starts no thread while exiting, when rewards flush
            self._dial()

    def _dial(self) -> None:
        try:
            connection = socket.create_connection((self._host, self._port), _DIAL_SECONDS)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_hostname=self._host)
            self.give(connection, used=False)
        except (OSError, ValueError) as error:
            self._failure = error
        finally:
            with self._lock:
                self._dialing -= 1
                self._changed.notify_all()


def _is_open(connection: socket.socket) -> bool:
    """An idle connection has something to read only once the other side has closed it."""
    try:
        connection.settimeout(0)
        connection.recv(1)
    except OSError as error:
        return isinstance(error, BlockingIOError | ssl.SSLWantReadError)
    return False
