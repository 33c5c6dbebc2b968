"""Combines a comparison's groups into one gap for each side.

Groups count by their share of traffic, not by how well they were measured: a policy starves an arm
exactly where it is worst, so the best-measured groups flatter it. A group in which an arm was
starved makes the gap uncertain instead.
"""

from dataclasses import dataclass, replace

import numpy as np

from upperhand.analysis import pairs
from upperhand.analysis.arrays import ratio
from upperhand.analysis.pairs import (
    EXPOSURE,
    FALL,
    LEAD,
    OTHER_UNSEEN,
    OWN,
    POOLED,
    RISE,
    UNSEEN,
    WEIGHT,
    WEIGHT_LEVEL,
)
from upperhand.analysis.scale import Scale
from upperhand.analysis.strata import COMMON, group_places, segment_groups
from upperhand.model.evidence import Floats, Ints

_FEW = 100  # decisions: in a group with fewer, no policy has yet learned enough to starve an arm


@dataclass(frozen=True)
class Contrast:
    """By side: the anchor's mean less that side's. The lead is `gap` times `weight`."""

    gap: Floats
    weight: Floats  # 0 if they never met
    worth: Floats  # what the weight was multiplied by, for being noisier than plain decisions
    variance: Floats  # of the lead
    rise: Floats  # the size of its rare jumps up
    fall: Floats  # and down
    less: Floats  # how much smaller the gap may be, for reasons other than chance
    more: Floats  # and how much larger
    stretch: Floats  # the level of gains in all the traffic, over the level where the two met
    traffic: Floats  # the decisions that the gap speaks for

    @property
    def mirrored(self) -> "Contrast":
        """From the other sides' point of view."""
        return replace(
            self, gap=-self.gap, rise=self.fall, fall=self.rise, less=self.more, more=self.less
        )

    @property
    def z(self) -> Floats:
        return ratio(self.gap * self.weight, np.sqrt(self.variance))


def combine(comparison: Floats, groups: Ints, scale: Scale, by: int = EXPOSURE) -> Contrast:
    """Weighs the groups, whose keys are `groups`, by the field `by`."""
    fields = _without_small_groups(comparison, groups)
    weights, traffic = fields[WEIGHT], fields[by].sum(axis=0)
    measured = fields[by] * (weights > 0)
    shares = ratio(measured, measured.sum(axis=0))
    unmet = ratio(traffic - measured.sum(axis=0), traffic)

    # Each group's lead is multiplied by `factor`, which is 1 where weights follow shares.
    weight = ratio(shares.sum(axis=0), ratio(shares**2, weights).sum(axis=0))
    factor = ratio(shares * weight, weights)
    pooled = np.maximum(fields[POOLED], 0)
    # Probability weights overstate how many plain decisions they are worth.
    expected, found = scale.variance * weight, (factor**2 * pooled).sum(axis=0)
    worth = np.where(found > expected, np.maximum(ratio(expected, found), 1e-6), 1)
    own = np.minimum(fields[OWN], pooled + weights * scale.slack + (worth < 1) * fields[OWN])
    spread = np.max([pooled, own, pairs.scatter(fields)], axis=0)
    # A thin group may show no spread by luck, so it is given a quarter of a usual reward's.
    spread += scale.usual**2 / 4 * np.maximum(1 - ratio(np.ones_like(factor), factor**2), 0)
    factor, weight = factor * worth, weight * worth
    variance = (factor**2 * spread).sum(axis=0) + scale.hidden
    rise, fall = (
        np.sqrt(ratio((factor**4 * np.maximum(fields[way], 0)).sum(axis=0), found * worth**2))
        for way in (RISE, FALL)
    )

    # The gap was measured when and where both were served. It may be the same elsewhere, or in
    # proportion to the level of gains. One usual reward steadies that ratio.
    gaps, level = ratio(fields[LEAD], weights), np.abs(ratio(fields[by + 1], fields[by]))
    stretches = (level * weights + scale.usual) / (np.abs(fields[WEIGHT_LEVEL]) + scale.usual)
    gap, stretch = (shares * gaps).sum(axis=0), (shares * stretches).sum(axis=0)
    # If the side behind is really level, it is short of rewards, and so of variance. That matters
    # where its rewards run larger. Half is its share of an even split.
    variance += np.maximum(gap * weight * scale.sizes, 0) / 2
    shift = ratio((shares * stretches * gaps).sum(axis=0), stretch) - gap
    less, more = _unseen(fields, shares, scale)
    less += unmet * np.maximum(scale.usual + gap, 0) + np.maximum(-shift, 0)
    more += unmet * np.maximum(scale.usual - gap, 0) + np.maximum(shift, 0)
    return Contrast(gap, weight, worth, variance, rise, fall, less, more, stretch, traffic)


def _unseen(fields: Floats, shares: Floats, scale: Scale) -> tuple[Floats, Floats]:
    """How much less, and more, a gap may be for visitors whom a side's weights do not stand for.

    A policy may give an arm to some visitors so rarely that none of them has had it yet. The arm
    could earn anything from those, up to a usual reward more or less than the mean.
    """
    mean, ours, theirs = ratio(fields[[WEIGHT_LEVEL, UNSEEN, OTHER_UNSEEN]], fields[WEIGHT])
    ours, theirs = (np.maximum((shares * each).sum(axis=0), 0) for each in (ours, theirs))
    down, up = (
        np.minimum(np.abs(end - (shares * mean).sum(axis=0)), scale.usual) for end in scale.reach
    )
    return ours * down + theirs * up, ours * up + theirs * down


def _without_small_groups(fields: Floats, groups: Ints) -> Floats:
    """A rare list joins its segment, and a small segment joins the first group."""
    if len(groups) == 1:
        return fields
    segments = group_places(segment_groups(groups), groups)
    in_segment = np.zeros_like(fields[EXPOSURE])
    np.add.at(in_segment, segments, fields[EXPOSURE])
    rare = fields[EXPOSURE] < np.maximum(COMMON * in_segment[segments], _FEW)
    merged: Floats = fields * ~rare
    np.add.at(merged.swapaxes(0, 1), segments, (fields * rare).swapaxes(0, 1))
    small = merged * (merged[EXPOSURE] < _FEW)
    merged -= small
    merged[:, 0] += small.sum(axis=1)
    return merged
