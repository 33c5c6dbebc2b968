"""Splits a file's text into a header and numbered rows."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any, Protocol

import msgspec

from upperhand.tables.errors import TableError

Rows = Iterator[tuple[int, list[Any]]]

_SEPARATORS = ",;\t|"
_SAMPLE_ROWS = 200  # how far down a header may be
_FENCE = ["```"]  # ends a table that was copied from a chat or a README
_MAX_CELL = 1 << 20  # an embedding fits; an unclosed quote does not swallow a large file


class Source(Protocol):
    """`separator` is empty for JSON Lines."""

    header: list[str]
    separator: str

    def rows(self, lines: Iterable[str]) -> Rows: ...


def key(name: str) -> str:
    """A column's name without its case and punctuation: "User ID" is user_id."""
    return re.sub(r"[\W_]+", "", name).casefold() or name


class Delimited:
    """CSV. The header is the first row with the wanted names, or else the first full row."""

    def __init__(self, name: str, lines: Iterable[str], wanted: Collection[str]) -> None:
        csv.field_size_limit(max(_MAX_CELL, csv.field_size_limit()))
        self._name = name
        sample, keys = list(islice(lines, _SAMPLE_ROWS)), set(map(key, wanted))
        tried = {separator: _header(sample, separator, keys) for separator in _SEPARATORS}
        self.separator = max(tried, key=lambda separator: tried[separator][0])
        _, self._start, self.header = tried[self.separator]

    def rows(self, lines: Iterable[str]) -> Rows:
        """Rows have the numbers that a spreadsheet shows. Empty rows are left out."""
        header, width, number = self.header, len(self.header), 0
        # Strict parsing would refuse a space after a closing quote, so the end is marked instead.
        reader = csv.reader(_ended(lines), delimiter=self.separator, skipinitialspace=True)
        try:
            for number, cells in enumerate(reader, 1):
                if cells and cells[-1].endswith(_END):
                    if cells == [_END]:
                        return
                    raise TableError(f"{self._name}, row {number} opens a quote that never closes")
                cells = list(map(str.strip, cells))
                if number <= self._start or not any(cells) or cells == _FENCE:
                    continue
                if len(cells) != width:
                    cells = _trimmed(cells)
                    cells += [""] * (width - len(cells))
                if cells != header:  # joined files repeat it
                    yield number, cells
        except csv.Error as error:
            raise TableError(f"{self._name}, row {number + 1} is not valid CSV: {error}") from None


class JsonLines:
    """An object a line. Its columns are all the keys that any line has."""

    separator = ""

    def __init__(self, name: str, lines: Iterable[str]) -> None:
        self._name = name
        seen: dict[str, Any] = {}
        for _, record in self._records(lines):
            seen.update(record)
        self.header = list(seen)

    def rows(self, lines: Iterable[str]) -> Rows:
        for number, record in self._records(lines):
            yield number, list(map(record.get, self.header))

    def _records(self, lines: Iterable[str]) -> Iterator[tuple[int, dict[str, Any]]]:
        decode = msgspec.json.Decoder(dict[str, Any]).decode
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    yield number, decode(line)
            except (msgspec.DecodeError, RecursionError) as error:
                raise TableError(
                    f"{self._name}, row {number} is not JSON Lines, one object a line: {error}"
                ) from None


_END = "\ud800"  # no UTF-8 text holds it


def _ended(lines: Iterable[str]) -> Iterator[str]:
    yield from lines
    yield _END


def _header(
    sample: list[str], separator: str, keys: set[str]
) -> tuple[tuple[int, int], int, list[str]]:
    """How well this separator fits, then the header's row number and its names."""
    try:
        reader = csv.reader(sample, delimiter=separator, skipinitialspace=True)
        rows = [_trimmed([cell.strip() for cell in cells]) for cells in reader]
    except csv.Error:
        rows = []
    filled = [(number, cells) for number, cells in enumerate(rows, 1) if cells]
    if not filled:
        return (0, 0), 0, []
    widths = Counter(len(cells) for _, cells in filled)
    usual = max(widths, key=lambda width: (widths[width], width))

    def fit(row: tuple[int, list[str]]) -> tuple[int, bool]:
        # A saved data frame leaves its first column without a name.
        full = len(row[1]) >= usual and sum(map(bool, row[1])) >= max(usual - 1, min(usual, 2))
        return len(keys.intersection(map(key, row[1]))), full

    best = max(filled, key=fit)
    return (fit(best)[0], min(usual, len(best[1]))), *best


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1]:
        cells.pop()
    return cells
