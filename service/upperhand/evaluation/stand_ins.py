"""Rewards that teach a replayed policy when it chooses an arm that the log did not.

A log holds fewer rows of a policy's favourite arm than the policy would have gathered, so neither
source is exact. `Recent` teaches too little, and `Hindsight` too much.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from random import Random

import numpy as np

from upperhand.evaluation.log import Log
from upperhand.evaluation.probabilities import surprising
from upperhand.evaluation.targets import even
from upperhand.policies.arrays import Floats, Ints

_RECENT = 0.9  # the last tenth of the rows so far, so that drift shows
_STRETCHES = 20  # the log is cut in these, to compare weights and to look for changes


class StandIns:
    """A row can stand in for its own arm, position and segment, which make its key."""

    def __init__(self, log: Log, rng: np.random.Generator) -> None:
        self._slots, self._segments = int(log.position.max()) + 1, int(log.segment.max()) + 1
        slot = log.arm.astype(int) * self._slots + log.position
        self._keys = slot * self._segments + log.segment
        self._stretch = np.arange(len(log)) * _STRETCHES // len(log)
        self._weights = even(log).weights(log)  # they make an arm's rows look like all visitors
        self._log, self._rng = log, rng

    def take(self, arm: int, position: int, segment: int, seen: int) -> float:
        """A reward for this choice, made for the last of `seen` rows."""
        raise NotImplementedError


class Recent(StandIns):
    """Past rows only, each used once before any is reused (Mandel and others, 2016)."""

    def __init__(self, log: Log, rng: np.random.Generator) -> None:
        super().__init__(log, rng)
        group = np.unique(self._keys * _STRETCHES + self._stretch, return_inverse=True)[1]
        usual = (np.bincount(group, self._weights) / np.bincount(group))[group]
        copies = self._weights / usual.clip(1e-300) + rng.random(len(log))
        rows = np.arange(len(log), dtype=np.int32).repeat(copies.astype(int))
        # Views give Python's own numbers, which are several times faster one at a time.
        self._rows = {key: part.data for key, part in _by_key(self._keys, rows).items()}
        self._reward, self._random = log.reward.data, Random(int(rng.integers(2**31))).random
        self._unused: defaultdict[int, list[int]] = defaultdict(list)
        self._known: defaultdict[int, int] = defaultdict(int)

    def take(self, arm: int, position: int, segment: int, seen: int) -> float:
        key, oldest = (arm * self._slots + position) * self._segments + segment, _RECENT * seen - 1
        rows, unused, known = self._rows.get(key, ()), self._unused[key], self._known[key]
        while known < len(rows) and rows[known] < seen:
            unused.append(rows[known])
            known = self._known[key] = known + 1
        if unused and unused[-1] >= oldest:
            return self._reward[unused.pop()]
        if not known:  # nothing is known of this arm yet, so any row will do
            return self._reward[int(self._random() * seen)]
        first = bisect_left(rows, oldest, 0, known - 1)
        return self._reward[rows[first + int(self._random() * (known - first))]]


class Hindsight(StandIns):
    """Any row, later ones too, from the same era: a stretch in which no arm's mean moves."""

    def __init__(self, log: Log, rng: np.random.Generator) -> None:
        super().__init__(log, rng)
        era = np.searchsorted(_changes(log, self._weights, self._stretch), self._stretch, "right")
        rows = np.flatnonzero(self._weights)
        by_key = _by_key(self._keys * _STRETCHES + era, rows)
        self._era, self._any = era.data, self._draws(rows)
        self._sources = {key: self._draws(part) for key, part in by_key.items()}

    def take(self, arm: int, position: int, segment: int, seen: int) -> float:
        key = (arm * self._slots + position) * self._segments + segment
        return next(self._sources.get(key * _STRETCHES + self._era[seen - 1], self._any))

    def _draws(self, rows: Ints) -> Iterator[float]:
        ends = np.cumsum(self._weights[rows])
        while True:
            places = np.searchsorted(ends, ends[-1] * self._rng.random(min(len(rows) + 16, 1024)))
            yield from self._log.reward[rows[places]].tolist()


def _by_key(keys: Ints, rows: Ints) -> dict[int, Ints]:
    rows = rows[np.argsort(keys[rows], kind="stable")]
    found, starts = np.unique(keys[rows], return_index=True)
    return dict(zip(found.tolist(), np.split(rows, starts[1:]), strict=False))


def _changes(log: Log, weights: Floats, stretch: Ints) -> list[int]:
    """The stretches at which the arms' means are proven to move, by binary segmentation."""
    size, centred = len(log.arms), log.reward - log.reward.mean()
    cell = stretch * size + log.arm
    terms = weights, weights * centred, weights**2, (weights * centred) ** 2
    sums = np.array([np.bincount(cell, term, _STRETCHES * size) for term in terms])
    sums = sums.reshape(len(terms), _STRETCHES, size)

    def within(first: int, past: int) -> list[int]:
        if past - first < 2:
            return []
        before = sums[:, first : past - 1].cumsum(axis=1)
        whole = sums[:, first:past].sum(axis=1, keepdims=True)
        after, spread = whole - before, np.maximum(whole[3] / whole[2].clip(1e-300), centred.var())
        with np.errstate(all="ignore"):
            gap = before[1] / before[0] - after[1] / after[0]
            squares = gap**2 / spread / (before[2] / before[0] ** 2 + after[2] / after[0] ** 2)
        statistics = np.where(np.isfinite(squares), squares, 0).sum(axis=1)
        if not surprising(statistics.max(), size):
            return []
        cut = first + 1 + int(statistics.argmax())
        return [*within(first, cut), cut, *within(cut, past)]

    return within(0, _STRETCHES)
