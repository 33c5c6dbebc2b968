"""The counts that the store hands to the analysis. Times are Unix seconds; ids start at 1."""

from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from upperhand.model.catalog_evidence import CatalogEvidence
from upperhand.model.experiment import Experiment

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

# Columns of a count. A reward's gain is how far it lies above the default, so a decision without
# one gains nothing. GAIN sums the gains, and SQUARES their squares.
PULLS, REWARDS, GAIN, SQUARES = range(4)

# Columns of a weighted count. With w = 1 / a decision's probability and g its gain, they sum:
WEIGHTS = [0, 1]  # w and w²
WEIGHTED_GAINS = [2, 3, 4]  # w·g, w²·g and w²·g²
REWARDED_WEIGHTS = [5, 6]  # w and w², for the decisions that have a reward

ALL_ENABLED = 0  # as a cell's eligible set: every arm that was enabled in its period


class Pool(IntEnum):
    """Only the first teaches the policy."""

    POLICY = 0
    HOLDOUT = 1
    RETURNING = 2
    HOLDOUT_RETURNING = 3


class Loss(IntEnum):
    """Why a reward, or part of one, was not counted."""

    LATE = 0
    OUT_OF_RANGE = 1
    CAPPED = 2  # the part of a decision's total that lies outside the range
    REPEATED = 3  # what a repeat without an event id would have added, within the range


def _none() -> Ints:
    return np.zeros(0, np.int64)


@dataclass(frozen=True)
class ArmSets:
    """Sets of arms, numbered from 1. Bit b of a row's `mask` stands for arm 32 × `block` + b."""

    count: int = 0
    number: Ints = field(default_factory=_none)  # by row
    block: Ints = field(default_factory=_none)
    mask: Ints = field(default_factory=_none)

    def containing(self, arm: int) -> NDArray[np.bool_]:
        """By set number, whether it holds the arm. False for `ALL_ENABLED`, which varies."""
        holds = np.zeros(self.count + 1, np.bool_)
        holds[self.number[(self.block == arm // 32) & (self.mask >> arm % 32 & 1 == 1)]] = True
        return holds


@dataclass(frozen=True)
class MetricCounts:
    """One named metric's counts, for the cells that have any."""

    cell: Ints
    counts: Floats  # × 4, with no pulls
    weighted: Floats | None = None  # × 3: its `WEIGHTED_GAINS`


@dataclass(frozen=True)
class Periods:
    """Consecutive periods, oldest first, and their counts.

    A period also closes on any change to the experiment, so its enabled arms are constant.
    Each cell is one arm in one stratum (pool, segment, position, slice, eligible set) of one
    period, and has at least one pull. Cells are in period order.
    """

    start: Floats  # a period's first decision
    end: Floats  # and its last
    enabled: Ints  # the number of the set of its enabled arms
    settled: int  # this many, from the first, have ended and can take no more rewards
    sets: ArmSets

    period: Ints  # a cell's index into `start` and `end`
    pool: Ints
    segment: Ints  # 0 for none
    position: Ints  # 0 for a select, from 1 in a ranking
    slice: Ints  # a finer span of time within the period
    eligible: Ints  # the number of a set, which is empty where it was not recorded
    arm: Ints
    counts: Floats  # cells × 4
    metrics: dict[int, MetricCounts] = field(default_factory=dict)  # by metric id
    # Cells × 7, if a policy that reads contexts made any: see `WEIGHTS`.
    weighted: Floats | None = None

    def of_metric(self, metric: int) -> "Periods":
        """The same pulls, with a named metric in place of the reward."""
        found = self.metrics.get(metric)
        counts = np.zeros_like(self.counts)
        if found:
            counts[found.cell] = found.counts
        counts[:, PULLS] = self.counts[:, PULLS]
        weighted = None if self.weighted is None else self.weighted.copy()
        if weighted is not None:
            weighted[:, WEIGHTED_GAINS] = 0
            if found and found.weighted is not None:
                weighted[found.cell[:, None], WEIGHTED_GAINS] = found.weighted
        return replace(self, counts=counts, metrics={}, weighted=weighted)


@dataclass(frozen=True)
class Evidence:
    """All that is known of an experiment. Arrays by arm have arm id a at index a - 1."""

    experiment: Experiment
    now: float
    archive: bytes  # older settled periods, as the analysis folded them; empty at first
    periods: Periods  # those not folded yet
    totals: Floats  # pools × arms × 4, for all time
    lost: Floats  # causes × arms × 4: under REWARDS how many, and under GAIN how much
    pending: Ints  # by arm: the policy's decisions that have no reward and can still get one
    metric_totals: dict[int, Floats] = field(default_factory=dict)  # by metric id, as `totals`
    catalog: CatalogEvidence | None = None  # a catalog has no periods, and counts as one arm
