"""gunicorn's gevent worker, with deadlines for slow callers, a prompt drain and less overhead.

It overrides private parts of gevent's pywsgi. benchmarks/worker.py shows what each saves, and
tests/web/test_worker.py fails when the library no longer calls one.
"""

import gc
import random
import socket
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from io import BufferedReader
from time import monotonic, time
from typing import Any

import gevent
from gevent.pywsgi import format_date_time
from gunicorn.workers.ggevent import GeventPyWSGIWorker, PyWSGIHandler, PyWSGIServer

from upperhand.web.bodies import BULK_LIMIT

IDLE_SECONDS = 620  # balancers must close first, and Google's waits 600
CROWDED = 0.9  # of a worker's connections, beyond which idle ones make way
QUIET_SECONDS = 0.5  # without a request, after which a connection is unlikely to be about to send
READ_SECONDS = 5  # for a request to arrive, plus a second for each BYTES_A_SECOND of its body
BYTES_A_SECOND = 800_000
WRITE_SECONDS = 60
HEADER_BYTES = 32 * 1024
REQUESTS = range(1000, 3000)  # on one connection; opening it again spreads callers over workers

_date = lru_cache(1)(format_date_time)


class _Headers(dict[str, str]):
    """What pywsgi asks of its headers, without the e-mail parser and its 6 MB limit."""

    status, typeheader = "", None

    def __init__(self, stream: BufferedReader, _: object) -> None:
        room = HEADER_BYTES
        while (line := stream.readline(room)) not in (b"\r\n", b"\n"):
            room -= len(line)
            name, colon, value = line.decode("latin-1").partition(":")
            name, value = name.lower(), value.strip()
            if not colon or name != name.strip():
                raise ValueError("malformed or oversized headers")
            if name in self:
                value = self[name] + ("; " if name == "cookie" else ", ") + value
            self[name] = value
        if self.get("transfer-encoding", "chunked").lower() != "chunked":
            raise ValueError("unknown transfer encoding")

    def get(self, name: str, default: Any = None, /) -> Any:
        return super().get(name.lower(), default)

    getheader = get


class _Handler(PyWSGIHandler):  # type: ignore[misc]
    MessageClass = _Headers
    live: "set[_Handler]" = set()  # noqa: RUF012 (a worker is a process)
    draining = False
    close_connection: bool
    provided_date: str | bytes | None

    def handle(self) -> None:
        self.idle, self.deadline, self.cut = True, monotonic() + 2 * READ_SECONDS, socket.SHUT_RD
        self.idle_since = monotonic()
        self.requests_left = random.choice(REQUESTS)
        self.live.add(self)
        try:
            with suppress(OSError):
                super().handle()
        finally:
            self.live.discard(self)

    def read_requestline(self) -> str:
        self.rfile.peek(1)
        self.idle, self.deadline = False, monotonic() + READ_SECONDS
        return str(super().read_requestline())

    def handle_one_response(self) -> None:
        self.deadline += min(self.content_length or 0, BULK_LIMIT) / BYTES_A_SECOND
        super().handle_one_response()
        self.idle, self.idle_since = True, monotonic()
        self.deadline = self.idle_since + IDLE_SECONDS

    def _headers(self) -> Iterator[tuple[str, str]]:
        for name, value in self.headers.items():
            if name == "content-type":
                yield "CONTENT_TYPE", value
            elif name != "content-length" and "_" not in name:
                yield "HTTP_" + name.upper().replace("-", "_"), value

    def _connection_upgrade_requested(self) -> bool:
        """Proxies are often set to ask for one always, and pywsgi then misreads the body."""
        return False

    def finalize_headers(self) -> None:
        self.requests_left -= 1
        if self.provided_date is None:
            self.provided_date = _date(int(time()))
            self.response_headers.append((b"Date", self.provided_date))
        if self.draining or self.close_connection or not self.requests_left:
            self.close_connection = True
            self.response_headers.append((b"Connection", b"close"))
        super().finalize_headers()
        if self.command == "HEAD":
            self.response_use_chunked = False  # pywsgi would end the absent body with a chunk

    def _write_with_headers(self, data: bytes) -> None:
        """Headers and body in one packet, where pywsgi sends two."""
        self.headers_sent = True
        self.finalize_headers()
        lines = b"\r\n".join(map(b": ".join, self.response_headers))
        if self.response_use_chunked and data:
            data = b"%x\r\n%b\r\n" % (len(data), data)
        self._sendall(b"HTTP/1.1 %b\r\n%b\r\n\r\n%b" % (self.status, lines, data))

    def _sendall(self, data: bytes) -> None:
        reading = self.deadline
        self.deadline, self.cut = monotonic() + WRITE_SECONDS, socket.SHUT_RDWR
        sent = self.socket.send(data)  # mostly enough, and far cheaper than gevent's `sendall`
        self.response_length += sent
        if sent < len(data):
            super()._sendall(memoryview(data)[sent:])
        self.deadline, self.cut = reading, socket.SHUT_RD

    def log_request(self) -> None:
        """No access log: /metrics counts requests."""

    def log_error(self, *_: object) -> None:
        """pywsgi would quote a malformed request, key and all."""


class _Server(PyWSGIServer):  # type: ignore[misc]
    def set_max_accept(self) -> None:
        self.max_accept = 8  # at pywsgi's 1, a burst of new connections waits a busy turn each


class Worker(GeventPyWSGIWorker):  # type: ignore[misc]
    server_class, wsgi_handler = _Server, _Handler
    quitting = False

    def run(self) -> None:
        gc.freeze()  # a full collection would otherwise walk every imported module, for 30 ms
        gevent.spawn(self._enforce_deadlines)
        super().run()

    def handle_quit(self, *signal: object) -> None:
        if not self.quitting:  # Ctrl-C comes from both the terminal and the arbiter
            self.quitting = True
            super().handle_quit(*signal)

    def _enforce_deadlines(self) -> None:
        """One sweep for all connections costs less than a timer for each request."""
        while True:
            gevent.sleep(0.25)
            now, _Handler.draining = monotonic(), not self.alive
            crowded = len(_Handler.live) > CROWDED * self.worker_connections
            for handler in list(_Handler.live):
                # A busy connection is told to close in its next answer; only a quiet one is cut.
                quiet = handler.idle and now > handler.idle_since + QUIET_SECONDS
                if handler.deadline < now or (quiet and (_Handler.draining or crowded)):
                    handler.close_connection = True  # the rest of a body is not a new request
                    with suppress(OSError):
                        handler.socket.shutdown(handler.cut)
