"""Takes the cells of one outcome, the reward or a metric, out of the periods."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from upperhand.analysis.arrays import Flags
from upperhand.analysis.outcome import Outcome
from upperhand.model.evidence import ALL_ENABLED, ArmSets, Floats, Ints, Periods

_BLOCK = 16_384  # cells: arithmetic on a block stays in the processor's cache


@dataclass(frozen=True)
class Cells:
    """Columns as in `Periods`, but that `eligible` always names one of `sets`."""

    period: Ints
    slice: Ints
    pool: Ints
    segment: Ints
    position: Ints
    eligible: Ints
    everyone: Flags  # whether that set was all the enabled arms
    arm: Ints
    moments: Floats  # 3 × cells: pulls, gain and squared gain
    weighted: Floats | None  # 5 × cells, from `Outcome.weighted`
    sets: ArmSets


def blocks(
    periods: Periods, wanted: Flags, first: int, stop: int, outcome: Outcome
) -> Iterator[Cells]:
    """The wanted cells of periods `first` to `stop`, in runs of whole periods.

    A run's periods are all weighted by probability, or none is.
    """
    low, high = np.searchsorted(periods.period, [first, stop])
    starts = periods.period[low:high:_BLOCK]
    if periods.weighted is not None:
        weighted = np.bincount(periods.period, periods.weighted[:, 0])[first:stop] > 0
        starts = np.append(starts, first + 1 + np.flatnonzero(np.diff(weighted)))
    cuts = np.unique(np.searchsorted(periods.period, starts))
    for start, end in zip(cuts, [*cuts[1:], high], strict=False):
        moments = outcome.moments(periods.counts[start:end])
        if len(kept := np.flatnonzero(wanted[start:end] & (moments[0] > 0))):
            yield _cells(periods, start + kept, moments[:, kept], outcome)


def _cells(periods: Periods, rows: Ints, moments: Floats, outcome: Outcome) -> Cells:
    names = ("period", "slice", "pool", "segment", "position", "eligible", "arm")
    columns = {name: getattr(periods, name)[rows].astype(np.int64) for name in names}
    enabled = periods.enabled[columns["period"]]
    columns["eligible"] = np.where(columns["eligible"] == ALL_ENABLED, enabled, columns["eligible"])
    weighted = None if periods.weighted is None else outcome.weighted(periods.weighted[rows])
    return Cells(
        **columns,
        everyone=columns["eligible"] == enabled,
        moments=moments,
        weighted=weighted if weighted is not None and weighted[0].any() else None,
        sets=periods.sets,
    )
