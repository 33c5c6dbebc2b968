"""The sums that stand in for settled periods, and the blob of bounded size that holds them.

The blob is a MessagePack map, {"version": 2, "periods": count, "arrays": {name: [shape, data]}},
where data is little-endian 8-byte numbers in row order. `Archive` lists the arrays; a metric's is
named "metric " and its id. Gains are rewards less `reward.default`, which cannot change once there
are decisions.
"""

from dataclasses import dataclass, fields
from typing import Any

import msgspec
import numpy as np

from upperhand.analysis import archive_v1, pairs
from upperhand.model.errors import Refusal
from upperhand.model.evidence import Floats, Ints
from upperhand.model.experiment import Experiment

VERSION = 2
_WHOLE_NUMBERS = ("arms", "groups", "kept")
_METRIC = "metric "


class _Header(msgspec.Struct):
    version: int


class _Blob(_Header):
    periods: int
    arrays: dict[str, tuple[list[int], bytes]]


@dataclass(frozen=True)
class Archive:
    periods: int
    arms: Ints  # ids in order; 0 comes first, and stands for all the others
    groups: Ints  # keys in order, from 0, as `strata` makes them
    moments: Floats  # 3 × groups × arms, of the policy's decisions
    standing: Floats  # groups × arms, from `pairs.standing`
    kept: Ints  # the arms that have a comparison, the control first
    comparisons: Floats  # one for each of those
    holdout: Floats  # the policy compared with the holdout
    spans: Floats  # 2 × points: the first and last time of each `tables.stride` periods
    series: Floats  # a table by point, as `tables` lays it out
    segments: Floats  # a table by segment id
    metrics: dict[int, Floats]  # by id: its moments, followed by the control's comparison


EMPTY = Archive(
    periods=0,
    arms=np.zeros(1, np.int64),
    groups=np.zeros(1, np.int64),
    moments=np.zeros((3, 1, 1)),
    standing=np.zeros((1, 1)),
    kept=np.zeros(0, np.int64),
    comparisons=np.zeros((0, pairs.FIELDS, 1, 1)),
    holdout=np.zeros((pairs.FIELDS, 1, 2)),
    spans=np.zeros((2, 0)),
    series=np.zeros((5, 0)),
    segments=np.zeros((5, 0)),
    metrics={},
)


def dump(archive: Archive) -> bytes:
    arrays = {each.name: getattr(archive, each.name) for each in fields(archive)[1:-1]}
    arrays |= {f"{_METRIC}{metric}": array for metric, array in archive.metrics.items()}
    packed = {
        name: (list(array.shape), array.astype(_type(name)).tobytes())
        for name, array in arrays.items()
    }
    return msgspec.msgpack.encode(_Blob(VERSION, archive.periods, packed))


def load(stored: bytes, experiment: Experiment) -> Archive:
    if not stored:
        return EMPTY
    if msgspec.msgpack.decode(stored, type=_Header).version > VERSION:
        raise Refusal("newer_format", "A newer Upperhand stored these results. Upgrade this one.")
    blob = msgspec.msgpack.decode(stored, type=_Blob)
    arrays: dict[str, Any] = {
        name: np.frombuffer(data, _type(name) if blob.version > 1 else "<f8").reshape(shape)
        for name, (shape, data) in blob.arrays.items()
    }
    if blob.version == 1:
        arrays = archive_v1.upgraded(arrays, experiment)
    names = [name for name in arrays if name.startswith(_METRIC)]
    metrics = {int(name.removeprefix(_METRIC)): arrays.pop(name) for name in names}
    return Archive(blob.periods, **arrays, metrics=metrics)


def _type(name: str) -> str:
    return "<i8" if name in _WHOLE_NUMBERS else "<f8"
