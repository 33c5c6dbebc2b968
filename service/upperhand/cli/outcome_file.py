"""Reads a warehouse's file of outcomes as the bodies of `/track`."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import tzinfo
from hashlib import blake2b
from typing import Any

from upperhand.model.text import MAX_TEXT
from upperhand.tables import Row, RowError, Table

REQUIRED, OPTIONAL = ("user_id", "event"), ("value", "event_id", "time")
_CLOCK_ERROR = 300  # seconds by which the file's clock may be ahead of this machine's

Body = dict[str, Any]


def outcomes(
    table: Table, zone: tzinfo, order: str | None, refuse: Callable[[RowError], None]
) -> Iterator[tuple[int, Body]]:
    """Each good row's number and body. The body has `time`, in Unix seconds, if the row has one."""
    with closing(_Ids()) as ids:
        for row in table.rows(refuse):
            try:
                body = _body(table, row, zone, order)
            except RowError as error:
                refuse(error)
                continue
            body["event_id"] = body["event_id"] or ids.next(body)
            yield table.row, body


def _body(table: Table, row: Row, zone: tzinfo, order: str | None) -> Body:
    body: Body = {name: table[name].identifier(row) for name in ("user_id", "event", "event_id")}
    for name, text in body.items():
        if len(text) > MAX_TEXT:
            raise table[name].error(f"is longer than {MAX_TEXT} characters")
    if table["value"] and (value := table["value"].number(row)) is not None:
        body["value"] = value
    if column := table["time"]:
        if (when := column.time(row, zone=zone, order=order, dates=False)) is None:
            raise column.error("is empty")
        if (seconds := when.timestamp()) > time.time() + _CLOCK_ERROR:
            raise column.error(f"{when.isoformat()} is in the future: see --timezone")
        # A time cut to the second or minute is taken at its end, lest it precede its own decision.
        to_the_minute = not when.second and column.text(row).partition("+")[0].count(":") == 1
        body["time"] = seconds + (0 if when.microsecond else 59.999 if to_the_minute else 0.999)
    return body


class _Ids:
    """Makes the same event ids for the same rows in any file, so that none counts twice.

    Rows that are alike are numbered, so that two equal orders both count. The numbers are in a
    temporary database, which spills to disk, so memory stays level.
    """

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.execute("PRAGMA journal_mode = OFF")
        self._database.execute("PRAGMA cache_size = -32000")  # kilobytes
        self._database.execute("CREATE TABLE seen (row BLOB PRIMARY KEY, count) WITHOUT ROWID")
        self._cursor = self._database.cursor()
        self.close = self._database.close

    def next(self, body: Body) -> str:
        minute = body.get("time", 0) // 60  # a spreadsheet drops the seconds when it saves
        alike = body["user_id"], body["event"], body.get("value"), minute
        digest = blake2b(ascii(alike).encode(), digest_size=12).digest()
        count, execute = 1, self._cursor.execute
        if not execute("INSERT OR IGNORE INTO seen VALUES (?, 1)", [digest]).rowcount:
            execute("UPDATE seen SET count = count + 1 WHERE row = ?", [digest])
            (count,) = execute("SELECT count FROM seen WHERE row = ?", [digest]).fetchone()
        return f"{digest.hex()}-{count}"
