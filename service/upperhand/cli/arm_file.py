"""Reads a file of arms: a name for each, and perhaps a payload, an expiry and features."""

import re
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from functools import cache
from typing import Any

import msgspec

from upperhand.model.definition import Arm
from upperhand.model.errors import Refusal, quoted
from upperhand.model.parsing import parse
from upperhand.tables import Column, Row, Table, is_summary

REQUIRED, OPTIONAL = ("name",), ("payload", "features", "expires_at")
_ERROR = re.compile(r"#(DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|##+)")
_REGION = re.compile("(?!NA)[A-Z]{2}")


class ArmFile:
    """`shown` names the columns that make up the payload. Every other column is a feature."""

    def __init__(self, table: Table, shown: Sequence[str], zone: tzinfo, order: str | None) -> None:
        self._table, self._zone, self._order = table, zone, order
        self._shown = {name: table.find(name) for name in shown}
        places = {column.place for column in self._shown.values()}
        self.features = [column for column in table.others if column.place not in places]
        self._holds_regions = cache(lambda place: any(map(_REGION.fullmatch, table.scan(place))))
        self.rows: dict[str, int] = {}  # by name

    def __iter__(self) -> Iterator[bytes]:
        """Each arm as JSON that the service will take. A bad row raises `RowError`."""
        table, name = self._table, ""
        bare: list[int] = []  # the first two rows that have nothing but a name
        for row in table:
            name = table["name"].identifier(row) if table.separator else table["name"].text(row)
            if (first := self.rows.setdefault(name, table.row)) != table.row:
                raise table.error(f"the name {quoted(name)} is in row {first} too: list it once")
            if len(bare) < 2 and sum(map(bool, row)) == 1 < len(row):
                bare.append(table.row)
            body = msgspec.json.encode({"name": name, **self._fields(row)})
            try:
                parse(body, Arm)
            except Refusal as refusal:
                raise table.error(refusal.problem.detail) from None
            yield body
        if table.separator and (is_summary(name) or (bare == [table.row] and len(self.rows) > 1)):
            mend = "remove the row or, if it is an arm, move it up"
            raise table.error(f"{quoted(name)} looks like a summary or a note: {mend}")

    def _fields(self, row: Row) -> dict[str, Any]:
        table = self._table
        features = self._json(table["features"], row) or {}
        if not isinstance(features, dict):
            raise table["features"].error('must be a JSON object, such as {"topic": "sport"}')
        features |= self._values({column.name: column for column in self.features}, row)
        fields = {"features": features, "payload": self._json(table["payload"], row)}
        if self._shown:
            fields["payload"] = self._values(self._shown, row)
        if table["expires_at"]:
            fields["expires_at"] = table["expires_at"].time(row, zone=self._zone, order=self._order)
        return {field: value for field, value in fields.items() if value is not None}

    def _values(self, columns: dict[str, Column], row: Row) -> dict[str, Any]:
        values = {name: self._value(column, row) for name, column in columns.items()}
        return {name: value for name, value in values.items() if value is not None}

    def _value(self, column: Column, row: Row) -> Any:
        value = column.value(row)
        if self._table.separator and type(value) is str and _ERROR.fullmatch(value):
            raise column.error(f"holds the spreadsheet's error {value}")
        if value is None and column.text(row) == "NA" and self._holds_regions(column.place):
            return "NA"  # among codes such as EU or US, it is North America or Namibia
        if self._table.separator and type(value) is float and value.is_integer():
            return int(value) if abs(value) < 2**53 else value
        return value

    def _json(self, column: Column, row: Row) -> Any:
        value = self._value(column, row) if column else None
        if self._table.separator and isinstance(value, str) and value.startswith('{"'):
            raise column.error("starts as a JSON object does, but is not valid JSON")
        return value
