"""Turns a request's JSON into a checked value, or into a refusal that says what to mend."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from upperhand.model.calls import MAX_BATCH, Batch
from upperhand.model.errors import Problem, Refusal, quoted
from upperhand.model.explanations import explain, fields_at

T = TypeVar("T")

_decoder: Callable[[Any], msgspec.json.Decoder[Any]] = cache(msgspec.json.Decoder)
_batch_of: Callable[[Any], type[Batch[Any]]] = cache(Batch.__class_getitem__)  # type: ignore[attr-defined]


def parse(body: bytes | Raw, kind: type[T]) -> T:
    try:
        value: T = _decoder(kind).decode(body)
    except msgspec.ValidationError as error:
        raise Refusal("invalid_request", explain(str(error), kind)) from None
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
    known, given = fields_at(kind, ""), {}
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
        raise Refusal("invalid_request", explain(str(error), kind)) from None


def _few(items: list[T], most: int) -> list[T]:
    if len(items) > most:
        raise Refusal("too_large", f"`requests` may hold {most} calls. Split the batch.")
    return items


def _item(body: Raw, kind: type[T]) -> T | Problem:
    try:
        return parse(body, kind)
    except Refusal as refusal:
        return refusal.problem
