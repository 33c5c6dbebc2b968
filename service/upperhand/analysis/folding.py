"""Folds settled periods into the archive.

Where there is room, every arm's comparison is kept. Otherwise only the control's and those of the
arms that stand best: a winner is among them long before it can be proven. An arm that joins them
later is compared from then on, which costs time but never makes a false winner.
"""

from dataclasses import replace

import numpy as np

from upperhand.analysis import archive, cells, pairs, strata, tables
from upperhand.analysis.archive import Archive
from upperhand.analysis.comparer import Comparer
from upperhand.analysis.outcome import Outcome
from upperhand.model.evidence import ALL_ENABLED, Floats, Ints, Periods, Pool
from upperhand.model.experiment import Experiment


def fold(stored: bytes, periods: Periods, experiment: Experiment) -> bytes:
    """`stored` with `periods` added. They must be settled, and follow those already in it."""
    old = archive.load(stored, experiment)
    comparer = Comparer(experiment, old, periods, len(periods.start))
    kept, new = _worth_keeping(comparer), described(old, periods, experiment)
    metrics = range(1, len(experiment.metrics) + 1)
    new = replace(
        new,
        arms=comparer.arms,
        groups=comparer.groups,
        moments=comparer.moments[True],
        standing=comparer.standing[True],
        kept=comparer.arms[kept],
        comparisons=np.array([comparer.comparison(arm, settled=True) for arm in kept]),
        metrics={metric: np.vstack(comparer.on_metric(metric)) for metric in metrics},
        series=tables.trimmed(new.series),
        segments=tables.trimmed(new.segments),
    )
    return archive.dump(new)


def described(old: Archive, periods: Periods, experiment: Experiment) -> Archive:
    """`old` with `periods` added to its holdout, spans, series and segments."""
    count = old.periods + len(periods.start)
    stride, old_stride = tables.stride(count), tables.stride(old.periods)
    point = np.arange(old.periods, count) // stride
    points = np.concatenate([np.arange(old.spans.shape[1]) * old_stride // stride, point])
    starts, ends = np.hstack([old.spans, [periods.start, periods.end]])
    first = np.flatnonzero(np.diff(points, prepend=-1))

    series, segments = [old.series.copy()], [old.segments]
    series[0][tables.GROUP] //= stride // old_stride
    policy, reward = periods.pool == Pool.POLICY, Outcome.of(experiment.definition.reward)
    for block in cells.blocks(periods, policy, 0, len(periods.start), reward):
        series.append(tables.table(point[block.period], block.arm, block.moments))
        segments.append(tables.table(block.segment, block.arm, block.moments))
    return replace(
        old,
        periods=count,
        holdout=_with_holdout(old.holdout, periods, experiment),
        spans=np.array([np.minimum.reduceat(starts, first), np.maximum.reduceat(ends, first)]),
        series=tables.joined(series),
        segments=tables.joined(segments),
    )


def _with_holdout(before: Floats, periods: Periods, experiment: Experiment) -> Floats:
    if not (held := periods.pool == Pool.HOLDOUT).any():
        return before
    # A held-out user whose list lacks the control is not counted, so neither are others like them.
    fair = periods.sets.containing(experiment.arms.index(experiment.control) + 1)
    fair[ALL_ENABLED] = fair[periods.eligible[held]] = True
    wanted = (periods.pool <= Pool.HOLDOUT) & fair[periods.eligible]
    reward = Outcome.of(experiment.definition.reward)
    for block in cells.blocks(periods, wanted, 0, len(periods.start), reward):
        before = before + pairs.compare(strata.by_pool(block), np.array([1]), reward.reach)
    return before


def _worth_keeping(comparer: Comparer) -> Ints:
    """The control, then enabled arms: the best overall, the best of each group, and the rest."""
    enabled, standing = comparer.enabled, comparer.standing[True][:, comparer.enabled]
    ranked = enabled[np.argsort(-standing.sum(axis=0), kind="stable")]
    order = [comparer.control, *ranked[:3], *enabled[standing.argmax(axis=1)], *ranked]
    order += range(1, len(comparer.arms))
    room = pairs.MOST_KEPT // comparer.standing[True].size - len(comparer.experiment.metrics)
    return np.array([*dict.fromkeys(order)][: max(room, 2)])
