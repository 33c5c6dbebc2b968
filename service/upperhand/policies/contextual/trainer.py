"""Learns from the history in bounded steps, and says whether its model is worth serving."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from upperhand.model.features import Features
from upperhand.policies.arrays import Floats, Ints
from upperhand.policies.contextual.fit import Fit, Tuning, feature_kinds
from upperhand.policies.contextual.history import History
from upperhand.policies.contextual.model import Model

_FEWEST_ROWS = 8
_EDITION_GROWTH = 0.02
# A fit absorbs new rows cheaply. It is made anew once they are this share of those it began with,
_GROWTH, _GROWTH_WITH_NEW_FEATURES = 0.5, 0.05
_RECENT, _COMMON = 50, 10  # where a feature is new if this many of the newest rows have it.
# `auto` loses less where features do not matter, so the model serves only once it has predicted
# new rewards better than plain means did, by this log-likelihood. The bar rises from -1 over the
# first events, while there is nothing to lose. The limits let either side win the lead back.
_PROOF, _EVENTS_A_NAT = 3.0, 12
_EVIDENCE_LIMITS = (-2.0, 50.0)
# `auto` gives a losing arm too few pulls to prove that it suits a minority. So a hint that one
# feature moves one arm is enough for the model to go and look.
_HINT = 1.0


class Trainer:
    """Add decisions and rewards to `history`, and call `train` whenever a model is wanted."""

    def __init__(
        self,
        unpack: Callable[[Any], Features] = lambda context: context,
        tuning: Tuning | None = None,
        seed: int | None = None,
    ) -> None:
        """`unpack` reads a context in the form that the history keeps."""
        self.history, self.tuning = History(), tuning or Tuning()
        self.busy = False  # whether `train` has work left
        # Within one edition a model's uncertainty has hardly changed, and only its means matter.
        self.edition, self._edition_rows = 0, 0
        self._unpack, self._random = unpack, np.random.default_rng(seed)
        self._fit: Fit | None = None
        self._next_fit: Fit | None = None

    def train(
        self,
        arms: Mapping[int, Features],
        now: float,
        half_life: float = 0.0,
        most_rows: int | None = None,
    ) -> bool:
        """Returns whether anything changed. With `most_rows`, a new fit takes several calls.

        `arms` holds the features of each listed arm by its id.
        """
        tuning, history = self.tuning, self.history
        if (delay := history.usual_delay()) is not None:
            tuning.delay = delay
        # A decision too young for its reward would make its arm look worse than it is.
        ripe = int(np.searchsorted(history.rows["time"], now - tuning.delay, "right"))
        rows = history.rows[:ripe]
        usable = np.flatnonzero(~np.isnan(rows["gain"]) & np.isin(rows["arm"], [*arms]))
        allowed = self._allowed(rows["gain"][usable])
        changed = False
        self.busy = backlog = len(usable) > allowed
        if backlog:
            ripe, usable = int(usable[allowed]), usable[:allowed]
        if fit := self._fit:
            places = fit.unabsorbed(ripe)
            if changed := bool(len(places)):
                evidence = tuning.evidence + fit.absorb(places[:most_rows])
                tuning.evidence = float(np.clip(evidence, *_EVIDENCE_LIMITS))
                fit.regression.solve()
            self.busy |= len(places) > (most_rows or len(places))
        if not self._next_fit and (backlog or self._is_stale(arms, ripe, half_life)):
            self._next_fit = self._begin_fit(arms, usable, half_life)
        if fit := self._next_fit:
            places = fit.unabsorbed(ripe)
            fit.absorb(places[:most_rows])
            if len(places) > (most_rows or len(places)):
                self.busy = True
            else:
                fit.settle(tuning)
                self._fit, self._next_fit, changed = fit, None, True
                self.busy |= fit.arms != arms
                self._edition_rows = 0
        if self._fit and self._fit.regression.rows > self._edition_rows * (1 + _EDITION_GROWTH):
            self.edition, self._edition_rows = self.edition + 1, self._fit.regression.rows
        return changed

    def model(self) -> Model | None:
        """None until features have been shown to matter."""
        if not (fit := self._fit):
            return None
        bar = min(_PROOF, fit.events / _EVENTS_A_NAT - 1)
        matter = self.tuning.evidence > bar or fit.single_effect() > _HINT
        return fit.model() if matter else None

    def _is_stale(self, arms: Mapping[int, Features], ripe: int, half_life: float) -> bool:
        fit, history = self._fit, self.history
        if not fit or fit.arms != arms:
            return True
        since = history.rows[max(fit.end - history.dropped, 0) : ripe]
        growth = np.count_nonzero(~np.isnan(since["gain"])) / fit.size
        if growth >= _GROWTH:
            return True
        if half_life and len(since) and since["time"][-1] - fit.time > half_life / 2:
            return True
        if growth < _GROWTH_WITH_NEW_FEATURES:
            return False
        recent = history.contexts[max(ripe - _RECENT, 0) : ripe]
        kinds = Counter(kind for each in recent for kind in feature_kinds([self._unpack(each)]))
        return any(count >= _COMMON for kind, count in kinds.items() if kind not in fit.kinds)

    def _allowed(self, gains: Floats) -> int:
        """How many rows to use. A backlog is taken in doubling steps, as if it were arriving, so
        that each fit tunes the next and is tested on rows that it has not seen."""
        varied = np.flatnonzero(gains != gains[:1])
        if not len(varied):
            return len(gains)
        return max(2 * self.tuning.rows, _FEWEST_ROWS, int(varied[0]) + 1)

    def _begin_fit(
        self, arms: Mapping[int, Features], usable: Ints, half_life: float
    ) -> Fit | None:
        times, gains = self.history.rows["time"], self.history.rows["gain"]
        if len(usable) < _FEWEST_ROWS or not np.ptp(gains[usable]):
            return None
        self.tuning.rows = len(usable)
        if half_life:  # rows that count for under a thousandth do not shape the basis
            usable = usable[times[usable] > times[usable[-1]] - 10 * half_life]
            if not np.ptp(gains[usable]):
                return None
        if self._fit:
            self.tuning.visibility = self._fit.visibility()
        return Fit(self.history, usable, self._unpack, arms, self.tuning, half_life, self._random)
