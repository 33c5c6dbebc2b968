"""`upperhand track`: imports outcomes from a file."""

import sys
import time
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, tzinfo
from functools import lru_cache

import click
import msgspec

from upperhand.cli.options import columns_option, time_options
from upperhand.cli.outcome_file import OPTIONAL, REQUIRED, Outcome, OutcomeFile
from upperhand.cli.remote import json_option, with_client
from upperhand.cli.terminal import Progress, plain, say, say_json
from upperhand.client import Client, Unavailable
from upperhand.model.errors import Problem, quoted
from upperhand.model.text import plural
from upperhand.tables import RowError, Table, TableError

_IN_FLIGHT = 4  # batches, so that workers and Redis all have work while the next is read
_PAUSES = (0.2, 0.5, 1, 2, 4, 8, 15)  # seconds between attempts, which outlast a failover
_EVENTS_WATCHED = 1000  # bounds memory where the event column holds, say, order numbers
_TAKEN = {"counted", "duplicate", "ignored"}
# /track gives only the code of an experiment's refusal.
_REFUSALS = {
    "invalid_request": "its reward is an amount, so the row needs a value",
    "reward_out_of_range": "the value is outside its range",
    "conflict": "the user's decision has as many events as one can hold, so import sums",
}

Batch = list[Outcome]
Answers = list[dict[str, str] | Problem]


@click.command()
@click.argument("file")
@columns_option("user_id=customer,value=total")
@time_options
@json_option
@with_client
def track(
    client: Client,
    file: str,
    columns: dict[str, str],
    timezone: tzinfo | None,
    date_order: str | None,
    as_json: bool,
) -> None:
    """Import outcomes: a row for each, with user_id, event, and perhaps value, event_id and time.

    It is safe to run twice. Exits with 1 if a row was refused.
    """
    try:
        with (
            Progress("Importing") as progress,
            Table(file, REQUIRED, OPTIONAL, columns=columns, progress=progress) as table,
        ):
            summary = _Summary(table)
            batches = OutcomeFile(table, timezone or UTC, date_order).batches(summary.refuse)
            for batch, answers in _sent(client, batches):
                summary.add(batch, answers)
    except TableError as error:
        raise click.ClickException(plain(str(error))) from None
    summary.say(as_json)
    if summary.rows["refused"]:
        sys.exit(1)


def _sent(client: Client, batches: Iterator[Batch]) -> Iterator[tuple[Batch, Answers]]:
    waiting: deque[tuple[Batch, Future[Answers]]] = deque()
    answered = False
    with ThreadPoolExecutor(_IN_FLIGHT) as threads:
        while (batch := next(batches, None)) or waiting:
            if len(waiting) == _IN_FLIGHT or not batch:
                oldest, answers = waiting.popleft()
                yield oldest, answers.result()
                answered = True
            if batch:
                waiting.append((batch, threads.submit(_send_patiently, client, batch, answered)))


def _send_patiently(client: Client, batch: Batch, patient: bool) -> Answers:
    """Every row has an event id, so a batch may be sent again. Before any answer, the address
    itself may be wrong, so there is no waiting for it.
    """
    for pause in _PAUSES:
        try:
            answers = _send(client, batch)
            if not any(isinstance(each, Problem) and each.status >= 500 for each in answers):
                return answers
        except Unavailable:
            if not patient:
                raise
        time.sleep(pause)
    return _send(client, batch)


def _send(client: Client, batch: Batch) -> Answers:
    now = time.time()
    for outcome in batch:
        if outcome.time is not None:
            outcome.body["age_seconds"] = now - outcome.time if outcome.time < now else 0
    return client.track_batch([outcome.body for outcome in batch])


@lru_cache(1024)
def _kind(*results: str) -> str:
    """A row is refused if any experiment refused it, or else counted if any counted it."""
    if not _TAKEN.issuperset(results):
        return "refused"
    return next((kind for kind in ("counted", "duplicate") if kind in results), "unmatched")


def _causes(answer: dict[str, str]) -> str:
    return "; ".join(
        f"{name} refused it: {_REFUSALS.get(code, code)}"
        for name, code in answer.items()
        if code not in _TAKEN
    )


class _Summary:
    def __init__(self, table: Table) -> None:
        self._table = table
        self.rows = Counter(counted=0, duplicate=0, unmatched=0, refused=0)
        self._matched: dict[str, bool] = {}  # by event

    def refuse(self, error: RowError) -> None:
        self.rows["refused"] += 1
        click.echo(plain(str(error)), file=sys.stderr)

    def add(self, batch: Batch, answers: Answers) -> None:
        rows, matched = self.rows, self._matched
        for outcome, answer in zip(batch, answers, strict=True):
            if isinstance(answer, Problem):
                self.refuse(self._table.error(answer.detail, outcome.row))
                continue
            kind, event = _kind(*answer.values()), outcome.body["event"]
            if not matched.get(event) and (event in matched or len(matched) < _EVENTS_WATCHED):
                matched[event] = kind != "unmatched"
            if kind == "refused":
                self.refuse(self._table.error(_causes(answer), outcome.row))
            else:
                rows[kind] += 1

    def say(self, as_json: bool) -> None:
        rows, idle = self.rows, [event for event, matched in self._matched.items() if not matched]
        if as_json:
            say_json(msgspec.json.encode({"rows": rows.total(), **rows, "unmatched_events": idle}))
            return
        say(
            f"{plural(rows.total(), 'row')}: {rows['counted']:,} counted, {rows['duplicate']:,} "
            f"already counted, {rows['unmatched']:,} with no open decision, "
            f"{rows['refused']:,} refused"
        )
        if idle:
            say(
                f"No row matched a decision for {', '.join(map(quoted, idle[:10]))}. An experiment "
                "must name the event, and events and ids are compared exactly, letter case too."
            )
