"""What is measured: the reward, or a named metric."""

from dataclasses import dataclass

import numpy as np

from upperhand.model.definition import Metric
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
from upperhand.model.experiment import Experiment

Reach = tuple[float, float]  # the least and the greatest gain


@dataclass(frozen=True)
class Outcome:
    """Everything is computed on gains, which are values less `default`, to keep their digits."""

    default: float
    reach: Reach
    sampled: bool = False  # whether a decision without a value says nothing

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


def metric_of(metric: Metric) -> Outcome:
    return Outcome(
        metric.unrewarded, (metric.min - metric.unrewarded, metric.max - metric.unrewarded)
    )


def reward_of(experiment: Experiment) -> Outcome:
    reward = experiment.definition.reward
    default = reward.unrewarded
    return Outcome(default, (reward.min - default, reward.max - default), reward.sampled)
