"""Reads a warehouse's file of outcomes as the bodies of `/track`."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import tzinfo
from hashlib import blake2b
from itertools import chain, islice
from typing import Any

from msgspec import Struct

from upperhand.model.calls import MAX_BATCH
from upperhand.model.text import MAX_TEXT
from upperhand.tables import Row, RowError, Table

REQUIRED, OPTIONAL = ("user_id", "event"), ("value", "event_id", "time")
_CLOCK_ERROR = 300  # seconds by which the file's clock may be ahead of this machine's
_ROWS_A_STATEMENT = 400  # each has two parameters, and an older SQLite takes only 999


class Outcome(Struct, gc=False):
    row: int
    body: dict[str, Any]
    time: float | None  # in Unix seconds


class OutcomeFile:
    def __init__(self, table: Table, zone: tzinfo, order: str | None) -> None:
        self._table, self._zone, self._order = table, zone, order
        self._ids = [(name, table[name]) for name in ("user_id", "event", "event_id")]
        self._value, self._time = table["value"] or None, table["time"] or None

    def batches(self, refuse: Callable[[RowError], None]) -> Iterator[list[Outcome]]:
        """The good rows, each with an event id. A bad row goes to `refuse`."""
        outcomes = self._outcomes(refuse)
        with closing(_EventIds()) as ids:
            while batch := list(islice(outcomes, MAX_BATCH)):
                lacking = [each for each in batch if not each.body["event_id"]]
                for start in range(0, len(lacking), _ROWS_A_STATEMENT):
                    ids.fill(lacking[start : start + _ROWS_A_STATEMENT])
                yield batch

    def _outcomes(self, refuse: Callable[[RowError], None]) -> Iterator[Outcome]:
        for row in self._table.rows(refuse):
            try:
                yield Outcome(self._table.row, self._body(row), self._seconds(row))
            except RowError as error:
                refuse(error)

    def _body(self, row: Row) -> dict[str, Any]:
        body: dict[str, Any] = {}
        for name, column in self._ids:
            body[name] = text = column.identifier(row)
            if len(text) > MAX_TEXT:
                raise column.error(f"is longer than {MAX_TEXT} characters")
        if self._value is not None and (value := self._value.number(row)) is not None:
            body["value"] = value
        return body

    def _seconds(self, row: Row) -> float | None:
        if (column := self._time) is None:
            return None
        if (when := column.time(row, zone=self._zone, order=self._order, dates=False)) is None:
            raise column.error("is empty")
        if (seconds := when.timestamp()) > time.time() + _CLOCK_ERROR:
            raise column.error(f"{when.isoformat()} is in the future: see --timezone")
        if when.microsecond:
            return seconds
        # A time cut to the second or minute is taken at its end, lest it precede its own decision.
        to_the_minute = not when.second and column.text(row).partition("+")[0].count(":") == 1
        return seconds + (59.999 if to_the_minute else 0.999)


class _EventIds:
    """Makes the same event ids for the same rows in any file, so that none counts twice.

    Rows that are alike are numbered, so that two equal orders both count. The numbers are in a
    temporary database, which spills to disk, so memory stays level.
    """

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.execute("PRAGMA journal_mode = OFF")
        self._database.execute("PRAGMA cache_size = -32000")  # kilobytes
        self._database.execute("CREATE TABLE seen (digest TEXT PRIMARY KEY, count) WITHOUT ROWID")
        self.close = self._database.close

    def fill(self, outcomes: list[Outcome]) -> None:
        """Many rows share a statement, which costs far more than a row does."""
        digests, execute = [*map(_digest, outcomes)], self._database.execute
        places = ",".join("?" * len(digests))
        counts = dict(execute(f"SELECT * FROM seen WHERE digest IN ({places})", digests))
        for outcome, digest in zip(outcomes, digests, strict=True):
            counts[digest] = count = counts.get(digest, 0) + 1
            outcome.body["event_id"] = f"{digest}-{count}"
        pairs = ",".join(["(?,?)"] * len(counts))
        execute(f"REPLACE INTO seen VALUES {pairs}", [*chain.from_iterable(counts.items())])


def _digest(outcome: Outcome) -> str:
    """It may never change, or a file that an earlier release imported would count again."""
    minute = (outcome.time or 0) // 60  # a spreadsheet drops the seconds when it saves
    alike = outcome.body["user_id"], outcome.body["event"], outcome.body.get("value"), minute
    return blake2b(ascii(alike).encode(), digest_size=12).hexdigest()
