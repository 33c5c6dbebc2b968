"""The items as one model sees them: each one's columns, and what those say of it."""

import numpy as np

from upperhand.policies.arrays import Floats, Ints
from upperhand.policies.catalog.affinity import Model, column_values, limited
from upperhand.policies.catalog.items import Items

_STEPS = np.float32(64)  # a column's value is kept in one byte, as this many steps to 1
_FEW = 0.25  # of the rows: picking more than these out of the index costs more than it saves


class Encoding:
    """Arrays are by row, and mean nothing in a free one.

    An item's prior is the rate that its features predict, with a usual item's as 1. Its niche is
    its column that matters most to some visitors, such as its topic.
    """

    def __init__(self, items: Items, model: Model) -> None:
        self.items, self.model = items, model
        self.changes = 0  # as `items.changes` was at the last update
        self.priors = np.zeros(0, np.float32)
        self.niches = np.zeros(0, np.uint8)
        self._columns = np.zeros((0, len(model.appeal)), np.int8)
        self.update()

    def update(self) -> None:
        """Encodes the items that have been put since the last time."""
        items, model = self.items, self.model
        if more := len(items.ids) - len(self.priors):
            self.priors = np.pad(self.priors, (0, more), constant_values=1)
            self.niches = np.pad(self.niches, (0, more))
            self._columns = np.pad(self._columns, ((0, more), (0, 0)))
        changed, self.changes = np.flatnonzero(items.put_at > self.changes), items.changes
        if not len(changed):
            return
        if len(changed) > _FEW * len(items.ids):
            changed, index, row_of_id = np.arange(len(items.ids)), items.index, items.row_of_id
        else:
            index = items.index.only(changed)
            row_of_id = dict(zip(items.ids[changed].tolist(), changed.tolist(), strict=True))

        self._columns[changed], self.niches[changed] = 0, 0
        self._columns[changed, 0] = _STEPS
        appeal, upside = np.zeros((2, len(items.ids)), np.float32)
        for at, (rows, numbers) in enumerate(column_values(model.columns, index, row_of_id), 1):
            if len(rows):
                self._columns[rows, at] = np.rint(numbers * _STEPS)
                appeal[rows] += numbers * model.appeal[at]
                own = np.abs(numbers) * model.upside[at]
                self.niches[rows[own > upside[rows]]] = at
                upside[rows] = np.maximum(upside[rows], own)
        self.priors[changed] = np.exp(limited(appeal[changed]))

    def columns(self, rows: Ints | list[int]) -> Floats:
        return self._columns.take(rows, axis=0) / _STEPS
