"""The kinds of field: how each shows a value as text, and reads what was typed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, ClassVar

import msgspec
from msgspec import Raw, inspect

from upperhand.model.text import TIME_UNITS, duration, in_whole_units
from upperhand.web.dashboard.numbers import exact

Typed = Mapping[str, str]  # by the name of each input

_NUMBER = re.compile(r"[+-]?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})([eE][+-]?[0-9]{1,3})?")
_LINE_END = re.compile(r"\r\n?")


class Mistake(ValueError):
    """What is wrong with a field, in words that fit beneath it."""


@dataclass(frozen=True)
class Field:
    """One line of text. `path` is its place in the definition, such as "reward.max".

    `blank` says what leaving it empty means. Without one, a value is required. `kind` is the type
    of a value that the definition keeps somewhere else.
    """

    path: str
    label: str
    help: str = ""
    blank: str | None = None
    kind: Any = None
    widget: ClassVar[str] = "line"

    def show(self, name: str, value: Any) -> dict[str, str]:
        return {name: "" if value is None else self.text(value)}

    def text(self, value: Any) -> str:
        return str(value)

    def is_untouched(self, name: str, typed: Typed, value: Any) -> bool:
        """A browser rewrites line ends, which must not count as an edit."""
        shown = self.show(name, value).items()
        return all(_unix(typed.get(each, text)) == _unix(text) for each, text in shown)

    def read(self, name: str, typed: Typed, kinds: list[inspect.Type]) -> Any:
        """`kinds` are the types that the definition allows here."""
        return _checked_text(typed[name].strip(), kinds)


class Paragraph(Field):
    widget = "paragraph"

    def read(self, name: str, typed: Typed, kinds: list[inspect.Type]) -> Any:
        return _checked_text(_unix(typed[name]).strip(), kinds)


class Names(Field):
    widget = "paragraph"

    def text(self, value: Any) -> str:
        return "\n".join(value)

    def read(self, name: str, typed: Typed, kinds: list[inspect.Type]) -> Any:
        (kind,) = [kind for kind in kinds if isinstance(kind, inspect.ListType)]
        lines = filter(None, map(str.strip, _unix(typed[name]).split("\n")))
        names = [_checked_text(line, [kind.item_type]) for line in lines]
        if kind.max_length and len(names) > kind.max_length:
            raise Mistake(f"List at most {kind.max_length:,}.")
        return names


class Json(Field):
    widget = "json"

    def text(self, value: Any) -> str:
        text = msgspec.json.encode(value).decode()
        return "" if text in ("null", "{}") else text

    def read(self, name: str, typed: Typed, kinds: list[inspect.Type]) -> Any:
        text = _unix(typed[name]).strip()
        if any(isinstance(kind, inspect.DictType) for kind in kinds) and not text.startswith("{"):
            raise Mistake('Write an object, such as {"topic": "sport", "price": 9}.')
        try:
            return msgspec.json.decode(text, type=Raw)
        except (msgspec.DecodeError, RecursionError):
            raise Mistake('This is not JSON. Write it like {"price": 9} or "some text".') from None


class Flag(Field):
    widget = "flag"

    def show(self, name: str, value: Any) -> dict[str, str]:
        return {name: "on" if value else "off"}

    def read(self, name: str, typed: Typed, kinds: list[inspect.Type]) -> Any:
        return typed[name] == "on" or None  # which removes it, since every flag is off by default


@dataclass(frozen=True)
class Choice(Field):
    options: tuple[tuple[str, str], ...] = ()  # each value with its label
    widget = "choice"

    def read(self, name: str, typed: Typed, kinds: list[inspect.Type]) -> Any:
        if typed[name] not in dict(self.options):
            raise Mistake("Choose one from the list.")
        return typed[name]


class Number(Field):
    widget = "number"

    def text(self, value: Any) -> str:
        return str(value).removesuffix(".0")

    def read(self, name: str, typed: Typed, kinds: list[inspect.Type]) -> Any:
        text = typed[name].strip().replace("−", "-")
        if not _NUMBER.fullmatch(text):
            raise Mistake("Enter a plain number, such as 0.5 or 1500.")
        number = Decimal(text) * self.unit(name, typed)
        numeric = [kind for kind in kinds if isinstance(kind, inspect.IntType | inspect.FloatType)]
        widest = numeric[-1]  # where both are allowed, floats are listed after whole numbers
        if widest.ge is not None and float(number) < widest.ge:
            raise Mistake(f"Enter {self.limit(widest.ge)} or more.")
        if widest.gt is not None and float(number) <= widest.gt:
            raise Mistake(f"Enter more than {self.limit(widest.gt)}.")
        if widest.le is not None and float(number) > widest.le:
            raise Mistake(f"Enter {self.limit(widest.le)} or less.")
        if number == number.to_integral_value():
            return int(number)
        if isinstance(widest, inspect.IntType):
            raise Mistake("Enter a whole number.")
        return float(number)

    def unit(self, name: str, typed: Typed) -> int:
        return 1

    def limit(self, value: float) -> str:
        return exact(value)


class Time(Number):
    widget = "time"

    def show(self, name: str, value: Any) -> dict[str, str]:
        number, unit = ("", "days") if value is None else in_whole_units(value)
        return {name: str(number), f"{name}.unit": unit}

    def unit(self, name: str, typed: Typed) -> int:
        return TIME_UNITS.get(typed.get(f"{name}.unit", ""), 1)

    def limit(self, value: float) -> str:
        return duration(value) if value else "0"


def allowed(kinds: list[inspect.Type], path: str) -> list[inspect.Type]:
    """The types that may stand at `path` below any of `kinds`. Lists are looked through."""
    for step in path.split("."):
        inner = [kind.item_type if isinstance(kind, inspect.ListType) else kind for kind in kinds]
        structs = [kind for kind in _members(inner) if isinstance(kind, inspect.StructType)]
        kinds = _members([f.type for each in structs for f in each.fields if f.name == step])
    return kinds


def _members(kinds: list[inspect.Type]) -> list[inspect.Type]:
    found: list[inspect.Type] = []
    for kind in kinds:
        if isinstance(kind, inspect.Metadata):
            found += _members([kind.type])
        else:
            found += _members([*kind.types]) if isinstance(kind, inspect.UnionType) else [kind]
    return found


def _checked_text(text: str, kinds: list[inspect.Type]) -> str:
    for kind in kinds:
        if isinstance(kind, inspect.StrType):
            if kind.max_length and len(text) > kind.max_length:
                raise Mistake(f"Use at most {kind.max_length:,} characters, not {len(text):,}.")
            if kind.pattern and not re.search(kind.pattern, text):
                raise Mistake("This holds a character that is not allowed, such as a tab.")
    return text


def _unix(text: str) -> str:
    return _LINE_END.sub("\n", text)
