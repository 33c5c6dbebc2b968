"""Writes the layout into Lua source as it is bundled, so that it costs a call nothing.

| In Lua                          | Becomes                                               |
|---------------------------------|-------------------------------------------------------|
| LAYOUT.NAME                     | the constant                                          |
| LAYOUT.NAME.size, .blank        | a record's size; a table of zeros                     |
| LAYOUT.NAME.format              | its format for `struct`, with the fields in order     |
| LAYOUT.NAME.pack(record)        | the table as bytes. A literal one is never built      |
| LAYOUT.NAME.unpack(text, at, t) | the table `t` or a new one, and where the record ends |
| LAYOUT.NAME.get.FIELD(text, at) | one field of the record that starts at `at`           |
| LAYOUT.NAME.at.FIELD            | how many bytes of the record come before that field   |
"""

import re

from upperhand.store import layout
from upperhand.store.binary import Layout

_LITERAL = re.compile(r"\bLAYOUT\.(\w+)\.pack\(\{([^{}]*)\}\)")
_ENTRY = re.compile(r"(?:^|,)\s*(\w+) = ")
_REFERENCE = re.compile(r"\bLAYOUT\.(\w+)(?:\.(get|at)\.(\w+)|\.(\w+))?")


def inline(source: str) -> str:
    return _REFERENCE.sub(_reference, _LITERAL.sub(_literal, source))


def _literal(found: re.Match[str]) -> str:
    record = getattr(layout, found[1])
    _, *parts = _ENTRY.split(found[2].strip().removesuffix(","))
    values = dict(zip(parts[::2], parts[1::2], strict=True))
    arguments = ", ".join(f"({values[name]})" for name in record.fields)
    return f'struct.pack("{record.lua_format()}", {arguments})'


def _reference(found: re.Match[str]) -> str:
    value = getattr(layout, found[1])
    if not isinstance(value, Layout):
        return f'"{value}"' if isinstance(value, str) else str(int(value))
    return _accessor(value, found[2], found[3]) if found[2] else _part(value, found[4])


def _accessor(record: Layout, kind: str, field: str) -> str:
    form = record.lua_format(field)
    offset = record.dtype.fields[field][1]  # type: ignore[index]
    if kind == "at":
        return str(offset)
    return f'(function(text, at) return (struct.unpack("{form}", text, at + {offset})) end)'


def _part(record: Layout, part: str) -> str:
    form = record.lua_format()
    members = ", ".join(f"record.{name}" for name in record.fields)
    blank = "{ " + ", ".join(f"{name} = 0" for name in record.fields) + " }"
    return {
        "format": f'"{form}"',
        "size": str(record.size),
        "blank": blank,
        "pack": f'(function(record) return struct.pack("{form}", {members}) end)',
        "unpack": f"(function(text, at, record) record = record or {blank} "
        f'{members}, at = struct.unpack("{form}", text, at) return record, at end)',
    }[part]
