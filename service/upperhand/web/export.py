"""Streams the decision log as CSV or JSON Lines."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from operator import attrgetter

import msgspec
from flask import Response

from upperhand.model.reports import LoggedDecision
from upperhand.store.store import Store

Pages = Iterator[list[LoggedDecision]]

_COLUMNS = [
    field for field in LoggedDecision.__struct_fields__ if field not in ("context", "metrics")
]
_cells = attrgetter(*_COLUMNS)
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")  # full-width signs start one too


def export(store: Store, name: str, form: str) -> Response:
    """`form` is "csv" or "jsonl"."""
    pages = store.decisions(name)
    if form == "csv":
        events = [metric.event for metric in store.get(name).metrics]
        response = Response(_csv(pages, events), content_type="text/csv; charset=utf-8")
    else:
        lines = map(msgspec.json.Encoder().encode_lines, pages)
        response = Response(lines, content_type="application/x-ndjson")
    response.headers["Content-Disposition"] = f'attachment; filename="{name}-decisions.{form}"'
    return response


def _csv(pages: Pages, events: list[str]) -> Iterator[bytes]:
    """Each metric has a column of its own, after the others."""
    yield codecs.BOM_UTF8  # without it, Excel reads the file in a legacy encoding
    yield _lines([[*_COLUMNS, "context", *(f"metric:{event}" for event in events)]])
    for page in pages:
        for row in page:
            row.arm = _as_text(row.arm)
            row.user_id = row.user_id and _as_text(row.user_id)
            row.segment = row.segment and _as_text(row.segment)
        yield _lines(
            (*_cells(row), _as_json(row.context), *map((row.metrics or {}).get, events))
            for row in page
        )


def _lines(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def _as_json(value: object) -> str:
    return msgspec.json.encode(value).decode() if value else ""


def _as_text(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell
