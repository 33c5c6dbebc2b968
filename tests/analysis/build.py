"""Makes evidence by hand, as the store would hand it over."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
import numpy as np

from upperhand.analysis.archive import fold
from upperhand.model import experiment as experiments
from upperhand.model.definition import Definition
from upperhand.model.evidence import ArmSets, Evidence, Loss, Periods, Pool

EPOCH = datetime(2026, 1, 1, tzinfo=UTC)
HOUR = 3600
COLUMNS = ("period", "pool", "segment", "position", "slice", "eligible", "arm")


class Cell(NamedTuple):
    """`rewards` of the `pulls` each earned `value`."""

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
    return experiments.create("test", msgspec.json.decode(definition, type=Definition), EPOCH)


def evidence(experiment, cells, unsettled=0):
    cells = sorted(cells)
    default = experiment.definition.reward.unrewarded
    columns = {c: np.array([getattr(cell, c) for cell in cells], dtype=np.int64) for c in COLUMNS}
    counts = [
        (c.pulls, c.rewards, c.rewards * (c.value - default), c.rewards * (c.value - default) ** 2)
        for c in cells
    ]
    return from_columns(experiment, columns, np.reshape(counts, (-1, 4)).astype(float), unsettled)


def from_columns(experiment, columns, counts, unsettled=0):
    """Periods are an hour each, and the last `unsettled` can still take rewards."""
    count = columns["period"].max(initial=-1) + 1
    start = EPOCH.timestamp() + HOUR * np.arange(count, dtype=float)
    periods = Periods(
        start,
        start + HOUR - 1,
        np.zeros(count, int),
        count - unsettled,
        ArmSets(),
        counts=counts,
        **columns,
    )
    totals = np.zeros((len(Pool), len(experiment.arms), 4))
    np.add.at(totals, (periods.pool, periods.arm - 1), counts)
    now = EPOCH.timestamp() + HOUR * periods.settled + experiment.definition.reward.window_seconds
    zeros = np.zeros(len(experiment.arms), dtype=np.int64)
    return Evidence(
        experiment, now, b"", periods, totals, np.zeros((len(Loss), len(zeros), 4)), zeros
    )


def folded(known, count, at_a_time=None):
    """`known` after its first `count` periods have gone into the archive."""
    blob, step = known.archive, at_a_time or max(count, 1)
    for first in range(0, count, step):
        blob = fold(blob, _cut(known.periods, first, min(first + step, count)), known.experiment)
    rest = _cut(known.periods, count, len(known.periods.start))
    return replace(known, archive=blob, periods=rest)


def _cut(periods, first, stop):
    cells = slice(*np.searchsorted(periods.period, [first, stop]))
    columns = {name: getattr(periods, name)[cells] for name in (*COLUMNS, "counts")}
    columns["period"] = columns["period"] - first
    settled = min(periods.settled, stop) - first
    return Periods(
        periods.start[first:stop],
        periods.end[first:stop],
        periods.enabled[first:stop],
        settled,
        periods.sets,
        **columns,
    )
