"""Which experiments name each event, known without asking Redis on every call.

A worker trusts what it knows for a moment, and a change to an experiment's events waits out that
moment before it is acknowledged. So the very next /track finds it, on any worker.
"""

import threading
import time

from upperhand.store.copies import Copies
from upperhand.store.index import TRUST_SECONDS, Index
from upperhand.store.redis.backend import Unavailable

_PATIENCE = 0.7  # seconds, as for any call that a page may be waiting for


class Listeners:
    def __init__(self, index: Index, copies: Copies) -> None:
        self._index, self._copies = index, copies
        self._asking = threading.Lock()
        self._asked_at = float("-inf")
        self._revision = -1
        self._by_event: dict[str, list[str]] = {}

    def by_event(self) -> dict[str, list[str]]:
        """The names of the experiments. Raises `Unavailable`."""
        needed = time.monotonic() - TRUST_SECONDS
        if self._asked_at < needed:
            self._catch_up(needed)
        if self._revision != (revision := self._copies.revision):
            by_event: dict[str, list[str]] = {}
            for compiled in list(self._copies.known.values()):
                for event in compiled.definition.events:
                    by_event.setdefault(event, []).append(compiled.name)
            self._revision, self._by_event = revision, by_event
        return self._by_event

    def _catch_up(self, needed: float) -> None:
        """One caller asks, for all that are waiting."""
        if not self._asking.acquire(timeout=_PATIENCE):
            raise Unavailable
        try:
            if self._asked_at < needed:
                asked_at = time.monotonic()
                self._index.poll()
                self._asked_at = asked_at
        finally:
            self._asking.release()
