"""The model that all items share: what their features say, alone and with a visitor's context.

    rate = level × seen[position] × quality[item] × exp(appeal · v) × exp(u · W · v)

`u` is the encoded context and `v` the item's columns. The last factor is the affinity. An item's
own quality comes from its record, in `quality.py`.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from msgspec import Struct

from upperhand.model.calls import MAX_RANK
from upperhand.model.features import Features
from upperhand.policies.arrays import Floats, Ints
from upperhand.policies.catalog.index import FeatureIndex
from upperhand.policies.encoder import Encoder
from upperhand.policies.positions import usually_seen

USUALLY_SEEN = usually_seen(np.arange(1, MAX_RANK + 1))
_MAX_EFFECT = 5.0  # on the log scale, so that no odd input makes a rate overflow
MEAN, DEVIATION = 0, 1  # the rows of a taste
_SMALL_NUMBERS = range(32)  # may well be codes, such as a topic's number or a weekday


class ItemColumn(Struct, array_like=True):
    """A token of the index, or else one much-shown item, which so gets weights of its own."""

    token: int = 0
    item: int = 0
    knots: list[float] = []  # a number is replaced by its rank among these, from -1 to 1


class Model(Struct):
    seen: Floats  # by position, from the top
    columns: list[ItemColumn]  # of an item. Column 0, not listed, is 1 for all
    appeal: Floats  # by item column
    encoder: Encoder | None  # of contexts
    weights: Floats  # by context column and item column
    variances: Floats  # of the appeal, and below it of those weights
    upside: Floats  # by item column: its weight for the visitors who like it most

    @classmethod
    def untrained(cls) -> "Model":
        zero = np.zeros((1, 1))
        return cls(USUALLY_SEEN, [], zero[0], None, zero[1:], zero, zero[0])

    def tastes(self, contexts: Sequence[Features]) -> Floats:
        """For each visitor, each item column's likely weight, and its standard deviation."""
        tastes = np.zeros((len(contexts), 2, len(self.appeal)), np.float32)
        tastes[:, DEVIATION] = self.variances[0]
        if self.encoder is not None:
            visitors = self.encoder.encode([with_codes(context) for context in contexts])
            tastes[:, MEAN] = visitors @ self.weights
            tastes[:, DEVIATION] += np.square(visitors) @ self.variances[1:]
        np.sqrt(tastes[:, DEVIATION], out=tastes[:, DEVIATION])
        return tastes


def limited(effects: Floats) -> Floats:
    within: Floats = np.minimum(np.maximum(effects, -_MAX_EFFECT), _MAX_EFFECT)  # clip is slower
    return within


def with_codes(context: Features) -> Features:
    """Small whole numbers as text, which the encoder takes for categories as well."""
    return {
        name: str(value) if type(value) is int and value in _SMALL_NUMBERS else value
        for name, value in context.items()
    }


def column_values(
    columns: Sequence[ItemColumn], index: FeatureIndex, row_of_id: Mapping[int, int]
) -> Iterator[tuple[Ints, Floats]]:
    """For each column, the rows where it is not 0, and its values there."""
    for column in columns:
        if column.item:
            row = row_of_id.get(column.item)
            yield np.array([] if row is None else [row], np.intp), np.ones(1)
            continue
        rows, numbers = index.having(column.token)
        if column.knots:
            numbers = np.interp(numbers, column.knots, np.linspace(-1, 1, len(column.knots)))
        yield rows, numbers
