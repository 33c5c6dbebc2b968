"""The names and numbers that definitions and calls are made of."""

from typing import Annotated

from msgspec import Meta

NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
# Python's $ also matches before a final newline, and JSON Schema has no \Z.
NAME_PATTERN = rf"^{NAME}$(?!\n)"
TEXT_PATTERN = r"^[^\x00-\x1f\x7f-\x9f]*$(?!\n)"
NAME_RULE = "1 to 64 letters, digits, dots, dashes or underscores, starting with a letter or digit"
KEY_NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._@+-]{0,63}$(?!\n)"
KEY_NAME_RULE = "1 to 64 letters, digits or any of ._@+-, starting with a letter or digit"
SCOPE_PATTERN = r"^[A-Za-z0-9*][A-Za-z0-9._*-]{0,63}$(?!\n)"
MAX_TEXT = 200
TIME_UNITS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
_CENTURY = 100 * 366 * 86400

Name = Annotated[str, Meta(pattern=NAME_PATTERN)]
Text = Annotated[str, Meta(min_length=1, max_length=MAX_TEXT, pattern=TEXT_PATTERN)]

# Whole numbers stay whole, so that a definition reads back as it was written.
Amount = Annotated[int, Meta(ge=-(10**15), le=10**15)] | Annotated[float, Meta(ge=-1e15, le=1e15)]
Seconds = Annotated[int, Meta(ge=0, le=_CENTURY)] | Annotated[float, Meta(ge=0, le=_CENTURY)]
Duration = Annotated[int, Meta(ge=1, le=_CENTURY)] | Annotated[float, Meta(ge=0.001, le=_CENTURY)]


def in_whole_units(seconds: float) -> tuple[float, str]:
    """A time in the largest unit that loses nothing: 5400 is (90, "minutes")."""
    for unit, size in TIME_UNITS.items():
        if seconds % size == 0:
            return int(seconds // size), unit
    return seconds, "seconds"


def plural(number: float, noun: str) -> str:
    """A count with its noun: "1 arm", "2,000 arms"."""
    return f"{number:,.0f} {noun}{'s' * (round(number) != 1)}"


def duration(seconds: float) -> str:
    number, unit = in_whole_units(seconds)
    return f"{number:,} {unit.removesuffix('s') if number == 1 else unit}"
