"""The client's settings, and its life from the first call to `close`."""

import os
import ssl
from typing import Self

from upperhand.client.link import Link
from upperhand.client.outbox import EXIT_SECONDS
from upperhand.client.transport import Address
from upperhand.model.keys import Role

DEFAULT_URL = "http://127.0.0.1:8000"
SLOW_SECONDS = 30.0  # for calls that no page waits for


class BaseClient:
    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 0.5,
        queue_size: int = 100_000,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        """`url` and `key` come from the environment unless given. Nothing is sent yet.

        `timeout` is the most that a select, rank or reward may take, in seconds.
        """
        self._address = Address(url or os.environ.get("UPPERHAND_URL") or DEFAULT_URL, ssl_context)
        admin, client = (
            (key or os.environ.get(role.variable, "")).strip() for role in (Role.ADMIN, Role.CLIENT)
        )
        if not ((admin + client).isascii() and (admin + client).isprintable()):
            raise ValueError("A key travels in a header, so it must be printable ASCII.")
        if not 0 < timeout <= 86400:
            raise ValueError(f"`timeout` is {timeout}; it must be above 0 seconds, up to a day.")
        self._admin_key, self._client_key = admin or client, client or admin
        self.url, self.timeout, self._queue_size = self._address.url, timeout, queue_size
        self._links: dict[int, Link] = {}

    @property
    def _link(self) -> Link:
        """A forked child starts afresh: sockets, locks and queued rewards are its parent's."""
        return self._links.get(pid := os.getpid()) or self._links.setdefault(
            pid, Link(self._address, self._client_key, self.timeout, self._queue_size)
        )

    def _limit(self, timeout: float | None) -> float:
        return self.timeout if timeout is None else timeout

    def close(self, timeout: float = EXIT_SECONDS) -> None:
        """Flush, give up on what is left, and hang up. Python's exit does this too."""
        self._link.outbox.close(timeout)
        self._link.breaker.close()
        self._link.transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
