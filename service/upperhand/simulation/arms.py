"""Arm models: what each arm pays, its true mean, and a reward range that holds its payouts."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from upperhand.model.definition import MAX_ARMS
from upperhand.policies.arrays import Floats

_LARGEST = 1e12
_TAIL = 5.0  # an unbounded arm's range reaches this many standard deviations


class SimulationError(ValueError):
    """Input that cannot be simulated. The message names the cause."""


class Arm(ABC):
    @property
    @abstractmethod
    def mean(self) -> float:
        """The true mean reward."""

    @property
    @abstractmethod
    def bounds(self) -> tuple[float, float]:
        """A range that holds all payouts, or for an unbounded arm nearly all."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        """`size` payouts."""

    @abstractmethod
    def scaled(self, factor: float) -> "Arm":
        """The same arm with `factor` times the mean."""


def check_range(what: str, value: float | None, low: float, high: float = _LARGEST) -> None:
    if value is not None and not low <= value <= high:
        raise SimulationError(f"{what} must be from {low:,.10g} to {high:,.10g}, not {value:,.12g}")


@dataclass(frozen=True)
class Bernoulli(Arm):
    """Pays 1 with chance `rate`, else 0."""

    rate: float

    def __post_init__(self) -> None:
        check_range("a Bernoulli rate", self.rate, 0, 1)

    @property
    def mean(self) -> float:
        return self.rate

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, 1.0

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        return (rng.random(size) < self.rate).astype(np.float64)

    def scaled(self, factor: float) -> Arm:
        return Bernoulli(self.rate * factor)


@dataclass(frozen=True)
class Poisson(Arm):
    """Pays a count that averages `rate`."""

    rate: float

    def __post_init__(self) -> None:
        check_range("a Poisson mean", self.rate, 0)

    @property
    def mean(self) -> float:
        return self.rate

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, math.ceil(self.rate + _TAIL * math.sqrt(self.rate) + 2)

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        return rng.poisson(self.rate, size).astype(np.float64)

    def scaled(self, factor: float) -> Arm:
        return Poisson(self.rate * factor)


@dataclass(frozen=True)
class Normal(Arm):
    """Pays `centre` plus normal noise."""

    centre: float
    deviation: float = 1.0

    def __post_init__(self) -> None:
        check_range("a normal mean", self.centre, -_LARGEST)
        check_range("a standard deviation", self.deviation, 1e-9)

    @property
    def mean(self) -> float:
        return self.centre

    @property
    def bounds(self) -> tuple[float, float]:
        return self.centre - _TAIL * self.deviation, self.centre + _TAIL * self.deviation

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        return rng.normal(self.centre, self.deviation, size)

    def scaled(self, factor: float) -> Arm:
        return Normal(self.centre * factor, self.deviation)


@dataclass(frozen=True)
class Revenue(Arm):
    """With chance `rate`, pays a lognormal order that averages `amount`; `sigma` is its skew."""

    rate: float
    amount: float = 50.0
    sigma: float = 1.0

    def __post_init__(self) -> None:
        check_range("a conversion rate", self.rate, 0, 1)
        check_range("a mean order", self.amount, 1e-9)
        check_range("an order's sigma", self.sigma, 0, 3)

    @property
    def mean(self) -> float:
        return self.rate * self.amount

    @property
    def bounds(self) -> tuple[float, float]:
        # Orders above this carry about a thousandth of the revenue.
        top = self.amount * math.exp(self.sigma**2 / 2 + 2.75 * self.sigma)
        unit = 10.0 ** math.floor(math.log10(top))
        return 0.0, math.ceil(top / unit) * unit

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        payouts = np.zeros(size)
        bought = np.flatnonzero(rng.random(size) < self.rate)
        payouts[bought] = self.amount * rng.lognormal(-(self.sigma**2) / 2, self.sigma, bought.size)
        return payouts

    def scaled(self, factor: float) -> Arm:
        return Revenue(self.rate * factor, self.amount, self.sigma)


_KINDS: dict[str, tuple[type[Arm], str]] = {
    "bernoulli": (Bernoulli, "bernoulli:0.3,0.5,0.9"),
    "poisson": (Poisson, "poisson:1.5,2,2.5"),
    "normal": (Normal, "normal:10/2,11/2 (mean/deviation)"),
    "revenue": (Revenue, "revenue:0.03/40,0.02/70 (conversion/mean order/sigma)"),
}


def parse_arms(text: str) -> tuple[Arm, ...]:
    """Arms from text such as "bernoulli:0.3,0.5,0.9". "4%" is 0.04; "0.1x9" is nine arms."""
    name, _, listed = text.partition(":")
    if (kind := name.strip().lower()) not in _KINDS:
        raise SimulationError(
            f"{text!r} must start with one of {', '.join(_KINDS)}, as in bernoulli:0.3,0.5,0.9"
        )
    model, example = _KINDS[kind]
    arms: list[Arm] = []
    for item in listed.split(","):
        values, _, times = item.lower().partition("x")
        try:
            arm, copies = model(*map(parse_number, values.split("/"))), int(times or 1)
        except SimulationError:
            raise
        except (TypeError, ValueError):
            raise SimulationError(f"cannot read the arm {item!r}: write {example}") from None
        if copies < 1 or len(arms) + copies > MAX_ARMS:
            raise SimulationError(f"an experiment has 1 to {MAX_ARMS:,} arms: check {item!r}")
        arms += [arm] * copies
    return tuple(arms)


def parse_number(text: str) -> float:
    text = text.strip()
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def reward_range(arms: Sequence[Arm]) -> tuple[float, float]:
    """A range to declare for these arms. Clip payouts to it: the service refuses the rest."""
    lows, highs = zip(*(arm.bounds for arm in arms), strict=True)
    return float(min(lows)), float(max(highs))
