"""One HTTP request and its reply, on a connection that is already open."""

import io
import re
import socket
from collections.abc import Iterator
from http.client import HTTPResponse
from time import monotonic
from typing import Any

_CHUNK_BYTES = 65536
_LENGTH = re.compile(rb"\r\ncontent-length: (\d{1,9})\r\n")


def seconds_left(deadline: float) -> float:
    if (seconds := deadline - monotonic()) <= 0:
        raise TimeoutError("timed out")
    return seconds


class Exchange(io.RawIOBase):
    """Every wait ends by `deadline`. A plain socket timeout would start again with every byte."""

    def __init__(self, connection: socket.socket, deadline: float) -> None:
        self._connection, self.deadline = connection, deadline
        self._unread = b""
        self.keeps_alive = True

    def send(self, method: str, request: bytes) -> tuple[int, Iterator[bytes]]:
        """The reply's status, and its body as it arrives."""
        unsent = memoryview(request)
        while unsent:
            self._connection.settimeout(seconds_left(self.deadline))
            unsent = unsent[self._connection.send(unsent) :]
        self._connection.settimeout(seconds_left(self.deadline))
        self._unread = self._connection.recv(_CHUNK_BYTES)
        if (body := _whole_body(self._unread)) is not None:
            return 200, iter([body])
        response = HTTPResponse(self, method=method)  # type: ignore[arg-type]
        response.begin()
        self.keeps_alive = not response.will_close
        return response.status, _chunks(response)

    def makefile(self, _: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if start := self._unread[: len(buffer)]:
            buffer[: len(start)], self._unread = start, self._unread[len(start) :]
            return len(start)
        self._connection.settimeout(seconds_left(self.deadline))
        return self._connection.recv_into(buffer)


def _whole_body(received: bytes) -> bytes | None:
    """The body of the usual reply: a plain 200 that came in one piece.

    http.client reads any other. It takes headers through the e-mail parser, which would double
    the cost of a select.
    """
    head, end, body = received.partition(b"\r\n\r\n")
    head = head.lower() + end
    if not (end and head.startswith(b"http/1.1 200 ")):
        return None
    if b"close" in head or b"transfer-encoding" in head:
        return None
    length = _LENGTH.search(head)
    return body if length and int(length[1]) == len(body) else None


def _chunks(response: HTTPResponse) -> Iterator[bytes]:
    while chunk := response.read(_CHUNK_BYTES):
        yield chunk
    if response.length:
        raise ConnectionResetError("the reply was cut short")
