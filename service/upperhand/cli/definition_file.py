"""Reads an experiment's definition from a JSON or TOML file."""

import json
import tomllib
from pathlib import PurePath
from typing import IO

import msgspec
from msgspec import Raw

_LARGEST = 8 * 1024 * 1024  # twice what the service takes


def read(file: IO[bytes], path: str) -> tuple[str | None, bytes]:
    """The file's `name`, if it has one, and the rest as JSON. ValueError says what is wrong."""
    if len(content := file.read(_LARGEST + 1)) > _LARGEST:
        raise ValueError("The file is too large to be a definition.")
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeError as error:
        raise ValueError(f"The file is not UTF-8 ({error}). Save it as UTF-8.") from None
    if not text.strip():
        raise ValueError("The file is empty. A definition needs at least `arms`.")
    suffix = PurePath(path).suffix.lower()
    form = "JSON" if suffix == ".json" or text.lstrip().startswith("{") else "TOML"
    try:
        fields = _fields(text if form == "JSON" else _toml_as_json(text))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"Cannot read the file as {form}: {error}.") from None
    name = json.loads(bytes(fields.pop("name", b"null")))
    if not isinstance(name, str | None):
        raise ValueError("`name` must be text.")
    return name, msgspec.json.encode(fields)


def _fields(text: str) -> dict[str, Raw]:
    """Values stay as written, so that no payload is rounded or reordered."""
    try:
        json.loads(text, object_pairs_hook=_refuse_repeats, parse_int=str, parse_constant=_refuse)
    except json.JSONDecodeError as error:  # unlike msgspec's, this names the line
        raise ValueError(f"{error}, at {text[error.pos : error.pos + 20]!r}") from None
    if not text.lstrip().startswith("{"):
        raise ValueError('Expected an object, such as {"arms": ["a", "b"]}')
    return msgspec.json.decode(text, type=dict[str, Raw])


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a JSON number")


def _refuse_repeats(pairs: list[tuple[str, object]]) -> None:
    seen = set()
    for key, _ in pairs:
        if key in seen:
            raise ValueError(f"the key {key[:80]!r} is given twice")
        seen.add(key)


def _toml_as_json(text: str) -> str:
    values = tomllib.loads(text)
    return json.dumps(values, ensure_ascii=False, allow_nan=False, default=lambda x: x.isoformat())
