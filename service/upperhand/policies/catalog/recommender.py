"""Ranks a catalog's items for a visitor, without touching most of them.

Each filter has a shortlist: the items with the best scores, the best of each niche, and the newest
untried ones. An item's niche is its feature that matters most to some visitors, such as its topic.
A ranking draws from the shortlist without replacement, each item with a chance that rises steeply
with its score for this visitor. Now and then the last slot goes to a new item on trial instead.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from upperhand.model.features import Features
from upperhand.model.filters import Clauses
from upperhand.policies.catalog.affinity import DOUBT, LIKELY, MAX_EFFECT, Model, column_values
from upperhand.policies.catalog.items import Items
from upperhand.policies.catalog.quality import quality
from upperhand.policies.catalog.sampling import EvenDraw, TrialDraw, WeightedDraw, mix
from upperhand.policies.contextual.arrays import Floats, Ints

_SHORTLIST = 512  # of the best, and as many from niches. A multiple, if a call excludes more
_STEEPNESS = 100.0  # an item that scores 1% more is drawn 2.7 times as often
# A visitor's weights are drawn this many standard deviations above the likely, give or take this
# many. So each kind of visitor is soon offered every topic (Thompson sampling, with optimism).
_HOPE, _SWAY = 0.5, 1.0
_ON_TRIAL = 32  # items at a time
_TRIAL_SHARE = 0.02  # of all slots
_MAX_TRIAL_SHARE = 0.5  # of the last slot
_TRIAL_EVENTS = 0.5  # a trial lasts until a usual item would have earned this many events
_JITTER = 0.01
_CACHED_BYTES = 32 << 20  # of shortlists
_STALE_SECONDS = 0.5
_STALE_SHARE = 0.05  # scores are renewed once records were set this often for each item
_STEPS = 64  # a column's value is kept in one byte, as this many steps to 1


class Query(Struct, gc=False):
    count: int
    filter: Clauses = {}
    exclude: Sequence[str] = ()
    eligible: Sequence[str] | None = None


class Slots(NamedTuple):
    """A ranking, from the top."""

    rows: list[int]
    probabilities: list[float]  # of each item, given those above it
    exposures: list[float]


class _Shortlist(NamedTuple):
    matches: Ints  # all rows that pass the filter
    rows: Ints
    columns: Floats  # by item column and row
    log_scores: Floats
    on_trial: Ints  # places in `rows`
    trial_weights: Floats


class Recommender:
    def __init__(self, items: Items, rng: np.random.Generator) -> None:
        self.items, self._rng = items, rng
        self.model = Model.untrained()
        self.floor = self.half_life = 0.0
        self._shortlists: dict[object, _Shortlist] = {}
        self._cached_bytes = 0
        self._encoded_for: tuple[int, Model] | None = None
        self._scored_at, self._scored_updates = 0.0, 0

    def refresh(self, now: float) -> None:
        """Take in what has changed. Call it before ranking."""
        items = self.items
        updates = items.updates - self._scored_updates
        changes, model = self._encoded_for or (-1, None)
        if changes != items.changes or model is not self.model:
            self._encode()
        elif updates <= _STALE_SHARE * len(items) and not (
            (updates or self.half_life) and abs(now - self._scored_at) > _STALE_SECONDS
        ):
            return
        self.quality = quality(items, self._priors, self.half_life, now)
        self._scored_at, self._scored_updates = now, items.updates
        self._merit: tuple[Floats, Ints] | None = None
        self._shortlists.clear()
        self._cached_bytes = 0

    def tastes(self, contexts: Sequence[Features]) -> Floats:
        return self.model.tastes(contexts)

    def rank(self, query: Query, taste: Floats) -> Slots:
        excluded = self.items.rows_named(query.exclude)
        shortlist = self._shortlist(query, len(excluded))
        luck = _HOPE + _SWAY * self._rng.standard_normal(taste.shape[1], np.float32)
        effects = _limited((taste[LIKELY] + luck * taste[DOUBT]) @ shortlist.columns)
        scores = shortlist.log_scores + effects
        left_out = _places(shortlist.rows, excluded)
        scores[left_out] = -np.inf
        count = min(query.count, len(scores) - len(left_out))
        if not count:
            return Slots([], [], [])

        trial_weights = shortlist.trial_weights * np.exp(2 * scores[shortlist.on_trial])
        # The cut-off keeps a weight from rounding to 0.
        weights = np.exp(_STEEPNESS * np.maximum(scores - scores.max(), -7), dtype=float)
        weights[left_out] = 0
        last = min(_TRIAL_SHARE * count, _MAX_TRIAL_SHARE)
        rows, probabilities = mix(
            count,
            WeightedDraw(shortlist.rows, weights, count, self._rng),
            (TrialDraw(shortlist.rows[shortlist.on_trial], trial_weights, self._rng), last),
            (self._even(shortlist.matches, excluded), self.floor) if self.floor else None,
            self._rng,
        )
        return Slots(rows, probabilities, self._exposures(rows, taste[LIKELY]))

    def shuffle(self, query: Query) -> Slots:
        """A random order, as the holdout gets."""
        excluded = self.items.rows_named(query.exclude)
        draw = self._even(self._shortlist(query, 0).matches, excluded)
        rows, probabilities = mix(min(query.count, draw.left), draw, None, None, self._rng)
        return Slots(rows, probabilities, self.model.seen[: len(rows)].tolist())

    def best(self, query: Query, taste: Floats) -> list[int]:
        """The shortlist in order of expected rate, with nothing spent on learning."""
        excluded = self.items.rows_named(query.exclude)
        shortlist = self._shortlist(query, len(excluded))
        effects = _limited(taste[LIKELY] @ shortlist.columns)
        rates = self.quality.rates[shortlist.rows] * np.exp(effects)
        newest = -self.items.ids[shortlist.rows].astype(np.int64)
        order = shortlist.rows[np.lexsort((newest, -rates))]
        return [row for row in order.tolist() if row not in excluded]

    def _even(self, matches: Ints, excluded: set[int]) -> EvenDraw:
        return EvenDraw(matches, {*matches[_places(matches, excluded)].tolist()}, self._rng)

    def _exposures(self, rows: list[int], taste: Floats) -> list[float]:
        effects = _limited(self._columns[rows] @ taste / _STEPS)
        exposures: list[float] = (self.model.seen[: len(rows)] * np.exp(effects)).tolist()
        return exposures

    def _encode(self) -> None:
        items, model = self.items, self.model
        self._columns = np.zeros((len(items.ids), len(model.appeal)), np.int8)
        self._columns[:, 0] = _STEPS
        appeal, upside = np.zeros((2, len(items.ids)), np.float32)
        self._niches = np.zeros(len(items.ids), np.uint8)
        values = column_values(model.columns, items.index, items.row_of_id.get)
        for at, (rows, numbers) in enumerate(values, 1):
            self._columns[rows, at] = np.rint(numbers * _STEPS)
            appeal[rows] += numbers * model.appeal[at]
            own = np.abs(numbers) * model.upside[at]
            self._niches[rows[own > upside[rows]]] = at
            upside[rows] = np.maximum(upside[rows], own)
        self._priors = np.exp(_limited(appeal))
        self._encoded_for = items.changes, model

    def _shortlist(self, query: Query, excluded: int) -> _Shortlist:
        size = _SHORTLIST * (1 + (excluded + query.count) // _SHORTLIST)
        if query.eligible is not None:
            eligible = np.array([*self.items.rows_named(query.eligible)], np.intp)
            return self._chosen(np.intersect1d(self.items.matching(query.filter), eligible), size)
        key = size, repr(query.filter)
        if (shortlist := self._shortlists.get(key)) is None:
            if self._cached_bytes > _CACHED_BYTES:
                self._shortlists.clear()
                self._cached_bytes = 0
            shortlist = self._chosen(self.items.matching(query.filter), size)
            self._shortlists[key] = shortlist
            self._cached_bytes += len(key[1]) + sum(array.nbytes + 200 for array in shortlist)
        return shortlist

    def _merits(self) -> tuple[Floats, Ints]:
        """By row: its score, and how near the top of its niche it is. Ties go at random."""
        if self._merit is None:
            scores = self.quality.scores * (
                1 + _JITTER * self._rng.random(len(self._niches), np.float32)
            )
            order = np.argsort(np.where(self.items.ids > 0, -scores, 0))
            order = order[np.argsort(self._niches[order], kind="stable")]
            sizes, standing = np.bincount(self._niches), np.empty(len(order), np.int32)
            standing[order] = np.repeat(sizes.cumsum() - sizes, sizes) - np.arange(len(order))
            self._merit = scores, standing
        return self._merit

    def _chosen(self, matches: Ints, size: int) -> _Shortlist:
        scores, evidence = self.quality.scores, self.quality.evidence
        untried = matches[evidence[matches] < _TRIAL_EVENTS]
        newest = untried[_top(self.items.ids[untried], _ON_TRIAL)]
        newest = newest[np.argsort(self.items.ids[newest])[::-1]]
        rows = matches
        if len(matches) > 2 * size:
            overall, in_niche = (matches[_top(by[matches], size)] for by in self._merits())
            rows = np.unique(np.concatenate([overall, in_niche, newest]))
        columns = np.ascontiguousarray(self._columns[rows].T, np.float32) / np.float32(_STEPS)
        trial_weights = 1 / np.arange(1, len(newest) + 1)
        log_scores = np.log(scores[rows], dtype=np.float32)
        on_trial = rows.searchsorted(newest)
        return _Shortlist(matches, rows, columns, log_scores, on_trial, trial_weights)


def _limited(effects: Floats) -> Floats:
    limited: Floats = np.minimum(np.maximum(effects, -MAX_EFFECT), MAX_EFFECT)  # clip is slower
    return limited


def _top(values: Floats | Ints, count: int) -> Ints:
    """The places of the largest values, in no order."""
    if len(values) <= count:
        return np.arange(len(values))
    return np.argpartition(values, -count)[-count:]


def _places(rows: Ints, wanted: set[int]) -> Ints:
    """Where the wanted rows are among `rows`, which are in order."""
    if not wanted or not len(rows):
        return np.zeros(0, np.intp)
    sought = np.fromiter(wanted, np.intp, len(wanted))
    places = rows.searchsorted(sought)
    found: Ints = places[rows.take(places, mode="clip") == sought]
    return found
