"""The payloads that a worker holds. A catalog's may be far too large to hold them all."""

from collections import OrderedDict

from msgspec import Raw

_MOST_BYTES = 48 << 20  # 100,000 payloads of 300 bytes
_OVERHEAD = 180  # bytes that Python adds to each


class Payloads:
    def __init__(self) -> None:
        self._held: OrderedDict[int, bytes] = OrderedDict()
        self._bytes = 0

    def get(self, item: int) -> Raw | None:
        if (payload := self._held.get(item)) is None:
            return None
        self._held.move_to_end(item)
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
            self.drop(next(iter(self._held)))

    def drop(self, item: int) -> None:
        if (payload := self._held.pop(item, None)) is not None:
            self._bytes -= len(payload) + _OVERHEAD
