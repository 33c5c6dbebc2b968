"""The sums that compare one side, the anchor, with each of the others, in each group.

In a stratum where sides a and b have n_a and n_b pulls, the weight is h = n_a·n_b / (n_a + n_b)
and a's lead is h · (mean_a − mean_b), as in the Mantel-Haenszel test. Whatever moves both means
alike cancels. Every sum adds over periods, so those can be folded away.

A policy that reads a context gives arms to unlike visitors within a stratum. There each decision
counts 1 / its probability instead, and the weight is the number of decisions.

A comparison is an array of FIELDS × groups × sides.
"""

import numpy as np

from upperhand.analysis.arrays import Flags, grouped, ratio, sums
from upperhand.analysis.outcome import Reach
from upperhand.analysis.strata import Strata
from upperhand.model.evidence import Floats, Ints

FIELDS = 16
(
    LEAD,
    POOLED,  # the lead's variance if the sides are alike
    OWN,  # and if each has its own spread
    RISE,  # POOLED times the squared size of the lead's rare jumps up
    FALL,  # and down
    # Each of the next three is followed by its sum of stratum means: the level of gains it met.
    WEIGHT,
    WEIGHT_LEVEL,
    SERVED,  # the other side's pulls, where the anchor could have been served
    SERVED_LEVEL,
    EXPOSURE,  # all decisions in which both could have been served
    EXPOSURE_LEVEL,
    UNSEEN,  # decisions that the anchor's probability weights fall short of standing for
    OTHER_UNSEEN,  # and the other side's
    LEAD_LEAD,  # products of each period's lead and weight, for `scatter`
    LEAD_WEIGHT,
    WEIGHT_WEIGHT,
) = range(FIELDS)

MOST_KEPT = 28_000  # groups × sides, over all the comparisons in an archive: about 4 MB

# Variance is multiplied by this where a stratum may not be quite fair. It is the least that held
# false winners under 5% in benchmarks/winner.py, with swings as quick as every 20 visitors.
_UNFAIR = 4
_NEIGHBOUR = 0.42  # standard deviations: about the gap between rates of 10% and 26%


def compare(strata: Strata, anchors: Ints, reach: Reach) -> Floats:
    """`anchors` has a side for each group.

    An anchor's own column is empty, but for weighted decisions: there it is set against the policy.
    """
    shape = (len(anchors), strata.members.shape[1])
    anchor, pulls = anchors[strata.group], strata.moments[0]
    size, gain = sums(strata.stratum, strata.moments[:2], 0)[:, strata.stratum]
    level, beside = gain / size, strata.members[strata.eligible, anchor]
    counts = np.array([pulls, pulls * level]) * beside

    if strata.weighted is None:
        result = _matched(strata, anchor, beside, level, reach, shape)
    else:
        result = _weighted(strata, strata.weighted, anchors, beside, size, level, reach)
    result[SERVED : SERVED_LEVEL + 1] = by_side(strata.group, strata.side, counts, shape)
    result[EXPOSURE : EXPOSURE_LEVEL + 1] = _by_member(strata, counts, shape)
    return result


def standing(strata: Strata, groups: int) -> Floats:
    """Groups × sides: what each earned beyond its strata's means. It only suggests a leader."""
    pulls, gain = strata.moments[:2]
    excess = gain - pulls * ratio(*sums(strata.stratum, strata.moments[1::-1], 0))[strata.stratum]
    shape = (groups, strata.members.shape[1])
    found: Floats = by_side(strata.group, strata.side, excess[None], shape)[0]
    return found


def scatter(fields: Floats) -> Floats:
    """The lead's variance as periods disagree about it."""
    gap = ratio(fields[LEAD], fields[WEIGHT])
    explained = gap * (2 * fields[LEAD_WEIGHT] - gap * fields[WEIGHT_WEIGHT])
    left: Floats = fields[LEAD_LEAD] - explained
    return left


def _matched(
    strata: Strata, anchor: Ints, beside: Flags, level: Floats, reach: Reach, shape: tuple[int, int]
) -> Floats:
    mine = strata.side == anchor
    own = sums(strata.stratum[mine], strata.moments[:, mine], int(strata.stratum.max()) + 1)
    met = beside & ~mine & (own[0, strata.stratum] > 0)
    cells = np.flatnonzero(met & ~strata.mixed)
    a, b = own[:, strata.stratum[cells]], strata.moments[:, cells]
    if len(mixed := np.flatnonzero(met & strata.mixed)):
        more = _in_shared_lists(strata, np.flatnonzero(mine & strata.mixed), mixed)
        cells, a, b = (np.hstack(both) for both in zip((cells, a, b), more, strict=True))

    fields = stratum_fields(a, b, reach)
    fields[WEIGHT_LEVEL] = fields[WEIGHT] * level[cells]
    fields[POOLED : FALL + 1] *= _inflation(strata, cells, fields)
    group, side = strata.group[cells], strata.side[cells]
    result = np.zeros((FIELDS, *shape))
    result[: len(fields)] = by_side(group, side, fields, shape)
    sample, by_period = grouped(strata.period[cells] - strata.period.min(), group, side)
    lead, weight = sums(by_period, fields[[LEAD, WEIGHT]], len(sample))
    products = np.array([lead * lead, lead * weight, weight * weight])
    result[LEAD_LEAD:] = by_side(group[sample], side[sample], products, shape)
    return result


