"""Says in one line how two definitions differ, with each setting's old and new value."""

from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec import UNSET, Struct
from msgspec.structs import asdict

from upperhand.model.definition import Definition
from upperhand.model.text import duration

_LONGEST_VALUE = 120  # characters, so that a long list or text cannot swamp the history


class DryRun(Struct):
    """What a PUT would do. `detail` is the line that it would add to the history."""

    action: Literal["create", "update", "none"]
    detail: str


def differences(old: Definition, new: Definition) -> str:
    parts = [*_arms(old, new)]
    was, now = asdict(old), asdict(new)
    del was["arms"], now["arms"]
    if new.control is UNSET:  # a control that is left out stays the control
        del was["control"], now["control"]
    for field, value in now.items():
        parts += _settings(field, was[field], value)
    text = "; ".join(parts)
    return text[:1].upper() + text[1:]


def _some(names: list[str]) -> str:
    shown = ", ".join(f"“{name}”" for name in names[:3])
    return f"{shown} and {len(names) - 3} more" if len(names) > 3 else shown


def _arms(old: Definition, new: Definition) -> Iterator[str]:
    was, now = ({arm.name: asdict(arm) for arm in each.listed} for each in (old, new))
    kept = [name for name in now if name in was]
    verbs = {
        "added": [name for name in now if name not in was],
        "left out": [name for name in was if name not in now],
    }
    for name in kept:
        for field, value in now[name].items():
            if value != was[name][field]:
                verbs.setdefault(f"changed the {field} of", []).append(name)
    yield from (f"{verb} {_some(names)}" for verb, names in verbs.items() if names)
    if kept != [name for name in was if name in now]:
        yield "reordered the arms"


def _settings(path: str, old: object, new: object) -> Iterator[str]:
    if isinstance(old, Struct) and isinstance(new, Struct) and type(old) is type(new):
        for field, value in asdict(new).items():
            yield from _settings(f"{path}.{field}", getattr(old, field), value)
    elif old != new:
        yield f"changed {path} from {_shown(path, old)} to {_shown(path, new)}"


def _shown(path: str, value: object) -> str:
    text = _spelled(path, value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def _spelled(path: str, value: object) -> str:
    if value is None or value is UNSET or value in ("", []):
        return "none"
    if isinstance(value, str):
        return f"“{value}”"
    if isinstance(value, list):
        return ", ".join(_spelled(path, each) for each in value)
    if isinstance(value, Struct):
        given = {name: each for name, each in asdict(value).items() if each not in (None, UNSET)}
        fields = ", ".join(f"{name} {_spelled(name, each)}" for name, each in given.items())
        tag = value.__struct_config__.tag or ""
        return f"{tag} ({fields})".strip() if fields else str(tag or "none")
    if isinstance(value, int | float) and path.endswith("_seconds"):
        return duration(value)
    return msgspec.json.encode(value).decode()
