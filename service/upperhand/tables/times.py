"""Dates and times as databases and spreadsheets write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from warnings import catch_warnings

from dateutil import parser

# Day and month in either order, then the year.
_YEAR_LAST = re.compile(r"(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:]),? ?(.*)", re.ASCII)
_YEAR_FIRST = re.compile(r"(\d{4})([/.-])(\d\d?)\2(\d\d?)(?!\d)[T,]? ?(.*)", re.ASCII)
_CLOCK = re.compile(r"(\d\d?)(:[\d:.,]+) ?(?:([ap])\.?m\.?)? ?(?:UTC|GMT)?(\S*)", re.IGNORECASE)
_SIGN_OF_CLOCK = re.compile(r"\d[:T]\d")
_NUMBER = re.compile(r"\d+([.,]\d+)?", re.ASCII)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
# Each kind of number is taken only for the years from about 2001 to 2100, so none overlaps.
_SPREADSHEET_DAYS = (37_000, 73_000)
_UNIX_SECONDS = (1e9, 4.1e9)


def from_iso(text: str) -> datetime | None:
    """The usual form, which is several times faster to read than the rest."""
    try:
        return datetime.fromisoformat(text) if text[4:5] == "-" else None
    except ValueError:
        return None


def readings(text: str) -> dict[str, datetime]:
    """The time under each order that fits, "dmy" or "mdy": none for text, two for "01/02/2027"."""
    if time := from_iso(text):
        return {"dmy": time, "mdy": time}
    text = " ".join(text.split())
    if date := _YEAR_LAST.fullmatch(text):
        first, _, second, year, clock = date.groups()
        year = year if len(year) == 4 else f"20{year}"
        found = {"dmy": _at(year, second, first, clock), "mdy": _at(year, first, second, clock)}
        return {order: time for order, time in found.items() if time}
    if date := _YEAR_FIRST.fullmatch(text):
        time = _at(date[1], date[3], date[4], date[5])
    elif _NUMBER.fullmatch(text) and len(text) != len("20270102"):
        time = _from_number(float(text.replace(",", ".")))
    else:
        time = _from_words(text)
    return {"dmy": time, "mdy": time} if time else {}


def has_clock(text: str) -> bool:
    """Whether a time that `readings` accepts says more than its day."""
    if ":" not in text and (number := _NUMBER.fullmatch(text)):
        return bool(number[1]) or int(text) >= _UNIX_SECONDS[0]
    return _SIGN_OF_CLOCK.search(text) is not None


def _at(year: str, month: str, day: str, clock: str) -> datetime | None:
    if parts := _CLOCK.fullmatch(clock):
        hour = int(parts[1])
        if parts[3] and hour <= 12:
            hour = hour % 12 + 12 * (parts[3] in "pP")
        clock = f"{hour:02}{parts[2]}{parts[4]}"
    try:
        return datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{clock or '00:00'}")
    except ValueError:
        return None


def _from_number(number: float) -> datetime | None:
    if _SPREADSHEET_DAYS[0] <= number <= _SPREADSHEET_DAYS[1]:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86400))
    for unit in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS[0] <= number / unit <= _UNIX_SECONDS[1]:
            return datetime.fromtimestamp(number / unit, UTC)
    return None


def _from_words(text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if not re.search("[A-Za-z]{3}", text) or re.search(r"\d[/.]\d+[/.]|(UTC|GMT) ?[+-]", text):
        return None  # dateutil would guess the order, or turn the offset's sign round
    # dateutil fills gaps from `default` and only warns of a zone that it does not know.
    with catch_warnings(action="error"), suppress(ValueError, OverflowError, Warning):
        one, other = (parser.parse(text, default=datetime(2000 + n, n, n)) for n in (1, 3))
        return one if one == other else None
    return None
