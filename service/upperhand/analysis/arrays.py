"""Grouping and dividing, for columns of numbers."""

import numpy as np
from numpy.typing import NDArray

from upperhand.model.evidence import Floats, Ints

Flags = NDArray[np.bool_]


def distinct(key: Ints) -> tuple[Ints, Ints]:
    """The distinct keys in order, and each key's place among them. No key may be negative."""
    if key.max(initial=0) > 8 * len(key):
        return np.unique(key, return_inverse=True)
    seen = np.bincount(key) > 0  # several times quicker than sorting, while keys are dense
    return np.flatnonzero(seen), (np.cumsum(seen) - 1)[key]


def grouped(*columns: Ints) -> tuple[Ints, Ints]:
    """Groups the rows that agree in every column: one row of each group, and each row's group."""
    key, size = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        if top := int(column.max(initial=0)):
            if size * (top + 1) >= 2**62:
                key, size = distinct(key)[1], len(key)
            key, size = key * (top + 1) + column, size * (top + 1)
    keys, group = distinct(key)
    sample = np.empty(len(keys), np.int64)
    sample[group] = np.arange(len(group))
    return sample, group


def sums(index: Ints, rows: Floats, size: int) -> Floats:
    """Each of `rows`, added up by `index`."""
    index = index.astype(np.intp, copy=False)  # or `bincount` would convert it for each row
    return np.array([np.bincount(index, row, size) for row in rows], dtype=np.float64)


def ratio(top: Floats, bottom: Floats) -> Floats:
    """`top / bottom`, and 0 where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.inf)


def places(keys: Ints, known: Ints) -> Ints:
    """Each key's place in `known`, which is sorted, or 0 if it is not there."""
    at = np.minimum(np.searchsorted(known, keys), len(known) - 1)
    return np.where(known[at] == keys, at, 0)
