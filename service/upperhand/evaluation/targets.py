"""What the policy being evaluated would have chosen in each row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from upperhand.evaluation.log import Log
from upperhand.policies.arrays import Floats, Ints


@dataclass(frozen=True)
class Fixed:
    """Each arm has the same share of every row. In a ranking, `top` has the top slot's."""

    shares: Floats
    top: Floats

    def weights(self, log: Log) -> Floats:
        chance = np.where(log.position > 1, self.shares[log.arm], self.top[log.arm])
        if log.conditional:  # the slots below are drawn evenly from the arms that are left
            left = np.maximum(len(log.candidates) - log.position + 1, 1)
            chance = np.where(log.position > 1, (chance > 0) / left, chance)
        return _weights(log, chance)


@dataclass(frozen=True)
class Played:
    """The arms that a learning policy chose, by run and row."""

    arms: Ints

    def weights(self, log: Log) -> Floats:
        mean: Floats = np.mean([_weights(log, 1.0 * (run == log.arm)) for run in self.arms], axis=0)
        return mean


Target = Fixed | Played


def even(log: Log) -> Fixed:
    shares = _shares(log, dict.fromkeys(log.candidates, 1))
    return Fixed(shares, shares)


def split(log: Log, weights: Sequence[float], floor: float) -> Fixed:
    given = _shares(log, dict(zip(log.candidates, weights, strict=True)))
    shares = (1 - floor) * given + floor * even(log).shares
    return Fixed(shares, shares)


def always(log: Log, arm: int) -> Fixed:
    """No ranking shows one arm in every slot. So it gets the top, and the rest are even."""
    only, rest = _shares(log, {arm: 1}), {other: 1 for other in log.candidates if other != arm}
    return Fixed(_shares(log, rest) if log.conditional and rest else only, only)


def _shares(log: Log, weights: Mapping[int, float]) -> Floats:
    shares = np.zeros(len(log.arms))
    shares[list(weights)] = list(weights.values())
    normalised: Floats = shares / shares.sum()
    return normalised


def _weights(log: Log, chance: Floats) -> Floats:
    weights = chance / log.probability
    if log.conditional:  # a slot counts only as far as the slots above it are the target's too
        for position in range(2, int(log.position.max()) + 1):
            rows = np.flatnonzero(log.position == position)
            weights[rows] *= weights[rows - 1]
    return weights
