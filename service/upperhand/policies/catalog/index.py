"""An inverted index of the items' features, for filters and for the shared model.

Each value of each feature is a 64-bit token: a hash of the feature's name above a hash of the
value. Entries lie in sorted, immutable runs that are merged as they grow, so a unique title costs
20 bytes and no Python object, and adding items takes time in proportion to those added.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from upperhand.model.features import Features
from upperhand.model.filters import values_of
from upperhand.policies.arrays import Floats, Ints

VALUE_BITS = 40
VALUE_MASK = (1 << VALUE_BITS) - 1
COORDINATES = 16  # that an embedding is reduced to. Tokens with a value below this are numbers
_LARGEST = 1e30  # fits a float32


class Entries(NamedTuple):
    """Sorted by token. An entry is stale once its row has another version."""

    tokens: Ints
    rows: Ints
    versions: Ints
    numbers: Floats

    def at(self, places: Any) -> "Entries":
        return Entries._make(column[places] for column in self)


class FeatureIndex:
    def __init__(self, runs: Sequence[Entries] = (), versions: Ints | None = None) -> None:
        self._runs = list(runs)
        self._versions = np.zeros(0, np.uint32) if versions is None else versions

    def snapshot(self) -> "FeatureIndex":
        """A copy that later changes do not reach."""
        return FeatureIndex(self._runs, self._versions.copy())

    def only(self, rows: Ints) -> "FeatureIndex":
        """An index of just these rows, until the next change."""
        return FeatureIndex([self.entries_of(rows)], self._versions)

    def forget(self, rows: Sequence[int]) -> None:
        self._versions[rows] += 1

    def add(self, features: Mapping[int, Features]) -> None:
        """Index each row's features, in place of any that it had."""
        if (short := max(features, default=-1) + 1 - len(self._versions)) > 0:
            self._versions = np.pad(self._versions, (0, short))
        self.forget([*features])
        found = [(*entry, row) for row, each in features.items() for entry in _entries(each)]
        if not found:
            return
        table = np.array(found, "u8,f4,i4")
        table = table[np.argsort(table["f0"])]
        rows = table["f2"].copy()
        run = Entries(table["f0"].copy(), rows, self._versions[rows], table["f1"].copy())
        merging, size = [run], len(run.rows)
        while self._runs and len(self._runs[-1].rows) <= 2 * size:
            merging.insert(0, self._runs.pop())
            size += len(merging[0].rows)
        self._runs.append(self._merged(merging))

    def having(self, *tokens: int) -> tuple[Ints, Floats]:
        """The rows that have each token, and its number in each."""
        rows, numbers = [np.zeros(0, np.int32)], [np.zeros(0, np.float32)]
        keys = np.array(tokens, np.uint64)
        for run in self._runs:
            starts, ends = run.tokens.searchsorted(keys), run.tokens.searchsorted(keys, "right")
            for at in np.flatnonzero(starts < ends).tolist():
                found = slice(starts[at], ends[at])
                current = self._versions[run.rows[found]] == run.versions[found]
                rows.append(run.rows[found][current])
                numbers.append(run.numbers[found][current])
        return np.concatenate(rows), np.concatenate(numbers)

    def matching(self, feature: str, values: Sequence[str]) -> Ints:
        """The rows where the feature has one of the values."""
        return self.having(*{token(feature, value) for value in values})[0]

    def entries_of(self, rows: Ints) -> Entries:
        wanted = np.zeros(len(self._versions), bool)
        wanted[rows] = True
        none = Entries._make(np.zeros(0, kind) for kind in ("u8", "i4", "u4", "f4"))
        return self._merged(
            [none, *(run.at(np.flatnonzero(wanted.take(run.rows))) for run in self._runs)]
        )

    def _merged(self, runs: list[Entries]) -> Entries:
        """A column at a time, since the allocator keeps what a merge needed at its peak."""
        current = np.concatenate([self._versions[run.rows] == run.versions for run in runs])
        # A stable sort merges the stretches that are sorted already.
        order = np.concatenate([run.tokens for run in runs]).argsort(kind="stable")
        order = order[current[order]]
        return Entries._make(np.concatenate(parts)[order] for parts in zip(*runs, strict=True))


def token(feature: str, text: str) -> int:
    return _feature_token(feature) | max(_hash(text) & VALUE_MASK, COORDINATES)


def _hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest())


@lru_cache(maxsize=1024)
def _feature_token(feature: str) -> int:
    return _hash(feature) & ~VALUE_MASK


def _entries(features: Features) -> Iterator[tuple[int, float]]:
    for name, value in features.items():
        for text in values_of(value):
            yield token(name, text), 1.0
        if type(value) in (int, float):
            yield _feature_token(name), min(max(value, -_LARGEST), _LARGEST)
        elif type(value) is list and value and type(value[0]) is not str:
            yield from enumerate(_reduced(value), _feature_token(name))


def _reduced(embedding: list[float]) -> list[float]:
    point = np.clip(np.array(embedding, float), -_LARGEST, _LARGEST)
    if len(point) > COORDINATES:
        point = point @ _projection(len(point))
    numbers: list[float] = point.tolist()
    return numbers


@lru_cache(maxsize=16)
def _projection(length: int) -> Floats:
    """A random projection that is the same in every worker: `RandomState` never changes."""
    return np.random.RandomState(length).standard_normal((length, COORDINATES))
