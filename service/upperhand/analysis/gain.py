"""What the policy's decisions earned beyond what the control would have from the same visitors."""

import numpy as np

from upperhand.analysis import confidence, pairs
from upperhand.analysis.arrays import ratio
from upperhand.analysis.comparer import Comparer
from upperhand.analysis.contrast import combine
from upperhand.analysis.scale import Scale
from upperhand.model.evidence import PULLS, Floats


def gain(comparer: Comparer, scale: Scale, totals: Floats) -> Floats:
    """Estimate, low and high. NaN while most of the others' traffic has never met the control.

    Each arm's gap to the control, group by group, is multiplied by its pulls there. Decisions in
    which the control could not have been served add nothing. `totals` are the policy's, by arm.
    """
    control, (least, most) = comparer.control, scale.reach
    comparison, scale = comparer.comparison(control, settled=False), scale.against(control)
    counted, earned = comparer.moments[False][:2].sum(axis=1)
    # Whatever the control would have earned, it would have been within the range.
    possible = np.array([earned - counted * most, earned - counted * least])
    # Where only a sample of decisions is scored, each score stands for several.
    made = comparer.by_column(totals)[:, PULLS] if comparer.reward.sampled else counted

    if comparison[pairs.WEIGHT, :, control].any():
        # Each arm went to the visitors it suits, so its gap over everyone does not apply to them.
        # The probability weights set the policy itself against the control.
        contrast = combine(comparison, comparer.groups, scale).mirrored
        whole = (confidence.interval(contrast, scale) * contrast.traffic)[:, control]
        scaled: Floats = np.clip(whole, *possible.sum(axis=1)) * made.sum() / counted.sum()
        return scaled

    contrast = combine(comparison, comparer.groups, scale, by=pairs.SERVED).mirrored
    pulls, met = contrast.traffic.copy(), contrast.weight > 0
    pulls[control] = 0
    if pulls @ met <= pulls.sum() / 2:
        return np.full(3, np.nan)
    unknown = np.array([[0], [-scale.usual], [scale.usual]])
    gaps = np.where(met, confidence.interval(contrast, scale), unknown)
    total: Floats = np.clip(gaps * pulls, *possible) @ ratio(made, counted)
    return total
