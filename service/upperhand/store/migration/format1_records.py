"""The records of format 1, and what each becomes."""

import re
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from upperhand.store import layout
from upperhand.store.binary import Layout
from upperhand.store.compiled import Compiled
from upperhand.store.layout import CHUNK, DIGEST_SIZE, MAP_ENTRY, chunk_field, numbered_field

_HEAD_FIELDS = (
    *("base", "first", "next", "decisions", "last_at", "period", "folded"),
    *("period_start", "period_first", "period_ends", "audiences", "snapshot", "snapshot_ends"),
)
_HEAD = Layout(**dict.fromkeys(_HEAD_FIELDS, "f8"))
_DECISION = Layout(
    time="u6",
    arm="u2",
    segment="u2",
    position="u1",
    pool="u1",
    period="u4",
    audience="u4",
    probability="f8",
    nonce="u6",
    reward="f8",
)
_PERIOD = Layout(start="f8", last_at="f8", first="f8")
# Counts were dense pages of 32 arms, each row holding pulls, rewards, their sum and squared gains.
_PAGE_ADDRESS = Layout(pool="u1", segment="u2", position="u1", audience="u4", page="u1")
_PAGE, _REFUSALS = 32, 4  # the totals of that pool were late rewards, then those out of range
_USER = Layout(number="u6", arm="u2", held="u1", diverted="u1")
_USER_IDS = re.compile(rb"([\x00-\x1f])([^\x00-\x1f]+)")  # a decision's slot in its chunk, its user
_TICKET = Layout(arm="u2", number="u6", nonce="u6")
_BODY_DIGEST = 8  # characters before a request's answer
_WIDTH, _HEADER_ROWS, _REWARDS, _SUM, _RISEN = 7, 2, 1, 2, 5  # of a policy's table

# Each of these is a few milliseconds of Redis's time.
_BUCKETS, _CHUNKS, _PERIODS, _CELLS, _FIELDS = 100, 50, 500, 500, 1000
_UNSLICED = 2**32 - 1


class Step(NamedTuple):
    fields: dict[bytes, bytes]  # to write; an empty value deletes
    work: dict[str, Any] = {}  # noqa: RUF012 (never changed) step.lua lists what it can hold


Stage = tuple[Callable[[], Sequence[Any]], Callable[[Any], list[Step]]]


