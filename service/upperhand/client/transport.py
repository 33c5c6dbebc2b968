"""JSON over HTTP within a deadline."""

import ssl
from collections.abc import Callable, Iterator
from functools import cache
from http.client import HTTPException
from time import monotonic
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

import msgspec

from upperhand.client.connections import Pool
from upperhand.client.errors import NoAnswer, NoService, Unavailable, UpperhandError, is_transient
from upperhand.client.exchange import Exchange
from upperhand.model.errors import Problem, problem

T = TypeVar("T")

_decoder: Callable[[Any], msgspec.json.Decoder[Any]] = cache(
    lambda kind: msgspec.json.Decoder(kind, float_hook=float)
)


class Address:
    """A service's URL, checked once."""

    def __init__(self, url: str, tls: ssl.SSLContext | None) -> None:
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("The URL must start with http:// or https:// and name a host.")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError("The URL may have a path, but no user name, password or query.")
        secure = parts.scheme == "https"
        self.host, self.port = parts.hostname, parts.port or (443 if secure else 80)
        self.tls = (tls or ssl.create_default_context()) if secure else None
        self.authority = parts.netloc.encode("idna").decode()
        self.prefix = quote(parts.path.rstrip("/"), safe="/%:@")
        self.url = f"{parts.scheme}://{parts.netloc}{self.prefix}"


class Transport:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._pool = Pool(address.host, address.port, address.tls)
        self.close = self._pool.clear

    def request(
        self, method: str, path: str, key: str, body: bytes, seconds: float, *, retry: bool = True
    ) -> bytes:
        """The reply's body. With `retry`, a call whose connection breaks is sent once more."""
        deadline, message = monotonic() + seconds, self._message(method, path, key, body)
        while True:
            try:
                status, content = self._exchange(method, message, deadline)
                break
            except (OSError, HTTPException, ValueError) as error:
                if not (retry and isinstance(error, ConnectionError | HTTPException)):
                    raise self._no_answer(error, seconds) from None
                self._pool.clear()  # they lead to the same place
                retry = False
        self._check(status, content)
        return content

    def lines(self, path: str, key: str, seconds: float) -> Iterator[bytes]:
        """A long reply as it arrives. `seconds` is for each part of it."""
        try:
            deadline = monotonic() + seconds
            with self._pool.take(deadline) as connection:
                exchange = Exchange(connection, deadline)
                status, chunks = exchange.send("GET", self._message("GET", path, key, b""))
                if status != 200:
                    self._check(status, b"".join(chunks))
                rest = b""
                for chunk in chunks:
                    *whole, rest = (rest + chunk).split(b"\n")
                    yield from whole
                    exchange.deadline = monotonic() + seconds
        except (OSError, HTTPException, ValueError) as error:
            raise self._no_answer(error, seconds) from None

    def decode(self, content: bytes | msgspec.Raw, kind: type[T]) -> T:
        try:
            value: T = _decoder(kind).decode(content)
        except (ValueError, RecursionError) as error:
            raise self._stranger(str(error)) from None
        return value

    def _message(self, method: str, path: str, key: str, body: bytes) -> bytes:
        head = (
            f"{method} {self._address.prefix}{path} HTTP/1.1\r\nHost: {self._address.authority}\r\n"
            f"Authorization: Bearer {key}\r\nUser-Agent: upperhand-python\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        return head.encode() + body

    def _exchange(self, method: str, message: bytes, deadline: float) -> tuple[int, bytes]:
        connection, reusable = self._pool.take(deadline), False
        try:
            exchange = Exchange(connection, deadline)
            status, chunks = exchange.send(method, message)
            content, reusable = b"".join(chunks), exchange.keeps_alive
            return status, content
        finally:
            if reusable:
                self._pool.give(connection)
            else:
                connection.close()

    def _check(self, status: int, content: bytes) -> None:
        if status < 300:
            return
        try:
            cause = _decoder(Problem).decode(content)
        except (ValueError, RecursionError):
            raise self._stranger(f"HTTP {status}") from None
        raise (Unavailable if is_transient(cause) else UpperhandError)(cause)

    def _stranger(self, what: str) -> NoService:
        detail = f"The answer from {self._address.url} is not Upperhand's: {what}."
        return NoService(problem("unavailable", detail))

    def _no_answer(self, error: Exception, seconds: float) -> NoAnswer:
        cause = f" within {seconds:g} s" if isinstance(error, TimeoutError) else f": {error}"
        return NoAnswer(problem("unavailable", f"No answer from {self._address.url}{cause[:300]}."))
