"""How many later steps a reward misses."""

import math
from typing import NamedTuple

import numpy as np

from upperhand.policies.arrays import Floats
from upperhand.simulation.arms import SimulationError

_FORMS = "500, exponential:500 or lognormal:500/1.5 (mean/sigma)"
_LARGEST_SIGMA = 3


class Delay(NamedTuple):
    kind: str
    mean: float
    sigma: float = 1.0  # a lognormal's skew

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        """`size` delays, in whole steps."""
        if self.kind == "exponential":
            return rng.exponential(self.mean, size).round()
        if self.kind == "lognormal":
            return (self.mean * rng.lognormal(-(self.sigma**2) / 2, self.sigma, size)).round()
        return np.full(size, float(round(self.mean)))


def parse_delay(text: int | str) -> Delay:
    kind, _, numbers = str(text).strip().lower().rpartition(":")
    most = {"": 1, "exponential": 1, "lognormal": 2}.get(kind, 0)
    try:
        values = [float(number) for number in numbers.split("/")]
    except ValueError:
        values = []
    if not 1 <= len(values) <= most:
        raise SimulationError(f"cannot read the delay {text!r}: write {_FORMS}")
    delay = Delay(kind or "fixed", *values)
    if not 0 <= delay.sigma <= _LARGEST_SIGMA:
        raise SimulationError(f"a delay's sigma must be from 0 to 3, not {delay.sigma:g}")
    return delay


def fixed_delay(text: int | str) -> int:
    if (delay := parse_delay(text)).kind != "fixed" or not 0 <= delay.mean < math.inf:
        raise SimulationError(f"this kind of run takes a fixed delay, such as 500, not {text!r}")
    return round(delay.mean)
