"""A worker's copy of one catalog, kept up to date from its two feeds.

One feed names the items that were put or removed, and the other holds each new record. Reading an
entry twice does no harm, so a new worker notes where the feeds stand, then reads the items a few at
a time while it follows them.
"""

import logging
import math
import threading
from collections.abc import Collection
from time import monotonic
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Raw, Struct

from upperhand.model.definition import Definition
from upperhand.policies.arrays import from_bytes
from upperhand.policies.catalog.affinity import Model
from upperhand.policies.catalog.items import Item, Items
from upperhand.policies.catalog.recommender import Recommender
from upperhand.store import layout
from upperhand.store.binary import Layout
from upperhand.store.catalog import rows
from upperhand.store.catalog.payloads import Payloads
from upperhand.store.redis.backend import Backend

log = logging.getLogger(__name__)

_NOWHERE = 2**52  # a place that no feed reaches


class Counters(Struct):
    """Those of `layout.CATALOG` and `layout.HEAD` that Python reads."""

    live: int = 0
    changes: int = 0
    updates: int = 0
    resets: int = 0
    model: int = 0
    trained_on: int = 0
    trained_outcomes: int = 0
    last_at: float = 0


class _Cursor:
    """A place in a feed. Each read starts with the last entry of the one before, and so notices
    a feed that a failover or a restore has rewritten."""

    def __init__(self, entry: Layout) -> None:
        self._entry = entry
        self.next, self._last = _NOWHERE, b""

    @property
    def start(self) -> int:
        return max(self.next - 1, 0)

    def has_reached(self, number: int) -> bool:
        """A cursor that has jumped must first read the entry behind it."""
        return self.next >= number and bool(self._last or not self.next)

    def advance(self, text: bytes | int, past: int) -> np.ndarray | None:
        """The new entries. None if some were missed; the cursor then moves to `past`."""
        size = self._entry.size
        if not isinstance(text, bytes) or not text.startswith(self._last):
            self.next, self._last = past, b""
            return None
        entries = self._entry.array(text[size if self.next else 0 :])
        self.next, self._last = self.next + len(entries), text[-size:]
        return entries


class _Copy(NamedTuple):
    recommender: Recommender
    payloads: Payloads

    @classmethod
    def empty(cls) -> "_Copy":
        return cls(Recommender(Items(), np.random.default_rng()), Payloads())


