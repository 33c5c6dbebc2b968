"""Makes evidence by hand, as the store would hand it over."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
import numpy as np

from upperhand.analysis.folding import fold
from upperhand.model import changes
from upperhand.model.definition import Definition
from upperhand.model.evidence import ArmSets, Evidence, Loss, MetricCounts, Periods, Pool

EPOCH = datetime(2026, 1, 1, tzinfo=UTC)
HOUR = 3600
COLUMNS = ("period", "pool", "segment", "position", "eligible", "slice", "arm")


class Cell(NamedTuple):
    """`rewards` of the `pulls` each earned `value`. `eligible` counts from 1 in the given lists."""

    period: int
    arm: int
    pulls: int
    rewards: int
    value: float = 1.0
    pool: int = Pool.POLICY
    segment: int = 0
    position: int = 0
    eligible: int = 0
    slice: int = 0


def define(arms=("a", "b"), **settings):
    definition = msgspec.json.encode({"arms": arms, **settings})
    return changes.create("test", msgspec.json.decode(definition, type=Definition), EPOCH)


def arm_sets(lists):
    number = np.repeat(1 + np.arange(len(lists)), [len(each) for each in lists])
    arms = np.concatenate(lists).astype(np.int64)
    return ArmSets(len(lists), number, arms // 32, 1 << arms % 32)


def evidence(experiment, cells, unsettled=0, lists=()):
    cells = sorted(cells)
    default = experiment.definition.reward.unrewarded
    columns = {c: np.array([getattr(cell, c) for cell in cells], dtype=np.int64) for c in COLUMNS}
    gains = [(cell, cell.value - default) for cell in cells]
    counts = [(c.pulls, c.rewards, c.rewards * gain, c.rewards * gain**2) for c, gain in gains]
    sets = arm_sets([*lists, range(1, len(experiment.arms) + 1)])
    return from_columns(experiment, columns, np.reshape(counts, (-1, 4)) + 0.0, unsettled, sets)


def from_columns(experiment, columns, counts, unsettled=0, sets=None, enabled=None, **more):
    """Periods are an hour each, and the last `unsettled` can still take rewards.

    Unless `enabled` says otherwise, the last of `sets` is the arms that were enabled.
    """
    count, arms = columns["period"].max(initial=-1) + 1, len(experiment.arms)
    start = EPOCH.timestamp() + HOUR * np.arange(count, dtype=float)
    sets = sets or arm_sets([range(1, arms + 1)])
    enabled = np.full(count, sets.count) if enabled is None else enabled
    columns = dict.fromkeys(COLUMNS, 0 * columns["period"]) | columns
    span = start, start + HOUR - 1, enabled, count - unsettled
    periods = Periods(*span, sets, counts=counts, **columns, **more)

    def totals(counts):
        found = np.zeros((len(Pool), arms, 4))
        np.add.at(found, (periods.pool, periods.arm - 1), counts)
        return found

    now = EPOCH.timestamp() + HOUR * periods.settled + experiment.definition.reward.window_seconds
    lost, pending = np.zeros((len(Loss), arms, 4)), np.zeros(arms, np.int64)
    metrics = {metric: totals(periods.of_metric(metric).counts) for metric in periods.metrics}
    return Evidence(experiment, now, b"", periods, totals(counts), lost, pending, metrics)


def folded(known, count, at_a_time=None):
    """`known` after its first `count` periods have gone into the archive."""
    blob, step = known.archive, at_a_time or max(count, 1)
    for first in range(0, count, step):
        blob = fold(blob, cut(known.periods, first, min(first + step, count)), known.experiment)
    rest = cut(known.periods, count, len(known.periods.start))
    return replace(known, archive=blob, periods=rest)


def cut(periods, first, stop):
    low, high = np.searchsorted(periods.period, [first, stop])
    columns = {name: getattr(periods, name)[low:high] for name in (*COLUMNS, "counts")}
    columns["period"] = columns["period"] - first
    columns |= {name: getattr(periods, name)[first:stop] for name in ("start", "end", "enabled")}
    metrics = {}
    for metric, found in periods.metrics.items():
        inside = (found.cell >= low) & (found.cell < high)
        gains = None if found.weighted is None else found.weighted[inside]
        metrics[metric] = MetricCounts(found.cell[inside] - low, found.counts[inside], gains)
    weighted = None if periods.weighted is None else periods.weighted[low:high]
    settled = min(periods.settled, stop) - first
    return replace(periods, settled=settled, metrics=metrics, weighted=weighted, **columns)
