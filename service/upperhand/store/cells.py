"""Reads periods and their cells. Redis is asked in short steps, and decoding is done aside."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from upperhand.model.evidence import WEIGHTED_GAINS, ArmSets, Floats, Ints, MetricCounts, Periods
from upperhand.store import layout
from upperhand.store.binary import integers
from upperhand.store.compiled import Compiled
from upperhand.store.redis.backend import Backend
from upperhand.threads import aside

_SETS_AT_ONCE = 1000
_STRATUM = ("pool", "segment", "position", "slice", "arm")
_WEIGHTED = (  # where each column of `Periods.weighted` is stored
    (layout.WEIGHTS, "gain"),
    (layout.WEIGHTS, "squares"),
    (layout.WEIGHTED_GAINS, "gain"),
    (layout.TWICE_WEIGHTED_GAINS, "gain"),
    (layout.WEIGHTED_GAINS, "squares"),
    (layout.REWARDED_WEIGHTS, "gain"),
    (layout.REWARDED_WEIGHTS, "squares"),
)
_KEY = np.dtype((np.void, layout.CELL_KEY.size))


class Moved(Exception):
    """The experiment changed, or its periods were folded, between two reads."""


class StoredPeriod(NamedTuple):
    record: bytes
    cells: bytes


def read_records(backend: Backend, compiled: Compiled, first: int, last: int) -> np.ndarray:
    """The `layout.PERIOD` of each period from `first` to `last`."""
    found = _read(backend, compiled, first, last, with_cells=False)
    return layout.PERIOD.array(b"".join(period.record for period in found))


def read_totals(backend: Backend, compiled: Compiled) -> np.ndarray:
    (totals,) = _read(backend, compiled, 0, 0, with_cells=True)
    return layout.CELL.array(totals.cells)


def read_periods(
    backend: Backend, compiled: Compiled, first: int, last: int
) -> tuple[Periods, np.ndarray]:
    """The periods, with none marked as settled, and the `layout.PERIOD` of each."""
    stored = [*_read(backend, compiled, first, last, with_cells=True)]
    records = layout.PERIOD.array(b"".join(period.record for period in stored))
    periods, set_ids = aside(_decode, stored, records)
    members: list[bytes] = []
    for start in range(0, len(set_ids), _SETS_AT_ONCE):
        some = set_ids[start : start + _SETS_AT_ONCE].tolist()
        members += backend.run("members", [compiled.key], *some)
    return replace(periods, sets=aside(_arm_sets, members)), records


def counts_of(cells: np.ndarray) -> Floats:
    """Cells × 4."""
    counts = np.empty((len(cells), len(layout.CELL_COUNTS.fields)))
    for column, name in enumerate(layout.CELL_COUNTS.fields):
        counts[:, column] = cells[name] if cells[name].dtype.kind == "f" else integers(cells[name])
    return counts


def _read(
    backend: Backend, compiled: Compiled, number: int, last: int, *, with_cells: bool
) -> Iterator[StoredPeriod]:
    bucket, parts = 0, list[bytes]()
    while number <= last:
        steps = compiled.version, number, bucket, last, int(not with_cells)
        if not (reply := backend.run("cells", [compiled.key], *steps)):
            raise Moved
        next_number, bucket, *values = reply
        for record, cells in zip(values[::2], values[1::2], strict=True):
            parts.append(cells)
            if number < next_number:
                yield StoredPeriod(record, _joined(parts))
                number, parts = number + 1, []


def _joined(parts: list[bytes]) -> bytes:
    return parts[0] if len(parts) == 1 else aside(_without_repeats, b"".join(parts))


def _without_repeats(text: bytes) -> bytes:
    """A cell that moved to a later bucket between two steps was read twice. The last counts."""
    cells = layout.CELL.array(text)[::-1]
    return cells[np.unique(_keys(cells), return_index=True)[1]].tobytes()


def _keys(cells: np.ndarray) -> np.ndarray:
    rows = np.ascontiguousarray(cells).view(np.uint8).reshape(-1, layout.CELL.size)
    return rows[:, : _KEY.itemsize].copy().view(_KEY).ravel()


def _decode(stored: list[StoredPeriod], records: np.ndarray) -> tuple[Periods, Ints]:
    """The periods without their sets, and the id of each set. Empties `stored`, to free memory."""
    sizes = [len(period.cells) // layout.CELL.size for period in stored]
    cells = layout.CELL.array(b"".join(period.cells for period in stored))
    stored.clear()
    period, metrics = np.repeat(np.arange(len(sizes)), sizes), dict[int, MetricCounts]()
    weighted = None
    if cells["metric"].any() or (cells["pool"] >= layout.WEIGHTS).any():
        cells, period, metrics, weighted = _split(cells, period)
    used = np.concatenate([[0], integers(records["enabled"]), integers(cells["eligible"])])
    set_ids = np.unique(used)
    numbers = np.searchsorted(set_ids, used[1:])
    periods = Periods(
        start=records["start"] / 1000,
        end=records["last_at"] / 1000,
        enabled=numbers[: len(records)],
        settled=0,
        sets=ArmSets(),
        period=period,
        eligible=numbers[len(records) :],
        counts=counts_of(cells),
        metrics=metrics,
        weighted=weighted,
        **{name: integers(cells[name]) for name in _STRATUM},
    )
    return periods, set_ids[1:]


def _split(
    cells: np.ndarray, period: Ints
) -> tuple[np.ndarray, Ints, dict[int, MetricCounts], Floats | None]:
    """The reward's plain cells and their periods, with metrics and weights matched to them."""
    metric, plain, alike = cells["metric"], cells["pool"] < layout.WEIGHTS, cells.copy()
    alike["metric"], alike["pool"] = 0, np.where(plain, cells["pool"], layout.POLICY)
    keys = np.rec.fromarrays([period, _keys(alike)]).view((np.void, 8 + _KEY.itemsize))
    stratum, main = np.unique(keys, return_inverse=True)[1], plain & (metric == 0)
    place = np.full(len(cells), -1)
    place[stratum[main]] = np.arange(main.sum())
    cell = place[stratum]  # -1 where the decision came after its own cell had been read

    def weighted(number: int) -> Floats:
        sums = np.zeros((main.sum(), len(_WEIGHTED)))
        for column, (pool, field) in enumerate(_WEIGHTED):
            own = (metric == number) & (cells["pool"] == pool) & (cell >= 0)
            sums[cell[own], column] = cells[field][own]
        return sums

    metrics = {}
    for number in np.unique(metric[metric > 0]).tolist():
        own = plain & (metric == number) & (cell >= 0)
        gains = None if plain.all() else weighted(number)[cell[own]][:, WEIGHTED_GAINS]
        metrics[number] = MetricCounts(cell[own], counts_of(cells[own]), gains)
    return cells[main], period[main], metrics, None if plain.all() else weighted(0)


def _arm_sets(members: list[bytes]) -> ArmSets:
    blocks = layout.SET_BLOCK.array(b"".join(members))
    sizes = [len(each) // layout.SET_BLOCK.size for each in members]
    number = np.repeat(np.arange(1, len(members) + 1), sizes)
    return ArmSets(len(members), number, integers(blocks["block"]), integers(blocks["mask"]))
