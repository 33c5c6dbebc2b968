"""What the store hands to the analysis about a catalog.

A catalog's decisions are not independent: a ranking has several, and a user comes back. So each
user, or each anonymous ranking, falls into one of `BUCKETS` at random, and the spread between the
buckets measures the noise. Counts are also kept apart by the holdout's size at the time, since
otherwise a holdout that was turned on in a good week would look better than it is.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

BUCKETS = 64
_SIZES = 1_000_000  # of a holdout, that are told apart


def group_of(holdout: float, chance_byte: int) -> int:
    """0 without a holdout. Else `divmod(group, BUCKETS)` stands for its size, and the bucket."""
    return (1 + int(holdout * _SIZES)) * BUCKETS + chance_byte % BUCKETS if holdout else 0


@dataclass(frozen=True)
class CatalogEvidence:
    """Counts have the four columns of `evidence.py`."""

    # By cell of the totals:
    group: NDArray[np.int64]
    pool: NDArray[np.int64]
    metric: NDArray[np.int64]
    counts: NDArray[np.float64]
    # By live item:
    names: list[str]
    item_counts: NDArray[np.float64]
    rates: NDArray[np.float64]  # as the recommender expects, whatever the slot and the visitor
    latest: NDArray[np.int64]  # the item of each of the latest decisions; -1 if it has gone
    seen: list[float]  # by slot
