"""The live items of a catalog, as arrays. A row is used again once its item has gone."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from upperhand.model.features import Features
from upperhand.model.filters import Clauses
from upperhand.policies.arrays import Ints
from upperhand.policies.catalog.index import FeatureIndex

# What an item has earned. A gain is a reward less the default. Exposure adds up, over the item's
# pulls, how good a chance each was: 1 for the top slot and an average visitor. `faded_gain` and
# `exposure` fade with the half-life, and are as of the time `at`, in seconds.
RECORD = ("pulls", "rewards", "gain", "squares", "faded_gain", "exposure", "at")
Records = NDArray[np.void]  # with those fields, and the id as `item`


class Item(NamedTuple):
    id: int  # from 1, in the order of arrival
    name: str
    features: Features
    expires_at: float = math.inf


class Items:
    def __init__(self) -> None:
        self.index = FeatureIndex()
        self.names: list[str] = []
        self.row_of_name: dict[str, int] = {}
        self.row_of_id: dict[int, int] = {}
        self.ids: Ints = np.zeros(0, np.uint32)  # 0 in a free row
        self.records = {name: np.zeros(0) for name in RECORD}
        self.changes = 0  # how often items have come or gone
        self.put_at = np.zeros(0, np.int64)  # by row: `changes`, just after its item was last put
        self.updates = 0  # how many records have been set
        self._expiries = np.zeros(0)
        self._next_expiry = math.inf
        self._free: list[int] = []
        self._in_order: list[str] = []
        self._ordered_at = 0

    def __len__(self) -> int:
        return len(self.row_of_id)

    def put(self, items: Sequence[Item]) -> None:
        """An item that is here already keeps its record."""
        features: dict[int, Features] = {}
        for item in items:
            if (row := self.row_of_id.get(item.id)) is None:
                if (namesake := self.row_of_name.get(item.name)) is not None:
                    features.pop(namesake, None)
                    self.remove([int(self.ids[namesake])])
                row = self.row_of_id[item.id] = self.row_of_name[item.name] = self._free_row()
                self.ids[row], self.names[row] = item.id, item.name
            features[row], self._expiries[row] = item.features, item.expires_at
            self._next_expiry = min(self._next_expiry, item.expires_at)
        self.index.add(features)
        self.changes += bool(items)
        self.put_at[[*features]] = self.changes

    def remove(self, ids: Iterable[int]) -> None:
        rows = [self.row_of_id.pop(item) for item in ids if item in self.row_of_id]
        if not rows:
            return
        for row in rows:
            del self.row_of_name[self.names[row]]
            self.names[row] = ""
        for column in (self.ids, *self.records.values()):
            column[rows] = 0
        self._expiries[rows] = math.inf
        self.index.forget(rows)
        self._free += rows
        self.changes += 1

    def expire(self, now: float) -> dict[int, str]:
        """Remove the items whose time has come. Returns their names, by id."""
        if now < self._next_expiry:
            return {}
        rows = np.flatnonzero(self._expiries <= now).tolist()
        expired = {int(self.ids[row]): self.names[row] for row in rows}
        self.remove(expired)
        self._next_expiry = float(self._expiries.min(initial=math.inf))
        return expired

    def set_records(self, records: Records) -> None:
        """Of several for one item, the last stands. Those of other items are passed over."""
        rows = self.rows_of(records["item"].tolist())
        rows, records = rows[rows >= 0], records[rows >= 0]
        for name, column in self.records.items():
            column[rows] = records[name]
        self.updates += len(rows)

    def clear_records(self, ids: Sequence[int] | None = None) -> None:
        """Of these items, or of all."""
        rows = np.arange(len(self.ids)) if ids is None else self.rows_of(ids)
        for column in self.records.values():
            column[rows[rows >= 0]] = 0
        self.updates += len(rows)

    def rows_of(self, ids: Sequence[int]) -> Ints:
        """-1 for an item that is not here."""
        row_of = self.row_of_id.get
        return np.array([row_of(item, -1) for item in ids], np.intp)

    def rows_named(self, names: Iterable[str]) -> set[int]:
        return {row for row in map(self.row_of_name.get, names) if row is not None}

    def names_in_order(self) -> list[str]:
        """Kept between calls, so that paging through a catalog does not sort it for each page."""
        if self._ordered_at != self.changes:
            put = np.flatnonzero((self.put_at > self._ordered_at) & (self.ids > 0))
            new = {self.names[row] for row in put.tolist()}
            old = [name for name in self._in_order if name in self.row_of_name and name not in new]
            self._in_order, self._ordered_at = sorted([*old, *new]), self.changes
        return self._in_order

    def matching(self, clauses: Clauses) -> Ints:
        """The rows, in order, of the items in which every feature has one of its values."""
        matches = self.ids > 0
        for feature, values in clauses.items():
            clause = np.zeros(len(matches), bool)
            clause[self.index.matching(feature, values)] = True
            matches &= clause
        return np.flatnonzero(matches)

    def _free_row(self) -> int:
        if not self._free:
            size = len(self.ids)
            more = 16 + size // 4
            self.names += [""] * more
            self.ids, self.put_at = np.pad(self.ids, (0, more)), np.pad(self.put_at, (0, more))
            self.records = {name: np.pad(old, (0, more)) for name, old in self.records.items()}
            self._expiries = np.pad(self._expiries, (0, more), constant_values=math.inf)
            self._free = [*reversed(range(size, size + more))]
        return self._free.pop()
