"""Sorts cells into strata, within which arms are compared, and groups, which are then combined.

A stratum is one period, segment, ranked position and eligible list. Where the rate swings inside a
period, each of its slices is a stratum. Lists too rare to stand alone share a stratum with others
of about their length, and a pair of arms is compared there on the lists that held both.

A group is a kind of visitor for whom the best arm may differ: a segment, or a common eligible list
within one. Its key is the segment's id in the high 32 bits and the list's digest, or 0, in the low.
"""

from dataclasses import dataclass, replace

import numpy as np

from upperhand.analysis.arrays import Flags, distinct, grouped, places, ratio, sums
from upperhand.analysis.cells import Cells
from upperhand.model.evidence import ArmSets, Floats, Ints, Pool

SEGMENT_SHIFT = 32
COMMON = 0.05  # of the traffic: a list with this much is a group, so there are at most 20

# Standard errors by which slices must disagree. A period wrongly sliced (about 1 in 40) only
# loses some precision.
_SWING = 2.5


@dataclass(frozen=True)
class Strata:
    """Cells of whole periods, ready to be compared. A side is one of the things compared."""

    period: Ints  # by cell, as are the next eight
    group: Ints
    stratum: Ints
    side: Ints
    eligible: Ints  # a row of `members`
    mixed: Flags  # whether its stratum holds several lists
    sliced: Flags  # whether its stratum is one slice of a period
    moments: Floats  # 3 × cells
    weighted: Floats | None  # as in `Cells`
    members: Flags  # lists × sides
    by_rote: bool = False  # whether the policy made its first period's choices without chance

    def regrouped(self, keys: Ints) -> "Strata":
        """With groups as places in `keys`."""
        return replace(self, group=group_places(self.group, keys))


def group_places(groups: Ints, keys: Ints) -> Ints:
    """A group that `keys` lacks falls back to its segment, and then to the first group."""
    own = places(groups, keys)
    return np.where(own > 0, own, places(segment_groups(groups), keys))


def segment_groups(groups: Ints) -> Ints:
    return groups >> SEGMENT_SHIFT << SEGMENT_SHIFT


def by_arm(cells: Cells, arms: Ints, swinging: Ints) -> Strata:
    """Sides are places in `arms`. `swinging` lists the periods to slice."""
    lists, eligible = distinct(cells.eligible)
    members, sizes, digests = _members(cells.sets, lists, arms)
    side, everyone = places(cells.arm, arms), cells.everyone
    members[eligible, side] = True  # all that is known of a list that was not recorded

    visitors = cells.moments[0] * (cells.position <= 1)
    in_period, of_list = grouped(cells.period)[1], grouped(cells.period, eligible)[1]
    seen = np.bincount(of_list, visitors)[of_list]
    common = seen >= np.maximum(COMMON * np.bincount(in_period, visitors)[in_period], 2)
    mixed = ~everyone & ~common & (seen < sizes[eligible])
    group = cells.segment << SEGMENT_SHIFT | digests[eligible] * (common & ~everyone)

    # A policy gives short lists the arms that it avoids in long ones, so lengths are kept apart.
    length = np.rint(2 * np.log2(np.maximum(sizes, 1))).astype(np.int64)
    kind = np.where(mixed, len(lists) + length[eligible], eligible)
    sliced = np.isin(cells.period, swinging)
    stratum = grouped(in_period, cells.slice * sliced, cells.segment, cells.position, kind)[1]
    return _merged(cells, group, stratum, side, eligible, mixed, sliced, members)


def by_pool(cells: Cells) -> Strata:
    """The policy (side 1) beside the holdout (0). Chance divides those, so one group will do."""
    stratum = grouped(cells.period, cells.segment, cells.position)[1]
    zero, both = np.zeros_like(stratum), np.ones((1, 2), bool)
    plain = replace(cells, weighted=None)
    return _merged(
        plain, zero, stratum, 1 * (cells.pool == Pool.POLICY), zero, zero > 0, zero > 0, both
    )


def swinging_periods(cells: Cells) -> Ints:
    """The periods in which an arm's rate differs between slices by more than chance.

    A policy that reacts to a swing serves one arm in good times and another in bad, which fakes a
    lead. Slices cure that, but waste data where a policy serves arms in long runs.
    """
    sample, whole = grouped(cells.period, cells.segment, cells.position, cells.eligible, cells.arm)
    if len(sample) == len(whole):
        return sample[:0]
    pulls, gain, squares = sums(whole, cells.moments, len(sample))
    mean = gain / pulls
    variance = ratio(np.maximum(squares - gain * mean, 0), pulls - 1)
    between = np.bincount(
        whole, (cells.moments[1] / cells.moments[0] - mean[whole]) ** 2 * cells.moments[0]
    )
    freedom = np.bincount(whole) - 1
    periods, period = distinct(cells.period[sample] - cells.period[0])
    terms = np.array([between - freedom * variance, 2 * freedom * variance**2])
    excess, noise = sums(period, terms, len(periods))
    swinging: Ints = periods[(excess > _SWING * np.sqrt(noise)) & (noise > 0)] + cells.period[0]
    return swinging


def _members(sets: ArmSets, lists: Ints, arms: Ints) -> tuple[Flags, Ints, Ints]:
    """Which of `arms` each list holds, its length, and a digest of it that is never 0."""
    rows = np.flatnonzero(np.isin(sets.number, lists))
    bits = sets.mask[rows].astype("<u4").view(np.uint8).reshape(-1, 4)
    found, bit = np.nonzero(np.unpackbits(bits, axis=1, bitorder="little"))
    row = np.searchsorted(lists, sets.number[rows])[found]
    ids, sizes = (
        32 * sets.block[rows].astype(np.int64)[found] + bit,
        np.bincount(row, None, len(lists)),
    )
    members = np.zeros((len(lists), len(arms)), bool)
    members[row, places(ids, arms)] = True
    # Two rounds of multiplicative hashing, so that {1, 4} and {2, 3} add up differently.
    hashed = ids.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    hashed = (hashed ^ hashed >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    digests = np.bincount(row, hashed, len(lists)).astype(np.int64) % (2**SEGMENT_SHIFT - 1) + 1
    return members, sizes, digests


def _merged(
    cells: Cells,
    group: Ints,
    stratum: Ints,
    side: Ints,
    eligible: Ints,
    mixed: Flags,
    sliced: Flags,
    members: Flags,
) -> Strata:
    """One cell for each stratum, list and side."""
    kept, index = grouped(stratum, eligible * mixed, side)
    return Strata(
        period=cells.period[kept].astype(np.int32),
        group=group[kept],
        stratum=stratum[kept].astype(np.int32),
        side=side[kept].astype(np.int32),
        eligible=eligible[kept].astype(np.int32),
        mixed=mixed[kept],
        sliced=sliced[kept],
        moments=sums(index, cells.moments, len(kept)),
        weighted=None if cells.weighted is None else sums(index, cells.weighted, len(kept)),
        members=members,
    )
