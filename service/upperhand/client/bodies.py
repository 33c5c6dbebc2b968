"""Builds the bodies of calls, and types the decisions that come back."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar
from uuid import UUID

import msgspec

from upperhand.client.errors import invalid
from upperhand.model import calls
from upperhand.model.calls import MAX_BATCH

T = TypeVar("T")
Id = str | int | UUID


class Decision(calls.Decision):
    """The arm to show, with its payload as a plain Python value."""

    payload: Any
    position: int | None = None  # type: ignore[assignment]  # from 1, in a ranking


def _as_json(value: object) -> object:
    """numpy's numbers and arrays become Python's. An ObjectId is as good a user id as its text."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    return str.__str__(str(value))  # a plain str, even from a subclass


_encode_call = msgspec.json.Encoder(enc_hook=_as_json, decimal_format="number").encode


def encode(value: object, encoder: Callable[[object], bytes] = _encode_call) -> bytes:
    try:
        return encoder(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise invalid(f"The call cannot be written as JSON: {error}.") from None


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def new_id() -> str:
    return os.urandom(12).hex()


def in_parts(items: Sequence[T], size: int = MAX_BATCH) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
