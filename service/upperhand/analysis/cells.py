"""Sorts cells into strata: the groups of decisions within which a comparison is fair."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from upperhand.model.definition import RewardSettings
from upperhand.model.evidence import (
    GAIN,
    PULLS,
    SQUARES,
    Floats,
    Ints,
    Periods,
    Pool,
)

_BLOCK = 16_384  # cells: arithmetic on a block stays in the processor's cache


@dataclass(frozen=True)
class Strata:
    """Cells that may be compared. A side is an arm's index, or holdout (0) against policy (1)."""

    stratum: Ints  # a cell's; a side has at most one cell in each
    side: Ints
    moments: Floats  # 3 × cells
    spell: Ints  # a cell's side and period, as one id
    spell_side: Ints
    spell_opens: NDArray[np.bool_]  # whether it lies in the experiment's first period


def moments(counts: Floats, reward: RewardSettings) -> Floats:
    """Pulls, gain and squared gain on the first axis. A gain is a reward less the default."""
    gain = counts[..., GAIN]
    return np.array([counts[..., PULLS], gain, counts[..., SQUARES]])


def ids(key: Ints) -> tuple[Ints, Ints]:
    """The distinct keys in order, and each key's place among them."""
    if key.max(initial=0) > 8 * len(key):
        return np.unique(key, return_inverse=True)
    seen = np.bincount(key) > 0  # several times quicker than sorting
    return np.flatnonzero(seen), (np.cumsum(seen) - 1)[key]


def sums(index: Ints, rows: Floats, size: int) -> Floats:
    """Each of `rows`, added up by `index`."""
    return np.array([np.bincount(index, row, size) for row in rows], dtype=np.float64)


def ratio(top: Floats, bottom: Floats) -> Floats:
    """`top / bottom`, and 0 where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.inf)


def totals(periods: Periods, first: int, stop: int, reward: RewardSettings, arms: int) -> Floats:
    """The moments of the policy's decisions in periods `first` to `stop`, by arm."""
    cells = slice(*np.searchsorted(periods.period, [first, stop]))
    arm = periods.arm[cells] * (periods.pool[cells] == Pool.POLICY)
    return moments(sums(arm, periods.counts[cells].T, arms + 1).T[1:], reward)


def opening(periods: Periods, stop: int, reward: RewardSettings, arms: int, earlier: int) -> Floats:
    """`totals` for the experiment's first period and its second, if they come before `stop`."""
    spans = [(at, min(at + 1, stop)) for at in (-earlier, 1 - earlier)]
    return np.array([totals(periods, *span, reward, arms) for span in spans])


def blocks(periods: Periods, first: int, stop: int) -> list[slice]:
    """The cells of periods `first` to `stop`, in runs of whole periods."""
    low, high = np.searchsorted(periods.period, [first, stop])
    cuts = np.unique(np.searchsorted(periods.period, periods.period[low:high:_BLOCK]))
    return [slice(*ends) for ends in zip(cuts, [*cuts[1:], high], strict=False)]


def by_arm(periods: Periods, block: slice, reward: RewardSettings, earlier: int) -> Strata:
    """The policy's decisions, with arms as sides. `earlier` periods went before these."""
    fair = periods.pool[block] == Pool.POLICY
    cells = block if fair.all() else block.start + np.flatnonzero(fair)
    counts = moments(periods.counts[cells], reward)
    period = periods.period[cells] + earlier
    return _strata(period, _stratum(periods, cells), periods.arm[cells] - 1, counts)


def by_pool(periods: Periods, block: slice, reward: RewardSettings) -> Strata:
    """The holdout beside the policy's decisions, whatever their arm."""
    fair = periods.pool[block] <= Pool.HOLDOUT
    cells = block.start + np.flatnonzero(fair)
    keys, index = ids(_stratum(periods, cells) * 2 + (periods.pool[cells] == Pool.POLICY))
    period = np.zeros_like(keys)
    period[index] = periods.period[cells]
    counts = sums(index, moments(periods.counts[cells], reward), len(keys))
    return _strata(period, keys // 2, keys % 2, counts)


def _stratum(periods: Periods, cells: slice | Ints) -> Ints:
    key = _from_zero(periods.period[cells])
    for column in (periods.segment, periods.position, periods.slice, periods.eligible):
        if top := column[cells].max(initial=0):
            key = ids(key * (top + 1) + column[cells])[1]
    return key


def _strata(period: Ints, stratum: Ints, side: Ints, counts: Floats) -> Strata:
    sides = side.max(initial=0) + 1
    spells, spell = ids(_from_zero(period) * sides + side)
    return Strata(stratum, side, counts, spell, spells % sides, spells // sides + period[:1] == 0)


def _from_zero(period: Ints) -> Ints:
    return period - period[:1]