def _inflation(strata: Strata, cells: Ints, fields: Floats) -> Floats:
    """A rate that swings between slices may swing inside them too.

    And a policy that starts by rote moves in step with another experiment's on the same visitors,
    taking credit for its effect. That is suspected of any gap up to about `_NEIGHBOUR`.
    """
    squared_gap = ratio(fields[LEAD] ** 2, fields[WEIGHT] * fields[POOLED])
    in_step = strata.by_rote & (strata.period[cells] == 0)
    suspicion = np.maximum(in_step / (1 + (squared_gap / _NEIGHBOUR**2) ** 2), strata.sliced[cells])
    inflation: Floats = 1 + (_UNFAIR - 1) * suspicion
    return inflation


def _in_shared_lists(strata: Strata, mine: Ints, others: Ints) -> tuple[Ints, Floats, Floats]:
    """For each stratum and other side: a cell, and both sides' moments on lists that held both."""
    sides = strata.members.shape[1]
    key = strata.stratum[others].astype(np.int64) * sides + strata.side[others]
    keys, first, index = np.unique(key, return_index=True, return_inverse=True)
    row, member = np.nonzero(strata.members[strata.eligible[mine]])
    key = strata.stratum[mine[row]].astype(np.int64) * sides + member
    at = np.minimum(np.searchsorted(keys, key), len(keys) - 1)
    found = keys[at] == key
    a = sums(at[found], strata.moments[:, mine[row[found]]], len(keys))
    return others[first], a, sums(index, strata.moments[:, others], len(keys))


def stratum_fields(a: Floats, b: Floats, reach: Reach) -> Floats:
    """The fields up to WEIGHT_LEVEL, for sides with the moments `a` and `b` in each stratum."""
    (n_a, gain_a, squares_a), (n_b, gain_b, squares_b) = a, b
    n = np.maximum(n_a + n_b, 1)
    share_a, share_b, mean = n_a / n, n_b / n, (gain_a + gain_b) / n
    spread_a = np.maximum(squares_a - mean * (2 * gain_a - n_a * mean), 0)
    spread_b = np.maximum(squares_b - mean * (2 * gain_b - n_b * mean), 0)
    spread = spread_a + spread_b

    fields = np.zeros((WEIGHT_LEVEL + 1, *n.shape))
    fields[LEAD] = share_b * gain_a - share_a * gain_b
    fields[WEIGHT] = weight = n_a * share_b
    fields[POOLED] = pooled = weight * spread / np.maximum(n - 1, 1)
    fields[OWN] = share_b**2 * spread_a + share_a**2 * spread_b

    # An even split is symmetric. In an uneven one, an outlier on the thin side jumps the lead.
    # No reward lies further from the mean than the range or the spread allows.
    below, above = (np.minimum((end - mean) ** 2, spread) for end in reach)
    skew, a_is_thin = pooled * (share_a - share_b) ** 2, n_a < n_b
    fields[RISE] = skew * np.where(a_is_thin, above, below)
    fields[FALL] = skew * np.where(a_is_thin, below, above)
    return fields


def _weighted(
    strata: Strata,
    weighted: Floats,
    anchors: Ints,
    beside: Flags,
    size: Floats,
    level: Floats,
    reach: Reach,
) -> Floats:
    """Inverse probability weighting, of how far each gain lies from the rest of its stratum."""
    w, ww, w_gain, ww_gain, ww_squares = weighted
    shape, counted = (len(anchors), strata.members.shape[1]), beside & (size > 1) & (w > 0)
    spread = np.maximum(
        np.bincount(strata.stratum, strata.moments[2])[strata.stratum] - size * level**2, 0
    )
    leave_out = ratio(size, size - 1)  # a gain is itself part of its stratum's mean
    pooled = ww * leave_out * ratio(spread, size - 1)
    own = leave_out**2 * np.maximum(ww_squares - level * (2 * ww_gain - level * ww), 0)
    down, up = (
        pooled * ratio(ww, w) ** 2 * np.minimum((end - level) ** 2, spread) for end in reach
    )
    terms = np.array([leave_out * (w_gain - level * w), pooled, own, up, down, w]) * counted

    mine = strata.side == anchors[strata.group]
    a = _by_member(strata, terms * mine, shape)
    b = by_side(strata.group, strata.side, terms * ~mine, shape)
    result = np.zeros((FIELDS, *shape))
    result[LEAD] = a[0] - b[0]
    result[[POOLED, OWN, RISE, FALL]] = a[1:5] + b[[1, 2, 4, 3]]
    counts = strata.moments[0] * counted
    result[[WEIGHT, WEIGHT_LEVEL]] = _by_member(strata, np.array([counts, counts * level]), shape)
    result[[UNSEEN, OTHER_UNSEEN]] = result[WEIGHT] - [a[5], b[5]]
    result[OTHER_UNSEEN, np.arange(len(anchors)), anchors] = 0
    return result


def by_side(group: Ints, side: Ints, rows: Floats, shape: tuple[int, int]) -> Floats:
    return sums(group * shape[1] + side, rows, shape[0] * shape[1]).reshape(-1, *shape)


def _by_member(strata: Strata, rows: Floats, shape: tuple[int, int]) -> Floats:
    """Adds each cell's `rows` to every side that its decisions could have been given."""
    cells = np.flatnonzero(rows.any(axis=0))
    sample, index = grouped(strata.group[cells], strata.eligible[cells])
    row, member = np.nonzero(strata.members[strata.eligible[cells[sample]]])
    totals = sums(index, rows[:, cells], len(sample))
    return by_side(strata.group[cells[sample]][row], member, totals[:, row], shape)
