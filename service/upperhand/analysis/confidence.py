"""Tests and intervals that hold at every look, by mixing over effect sizes (Ville's inequality)."""

import numpy as np

from upperhand.analysis.arrays import ratio
from upperhand.analysis.contrast import Contrast
from upperhand.analysis.scale import Scale
from upperhand.model.evidence import Floats

ALPHA = 0.05

# Effect sizes, which for 0-or-1 rewards are log odds ratios, and the weight bet on each: most on
# lifts of 15% to 70%, and some on everything from 0.1% to all-or-nothing.
_EFFECTS = 2.0 ** np.arange(-10, 3.5, 0.5)[:, None]
_BETS = 1 / (1 + (np.log(_EFFECTS / 0.3) / 0.6) ** 2)
_LOG_BETS = np.log(_BETS / _BETS.sum())

_TUNING = 8  # intervals are tightest, for their data, at about 100 rewards


def proof(contrast: Contrast, scale: Scale) -> Floats:
    """The log e-value for "the anchor is better", against each side.

    It is Bennett's bound, which is the normal one when jumps are small, mixed over `_EFFECTS`.
    """
    tilt = _EFFECTS / scale.usual
    x = np.clip(tilt * contrast.rise, 1e-4, 100)  # outside these, the next line loses its digits
    cost = contrast.variance * tilt**2 * (np.expm1(x) - x) / x**2
    lead = (contrast.gap - contrast.less) * contrast.weight
    mixed: Floats = np.logaddexp.reduce(_LOG_BETS + tilt * lead - cost)
    return mixed


def interval(contrast: Contrast, scale: Scale) -> Floats:
    """Estimate, low and high of each gap; NaN for sides that never met the anchor.

    The interval leaves out zero only where `proof` agrees.
    """
    weight = np.where(contrast.weight > 0, contrast.weight, np.nan)
    gap, radius = contrast.gap + 0 * weight, radius_of_sum(contrast.variance, scale) / weight
    low, high = gap - contrast.less - radius, gap + contrast.more + radius
    low, high = np.minimum(low, low * contrast.stretch), np.maximum(high, high * contrast.stretch)
    ahead, behind = (
        proof(each, scale) >= np.log(2 / ALPHA) for each in (contrast, contrast.mirrored)
    )
    low = np.where(ahead, np.maximum(low, 0), np.minimum(low, 0))
    high = np.where(behind, np.minimum(high, 0), np.maximum(high, 0))
    width = scale.reach[1] - scale.reach[0]
    return np.array([gap, low, high]).clip(-width, width)


def means(moments: Floats, scale: Scale) -> Floats:
    """Mean gain, low and high of each column of `moments`."""
    (pulls, gain, squares), (least, most) = moments, scale.reach
    mean = ratio(gain, pulls)
    radius = radius_of_sum(np.maximum(squares - gain * mean, 0), scale)
    # Rewards that are rare so far may be commoner than they look, on the side with more room.
    lean = 2 * scale.usual * (most + least - 2 * mean) / (most - least)
    low = mean - ratio(radius + np.maximum(-lean, 0), pulls)
    high = mean + ratio(radius + np.maximum(lean, 0), pulls)
    return np.clip([mean, low, high], least, most)


def radius_of_sum(variance: Floats, scale: Scale) -> Floats:
    """Robbins's normal-mixture boundary for a sum with this variance."""
    prior = _TUNING * scale.usual**2 + scale.unseen**2
    radius: Floats = np.sqrt((variance + prior) * np.log((variance / prior + 1) / ALPHA**2))
    return radius
