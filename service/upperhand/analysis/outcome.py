"""What is measured: the reward, or a named metric."""

from dataclasses import dataclass

import numpy as np

from upperhand.model.definition import Metric, RewardSettings
from upperhand.model.evidence import (
    GAIN,
    PULLS,
    REWARDED_WEIGHTS,
    REWARDS,
    SQUARES,
    WEIGHTED_GAINS,
    WEIGHTS,
    Floats,
)

Reach = tuple[float, float]  # the least and the greatest gain


@dataclass(frozen=True)
class Outcome:
    """Everything is computed on gains, which are values less `default`, to keep their digits."""

    default: float
    reach: Reach
    sampled: bool = False  # whether a decision without a value says nothing

    @classmethod
    def of(cls, settings: RewardSettings | Metric) -> "Outcome":
        default = settings.unrewarded
        sampled = isinstance(settings, RewardSettings) and settings.sampled
        return cls(default, (settings.min - default, settings.max - default), sampled)

    def moments(self, counts: Floats) -> Floats:
        """Pulls, gain and squared gain, on the first axis."""
        pulls = counts[..., REWARDS if self.sampled else PULLS]
        return np.array([pulls, counts[..., GAIN], counts[..., SQUARES]])

    def weighted(self, sums: Floats) -> Floats:
        """The sums of w, w², w·g, w²·g and w²·g², on the first axis."""
        return sums[:, (REWARDED_WEIGHTS if self.sampled else WEIGHTS) + WEIGHTED_GAINS].T

    def total(self, counts: Floats) -> float:
        """The sum of the values that were reported."""
        return float(counts[GAIN] + self.default * counts[REWARDS])

    def mean(self, counts: Floats) -> float | None:
        counted = counts[REWARDS if self.sampled else PULLS]
        return float(self.default + counts[GAIN] / counted) if counted else None

    def is_binary(self, counts: Floats) -> bool:
        """Whether every value so far was 0 or 1."""
        return bool(self.default == 0 and self.reach == (0, 1) and counts[GAIN] == counts[SQUARES])
