"""Descriptive counts of bounded size: by arm over time, and by arm and segment.

A table is 5 × rows: group, arm id, pulls, gain and squared gain. Past `MAX_ROWS`, the thinnest
rows of each group are lumped under arm 0, so a group's total stays exact.
"""

import numpy as np

from upperhand.analysis.arrays import distinct, sums
from upperhand.model.evidence import Floats, Ints

GROUP, ARM, MOMENTS = 0, 1, slice(2, 5)
OTHERS = 0
MAX_ROWS = 12_000
MAX_POINTS = 100


def table(group: Ints, arm: Ints, moments: Floats) -> Floats:
    """One row for each group and arm, in that order."""
    arms = arm.max(initial=0) + 1
    keys, index = distinct(group * arms + arm)
    return np.vstack([keys // arms, keys % arms, sums(index, moments, len(keys))])


def joined(tables: list[Floats]) -> Floats:
    rows = np.hstack(tables)
    return table(rows[GROUP].astype(np.int64), rows[ARM].astype(np.int64), rows[MOMENTS])


def ranked(rows: Floats) -> tuple[Floats, Ints]:
    """`rows` by group, busiest arm first and the lump last, and each one's place in its group."""
    rows = rows[:, np.lexsort((-rows[MOMENTS][0], rows[ARM] == OTHERS, rows[GROUP]))]
    return rows, np.arange(rows.shape[1]) - np.searchsorted(rows[GROUP], rows[GROUP])


def trimmed(rows: Floats) -> Floats:
    if rows.shape[1] <= MAX_ROWS:
        return rows
    rows, place = ranked(rows)
    rows[ARM, place >= np.sort(place)[MAX_ROWS]] = OTHERS
    return joined([rows])


def stride(periods: int) -> int:
    """How many periods make a point. A power of two, so that old points merge whole."""
    return 1 << (max(periods - 1, 0) // MAX_POINTS).bit_length()
