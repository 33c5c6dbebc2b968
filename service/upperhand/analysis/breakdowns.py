"""The parts of `/results` that go by time and by segment."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from datetime import UTC, datetime

import numpy as np

from upperhand.analysis import confidence, tables
from upperhand.analysis.arrays import distinct, sums
from upperhand.analysis.findings import Findings
from upperhand.analysis.scale import Scale
from upperhand.model.evidence import Floats
from upperhand.model.results import FOLLOWED, ArmSlice, PeriodResult, SegmentResult

_SLICES = 2000  # arms listed over all periods, and again over all segments

_Part = tuple[int, float, list[ArmSlice]]  # pulls, mean, arms


def periods(found: Findings, scale: Scale) -> list[PeriodResult]:
    whole, pulls = found.whole, found.comparer.moments[False][0].sum(axis=0)
    busiest = 1 + np.argsort(-pulls[1:], kind="stable")[:FOLLOWED]
    parts, stride = _parts(whole.series, found, scale, busiest), tables.stride(whole.periods)
    points = []
    for point, (start, end) in enumerate(whole.spans.T.tolist()):
        stop = min((point + 1) * stride, whole.periods)
        times = datetime.fromtimestamp(start, UTC), datetime.fromtimestamp(end, UTC)
        counts, settled = parts.get(point) or (0, None, []), stop <= found.settled_periods
        points.append(PeriodResult(*times, stop - point * stride, settled, *counts))
    return points


def segments(found: Findings, scale: Scale) -> list[SegmentResult]:
    if len(names := [None, *found.evidence.experiment.segments]) == 1:
        return []
    winners = {} if found.dropped or found.returning_rival else found.settled.segment_winners
    named = {at: found.comparer.names[arm] for at, arm in winners.items()}
    parts = _parts(found.whole.segments, found, scale, winners.values())
    order = sorted(parts, key=lambda at: not at)  # "no segment" comes last
    return [SegmentResult(names[at], *parts[at], named.get(at)) for at in order]


def _parts(table: Floats, found: Findings, scale: Scale, wanted: Iterable[int]) -> dict[int, _Part]:
    """Each lists its busiest arms, the control, the leader and the `wanted` columns."""
    comparer, default = found.comparer, found.comparer.reward.default
    rows, place = tables.ranked(table)
    keys, index = distinct(rows[tables.GROUP].astype(np.int64))
    pulls, gain, _ = sums(index, rows[tables.MOMENTS], len(keys))
    always = comparer.arms[[comparer.control, found.leader or comparer.control, *wanted]]
    most, arms = max(1, _SLICES // max(len(keys), 1)), rows[tables.ARM]
    rows = rows[:, (place < most) & (arms != tables.OTHERS) | np.isin(arms, always)]
    groups, ids, counts = rows[:3].astype(np.int64).tolist()
    means, lows, highs = (default + confidence.means(rows[tables.MOMENTS], scale)).tolist()
    every_name = found.evidence.experiment.arms
    names = [every_name[arm - 1] for arm in ids]
    slices = [*map(ArmSlice, names, counts, means, zip(lows, highs, strict=True))]
    parts: dict[int, _Part] = {}
    for key, count, total in zip(keys.tolist(), pulls.tolist(), gain.tolist(), strict=True):
        own = slices[bisect_left(groups, key) : bisect_right(groups, key)]
        parts[key] = int(count), default + total / count, own
    return parts