class Converter:
    def __init__(self, compiled: Compiled, read: Callable[[Sequence[bytes]], list[bytes]]) -> None:
        self._compiled, self._read = compiled, read
        self._default = compiled.config.rules.default
        self._arm_pages = range(-(-compiled.ids.arms_ever // _PAGE))

    def stages(self) -> list[Stage]:
        """Each lists its items and converts one. An item's input is whole until its last step."""
        return [
            (lambda: [None], self._head),
            (lambda: self._buckets(b"u"), lambda fields: self._map(fields, _user)),
            (lambda: self._buckets(b"r"), lambda fields: self._map(fields, _request)),
            (lambda: _runs(self._chunks(), _CHUNKS), self._log),
            (lambda: _runs(self._periods(), _PERIODS), self._period_records),
            (lambda: [0, *self._periods()], self._cells),
            (lambda: [0, *self._periods()], self._drop_pages),
            (self._tables, self._table),
        ]

    def _get(self, fields: Sequence[bytes]) -> list[bytes]:
        return [value for some in _runs(fields, _FIELDS) for value in self._read(some)]

    def _counters(self) -> dict[str, int]:
        counters = layout.HEAD.unpack(self._get([b"head"])[0])
        return {name: int(value) for name, value in counters.items()}

    def _chunks(self) -> range:
        head = self._counters()
        return range(head["first"] // CHUNK, -(-head["next"] // CHUNK))

    def _periods(self) -> range:
        head = self._counters()
        return range(head["folded"] + 1, head["period"] + 1)

    def _buckets(self, letter: bytes) -> list[Sequence[bytes]]:
        (state,) = self._get([letter])
        count = int(layout.MAP.unpack(state)["buckets"]) if state else 0
        return _runs([numbered_field(letter, bucket) for bucket in range(count)], _BUCKETS)

    def _tables(self) -> list[tuple[bytes, bytes]]:
        segments = [b"", *(b"%d" % n for n in range(1, self._compiled.ids.segments_ever + 1))]
        return [(kind, segment) for segment in segments for kind in (b"all", b"lower")]

    def _head(self, _: None) -> list[Step]:
        old = _HEAD.unpack(self._get([b"head"])[0])
        totals = [cell for cell in self._rows(0) if cell["pool"] < layout.LATE]
        old["held_out"] = sum(cell["pulls"] for cell in totals if cell["pool"] == layout.HOLDOUT)
        old["outcomes"] = old["rewards"] = sum(cell["rewards"] for cell in totals)
        changes = {"dropped": old["folded"], "period_ends": 0, "snapshot_ends": 0}
        attached = (layout.USER_ID + layout.ELIGIBLE).encode()
        return [Step({b"head": layout.HEAD.pack(**old | changes), b"attached": attached})]

    def _map(self, fields: Sequence[bytes], convert: Callable[[bytes], bytes]) -> list[Step]:
        texts = (b"".join(_entries(text, convert)) for text in self._get(fields))
        return [Step(dict(zip(fields, texts, strict=True)))]

    def _log(self, chunks: Sequence[int]) -> list[Step]:
        fields, links = {}, []
        texts = self._get([chunk_field(letter, chunk) for chunk in chunks for letter in "di"])
        for chunk, records, ids in zip(chunks, texts[::2], texts[1::2], strict=True):
            old, users = _DECISION.array(records), _USER_IDS.findall(ids)
            new = np.zeros(len(old), layout.DECISION.dtype)
            for name in layout.DECISION.fields:
                new[name] = old[name]
            limited = np.flatnonzero((old["audience"] > 0) & (old["position"] <= 1)).tolist()
            sets = {slot: _set_id(old["period"][slot], old["audience"][slot]) for slot in limited}
            fields[chunk_field("d", chunk)] = new.tobytes()
            fields[chunk_field(layout.USER_ID, chunk)] = b"".join(
                _attached(slot[0], user) for slot, user in users
            )
            fields[chunk_field(layout.ELIGIBLE, chunk)] = b"".join(
                _attached(slot, layout.REFERENCE.pack(to=number)) for slot, number in sets.items()
            )
            links += [(self._compiled.digest(user), chunk * CHUNK + at[0]) for at, user in users]
        return [Step(fields, {"links": links})]

    def _period_records(self, periods: Sequence[int]) -> list[Step]:
        fields = [numbered_field(b"p", period) for period in periods]
        new = {"slice_size": _UNSLICED, "buckets": 1}
        records = [
            layout.PERIOD.pack(**_PERIOD.unpack(old), **new, enabled=_set_id(period, 0))
            for period, old in zip(periods, self._get(fields), strict=True)
        ]
        return [Step(dict(zip(fields, records, strict=True)))]

    def _cells(self, period: int) -> list[Step]:
        """An eligible list was known only by its hash, so its set is the arms that it was given."""
        cells, sets = self._rows(period), dict[int, set[int]]()
        for cell in cells if period else ():
            sets.setdefault(_set_id(period, 0), set()).add(cell["arm"])
            if cell["audience"] > 1:  # 1 lumped together the lists past a period's limit
                sets.setdefault(cell["eligible"], set()).add(cell["arm"])
        members = [(number, period, sorted(arms)) for number, arms in sets.items()]
        steps = [Step({}, {"cells": some}) for some in _runs(cells, _CELLS)]
        return [*steps, Step({}, {"sets": members})]

    def _drop_pages(self, period: int) -> list[Step]:
        fields = [numbered_field(b"c", period) + each for each in self._addresses(period)]
        fields.append(numbered_field(b"l", period))
        return [Step(dict.fromkeys(some, b"")) for some in _runs(fields, _FIELDS)]

    def _addresses(self, period: int) -> Sequence[bytes]:
        if period:
            return _runs(self._get([numbered_field(b"l", period)])[0], _PAGE_ADDRESS.size)  # type: ignore[return-value]
        pools = range(_REFUSALS + 1)
        return [_PAGE_ADDRESS.pack(pool=pool, page=at) for pool in pools for at in self._arm_pages]

    def _rows(self, period: int) -> list[dict[str, Any]]:
        addresses, cells = self._addresses(period), []
        pages = self._get([numbered_field(b"c", period) + address for address in addresses])
        for address, page in zip(addresses, pages, strict=True):
            cell, rows = _PAGE_ADDRESS.unpack(address), np.frombuffer(page).reshape(-1, 4)
            cell["period"] = period
            cell["eligible"] = cell["audience"] and _set_id(period, cell["audience"])
            for at in np.flatnonzero(rows.any(axis=1)).tolist():
                cell["arm"] = cell["page"] * _PAGE + at + 1
                cells += [cell | counts for counts in self._counts(cell["pool"], rows[at].tolist())]
        return cells

    def _counts(self, pool: int, row: list[float]) -> list[dict[str, float]]:
        pulls, rewards, total, squares = row
        if pool != _REFUSALS:
            gain = total - self._default * rewards
            return [{"pulls": pulls, "rewards": rewards, "gain": gain, "squares": squares}]
        refused = zip((layout.LATE, layout.OUT_OF_RANGE), row, strict=False)
        return [
            {"pool": cause, "pulls": 0, "rewards": count, "gain": 0, "squares": 0}
            for cause, count in refused
            if count
        ]

    def _table(self, table: tuple[bytes, bytes]) -> list[Step]:
        """Rows were by arm id, and summed rewards where they now sum gains."""
        (kind, segment), arms = table, self._compiled.ids.arms_ever
        name, pages = kind + segment, range(1, -(-(arms + _HEADER_ROWS) // _PAGE) + 1)
        fields = [b"s" + struct.pack("<H", page) + name for page in pages]
        if not any(texts := self._get(fields)):
            return []
        changed = {b"s" + struct.pack("<H", page) + b"trend" + segment: b"" for page in pages}
        for page, (field, text) in enumerate(zip(fields, texts, strict=True)):
            rows = np.frombuffer(text).reshape(-1, _WIDTH).copy()
            by_arm = rows[0 if page else _HEADER_ROWS :]
            by_arm[:, _SUM] -= self._default * by_arm[:, _REWARDS]
            if not page:
                rows[:1, _RISEN] = 0
            changed[field] = rows.tobytes()
        changed[b"m" + name] = layout.MEMORY.pack(width=_WIDTH, header_rows=_HEADER_ROWS)
        changed[b"o" + name] = np.arange(1, arms + 1, dtype="<f8").tobytes()
        seating = self._compiled.ids.arms, self._compiled.config.seating
        return [Step(changed, {"table": [name.decode(), _WIDTH, _HEADER_ROWS, *seating]})]


def _runs(items: Sequence[Any], size: int) -> list[Sequence[Any]]:
    return [items[at : at + size] for at in range(0, len(items), size)]


def _set_id(period: int, audience: int) -> int:
    return int(period) << 24 | int(audience)  # an audience had 24 bits, and 0 meant every arm


def _attached(slot: int, value: bytes) -> bytes:
    return layout.ATTACHMENT.struct.pack(slot, len(value).to_bytes(3, "little")) + value


def _entries(text: bytes, convert: Callable[[bytes], bytes]) -> Iterator[bytes]:
    at = 0
    while at < len(text):
        time, length = MAP_ENTRY.struct.unpack_from(text, at + DIGEST_SIZE)
        start = at + DIGEST_SIZE + MAP_ENTRY.size
        value = convert(text[start : start + length])
        yield text[at : at + DIGEST_SIZE] + MAP_ENTRY.struct.pack(time, len(value)) + value
        at = start + length


def _user(value: bytes) -> bytes:
    number, arm, held, diverted = _USER.struct.unpack(value)
    user = layout.USER.struct.pack(number, arm, held)
    # When they were diverted is not known, so it counts as always.
    return user + layout.USER_DETAIL.struct.pack(number, b"\1\0\0\0\0\0", 0) if diverted else user


def _request(value: bytes) -> bytes:
    word, colon, tickets = value[_BODY_DIGEST:].partition(b":")
    places = range(0, len(tickets), _TICKET.size)
    new = b"".join(layout.TICKET.pack(**_TICKET.unpack(tickets, at)) for at in places)
    return value[:_BODY_DIGEST] + word + colon + new
