"""What another policy would have earned, from decisions whose probabilities were logged.

The estimate is the self-normalised doubly robust one (Dudík, Langford and Li, 2011): a model's
guess, corrected by the model's errors on the logged rows, each weighted by how much likelier the
other policy was to make that choice. Any model leaves it consistent, and a good one narrows it.
"""

from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple

import numpy as np

from upperhand.policies.arrays import Floats, Ints

_Z = 1.959964  # for 95%
# Weights average 1 if the log could have made every choice. This many standard errors from 1 is
# not luck, even for skewed weights.
_SURE = 4.0
_ROWS, _REWARD, _EXPECTED, _WEIGHT, _ERROR = range(5)


@dataclass(frozen=True)
class Sums:
    """All that an estimate needs."""

    totals: Floats
    products: Floats  # of the totals of independent units
    squared_weights: float

    @classmethod
    def of(
        cls,
        weight: Floats,
        reward: Floats,
        predicted: Floats | float = 0.0,
        expected: Floats | float = 0.0,
        units: Ints | None = None,
    ) -> "Sums":
        """`weight` is the other policy's probability of the logged arm, over the logged one.

        `predicted` is a model's reward for the logged arm, and `expected` its reward for the other
        policy's choice; the model must not have seen the row. Rows that are not independent, such
        as one user's, share a number in `units`.
        """
        terms = np.broadcast_arrays(1.0, reward, expected, weight, weight * (reward - predicted))
        by_unit = np.array(terms if units is None else [np.bincount(units, t) for t in terms])
        return cls(by_unit.sum(axis=1), by_unit @ by_unit.T, float(weight @ weight))

    @property
    def effective_rows(self) -> float:
        """How many unweighted rows would say as much (Kish's effective sample size)."""
        return float(self.totals[_WEIGHT] ** 2 / (self.squared_weights or 1))

    @property
    def unsupported(self) -> float:
        """The share of the policy's choices that the log had no chance to make; 0 unless proven.

        It is negative if arms came up more often than their probabilities say.
        """
        rows = self.totals[_ROWS]
        mean = self.totals[_WEIGHT] / rows
        error = sqrt(self._squares({_WEIGHT: 1, _ROWS: -mean})) / rows
        return float(1 - mean) if abs(1 - mean) > _SURE * error + 1e-9 else 0.0

    def _squares(self, factors: dict[int, float]) -> float:
        """The sum over units of the square of this combination of their totals."""
        combination = np.array([factors.get(term, 0) for term in range(len(self.totals))])
        return max(0.0, float(combination @ self.products @ combination))


class Estimate(NamedTuple):
    """A mean a row, with its 95% interval."""

    mean: float
    low: float
    high: float


def estimate(sums: Sums, low: float, high: float, *, less_logged: bool = False) -> Estimate:
    """The other policy's mean reward or, with `less_logged`, its lead over the logged mean.

    Rewards run from `low` to `high`. Choices that the log does not support may have earned
    anything in the range.
    """
    rows, reward, expected, weight, error = map(float, sums.totals)
    logged = reward / rows if less_logged and rows else 0.0
    if not weight:
        return Estimate((low + high) / 2 - logged, low - logged, high - logged)
    guess, correction = expected / rows, error / weight
    mean = min(max(guess + correction, low), high)
    influence = {
        _ROWS: (logged - guess) / rows,
        _REWARD: -less_logged / rows,
        _EXPECTED: 1 / rows,
        _WEIGHT: -correction / weight,
        _ERROR: 1 / weight,
    }
    variance, size = sums._squares(influence), sums.effective_rows
    unknown = max(sums.unsupported, 0.0)
    half_row = (high - low) / (2 * size)  # the usual correction for rewards that come in lumps
    down, up = (
        min(unknown * room + (1 - unknown) * _reach(variance, size, room) + half_row, room)
        for room in (mean - low, high - mean)
    )
    return Estimate(mean - logged, mean - down - logged, mean + up - logged)


def _reach(variance: float, size: float, room: float) -> float:
    """How far the truth may lie towards a bound that is `room` away.

    Were it there, rewards at that bound would be commoner than they look, and the variance larger.
    So this solves d² = z² (1 − d/room) (variance + d·room/size). For rewards of 0 or 1 and equal
    weights, that is Wilson's interval.
    """
    if room <= 0:
        return 0.0
    squared_z = _Z**2
    a, b = 1 + squared_z / size, squared_z * (room / size - variance / room)
    return (b + sqrt(b * b + 4 * a * squared_z * variance)) / (2 * a)
