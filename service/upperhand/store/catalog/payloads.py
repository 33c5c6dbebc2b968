"""The payloads that a worker holds. A catalog's may be far too large to hold them all."""

from itertools import islice

from msgspec import Raw

_MOST_BYTES = 48 << 20  # 100,000 payloads of 300 bytes
_OVERHEAD = 180  # bytes that Python adds to each
_DROPPED_AT_ONCE = 0.02  # of those held, since finding the first of a worn dict takes a scan


class Payloads:
    def __init__(self) -> None:
        self._held: dict[int, bytes] = {}  # the latest served come last
        self._bytes = 0

    def get(self, item: int) -> Raw | None:
        if (payload := self._held.pop(item, None)) is None:
            return None
        self._held[item] = payload
        return Raw(payload)

    def offer(self, item: int, payload: Raw) -> None:
        """Keep it if there is room."""
        self.drop(item)
        if self._bytes + len(payload) + _OVERHEAD <= _MOST_BYTES:
            self.keep(item, payload)

    def keep(self, item: int, payload: Raw) -> None:
        """Keep it, in place of those that were served longest ago."""
        self.drop(item)
        self._held[item] = bytes(payload)
        self._bytes += len(payload) + _OVERHEAD
        while self._bytes > _MOST_BYTES:
            for oldest in [*islice(self._held, 1 + int(_DROPPED_AT_ONCE * len(self._held)))]:
                self.drop(oldest)

    def drop(self, item: int) -> None:
        if (payload := self._held.pop(item, None)) is not None:
            self._bytes -= len(payload) + _OVERHEAD