class Replica:
    """Hold `lock` to use `items`, `held` or `ready`. Nobody holds it while they wait for Redis."""

    def __init__(self, backend: Backend, name: str) -> None:
        self._backend, self.name, self.key = backend, name, layout.key(name)
        self.lock, self._stepping = threading.Lock(), threading.Lock()
        self._served = self._latest = _Copy.empty()  # they differ while all is read again
        self._changes, self._updates = _Cursor(layout.ITEM_CHANGE), _Cursor(layout.ITEM_RECORD)
        self._lost = False
        self._unread: list[int] = []  # items to read before the copy is served
        self._uncounted: list[int] = []  # and those of which only the record is wanted
        self._model_stamp = 0
        self.counters, self.now = Counters(), 0.0  # as of the last look; in seconds
        self.expired: dict[int, str] = {}  # the names of items that Redis still takes for live

    @property
    def items(self) -> Items:
        return self._served.recommender.items

    def follow(self, seconds: float = math.inf, *, records: bool = False) -> bool:
        """Take in every change of items made before this call. False if time ran out first.

        With `records`, wait for those too. Otherwise they may lag by a few steps.
        """
        deadline, goal = monotonic() + seconds, None
        while True:
            with self._stepping:
                self._step()
                goal = goal or self.counters
                items_in = self._changes.has_reached(min(goal.changes, self.counters.changes))
                records_in = self._updates.has_reached(min(goal.updates, self.counters.updates))
                counted = records_in and not self._uncounted
                items_in &= self._updates.has_reached(0) and not self._unread
                if items_in and (counted or not records):
                    return True
            if monotonic() > deadline:
                return False

    def arms(self, ids: Collection[int]) -> dict[int, tuple[str, Raw]]:
        """The name and payload of items that have been decided on, even if they are removed."""
        with self.lock:
            found = {item: arm for item in ids if (arm := self.held(item))}
            items, changes, payloads = self.items, self.items.changes, self._served.payloads
        for read in rows.read_all(self._backend, self.key, [*set(ids) - found.keys()]):
            with self.lock:
                for row in read.rows:
                    found[row.id] = row.name, row.arm.payload
                    still_current = items.changes == changes and row.id in items.row_of_id
                    if still_current:
                        payloads.keep(row.id, found[row.id][1])
        return found

    def held(self, item: int) -> tuple[str, Raw] | None:
        """The name and payload of a live item, if they are here."""
        recommender, payloads = self._served
        row, payload = recommender.items.row_of_id.get(item), payloads.get(item)
        return None if row is None or payload is None else (recommender.items.names[row], payload)

    def ready(self, definition: Definition, now: float, *, exact: bool = False) -> Recommender:
        self.expired |= self.items.expire(now)
        recommender = self._served.recommender
        recommender.floor = definition.floor
        recommender.half_life = definition.half_life_seconds or 0
        recommender.refresh(now, exact=exact)
        return recommender

    def _step(self) -> None:
        starts = self._changes.start, self._updates.start
        now, head, packed, changes, updates = self._backend.run(
            "store.lua.catalog.follow", [self.key], *starts
        )
        known = layout.CATALOG.unpack(packed) if packed else {}
        known["last_at"] = layout.HEAD.unpack(head)["last_at"] if head else 0
        counters = msgspec.convert(known, Counters, strict=False)
        with self.lock:
            self._take_in(counters, changes, updates)
        self.counters, self.now = counters, now / 1000

        # Each read leaves a note of what is wanted until it has worked, since Redis may fail.
        if self._lost:
            self._unread, self._lost = rows.live_ids(self._backend, self.key), False
        if wanted := self._unread or self._uncounted:
            read = rows.read_some(self._backend, self.key, wanted, whole=wanted is self._unread)
            with self.lock:
                self._put(read, whole=wanted is self._unread)
            del wanted[: len(read.ids)]
        if counters.model != self._model_stamp:
            self._latest.recommender.model = self._read_model()
            self._model_stamp = counters.model
        with self.lock:
            if not self._unread:
                self._served = self._latest
            self.expired |= self.items.expire(self.now)

    def _take_in(self, counters: Counters, changes: bytes | int, updates: bytes | int) -> None:
        # Changes wait in the feed while earlier ones are read, so that the list has an end.
        if not self._unread or self._served is not self._latest or changes == 0:
            changed = self._changes.advance(changes, counters.changes)
            if changed is None:
                self._latest, self._lost, self._model_stamp = _Copy.empty(), True, 0
                self._unread, self._uncounted, self.expired = [], [], {}
            else:
                self._unread += dict.fromkeys(changed["item"].tolist())
        items = self._latest.recommender.items
        if counters.resets != self.counters.resets:
            items.clear_records()
        records = self._updates.advance(updates, counters.updates)
        if records is None:
            self._uncounted = [*items.row_of_id]
        elif len(records):
            items.set_records(records[records["resets"] == counters.resets])

    def _put(self, read: rows.Read, whole: bool) -> None:
        items, payloads = self._latest.recommender.items, self._latest.payloads
        if whole:
            live = {row.id: (row, row.arm) for row in read.rows if row.live}
            for item in read.ids:
                self.expired.pop(item, None)
                payloads.drop(item)
            items.remove(item for item in read.ids if item not in live)
            items.put(
                [Item(r.id, r.name, arm.features or {}, r.expires_at) for r, arm in live.values()]
            )
            for item, (_, arm) in live.items():
                payloads.offer(item, arm.payload)
        items.clear_records(read.ids)
        items.set_records(read.records)

    def _read_model(self) -> Model:
        packed = self._backend.call("HGET", self.key, layout.CATALOG_MODEL)
        try:
            return from_bytes(packed, Model) if packed else Model.untrained()
        except ValueError:
            log.error("The stored model cannot be read", extra={"experiment": self.name})
            return Model.untrained()
