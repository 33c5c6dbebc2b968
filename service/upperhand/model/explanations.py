"""Rewords msgspec's complaints, which speak of Python's types, for someone who writes JSON."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from msgspec import inspect

from upperhand.model import text

_NOUNS = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "a boolean",
    "array": "a list",
    "object": "an object",
    "datetime": "a time",
    "null": "null",
}
# "Expected a whole number, got a number" would not say what is wrong.
_FRACTION = "a number with a decimal point"
_PARTS = {"str": "character", "array": "item", "object": "field"}
_BOUNDS = {">=": "at least", "<=": "at most", ">": "more than", "<": "less than"}
_TIME = 'a time with its zone, such as "2030-01-31T12:00:00Z"'
_PHRASES = {
    f"`str` matching regex {text.NAME_PATTERN!r}": text.NAME_RULE,
    f"`str` matching regex {text.KEY_NAME_PATTERN!r}": text.KEY_NAME_RULE,
    f"`str` matching regex {text.SCOPE_PATTERN!r}": "an experiment's name, with * for any text",
    f"`str` matching regex {text.TEXT_PATTERN!r}": "text without control characters",
    "`datetime` with a timezone component": _TIME,
    "Invalid RFC3339 encoded datetime": f"Expected {_TIME}",
    "Object missing required field": "Add the required field",
    "Number out of range": "Expected a finite number",
}
_LONGEST = 300  # characters, since a complaint may quote what was sent

_PLACE = re.compile(r"(.*) - at (`key` in )?`\$\.?(.*)`", re.DOTALL)
_UNKNOWN_FIELD = re.compile(r"Object contains unknown field `(.*)`", re.DOTALL)
_WRONG_TYPE = re.compile(r"Expected `([a-z |]+)`(?:, got `([a-z]+)`)?")
_PAST_A_BOUND = re.compile(r"Expected `([a-z]+)` (?:of length )?([<>]=?) (\S+)")


def explain(complaint: str, kind: Any) -> str:
    """`complaint` is the text of the `ValidationError` that came of reading a `kind`."""
    place = _PLACE.fullmatch(complaint)
    what, in_a_key, path = place.groups() if place else (complaint, None, "")
    if unknown := _UNKNOWN_FIELD.fullmatch(what):
        field, known = unknown[1][:80], fields_at(kind, path)
        close = get_close_matches(field.lower(), known, 1)
        mend = f"Did you mean `{close[0]}`?" if close else f"Use only: {', '.join(known) or '{}'}."
        return f"Unknown field `{path + '.' if path else ''}{field}`. {mend}"
    plain = _plainly(what, kind, path)[:_LONGEST] + ", as each field's name" * bool(in_a_key)
    if not path and what.startswith("Expected `object`"):
        plain += f". Send an object of these fields: {', '.join(fields_at(kind, '')) or 'none'}"
    return f"`{path}`: {plain}." if path else f"{plain}."


def fields_at(kind: Any, path: str) -> list[str]:
    """The fields that an object at `path`, such as "arms[2]", may have."""
    structs = (each for each in _types_at(kind, path) if isinstance(each, inspect.StructType))
    return [*dict.fromkeys(field.name for struct in structs for field in struct.fields)]


def _plainly(what: str, kind: Any, path: str) -> str:
    if wrong := _WRONG_TYPE.fullmatch(what):
        return _wrong_type(wrong[1].split(" | "), wrong[2])
    if past := _PAST_A_BOUND.fullmatch(what):
        return _past_a_bound(*past.groups())
    if what.startswith(("Invalid enum value", "Invalid value")):
        return f"Expected one of {', '.join(_choices(kind, path))}"
    for terse, plain in _PHRASES.items():
        what = what.replace(terse, plain)
    return what


def _wrong_type(wanted: list[str], sent: str | None) -> str:
    nouns = [_NOUNS.get(each, each) for each in wanted if each != "int" or "float" not in wanted]
    *others, last = ["true", "false"] if wanted == ["bool"] else nouns
    expected = f"{', '.join(others)}{',' * (len(others) > 1)} or {last}" if others else last
    if sent == "float" and "int" in wanted:
        return f"Expected {expected}, got {_FRACTION}"
    got = "a number" if sent == "int" else sent and _NOUNS.get(sent, sent)
    return f"Expected {expected}, got {got}" if got else f"Expected {expected}"


def _past_a_bound(kind: str, sign: str, bound: str) -> str:
    amount = f"{_BOUNDS[sign]} {float(bound):,.16g}"
    if kind not in _PARTS:
        return f"Expected {amount}"
    return f"Expected {_NOUNS[kind]} of {amount} {_PARTS[kind]}{'s' * (bound != '1')}"


def _choices(kind: Any, path: str) -> list[str]:
    """The words that may stand at `path`: a fixed list, or the tags of the objects around it."""
    fixed = (each for each in _types_at(kind, path) if isinstance(each, inspect.LiteralType))
    around = _types_at(kind, path.rpartition(".")[0])
    tags = [each.tag for each in around if isinstance(each, inspect.StructType) and each.tag]
    return [*map(str, [value for each in fixed for value in each.values] or tags)]


def _types_at(kind: Any, path: str) -> list[inspect.Type]:
    types = [*_members(inspect.type_info(kind))]
    for step in re.findall(r"[a-z_]+", path):
        fields = [f for each in types if isinstance(each, inspect.StructType) for f in each.fields]
        types = [each for field in fields if field.name == step for each in _members(field.type)]
    return types


def _members(info: inspect.Type) -> Iterator[inspect.Type]:
    """Each type that a value may have or, if it is a list, that its items may."""
    if isinstance(info, inspect.UnionType):
        for member in info.types:
            yield from _members(member)
    elif isinstance(info, inspect.ListType):
        yield from _members(info.item_type)
    else:
        yield info
