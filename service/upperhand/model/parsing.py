"""Turns a request's JSON into a checked value, or into a refusal that says what to mend."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import cache
from typing import Any, TypeVar, get_args

import msgspec
from msgspec import Raw, inspect

from upperhand.model.calls import MAX_BATCH, Batch
from upperhand.model.errors import Problem, Refusal, quoted
from upperhand.model.named_keys import KeyRole
from upperhand.model.policy import PolicyName
from upperhand.model.text import (
    KEY_NAME_PATTERN,
    KEY_NAME_RULE,
    NAME_PATTERN,
    NAME_RULE,
    SCOPE_PATTERN,
    TEXT_PATTERN,
)

T = TypeVar("T")

_PLAINER = {
    f"`str` matching regex {NAME_PATTERN!r}": NAME_RULE,
    f"`str` matching regex {KEY_NAME_PATTERN!r}": KEY_NAME_RULE,
    f"`str` matching regex {SCOPE_PATTERN!r}": "an experiment's name, with * for any text",
    f"`str` matching regex {TEXT_PATTERN!r}": "text without control characters",
    "`array` of length >= 1": "a list of at least one name",
    "Object missing required field": "Add the required field",
    "Number out of range": "Expected a finite number",
}
_UNKNOWN_FIELD = re.compile(r"Object contains unknown field `(.*)`", re.DOTALL)
_decoder: Callable[[Any], msgspec.json.Decoder[Any]] = cache(msgspec.json.Decoder)
_batch_of: Callable[[Any], type[Batch[Any]]] = cache(Batch.__class_getitem__)  # type: ignore[attr-defined]


def parse(body: bytes | Raw, kind: type[T]) -> T:
    try:
        value: T = _decoder(kind).decode(body)
    except msgspec.ValidationError as error:
        raise Refusal("invalid_request", _explain(str(error), kind)) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        hint = "Send one JSON object in UTF-8, without NaN or Infinity."
        raise Refusal("invalid_json", f"The body is not JSON ({error}). {hint}") from None
    except RecursionError:
        raise Refusal("invalid_json", "The body is nested too deeply. Flatten it.") from None
    return value


def parse_batch(body: bytes, kind: type[T], most: int = MAX_BATCH) -> list[T | Problem]:
    """A bad item becomes its problem, and spoils no other."""
    try:
        return _few(parse(body, _batch_of(kind)).requests, most)
    except Refusal:
        return [_item(item, kind) for item in _few(parse(body, Batch[Raw]).requests, most)]


def parse_query(parameters: list[tuple[str, str]], kind: type[T]) -> T:
    """A URL's parameters as `kind`. One that would be ignored is refused instead."""
    known, given = _fields(kind, ""), {}
    for name, value in parameters:
        if name not in known:
            mend = f"Use only: {', '.join(known)}." if known else "This route takes none."
            raise Refusal("invalid_request", f"Unknown query parameter {quoted(name)}. {mend}")
        if name in given:
            raise Refusal("invalid_request", f"Give the query parameter `{name}` once.")
        given[name] = value
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        raise Refusal("invalid_request", _explain(str(error), kind)) from None


def _few(items: list[T], most: int) -> list[T]:
    if len(items) > most:
        raise Refusal("too_large", f"`requests` may hold {most} calls. Split the batch.")
    return items


def _item(body: Raw, kind: type[T]) -> T | Problem:
    try:
        return parse(body, kind)
    except Refusal as refusal:
        return refusal.problem


def _explain(message: str, kind: Any) -> str:
    what, found, where = message.rpartition(" - at `$")
    what, path = (what, where.strip(".`")) if found else (message, "")
    for terse, plain in _PLAINER.items():
        what = what.replace(terse, plain)
    if unknown := _UNKNOWN_FIELD.fullmatch(what):
        field, known = unknown[1][:80], _fields(kind, path)
        close = get_close_matches(field.lower(), known, 1)
        mend = f"Did you mean `{close[0]}`?" if close else f"Use only: {', '.join(known) or '{}'}."
        return f"Unknown field `{path + '.' if path else ''}{field}`. {mend}"
    if path in ("policy", "policy.name") and what.startswith("Invalid"):
        what = f"Expected one of {', '.join(get_args(PolicyName))}"
    if not path and what.startswith("Expected `object`"):
        what += f". Send an object of these fields: {', '.join(_fields(kind, '')) or 'none'}"
    if path == "role" and what.startswith("Invalid"):
        what = f"Expected one of {', '.join(get_args(KeyRole))}"
    return f"`{path}`: {what[:300]}." if path else f"{what[:300]}."


def _fields(kind: Any, path: str) -> list[str]:
    """The fields that an object at `path`, such as "arms[2]", may have."""
    structs = _structs(inspect.type_info(kind))
    for step in re.findall(r"[a-z_]+", path):
        structs = [s for o in structs for f in o.fields if f.name == step for s in _structs(f.type)]
    return [*dict.fromkeys(field.name for struct in structs for field in struct.fields)]


def _structs(info: inspect.Type) -> list[inspect.StructType]:
    if isinstance(info, inspect.UnionType):
        return [struct for member in info.types for struct in _structs(member)]
    if isinstance(info, inspect.ListType):
        return _structs(info.item_type)
    return [info] if isinstance(info, inspect.StructType) else []
