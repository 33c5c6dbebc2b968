"""Reads and writes an experiment's state, which a later release may have added to."""

from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct, inspect

from upperhand.model.experiment import ExperimentState

T = TypeVar("T")


class Ids(Struct):
    """The ids of the listed arms and segments, in order, and how many there have been in all."""

    arms: list[int]
    segments: list[int]
    arms_ever: int
    segments_ever: int


def decode(text: bytes, kind: type[T]) -> T:
    """Leaves out unknown fields, even from the types that refuse them in a request."""
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError:
        known = _known_part(Raw(text), inspect.type_info(kind))
        return msgspec.json.decode(msgspec.json.encode(known), type=kind)


def encode(state: ExperimentState, stored: bytes, old: ExperimentState | None) -> bytes:
    """`stored` with each field in which `state` differs from `old`, so unknown ones stay."""
    fields: dict[str, Any] = msgspec.json.decode(stored or b"{}", type=dict[str, Raw])
    for field in msgspec.structs.fields(ExperimentState):
        value = getattr(state, field.name)
        was = getattr(old, field.name) if old else _default(field)
        if value != was:
            fields[field.name] = value
    return msgspec.json.encode(fields)


def _default(field: msgspec.structs.FieldInfo) -> Any:
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()


def _known_part(value: Raw, kind: inspect.Type) -> Any:
    # Everything else stays raw, since a payload must come back byte for byte.
    kinds = kind.types if isinstance(kind, inspect.UnionType) else [kind]
    opening = bytes(memoryview(value)[:1])
    lists = [each for each in kinds if isinstance(each, inspect.ListType)]
    structs = [each for each in kinds if isinstance(each, inspect.StructType)]
    if opening == b"[" and lists:
        items = msgspec.json.decode(value, type=list[Raw])
        return [_known_part(item, lists[0].item_type) for item in items]
    if opening == b"{" and structs:
        known = {field.encode_name: field.type for each in structs for field in each.fields}
        known |= {each.tag_field: inspect.AnyType() for each in structs if each.tag_field}
        fields = msgspec.json.decode(value, type=dict[str, Raw])
        return {name: _known_part(fields[name], known[name]) for name in fields if name in known}
    return value
