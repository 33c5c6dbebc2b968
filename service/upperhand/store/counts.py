"""Reports counts: the totals for stats, and the periods for the analysis."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from upperhand.model.definition import RewardSettings
from upperhand.model.evidence import PULLS, REWARDS, Evidence, Floats, Ints, Loss, Periods, Pool
from upperhand.model.experiment import Experiment
from upperhand.model.reports import ArmStats, Stats
from upperhand.store import cells
from upperhand.store.binary import integers
from upperhand.store.experiments import ATTEMPTS, Experiments, View, contended
from upperhand.store.layout import ALL_ITEMS
from upperhand.store.log import read_log
from upperhand.store.redis.backend import Backend
from upperhand.threads import aside

T = TypeVar("T")

_MAX_SCAN = 100_000  # decisions read to tell where the reward window cuts through a period
_FOLD_PERIODS, _FOLD_CELLS = 500, 50_000  # at once, to bound a worker's memory


def stats(backend: Backend, experiments: Experiments, name: str) -> Stats:
    def read() -> Stats:
        experiment, view = experiments.whole_view(name, scores=True)
        totals = _by_arm(cells.read_totals(backend, view.compiled), 0, len(experiment.arms))
        return _stats(experiment, view, totals[Pool.POLICY])

    return _of_one_version(read)


def evidence(backend: Backend, experiments: Experiments, name: str) -> Evidence:
    def read() -> Evidence:
        experiment, view = experiments.whole_view(name, [b"archive"])
        compiled, head, arms = view.compiled, view.head, len(experiment.arms) or ALL_ITEMS
        periods, records = cells.read_periods(backend, compiled, head.folded + 1, head.period)
        # Read last, so that the totals hold every pull that the periods do.
        stored = cells.read_totals(backend, compiled)
        totals = _by_arm(stored, 0, arms)
        metric_totals = {}
        for metric in set(stored["metric"].tolist()) - {0}:
            metric_totals[metric] = _by_arm(stored, metric, arms)[: len(Pool)]
            metric_totals[metric][..., PULLS] = totals[: len(Pool), :, PULLS]
        return Evidence(
            experiment=experiment,
            now=head.now / 1000,
            archive=view.fields[0],
            periods=replace(periods, settled=_settled(view, records)),
            totals=totals[: len(Pool)],
            lost=totals[len(Pool) :],
            pending=_pending(backend, view, periods, records["first"].astype(np.int64)),
            metric_totals=metric_totals,
        )

    return _of_one_version(read)


def arm_stats(
    name: str,
    counts: Sequence[float],
    reward: RewardSettings,
    enabled: bool = True,
    score: float | None = None,
) -> ArmStats:
    (pulls, rewards, gain, _), default = counts, reward.unrewarded
    counted = rewards if reward.sampled else pulls
    mean = default + gain / counted if counted else None
    return ArmStats(name, enabled, int(pulls), int(rewards), gain + default * rewards, mean, score)


def foldable(backend: Backend, view: View) -> Periods | None:
    """The oldest settled periods, if there are any. Raises `cells.Moved`."""
    compiled, first = view.compiled, view.head.folded + 1
    last = min(view.head.period, view.head.folded + _FOLD_PERIODS)
    records = cells.read_records(backend, compiled, first, last)
    affordable = 1 + int(np.searchsorted(records["size"].cumsum(), _FOLD_CELLS))
    if not (count := min(_settled(view, records), affordable)):
        return None
    periods, _ = cells.read_periods(backend, compiled, first, first + count - 1)
    return replace(periods, settled=count)


def closed_periods(backend: Backend, view: View) -> tuple[int, float]:
    """How many periods hold no decision that can be rewarded, and the least seconds until more."""
    compiled, head = view.compiled, view.head
    try:
        records = cells.read_records(backend, compiled, head.folded + 1, head.period)
    except cells.Moved:
        return head.folded, 0
    ends = np.maximum.accumulate(np.append(records["last_at"], head.now))
    horizon = compiled.horizon(head.now)
    closed = int(np.searchsorted(ends[:-1], horizon))
    return head.folded + closed, float(ends[closed] - horizon) / 1000


def _of_one_version(read: Callable[[], T]) -> T:
    for _ in range(ATTEMPTS):
        try:
            return read()
        except cells.Moved:
            continue
    raise contended()


def _settled(view: View, records: np.ndarray) -> int:
    """How many of these periods, which follow the archive, have ended and take no more rewards."""
    head = view.head
    last_is_open = head.folded + len(records) == head.period and head.period_ends > head.now
    ends = np.maximum.accumulate(records["last_at"][: max(len(records) - last_is_open, 0)])
    return int(np.searchsorted(ends, view.compiled.horizon(head.now)))


def _by_arm(totals: np.ndarray, metric: int, arms: int) -> Floats:
    """Pools, then causes of loss, × arms × 4."""
    own = totals[(totals["metric"] == metric) & (totals["pool"] < len(Pool) + len(Loss))]
    table = np.zeros((len(Pool) + len(Loss), arms, 4))
    np.add.at(table, (own["pool"], integers(own["arm"]) - 1), cells.counts_of(own))
    return table


def _stats(experiment: Experiment, view: View, totals: Floats) -> Stats:
    counts = dict(zip(experiment.arms, totals.tolist(), strict=True))
    scores = {name: view.scores.get(seat) for seat, name in enumerate(view.compiled.listed, 1)}
    reward, enabled = experiment.definition.reward, view.compiled.enabled
    arms = [
        arm_stats(name, counts[name], reward, name in enabled, scores.get(name))
        for name in experiment.shown_order
    ]
    return Stats(sum(arm.pulls for arm in arms), arms, experiment.state, experiment.pinned)


def _pending(backend: Backend, view: View, periods: Periods, firsts: Ints) -> Ints:
    horizon, size = view.compiled.horizon(view.head.now), view.compiled.ids.arms_ever + 1
    oldest = int(np.searchsorted(np.maximum.accumulate(periods.end), horizon / 1000))
    pending = np.zeros(size)
    if oldest < len(firsts) and periods.start[oldest] < horizon / 1000:
        first, past = (*firsts.tolist(), view.head.next)[oldest : oldest + 2]
        if past - first <= _MAX_SCAN:
            oldest += 1
            for _, records, _ in read_log(backend, view.compiled, first, past):
                waits = np.isnan(records["reward"]) & (integers(records["time"]) >= horizon)
                arms = records["arm"][waits & (records["pool"] == Pool.POLICY)]
                pending += np.bincount(arms, minlength=size)
    pending += aside(_unrewarded, periods, oldest, size)
    return pending[1:].astype(np.int64)


def _unrewarded(periods: Periods, oldest: int, size: int) -> Floats:
    """By arm id: the policy's decisions without a reward, from period `oldest` on."""
    some = slice(int(np.searchsorted(periods.period, oldest)), None)
    unrewarded = periods.counts[some, PULLS] - periods.counts[some, REWARDS]
    unrewarded *= periods.pool[some] == Pool.POLICY
    return np.bincount(periods.arm[some], unrewarded, minlength=size).astype(np.float64)
