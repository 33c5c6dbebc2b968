"""Reads and writes items' rows: an ITEM header, the name, then the arm as JSON."""

import math
import secrets
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import UNSET, Raw, Struct, UnsetType

from upperhand.model.arms import MAX_ITEMS, ArmsChanged
from upperhand.model.definition import NO_PAYLOAD, Arm
from upperhand.model.errors import Refusal
from upperhand.model.features import Features
from upperhand.store.compiled import Compiled
from upperhand.store.layout import ITEM, ITEM_RECORD, LIVE_IDS, LIVE_PAGES, numbered_field
from upperhand.store.redis.backend import Backend

_IDS_AT_ONCE = 1000
_PAGES_AT_ONCE = 500


class StoredArm(Struct):
    """An `Arm` that was checked when it was put. Reading it ignores unknown fields."""

    payload: Raw = NO_PAYLOAD
    features: Features | UnsetType = UNSET
    expires_at: datetime | UnsetType = UNSET


_decode = msgspec.json.Decoder(StoredArm).decode


class Row(NamedTuple):
    id: int
    name: str
    live: bool  # it may have expired, all the same
    expires_at: float  # in seconds
    json: bytes

    @property
    def arm(self) -> StoredArm:
        return _decode(self.json)


class Read(NamedTuple):
    ids: Sequence[int]  # those that were looked for
    rows: list[Row]  # of those that have not been freed
    records: np.ndarray  # of `ITEM_RECORD`, for those that have one


def read_some(backend: Backend, key: str, ids: Sequence[int], *, whole: bool = True) -> Read:
    """The first of these items, as many as one short call can. Unless `whole`, without `json`."""
    packed = np.array(ids[:_IDS_AT_ONCE], "<u4").tobytes()
    records, *texts = backend.run(_script("read"), [key], "whole" if whole else "name", packed)
    rows = []
    for item, text in zip(ids, texts, strict=False):
        if text:
            expires_at, removed, name_size = ITEM.struct.unpack_from(text)
            name, json = text[ITEM.size : ITEM.size + name_size], text[ITEM.size + name_size :]
            rows.append(Row(item, name.decode(), not removed, expires_at / 1000, json))
    return Read(ids[: len(texts)], rows, ITEM_RECORD.array(records))


def read_all(
    backend: Backend, key: str, ids: Sequence[int], *, whole: bool = True
) -> Iterator[Read]:
    while ids:
        yield (read := read_some(backend, key, ids, whole=whole))
        ids = ids[len(read.ids) :]


def names_of(backend: Backend, key: str, ids: Sequence[int]) -> dict[int, str]:
    reads = read_all(backend, key, ids, whole=False)
    return {row.id: row.name for read in reads for row in read.rows}


def live_ids(backend: Backend, key: str) -> list[int]:
    pages = np.frombuffer(backend.call("HGET", key, LIVE_PAGES) or b"", "<u4").tolist()
    fields, ids = [numbered_field(LIVE_IDS.encode(), page) for page in pages], []
    for start in range(0, len(fields), _PAGES_AT_ONCE):
        texts = backend.call("HMGET", key, *fields[start : start + _PAGES_AT_ONCE])
        ids += np.frombuffer(b"".join(filter(None, texts)), "<u4").tolist()
    return ids


def change(
    backend: Backend,
    compiled: Compiled,
    put: Sequence[Arm],
    remove: Sequence[str],
    *,
    only_expired: bool = False,
) -> ArmsChanged | None:
    """None if `compiled` is not the latest version."""
    stamp = 1 + secrets.randbits(31)
    head = compiled.version, stamp, MAX_ITEMS, int(only_expired), len(remove)
    reply = backend.run(_script("change"), [compiled.key], *head, *remove, *map(_row, put))
    if reply and len(reply) == 1:
        raise Refusal(
            "conflict",
            f"That would make {reply[0]:,} items, and a catalog holds {MAX_ITEMS:,} at a time. "
            "Remove some, or give them an `expires_at`. Nothing has been changed.",
        )
    return ArmsChanged(*reply) if reply else None


def _row(arm: Arm) -> bytes:
    name = arm.name.encode()
    expires_at = arm.expires_at.timestamp() * 1000 if arm.expires_at else math.inf
    return ITEM.struct.pack(expires_at, 0, len(name)) + name + msgspec.json.encode(arm)


def _script(name: str) -> str:
    return f"store.lua.catalog.{name}"
