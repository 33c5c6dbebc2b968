"""Reads one column's cells as text, numbers or times."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import TYPE_CHECKING, Any, TypeVar
from unicodedata import normalize

import msgspec

from upperhand.model.errors import quoted
from upperhand.tables import numbers, times
from upperhand.tables.errors import RowError

if TYPE_CHECKING:
    from upperhand.tables.table import Table

Row = list[Any]
T = TypeVar("T")

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "\\n"}  # as R, pandas, Excel and SQL write it
_TRUTH = {"true": True, "false": False}
_FLAGS = {**_TRUTH, "yes": True, "no": False}
_SUMMARY = re.compile(r"((grand|sub) ?-?)?totals?|.* total|sum", re.IGNORECASE)
# How exports keep a spreadsheet from taking text for a formula or a number.
_GUARDED = re.compile(r"'(\s*[=+\-@\uff1d\uff0b\uff0d\uff20].*)|=\"(.*)\"", re.DOTALL)
_ID_AS_NUMBER = re.compile(r"\d([.,]\d+)?[eE]\+\d\d|\d+[.,]00?")
_CODE = re.compile(r"0\d+|\d{16,}")  # a number would lose its zeros or its last digits


def is_summary(text: str) -> bool:
    """Whether a cell reads as spreadsheets head a row of sums."""
    return bool(_SUMMARY.fullmatch(text.rstrip(":")))


class Column:
    """Each reader gives None, or "", for an empty cell, and raises `RowError` for a bad one.

    An empty cell in a required column is bad. A column that the file lacks is false, and empty.
    """

    def __init__(self, table: "Table", name: str, place: int | None, required: bool) -> None:
        self.name, self.place, self.required = name, place, required
        self._table = table
        self._labels: dict[str, str] = {}
        self._spellings: dict[str, tuple[str, int]] = {}
        self._conventions: dict[object, str | None] = {}

    def __bool__(self) -> bool:
        return self.place is not None

    def text(self, row: Row) -> str:
        cell = None if self.place is None else row[self.place]
        if cell is None or cell == "":
            if self.required:
                raise self.error("is empty")
            return ""
        if not isinstance(cell, str):
            return msgspec.json.encode(cell).decode()
        if cell[0] in "'=" and self._table.separator and (guarded := _GUARDED.fullmatch(cell)):
            return guarded[1] or guarded[2]
        return cell

    def identifier(self, row: Row) -> str:
        """Text that must match an id elsewhere exactly."""
        text = self.text(row)
        if _ID_AS_NUMBER.fullmatch(text):
            raise self.error(f"{quoted(text)} was saved as a number: format the column as text")
        return text

    def label(self, row: Row) -> str:
        """Text that puts rows in a group, as an arm's name does. No slip may start a new one."""
        text = self.text(row)
        if text not in self._labels:
            if is_summary(text):
                raise self.error(f"{quoted(text)} looks like a summary: remove or rename the row")
            loose = " ".join(normalize("NFKC", text).casefold().split())
            first, number = self._spellings.setdefault(loose, (text, self._table.row))
            if normalize("NFC", first) != normalize("NFC", text):  # else they look the same
                mend = "spell them alike, or give them different names"
                raise self.error(
                    f"is {quoted(text)} here and {quoted(first)} in row {number}: {mend}"
                )
            self._labels[text] = first
        return self._labels[text]

    def number(self, row: Row) -> float | None:
        """Takes percentages, currency signs, either decimal mark, and true or false."""
        text = self.text(row)
        number = self._number(text)
        if number is None and (word := text.lower()) in _FLAGS:
            return float(_FLAGS[word])
        if number is None and (self.required or text.lower() not in _MISSING):
            raise self.error(f"must be a number, not {quoted(text)}")
        return number

    def count(self, row: Row) -> int | None:
        """A whole number from 0. So 2.629 is in thousands, and only 2.000 could be either."""
        if not (text := self.text(row)):
            return None
        found = numbers.readings(text)
        if self._table.separator == "," and "." in found and "," in text:
            found = {".": found["."]}  # where commas part cells, they are seldom decimal marks
        whole = {mark: n for mark, n in found.items() if 0 <= n < 2**53 and n.is_integer()}
        if not whole or "%" in text:
            raise self.error(f"must be a whole number from 0, not {quoted(text)}")
        return int(self._settle(text, whole, numbers.readings, None, "write it in digits alone"))

    def value(self, row: Row) -> Any:
        """A cell of no declared type: None, a bool, a number, a JSON list or object, or text."""
        if self.place is not None and not self._table.separator:
            return row[self.place]
        text = self.text(row)
        if not _CODE.fullmatch(text) and (number := self._number(text)) is not None:
            return number
        if text.startswith(("[", "{")):
            with suppress(msgspec.DecodeError, RecursionError):
                return msgspec.json.decode(text)
        word = text.lower()
        return None if word in _MISSING else _TRUTH.get(word, text)

    def time(
        self, row: Row, *, zone: tzinfo = UTC, order: str | None = None, dates: bool = True
    ) -> datetime | None:
        """`zone` is for times that name none, and `order` is "dmy" or "mdy" if the user gave it.

        With `dates`, a day alone means its start.
        """
        text = self.text(row)
        if (time := times.from_iso(text)) is None:
            if not self.required and text.lower() in _MISSING:
                return None
            time = self._time_in_any_form(text, order, dates)
        elif not dates:
            self._require_clock(text)
        if time.tzinfo:
            return time
        time = time.replace(tzinfo=zone)
        if time.utcoffset() != time.replace(fold=1).utcoffset():
            raise self.error(f"{quoted(text)} is ambiguous, as the clocks changed: add its offset")
        return time

    def error(self, problem: str) -> RowError:
        return self._table.error(f"{self.name} {problem}")

    def _time_in_any_form(self, text: str, order: str | None, dates: bool) -> datetime:
        found = times.readings(text)
        if not found or (order and order not in found):
            raise self.error(f"{quoted(text)} is not a time: write it as 2027-01-31T14:30:00Z")
        if not dates:
            self._require_clock(text)
        mend = "the day or the month could be first. Write the year first, as in 2027-01-31"
        return found[order] if order else self._settle(text, found, times.readings, None, mend)

    def _require_clock(self, text: str) -> None:
        if not times.has_clock(text):
            raise self.error(f"{quoted(text)} has no time of day: write it as 2027-01-31T14:30:00Z")

    def _number(self, text: str) -> float | None:
        number = None
        if not self._table.separator or text[-4:-3] != ".":  # only 1.234 might be in thousands
            try:
                number = None if "_" in text else float(text)
            except ValueError:
                number = None
        if number is None and (found := numbers.readings(text)):
            # A file with commas between its cells has decimal points, unless it shows otherwise.
            usual = "." if self._table.separator in (",", "") and "," not in text else None
            mend = "write thousands in digits alone, or a fraction with one more 0 at its end"
            number = self._settle(text, found, numbers.readings, usual, mend)
        return number if number is not None and math.isfinite(number) else None

    def _settle(
        self,
        text: str,
        found: Mapping[str, T],
        read: Callable[[str], Mapping[str, T]],
        usual: str | None,
        mend: str,
    ) -> T:
        """Picks among a cell's readings by the convention that the column's other cells prove."""
        if len(set(found.values())) == 1:
            return next(iter(found.values()))
        if read not in self._conventions:
            self._conventions[read] = self._convention(read)
        if (convention := self._conventions[read]) == "" and usual:
            convention = usual
        if not convention:
            raise self.error(f"{quoted(text)} is ambiguous: {mend}")
        return found[convention]

    def _convention(self, read: Callable[[str], Mapping[str, object]]) -> str | None:
        """The one that some cells need: "" if none does, and None if they disagree."""
        assert self.place is not None
        needed: set[str] = set()
        shapes: set[str] = set()
        for cell in self._table.scan(self.place):
            # Cells of one shape prove the same, and there are few shapes.
            shape = _shape(cell) if read is numbers.readings else cell[:10]
            if shape not in shapes:
                shapes.add(shape)
                if len(found := read(cell)) == 1:
                    needed.update(found)
        return None if len(needed) > 1 else "".join(needed)


_ONES = str.maketrans("23456789", "1" * 8)


def _shape(number: str) -> str:
    return number[:2].translate(_ONES) + number[2:].translate(_ONES).replace("0", "1")
