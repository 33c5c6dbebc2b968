"""Ranks a catalog's items for a visitor, without touching most of them.

The filter's shortlist is scored for this visitor. The ranking is drawn from the top of it without
replacement, each item with a chance that rises steeply with its score. Now and then the last slot
goes to a new item on trial instead.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from upperhand.model.features import Features
from upperhand.model.filters import Clauses
from upperhand.policies.arrays import Floats, Ints
from upperhand.policies.catalog.affinity import DEVIATION, MEAN, Model, limited
from upperhand.policies.catalog.encoding import Encoding
from upperhand.policies.catalog.items import Items
from upperhand.policies.catalog.quality import quality
from upperhand.policies.catalog.sampling import EvenDraw, TrialDraw, WeightedDraw, mix
from upperhand.policies.catalog.shortlists import Matches, Shortlist, Shortlists, places_of, top

_RUNNERS_UP = 40  # items that are drawn from, beyond the slots
_STEEPNESS = 100.0  # an item that scores 1% more is drawn 2.7 times as often
_FAR_BEHIND = 7  # on the log scale. A wider gap would round a weight to 0
# A visitor's weights are drawn this many standard deviations above the likely, give or take this
# many. So each kind of visitor is soon offered every topic (Thompson sampling, with optimism).
_OPTIMISM, _SPREAD = 0.5, 1.0
_TRIAL_SHARE = 0.01  # of all slots
_MAX_TRIAL_SHARE = 0.5  # of the last slot
# Items are scored again when their records have been set this often each, or after a while.
_STALE_SHARE, _SOONEST, _LATEST = 0.05, 0.03, 0.5


class Query(Struct, gc=False):
    count: int
    filter: Clauses = {}
    exclude: Sequence[str] = ()
    eligible: list[str] | None = None


class Slots(NamedTuple):
    """A ranking, from the top."""

    rows: list[int]
    probabilities: list[float]  # of each item, given those above it
    exposures: list[float]


class Recommender:
    def __init__(self, items: Items, rng: np.random.Generator) -> None:
        self.items, self._rng = items, rng
        self.model = Model.untrained()
        self.floor = self.half_life = 0.0
        self._encoding, self._matches = Encoding(items, self.model), Matches(items)
        self._score(0.0)

    def refresh(self, now: float, *, exact: bool = False) -> None:
        """Call it before ranking. Unless `exact`, scores may lag the records by a moment."""
        items, age = self.items, abs(now - self._scored_at)
        updates = items.updates - self._scored_updates
        if self._encoding.model is not self.model:
            self._encoding, self._matches = Encoding(items, self.model), Matches(items)
            self._score(now)
        elif self._encoding.changes != items.changes:
            self._encoding.update()
            self._matches = Matches(items)
            self._score(now)
        elif updates or self.half_life:
            many = updates > _STALE_SHARE * len(items)
            if exact or age > (_SOONEST if many else _LATEST):
                self._score(now)

    def tastes(self, contexts: Sequence[Features]) -> Floats:
        return self.model.tastes(contexts)

    def rank(self, query: Query, taste: Floats) -> Slots:
        rng, shortlist, excluded = self._rng, self._shortlist(query), set(query.exclude)
        deviations = _OPTIMISM + _SPREAD * rng.standard_normal(taste.shape[1], np.float32)
        drawn = taste[MEAN] + deviations * taste[DEVIATION]
        scores = shortlist.log_scores + limited(drawn @ shortlist.columns)
        pool = self._allowed(shortlist, top(scores, query.count + _RUNNERS_UP), excluded)
        if len(pool) < query.count + _RUNNERS_UP // 4:
            deeper = top(scores, query.count + _RUNNERS_UP + len(excluded))
            pool = self._allowed(shortlist, deeper, excluded)
        if not (count := min(query.count, len(pool))):
            return Slots([], [], [])

        gaps = np.maximum(scores[pool] - scores[pool].max(), -_FAR_BEHIND)
        main = WeightedDraw(
            shortlist.rows[pool], np.exp(_STEEPNESS * gaps, dtype=float), count, rng
        )
        new = self._allowed(shortlist, shortlist.on_trial, excluded)
        # The newer an item is and the better it suits the visitor, the sooner it is tried.
        weights = np.exp(2 * scores[new]) / np.arange(1, len(new) + 1)
        trial = TrialDraw(shortlist.rows[new], weights, rng)
        trial_share = min(_TRIAL_SHARE * count, _MAX_TRIAL_SHARE)
        floor = (self._even(query), self.floor) if self.floor else None
        rows, probabilities = mix(count, main, (trial, trial_share), floor, rng)
        affinities = np.exp(limited(self._encoding.columns(rows) @ taste[MEAN]))
        return Slots(rows, probabilities, (self.model.seen[:count] * affinities).tolist())

    def shuffle(self, query: Query) -> Slots:
        """A random order, as the holdout gets."""
        draw = self._even(query)
        rows, probabilities = mix(min(query.count, draw.left), draw, None, None, self._rng)
        return Slots(rows, probabilities, self.model.seen[: len(rows)].tolist())

    def best(self, query: Query, taste: Floats) -> list[int]:
        """The shortlist by expected rate, then newest first, with nothing spent on learning."""
        shortlist = self._shortlist(query)
        rates = self.quality.rates[shortlist.rows] * np.exp(
            limited(taste[MEAN] @ shortlist.columns)
        )
        order = np.lexsort((self.items.ids[shortlist.rows], rates))[::-1]
        rows: list[int] = shortlist.rows[
            self._allowed(shortlist, order, set(query.exclude))
        ].tolist()
        return rows

    def _score(self, now: float) -> None:
        self.quality = quality(self.items, self._encoding.priors, self.half_life, now)
        self._shortlists = Shortlists(self._encoding, self._matches, self.quality, self._rng)
        self._scored_at, self._scored_updates = now, self.items.updates

    def _shortlist(self, query: Query) -> Shortlist:
        return self._shortlists.get(query.filter, query.eligible, query.count + len(query.exclude))

    def _allowed(self, shortlist: Shortlist, places: Ints, excluded: set[str]) -> Ints:
        if not excluded or not len(places):
            return places
        names = self.items.names
        return places[[names[row] not in excluded for row in shortlist.rows[places].tolist()]]

    def _even(self, query: Query) -> EvenDraw:
        matches = self._matches.get(query.filter, query.eligible)
        excluded = matches[places_of(self.items.rows_named(query.exclude), matches)]
        return EvenDraw(matches, set(excluded.tolist()), self._rng)
