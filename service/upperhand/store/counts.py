"""Reads counts: the totals for stats, and the periods for the analysis."""

import struct

import numpy as np

from upperhand.model.evidence import PULLS, REWARDS, Evidence, Floats, Ints, Periods, Pool
from upperhand.model.reports import ArmStats, Stats
from upperhand.store import layout
from upperhand.store.compiled import Compiled
from upperhand.store.experiments import ATTEMPTS, Experiments, View, contended
from upperhand.store.log import read_log
from upperhand.store.redis.backend import Backend

_ROW = 32  # bytes: four doubles
_AT_ONCE = 2000  # fields in one command
_MAX_SCAN = 100_000  # decisions read to tell where the reward window cuts through a period


class Moved(Exception):
    """The experiment changed, or its periods were folded, between two reads."""


def stats(experiments: Experiments, name: str) -> Stats:
    view = experiments.view(name, lambda compiled: compiled.totals_fields(Pool.POLICY), scores=True)
    compiled, experiment = view.compiled, view.compiled.experiment
    totals = dict(zip(experiment.arms, _totals(compiled, view.fields)[0].tolist(), strict=True))
    scores = {compiled.arms[arm][0]: score for arm, score in struct.iter_unpack("<Hd", view.scores)}
    default, arms = compiled.plan.rules.default, []
    for arm in experiment.shown_order:
        pulls, rewards, total, _ = totals[arm]
        mean = (total + default * (pulls - rewards)) / pulls if pulls else None
        enabled = arm in compiled.enabled
        arms.append(ArmStats(arm, enabled, int(pulls), int(rewards), total, mean, scores.get(arm)))
    return Stats(sum(arm.pulls for arm in arms), arms, experiment.state, experiment.pinned)


def evidence(backend: Backend, experiments: Experiments, name: str) -> Evidence:
    pools = [*Pool, layout.REFUSALS]
    for _ in range(ATTEMPTS):
        view = experiments.view(
            name, lambda compiled: [b"archive", *compiled.totals_fields(*pools)]
        )
        try:
            periods, numbers = read_periods(backend, view)
        except Moved:
            continue
        totals = _totals(view.compiled, view.fields[1:])
        return Evidence(
            experiment=view.compiled.experiment,
            now=view.head.now / 1000,
            archive=view.fields[0],
            periods=periods,
            totals=totals[:-1],
            pending=_pending(backend, view, periods, numbers),
            refused_late=totals[-1, :, 0].astype(np.int64),
            refused_out_of_range=totals[-1, :, 1].astype(np.int64),
        )
    raise contended()


def read_periods(backend: Backend, view: View, *, to_fold: bool = False) -> tuple[Periods, Ints]:
    """The periods outside the archive, and each one's first decision number.

    With `to_fold`, only settled ones, and no more than one script can drop quickly.
    """
    compiled, head = view.compiled, view.head
    last = min(head.period, head.folded + 500) if to_fold else head.period
    ids = range(head.folded + 1, last + 1)
    times = _read(backend, compiled, [layout.period_field(b"p", period) for period in ids])
    start, end, numbers = np.frombuffer(b"".join(times)).reshape(-1, 3).T
    ended = len(ids) - (last == head.period and head.period_ends > head.now)
    settled = int(np.searchsorted(end[: max(ended, 0)], compiled.horizon(head.now)))
    ids = ids[:settled] if to_fold else ids
    lists = _read(backend, compiled, [layout.period_field(b"l", period) for period in ids])
    sizes = np.array([len(each) for each in lists], np.int64) // layout.ADDRESS.itemsize
    if to_fold:
        settled = min(settled, 1 + int(np.searchsorted(sizes.cumsum(), _AT_ONCE)))
        ids, lists, sizes = ids[:settled], lists[:settled], sizes[:settled]

    step = layout.ADDRESS.itemsize
    prefixes = (layout.period_field(b"c", period) for period in ids)
    fields = [
        prefix + addresses[at : at + step]
        for prefix, addresses in zip(prefixes, lists, strict=True)
        for at in range(0, len(addresses), step)
    ]
    pages = _read(backend, compiled, fields)
    rows = np.array([len(page) for page in pages], np.int64) // _ROW
    counts = np.frombuffer(b"".join(pages)).reshape(-1, 4)
    (used,) = counts[:, PULLS].nonzero()
    page = np.repeat(np.arange(len(pages)), rows)[used]
    address = np.frombuffer(b"".join(lists), layout.ADDRESS)
    first_arm = address["page"].astype(np.int64) * layout.PAGE + 1
    periods = Periods(
        start=start[: len(ids)] / 1000,
        end=end[: len(ids)] / 1000,
        settled=settled,
        period=np.repeat(np.arange(len(ids)), sizes)[page],
        arm=used + (first_arm - rows.cumsum() + rows)[page],
        counts=counts if len(used) == len(counts) else counts[used],
        **{
            column: address[column].astype(np.int64)[page]
            for column in ("pool", "segment", "position", "audience")
        },
    )
    return periods, numbers.astype(np.int64)


def _read(backend: Backend, compiled: Compiled, fields: list[bytes]) -> list[bytes]:
    values: list[bytes] = []
    for start in range(0, len(fields), _AT_ONCE):
        version, *some = backend.call(
            "HMGET", compiled.key, "version", *fields[start : start + _AT_ONCE]
        )
        if version != compiled.version or None in some:
            raise Moved
        values += some
    return values


def _pending(backend: Backend, view: View, periods: Periods, numbers: Ints) -> Ints:
    horizon, size = view.compiled.horizon(view.head.now), len(view.compiled.arms) + 1
    oldest = int(np.searchsorted(periods.end, horizon / 1000))
    pending = np.zeros(size)
    if oldest < len(numbers) and periods.start[oldest] < horizon / 1000:
        first, past = (*numbers.tolist(), view.head.next)[oldest : oldest + 2]
        if past - first <= _MAX_SCAN:
            oldest += 1
            for _, records, _ in read_log(backend, view, first, past):
                waits = np.isnan(records["reward"]) & (layout.milliseconds(records) >= horizon)
                arms = records["arm"][waits & (records["pool"] == Pool.POLICY)]
                pending += np.bincount(arms, minlength=size)
    cells = slice(int(np.searchsorted(periods.period, oldest)), None)
    unrewarded = periods.counts[cells, PULLS] - periods.counts[cells, REWARDS]
    unrewarded *= periods.pool[cells] == Pool.POLICY
    pending += np.bincount(periods.arm[cells], unrewarded, minlength=size)
    return pending[1:].astype(np.int64)


def _totals(compiled: Compiled, pages: list[bytes]) -> Floats:
    """Pools × arms × 4."""
    whole = b"".join(page.ljust(layout.PAGE * _ROW, b"\0") for page in pages)
    return np.frombuffer(whole).reshape(-1, compiled.pages * layout.PAGE, 4)[
        :, : len(compiled.arms)
    ]
