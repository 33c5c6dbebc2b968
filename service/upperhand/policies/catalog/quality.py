"""How good each item may be, from its own record and from what its features suggest.

An item starts as if it had earned `PRIOR_EVENTS` just as its features predict. Its score is the
upper end of what its record allows, and reaches higher as the catalog's traffic grows, since a
find is then worth more.
"""

from typing import NamedTuple

import numpy as np

from upperhand.policies.arrays import Floats
from upperhand.policies.catalog.items import Items

PRIOR_EVENTS = 3.0  # as if items of like features differed by about 60%
_EXPLORATION, _FAIR_SHARE = 0.5, 0.02  # tuned on the worlds of benchmarks/catalog_worlds.py
_CONTENDERS = 2000  # a larger catalog cannot try all its items, and explores as one of this size
_LEAST = 1e-3  # of the usual rate, so that every score has a logarithm
_LEVEL_STEPS = 4  # of a fixed-point iteration


class Quality(NamedTuple):
    """By row. Rates are in units of a usual item's, for an average visitor in the top slot."""

    rates: Floats
    scores: Floats
    evidence: Floats  # the events that a usual item would have earned in its place


def quality(items: Items, priors: Floats, half_life: float, now: float) -> Quality:
    records = items.records
    shown = np.flatnonzero(records["pulls"] > 0)
    size = float(np.abs(records["gain"][shown]).sum())
    evidence = np.zeros(len(priors), np.float32)
    if not size:  # nothing to go on: take turns
        return Quality(priors, priors / (1 + records["pulls"].astype(np.float32)), evidence)

    event = float(records["squares"][shown].sum()) / size  # the gain that counts as one click
    fading = 0.5 ** (np.maximum(now - records["at"][shown], 0) / half_life) if half_life else 1
    events = records["faded_gain"][shown] * fading / event
    exposure = records["exposure"][shown] * fading * priors[shown]
    each = float(np.abs(events).sum()) / min(len(items), _CONTENDERS)
    expected = exposure * _level(np.abs(events), exposure)
    # Where items lose rather than gain, each gets an allowance that keeps the usual one at 1.
    allowance = 1 - float(records["gain"][shown].sum()) / size
    own = np.maximum(PRIOR_EVENTS + events + allowance * expected, _LEAST)

    rates, scores = priors.copy(), priors * np.float32(_score(PRIOR_EVENTS, 0.0, each))
    rates[shown] = priors[shown] * own / (PRIOR_EVENTS + expected)
    scores[shown] = priors[shown] * _score(own, expected, each)
    evidence[shown] = expected
    return Quality(rates, scores, evidence)


def _level(events: Floats, exposure: Floats) -> float:
    """The usual item's events for each exposure. The plain mean would be that of the favourites."""
    level = float(events.sum() / max(exposure.sum(), 1e-300))
    for _ in range(_LEVEL_STEPS):
        worth = 1 / (PRIOR_EVENTS + level * exposure)
        level = float(events @ worth / max(float(exposure @ worth), 1e-300))
    return level


def _score(events: Floats | float, expected: Floats | float, each: float) -> Floats:
    """Wilson's upper bound on a Poisson rate. `each` is an even share of all events.

    As in MOSS, the bound reaches further for an item that has had less than its share.
    """
    evidence = PRIOR_EVENTS + expected
    reach = _EXPLORATION * np.log1p(each / (_FAIR_SHARE * evidence))
    score: Floats = (events + reach / 2 + np.sqrt(reach * (events + reach / 4))) / evidence
    return score
