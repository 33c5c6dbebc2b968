"""Keeps, for each filter, the few items that are worth scoring.

A shortlist has the items with the best scores, the best of each niche, and the newest untried ones.
"""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from upperhand.model.filters import Clauses
from upperhand.policies.arrays import Floats, Ints
from upperhand.policies.catalog.encoding import Encoding
from upperhand.policies.catalog.items import Items
from upperhand.policies.catalog.quality import Quality

T = TypeVar("T")

_SIZE = 512  # of the best, and as many from niches. A multiple, if a call excludes more
_ON_TRIAL = 32  # items at a time
_TRIAL_EVENTS = 0.5  # a trial lasts until a usual item would have earned this many events
_JITTER = 0.01  # of a score, so that equal items have equal chances of a place
_CACHED_BYTES = 24 << 20
_ENTRY_BYTES = 1000  # that Python adds to each entry of a cache


class Shortlist(NamedTuple):
    rows: Ints
    columns: Floats  # by item column and row
    log_scores: Floats
    on_trial: Ints  # places in `rows`, newest first


class _Cache(Generic[T]):
    """Starts afresh when it is full, since callers can invent any number of filters."""

    def __init__(self, size_of: Callable[[T], int]) -> None:
        self._size_of, self._bytes = size_of, 0
        self._values: dict[Hashable, T] = {}

    def get(self, key: str, make: Callable[[], T]) -> T:
        if (value := self._values.get(key)) is None:
            if self._bytes > _CACHED_BYTES:
                self._values, self._bytes = {}, 0
            value = self._values[key] = make()
            self._bytes += len(key) + self._size_of(value) + _ENTRY_BYTES
        return value


class Matches:
    """The items that pass each filter. They hold until items come or go."""

    def __init__(self, items: Items) -> None:
        self._items = items
        self._cache = _Cache[Ints](lambda rows: rows.nbytes)

    def get(self, clauses: Clauses, eligible: list[str] | None) -> Ints:
        """The rows that a call may be served, in order."""
        rows = self._cache.get(repr(clauses), lambda: self._items.matching(clauses))
        if eligible is None:
            return rows
        return rows[np.sort(places_of(self._items.rows_named(eligible), rows))]


class Shortlists:
    """They hold until the items are scored again."""

    def __init__(
        self, encoding: Encoding, matches: Matches, quality: Quality, rng: np.random.Generator
    ) -> None:
        self._encoding, self._matches, self._quality, self._rng = encoding, matches, quality, rng
        self._cache = _Cache[Shortlist](lambda shortlist: sum(each.nbytes for each in shortlist))

    def get(self, clauses: Clauses, eligible: list[str] | None, needed: int) -> Shortlist:
        """It has `needed` items or more, or else all that match."""
        size = _SIZE * (1 + needed // _SIZE)

        def make() -> Shortlist:
            return self._chosen(self._matches.get(clauses, eligible), size)

        return self._cache.get(f"{size}{clauses}", make) if eligible is None else make()

    def _chosen(self, matches: Ints, size: int) -> Shortlist:
        ids, rows = self._encoding.items.ids, matches
        untried = matches[self._quality.evidence[matches] < _TRIAL_EVENTS]
        newest = untried[top(ids[untried], _ON_TRIAL)]
        newest = newest[np.argsort(ids[newest])[::-1]]
        if len(matches) > 2 * size:
            merits = self._scores, self._standing
            rows = np.sort(
                np.concatenate([newest, *(matches[top(m[matches], size)] for m in merits)])
            )
            rows = rows[np.diff(rows, prepend=-1) > 0]
        columns = np.ascontiguousarray(self._encoding.columns(rows).T)
        return Shortlist(rows, columns, np.log(self._scores[rows]), rows.searchsorted(newest))

    @cached_property
    def _scores(self) -> Floats:
        scores = self._quality.scores
        return scores * (1 + _JITTER * self._rng.random(len(scores), np.float32))

    @cached_property
    def _standing(self) -> Ints:
        """By row: 0 for the best of its niche, −1 for the next, and so on."""
        niches = self._encoding.niches
        order = np.argsort(np.where(self._encoding.items.ids > 0, -self._scores, 0))
        order = order[np.argsort(niches[order], kind="stable")]
        sizes, standing = np.bincount(niches), np.empty(len(order), np.int32)
        standing[order] = np.repeat(sizes.cumsum() - sizes, sizes) - np.arange(len(order))
        return standing


def top(values: Floats | Ints, count: int) -> Ints:
    """The places of the largest values, in no order."""
    if len(values) <= count:
        return np.arange(len(values))
    return values.argpartition(-count)[-count:]


def places_of(wanted: set[int], rows: Ints) -> Ints:
    """Where the wanted rows are among `rows`, which are in order."""
    if not wanted or not len(rows):
        return np.zeros(0, np.intp)
    sought = np.fromiter(wanted, np.intp, len(wanted))
    places = rows.searchsorted(sought)
    found: Ints = places[rows.take(places, mode="clip") == sought]
    return found
