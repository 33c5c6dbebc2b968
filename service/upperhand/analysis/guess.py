"""The best guess at each arm's merit, for when nothing is proven.

The arms' true means are taken to be normal about a common mean, with a spread that is itself
estimated from them. That pulls a lucky arm with little traffic back towards the others.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from upperhand.analysis.arrays import ratio
from upperhand.analysis.comparer import Comparer
from upperhand.analysis.contrast import Contrast, combine
from upperhand.analysis.scale import Scale
from upperhand.model.evidence import Floats, Ints

# Spreads between arms, which for 0-or-1 rewards are in log odds, and the belief in each: mostly
# 25% to 70%, as between the headlines of Upworthy's tests, with long tails either way.
_SPREADS = 2.0 ** np.arange(-6, 10, 0.5)[:, None]
_LOG_BELIEFS = -1.5 * np.log1p((np.log(_SPREADS[:, 0] / 0.4) / 0.55) ** 2)

_Z = np.linspace(-8, 8, 801)
_CDF = np.array([NormalDist().cdf(z) for z in _Z])
_STEPS = np.linspace(-5, 5, 81)  # standard deviations at which each contender is evaluated
_CONTENDERS = 12  # whose steps make the grid; the other arms lie within theirs, or far below


@dataclass(frozen=True)
class Guess:
    """By column; NaN for an arm that is not in contention."""

    chance_best: Floats
    expected_loss: Floats

    @property
    def leader(self) -> int:
        return int(np.nanargmin(self.expected_loss))


def guess(comparer: Comparer, runners: Ints, ahead: int) -> Guess | None:
    """None without data. Gaps are measured from `ahead` or the busiest arm, whichever met more."""
    moments = comparer.moments[False].sum(axis=1)
    if not (pulls := moments[0])[runners].any():
        return None
    scale, contrasts = Scale.of(moments, comparer.reward.reach), {}
    for arm in (int(runners[pulls[runners].argmax()]), ahead):
        comparison = comparer.comparison(arm, settled=False)
        contrasts[arm] = combine(comparison, comparer.groups, scale.against(arm))
    anchor = max(contrasts, key=lambda arm: contrasts[arm].weight[runners].sum())
    mean, deviation = _posterior(contrasts[anchor], scale, anchor, runners, pulls)
    top = np.argsort(-(mean + 3 * deviation))[:_CONTENDERS]
    top = np.append(top, np.argsort(-mean)[:_CONTENDERS])
    grid = np.unique(mean[top, None] + deviation[top, None] * _STEPS)
    below = np.interp((grid - mean[:, None]) / deviation[:, None], _Z, _CDF)

    # The chance that the best mean lies in a step is shared by how fast each arm's own grows there.
    step = np.diff(below.prod(axis=0))
    hazard = np.diff(np.log(below, out=below))
    chance = hazard @ ratio(step, hazard.sum(axis=0))
    best = step @ (grid[1:] + grid[:-1]) / 2 / step.sum()
    found = np.full((2, len(pulls)), np.nan)
    found[:, runners] = chance / chance.sum(), max(best, mean.max()) - mean
    return Guess(*found)


def _posterior(
    contrast: Contrast, scale: Scale, anchor: int, runners: Ints, pulls: Floats
) -> tuple[Floats, Floats]:
    """Each runner's mean, measured from the anchor's, and its standard deviation."""
    anchors = runners == anchor
    # Before any reward, as much variance as one would give.
    variance = max(scale.variance, scale.usual**2 / (pulls.sum() + 4))
    met, seen = (contrast.weight[runners] > 0) & ~anchors, -contrast.gap[runners] * ~anchors
    # A guess leaves out the extra variance that a proof allows for, but not that of probability
    # weights, under which the anchor has a weight of its own.
    weight = (contrast.weight if contrast.weight[anchor] else contrast.weight / contrast.worth)[
        runners
    ]
    bias = (contrast.less + contrast.more)[runners] / 2
    noise = ratio(variance * weight + scale.hidden[runners], weight**2) + bias**2

    # Every gap shares the anchor's own noise, which is taken out of each and given to the anchor.
    own = min(variance / max(pulls[anchor], 1), 0.9 * noise[met].min(initial=np.inf))
    precision = np.where(anchors, 1 / own, ratio(met * 1.0, noise - own))

    spread = (_SPREADS * variance / scale.usual) ** 2
    total = precision / (1 + spread * precision)  # of each arm's observed mean about the common one
    common = (total * seen).sum(axis=1, keepdims=True) / total.sum(axis=1, keepdims=True)
    misfit = (total * (seen - common) ** 2 + np.log1p(spread * precision)).sum(axis=1)
    fit = _LOG_BELIEFS - (misfit + np.log(total.sum(axis=1))) / 2
    belief = np.exp(fit - np.logaddexp.reduce(fit))
    means = common + spread * total * (seen - common)
    mean = belief @ means
    return mean, np.sqrt(belief @ (spread / (1 + spread * precision) + (means - mean) ** 2))
