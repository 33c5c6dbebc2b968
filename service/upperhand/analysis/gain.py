"""What the policy's decisions earned beyond what the control would have from the same visitors."""

import numpy as np

from upperhand.analysis import confidence, pairs
from upperhand.analysis.comparer import Comparer
from upperhand.analysis.contrast import combine
from upperhand.analysis.scale import Scale
from upperhand.model.evidence import Floats


def gain(comparer: Comparer, scale: Scale) -> Floats:
    """Estimate, low and high. NaN while most of the others' traffic has never met the control.

    Each arm's gap to the control, group by group, is multiplied by its pulls there. Decisions in
    which the control could not have been served add nothing. The result is held to what is
    possible: whatever the control would have earned, it would have been within the range.
    """
    comparison, scale = (
        comparer.comparison(comparer.control, settled=False),
        scale.against(comparer.control),
    )
    (served, earned), (least, most) = comparer.moments[False][:2].sum(axis=1), scale.reach
    if comparison[pairs.WEIGHT, :, comparer.control].any():
        # Each arm went to the visitors it suits, so its gap over everyone does not apply to them.
        # The weights set the policy itself against the control.
        contrast = combine(comparison, comparer.groups, scale).mirrored
        whole = (confidence.interval(contrast, scale) * contrast.traffic)[:, comparer.control]
        return np.clip(whole, (earned - served * most).sum(), (earned - served * least).sum())

    contrast = combine(comparison, comparer.groups, scale, by=pairs.SERVED).mirrored
    pulls = contrast.traffic.copy()
    pulls[comparer.control] = 0
    met = contrast.weight > 0
    if pulls @ met <= pulls.sum() / 2:
        return np.full(3, np.nan)
    unknown = np.array([[0], [-scale.usual], [scale.usual]])
    gaps = np.where(met, confidence.interval(contrast, scale), unknown)

    possible = np.clip(gaps * pulls, earned - served * most, earned - served * least)
    total: Floats = possible.sum(axis=1)
    return total
