"""Reads the first version of the archive, which did not keep segments apart.

It had arm id a at index a - 1, and these arrays besides `spans`, `series` and `segments`:

| Array    | Shape                | Holds                                                    |
|----------|----------------------|----------------------------------------------------------|
| totals   | 3 × arms             | the policy's pulls, gain and squared gain                |
| standing | arms                 | `pairs.standing`                                         |
| kept     | kept                 | the index of each arm that has a comparison              |
| pairs    | kept × 2 × 10 × arms | `_FIELDS`, over all periods and for the strongest period |
| holdout  | 2 × 10 × 2           | the same, for the policy against the holdout             |
"""

from typing import Any

import numpy as np

from upperhand.analysis import pairs, tables
from upperhand.analysis.arrays import distinct, ratio
from upperhand.analysis.outcome import Outcome, Reach
from upperhand.analysis.pairs import EXPOSURE, LEAD, LEAD_LEAD, POOLED, SERVED, WEIGHT
from upperhand.analysis.strata import SEGMENT_SHIFT
from upperhand.model.evidence import Floats
from upperhand.model.experiment import Experiment

# A tenth field was 1 for the experiment's first period.
_FIELDS = [LEAD, WEIGHT, POOLED, pairs.OWN, pairs.RISE, pairs.FALL, *range(LEAD_LEAD, pairs.FIELDS)]
_LEAST_SQUARED_Z = 6  # without its strongest period, no winner of that version had less
_CLEAR = 3  # standard errors by which a segment must favour an arm to be said to disagree


def upgraded(old: dict[str, Floats], experiment: Experiment) -> dict[str, Any]:
    """The arrays of today's `Archive`."""
    totals = _with_column_zero(old["totals"])
    table, arms = old["segments"], totals.shape[1]
    segments, row = distinct(np.append(table[tables.GROUP], 0).astype(np.int64))
    moments = np.zeros((3, len(segments), arms))
    moments[:, row[:-1], table[tables.ARM].astype(np.int64)] = table[tables.MOMENTS]
    kept = old["kept"].astype(np.int64) + 1
    steered = experiment.mixed_policies or experiment.definition.chosen_policy.adaptive
    whole = [_comparison(_with_column_zero(each), totals[0], steered) for each in old["pairs"]]

    if len(kept) * len(segments) * arms > pairs.MOST_KEPT:
        segments, moments = segments[:1], totals[:, None]
    reach = Outcome.of(experiment.definition.reward).reach
    # Each segment's is worked out from its totals. The first group takes up what is left over.
    standing = moments[1] - moments[0] * ratio(*moments[1::-1].sum(axis=2, keepdims=True))
    standing[0] += _with_column_zero(old["standing"]) - standing.sum(axis=0)
    return {
        "arms": np.arange(arms),
        "groups": segments << SEGMENT_SHIFT,
        "moments": moments,
        "standing": standing,
        "kept": kept,
        "comparisons": np.array(
            [_by_segment(each, moments, arm, reach) for each, arm in zip(whole, kept, strict=True)]
        ),
        "holdout": _comparison(old["holdout"], np.full(2, totals[0].sum()), False)[:, None],
        **{name: old[name] for name in ("spans", "series", "segments")},
    }


def _comparison(old: Floats, pulls: Floats, steered: bool) -> Floats:
    new = np.zeros((2, pairs.FIELDS, old.shape[-1]))
    new[:, _FIELDS] = old[:, :-1]
    (whole, strongest), opening = new, old[1, -1] > 0
    # Periods had no slices, so a lead that rests on one of them is not to be believed.
    rest = whole - strongest
    doubted = steered & ~opening & (rest[LEAD] ** 2 < _LEAST_SQUARED_Z * rest[POOLED])
    whole[LEAD_LEAD] += doubted * strongest[LEAD] ** 2
    whole[SERVED], whole[EXPOSURE] = pulls, pulls.sum() * (whole[WEIGHT] > 0)
    comparison: Floats = whole
    return comparison


def _by_segment(whole: Floats, moments: Floats, anchor: int, reach: Reach) -> Floats:
    """`whole` in the first group, or, for a pair on which segments disagree, each one's totals."""
    apart = np.zeros((pairs.FIELDS, *moments.shape[1:]))
    own = np.broadcast_to(moments[..., [anchor]], moments.shape)
    apart[: pairs.WEIGHT_LEVEL + 1] = pairs.stratum_fields(own, moments, reach)
    apart[SERVED], apart[EXPOSURE] = moments[0], moments[0].sum(axis=1, keepdims=True)
    z = ratio(apart[LEAD], np.sqrt(apart[POOLED]))
    disagree = (z.max(axis=0) > _CLEAR) & (z.min(axis=0) < -_CLEAR)
    apart *= disagree
    apart[:, 0] += whole * ~disagree
    return apart


def _with_column_zero(array: Floats) -> Floats:
    return np.insert(array, 0, 0, axis=-1)
