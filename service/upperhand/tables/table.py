"""Opens a table, finds the columns that a command wants, and streams its rows."""

import gzip
import io
import shutil
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from upperhand.model.errors import quoted
from upperhand.tables.column import Column, Row
from upperhand.tables.errors import RowError, TableError
from upperhand.tables.sources import Delimited, JsonLines, Source, key

_NAMES_SHOWN = 40
_PROGRESS_ROWS = 4096


def parse_columns(text: str) -> dict[str, str]:
    """Reads `--columns`: our name, then the file's, as in "arm=item_id,reward=click"."""
    columns: dict[str, str] = {}
    for pair in filter(str.strip, text.split(",")):
        ours, _, theirs = map(str.strip, pair.partition("="))
        if not ours or not theirs or ours.lower() in columns:
            raise TableError(f"cannot read {quoted(pair)}: write NAME=COLUMN, once for each name")
        columns[ours.lower()] = theirs
    return columns


class Table:
    """A file of rows, read in constant memory. The path "-" is standard input.

        with Table(path, ["arm"], ["reward"], columns={"arm": "item_id"}) as table:
            arm, reward = table["arm"], table["reward"]
            for row in table:
                print(table.row, arm.text(row), reward.number(row))

    `columns` maps a required or optional name to the file's own. `others` holds the columns that
    neither list names. `progress` is told the bytes read and the file's size.
    """

    def __init__(
        self,
        path: str | Path,
        required: Sequence[str] = (),
        optional: Sequence[str] = (),
        *,
        columns: Mapping[str, str] | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> None:
        self.name = "standard input" if str(path) == "-" else str(path)
        self.row = 0  # the number of the row being read, as a spreadsheet shows it
        self._path, self._progress, self._cleanup = Path(path), progress, ExitStack()
        self._renamed, known = dict(columns or {}), [*required, *optional]
        if unknown := [name for name in self._renamed if name not in known]:
            raise TableError(f"--columns takes {', '.join(known)}, not {quoted(unknown[0])}")
        try:
            self._source = self._open([self._renamed.get(name, name) for name in known])
            self.header, self.separator = self._source.header, self._source.separator
            self._places: dict[str, list[int]] = {}
            for place, name in enumerate(self.header):
                self._places.setdefault(key(name), []).append(place)
            self._columns = {name: self._column(name) for name in known}
            self.require(*required)
            self._check_found(list(self._renamed))
        except BaseException:
            self.close()
            raise
        taken = {column.place for column in self._columns.values()}
        self.others = [
            Column(self, name, place, False)
            for place, name in enumerate(self.header)
            if name and place not in taken
        ]

    def __getitem__(self, name: str) -> Column:
        return self._columns[name]

    def __iter__(self) -> Iterator[Row]:
        return self.rows()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._cleanup.close()

    def require(self, *names: str) -> None:
        """Makes optional columns required, for a command that takes two kinds of file."""
        self._check_found(names)
        for name in names:
            self[name].required = True

    def find(self, name: str) -> Column:
        """Any column, by the file's own name for it."""
        if (place := self._place(name)) is None:
            raise TableError(f"{self.name} has no column named {quoted(name)}. {self._found()}")
        return Column(self, self.header[place], place, False)

    def rows(self, refuse: Callable[[RowError], None] | None = None) -> Iterator[Row]:
        """May be called again. A misshapen row raises, or goes to `refuse` if that is given."""
        width, count = len(self.header), 0
        with self._lines() as (lines, file):
            size = self._path.stat().st_size
            for count, (self.row, cells) in enumerate(self._source.rows(lines), 1):  # noqa: B020
                if len(cells) <= width:
                    yield cells
                else:
                    error = RowError(
                        f"{self.name}, row {self.row} has more cells than the header: "
                        f"put quotes around any that holds a {self.separator!r}"
                    )
                    if not refuse:
                        raise error
                    refuse(error)
                if self._progress and count % _PROGRESS_ROWS == 0:
                    self._progress(file.tell(), size)
        if not count:
            raise TableError(f"{self.name} has no rows below its header")

    def scan(self, place: int) -> Iterator[str]:
        """One column's text from the top, without disturbing the rows being read."""
        with self._lines() as (lines, _):
            for _, cells in self._source.rows(lines):
                if isinstance(cells[place], str):
                    yield cells[place]

    def error(self, problem: str, row: int | None = None) -> RowError:
        return RowError(f"{self.name}, row {row or self.row}: {problem}")

    def _open(self, wanted: list[str]) -> Source:
        with self._explained():
            piped = str(self._path) == "-"
            if piped or not self._path.is_file():  # a pipe can be read only once
                copy = Path(self._cleanup.enter_context(TemporaryDirectory()), self._path.name)
                pipe = sys.stdin.buffer if piped else self._path.open("rb")
                with pipe, copy.open("wb") as file:
                    shutil.copyfileobj(pipe, file)
                self._path = copy
        with self._lines() as (lines, _):
            start = lines.read(1000).lstrip()
            if not start:
                raise TableError(f"{self.name} is empty")
            if "\0" in start:
                raise UnicodeError
            lines.seek(0)
            if start[0] == "{" or start.lstrip("[ \t\r\n").startswith("{"):
                return JsonLines(self.name, lines)
            return Delimited(self.name, lines, wanted)

    @contextmanager
    def _lines(self) -> Iterator[tuple[io.TextIOWrapper, io.BufferedReader]]:
        with self._explained(), self._path.open("rb") as file:
            data = gzip.GzipFile(fileobj=file) if self._path.suffix.lower() == ".gz" else file
            with io.TextIOWrapper(data, "utf-8-sig", newline="") as lines:
                yield lines, file

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise TableError(f'{self.name} is not UTF-8 text: save it as "CSV UTF-8"') from None
        except (OSError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise TableError(f"cannot read {self.name}: {cause}") from None

    def _column(self, name: str) -> Column:
        place = self._place(self._renamed.get(name, name))
        given_away = name not in self._renamed and key(name) in map(key, self._renamed.values())
        if place is None or given_away:
            return Column(self, name, None, False)
        return Column(self, self._renamed.get(name, name), place, False)

    def _place(self, name: str) -> int | None:
        places = self._places.get(key(name), [])
        if len(places) > 1:
            names = " and ".join(quoted(self.header[place]) for place in places[:2])
            raise TableError(f"{self.name} names the column {name} twice, as {names}")
        return places[0] if places else None

    def _check_found(self, names: Sequence[str]) -> None:
        if missing := [name for name in names if not self[name]]:
            pairs = self._renamed | dict.fromkeys(missing, "COLUMN")
            flag = ",".join(f"{ours}={theirs}" for ours, theirs in pairs.items())
            sought = " or ".join(self._renamed.get(name, name) for name in missing)
            raise TableError(
                f"{self.name} has no column named {sought}. {self._found()} "
                f"Say which to use with --columns {flag}"
            )

    def _found(self) -> str:
        names = [quoted(name) for name in self.header if name]
        more = f" and {len(names) - _NAMES_SHOWN:,} more" * (len(names) > _NAMES_SHOWN)
        return f"Its columns are {', '.join(names[:_NAMES_SHOWN])}{more}."
