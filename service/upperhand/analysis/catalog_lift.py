"""A catalog's lift over its holdout, from counts by group (see model/catalog_evidence.py)."""

import numpy as np

from upperhand.analysis import confidence
from upperhand.analysis.scale import Scale
from upperhand.model.catalog_evidence import BUCKETS, CatalogEvidence
from upperhand.model.evidence import GAIN, PULLS, SQUARES, Floats, Pool
from upperhand.model.results import Estimate

_FEWEST_BUCKETS = 10  # on each side. Fewer say too little about the noise
_POOLS = [Pool.POLICY, Pool.HOLDOUT]


def by_group(catalog: CatalogEvidence, metric: int) -> Floats:
    """The policy and the holdout × the holdout's sizes × buckets × 4. Size 0 is no holdout."""
    size, bucket = np.divmod(catalog.group, BUCKETS)
    sizes = np.union1d([0], size)
    table = np.zeros((len(_POOLS), len(sizes), BUCKETS, 4))
    for side, pool in enumerate(_POOLS):
        own = (catalog.pool == pool) & (catalog.metric == metric)
        table[side, sizes.searchsorted(size[own]), bucket[own]] = catalog.counts[own]
        pulled = (catalog.pool == pool) & (catalog.metric == 0)  # a named metric has no pulls
        places = side, sizes.searchsorted(size[pulled]), bucket[pulled], PULLS
        table[places] = catalog.counts[pulled, PULLS]
    return table


def lift(table: Floats, reach: tuple[float, float]) -> Estimate | None:
    """The policy's mean less the holdout's. `reach` is the least and the most gain."""
    table = table[:, (table[..., PULLS].sum(axis=2) > 0).all(axis=0)]
    buckets = int((table[..., PULLS].sum(axis=1) > 0).sum(axis=1).min())
    if buckets < _FEWEST_BUCKETS:
        return None
    pulls, gain, squares = (table[..., column].sum(axis=2) for column in (PULLS, GAIN, SQUARES))
    means, weights = gain / pulls, 1 / (1 / pulls).sum(axis=0)
    gap = float(weights @ (means[0] - means[1]) / weights.sum())

    # What each bucket added to the weighted sum of gaps, beyond its side's mean.
    surprises = table[..., GAIN] - means[..., None] * table[..., PULLS]
    by_bucket = (surprises * (weights / pulls)[..., None]).sum(axis=1)
    # The factor allows for reading the variance from few buckets, as Student's t does.
    clustered = np.square(by_bucket).sum() * (1 + 6 / (buckets - 1))
    # A small holdout that has earned nothing yet shows no noise, and is noisy all the same.
    pooled = squares.sum(axis=0) / pulls.sum(axis=0) - (gain.sum(axis=0) / pulls.sum(axis=0)) ** 2
    variance = np.array([max(clustered, weights @ pooled)])
    scale = Scale.of(np.array([pulls, gain, squares]).sum(axis=2), reach)
    radius = float(confidence.radius_of_sum(variance, scale).max() / weights.sum())
    width = reach[1] - reach[0]
    return Estimate(gap, max(gap - radius, -width), min(gap + radius, width))
