"""Reads a log from anyone's table, from Upperhand's export, or from a running experiment."""

from array import array
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from math import inf, nan
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import numpy as np

from upperhand.client import Client
from upperhand.evaluation.log import Contexts, EvaluationError, Log
from upperhand.evaluation.probabilities import with_fixed_split, with_logged_probabilities
from upperhand.model.features import Features, check_features
from upperhand.model.text import plural
from upperhand.policies.arrays import Ints
from upperhand.simulation.progress import Progress
from upperhand.tables import Column, Row, Table, TableError

REQUIRED = ("arm", "reward")
OPTIONAL = ("probability", "time", "position", "segment", "user_id", "context")
_EXPORT_ONLY = ("decision_id", "pool")
_MAX_POSITION = 1000  # no ranking is longer


def read_log(
    path: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    context: Sequence[str] = (),
    fixed_split: bool = False,
    since: datetime | None = None,
    unrewarded: float | None = 0.0,
    progress: Progress | None = None,
) -> Log:
    """`context` names the columns that were known before each decision.

    `fixed_split` says that arms were dealt at random in unchanging shares, which then stand for
    the probabilities. An empty reward is worth `unrewarded`; with None its row is left out.
    """
    try:
        optional = OPTIONAL + _EXPORT_ONLY
        with Table(path, REQUIRED, optional, columns=columns, progress=progress) as table:
            log, times = _Reader(table, context, since, "time" in (columns or {})).read()
    except TableError as error:
        raise EvaluationError(str(error)) from None
    if times is not None:
        log = log.take(np.argsort(times, kind="stable"))
    log = with_fixed_split(log, times is not None) if fixed_split else log
    log = _with_rewards(log, unrewarded)
    return log if fixed_split else with_logged_probabilities(log)


def fetch_log(
    client: Client, experiment: str, *, progress: Progress | None = None, **options: Any
) -> Log:
    """The decisions that a running service retains. `options` are those of `read_log`."""
    definition, stats = client.get(experiment), client.stats(experiment)
    reward, count = definition["reward"], 0
    with TemporaryDirectory() as folder:
        with (path := Path(folder, experiment)).open("wb") as file:
            for count, decision in enumerate(client.decisions(experiment), 1):
                file.write(msgspec.json.encode(decision) + b"\n")
                if progress:  # fetching and reading each take about half the time
                    progress(min(count, stats.total_pulls), 2 * stats.total_pulls)
        if not count:
            raise EvaluationError(f"{experiment} has no decisions yet")
        reading = progress and (lambda done, size: progress(size + done, 2 * size))
        options = {"unrewarded": reward["default"], "progress": reading, **options}
        try:
            log = read_log(path, **options)
        except EvaluationError as error:
            raise EvaluationError(str(error).replace(str(path), experiment)) from None
    # A catalog lists no arms, and then all that it served count.
    enabled = [arm.name for arm in stats.arms if arm.enabled] or log.arms
    arms = list(dict.fromkeys([*log.arms, *enabled]))
    unused = set(arms).difference(enabled)
    retired = frozenset(at for at, name in enumerate(arms) if name in unused)
    return replace(log, arms=arms, retired=retired, declared_range=(reward["min"], reward["max"]))


class _Reader:
    def __init__(
        self, table: Table, context: Sequence[str], since: datetime | None, named_time: bool
    ) -> None:
        self._table, self._named_time = table, named_time or since is not None
        self._since = -inf
        if since:
            table.require("time")
            self._since = (since if since.tzinfo else since.replace(tzinfo=UTC)).timestamp()
        self._features = [table.find(name) for name in context]
        outcomes = {table[name].place for name in (*REQUIRED, "probability")}
        for column in self._features:
            if column.place in outcomes:
                raise TableError(
                    f"{column.name} was not known before the decision: it is no context"
                )
        table["reward"].required = False

    def read(self) -> tuple[Log, np.ndarray | None]:
        """The log in the file's order, and each row's time if the file gives one."""
        table, notes = self._table, []
        arm, reward, probability = table["arm"], table["reward"], table["probability"]
        position, segment, user = table["position"], table["segment"], table["user_id"]
        exported = all(table[name] for name in _EXPORT_ONLY)
        name_of = arm.text if exported else arm.label  # our own names are exact
        time = self._time_column()
        names: dict[str, int] = {}
        segments = {"": 0}
        arms, positions, groups, users = array("i"), array("i"), array("i"), array("q")
        rewards, chances, times = array("d"), array("d"), array("d")
        contexts = Contexts() if self._features or table["context"] else None
        left_out, any_context = 0, False
        for row in table:
            if exported and table["pool"].text(row) != "policy":
                left_out += 1
                continue
            if time:
                if (when := time.time(row)) is None:
                    raise time.error("is empty")
                if (seconds := when.timestamp()) < self._since:
                    continue
                times.append(seconds)
            arms.append(names.setdefault(name_of(row), len(names)))
            rewards.append(nan if (value := reward.number(row)) is None else value)
            if probability:
                if (chance := probability.number(row)) is not None and not 0 < chance <= 1:
                    raise probability.error(f"must be above 0 and at most 1, not {chance:g}")
                chances.append(chance or nan)
            if position:
                if (slot := position.count(row)) is not None and slot > _MAX_POSITION:
                    raise position.error(f"must be at most {_MAX_POSITION:,}, not {slot:,}")
                positions.append(-1 if slot is None else slot)
            if segment:
                groups.append(segments.setdefault(segment.text(row), len(segments)))
            if user:
                users.append(hash(user.text(row) or table.row))
            if contexts:
                contexts.append(context := self._context(row))
                any_context = any_context or bool(context)
        if not arms:
            after = " from that time on" if self._since > -inf else ""
            raise TableError(f"{table.name} has no decision that a policy made{after}")
        if left_out:
            notes.append(
                f"Left out {plural(left_out, 'row')} of the holdout and of returning users."
            )
        more: dict[str, Any] = {"contexts": contexts if any_context else None, "notes": notes}
        if position:
            slots = np.array(positions)
            from_one = slots + (0 in slots)  # some count from 0
            more["position"] = np.where(slots >= 0, from_one, 0)
            more["conditional"] = exported and bool(slots.max() > 0)
        if segment:
            more["segment"] = np.array(groups)
        if user:
            more["user"] = _by_first_row(np.array(users))
        logged = np.array(chances) if probability else np.full(len(arms), nan)
        log = Log.of(list(names), np.array(arms), np.array(rewards), logged, **more)
        return log, np.array(times) if time else None

    def _time_column(self) -> Column | None:
        """One that is merely named `time` may hold a step's number or a visit's length instead."""
        time = self._table["time"]
        first = time.text(next(iter(self._table)))
        is_number = len(first.partition(".")[0]) < 5 and first.replace(".", "", 1).isdigit()
        return time if time and (self._named_time or not is_number) else None

    def _context(self, row: Row) -> Features:
        given = self._table["context"].value(row) if self._table["context"] else None
        if given is None or isinstance(given, dict):
            context: Features = given or {}
        else:
            context = {"context": given}
        for column in self._features:
            if column.place != self._table["context"].place:
                context[column.name] = column.value(row)
        if any(isinstance(value, list | dict) for value in context.values()):
            try:
                check_features("context", context)
            except ValueError as error:
                raise self._table.error(str(error)) from None
        return context


def _by_first_row(keys: Ints) -> Ints:
    """Numbers equal keys alike, in their order of appearance, since hashes differ between runs."""
    _, first, number = np.unique(keys, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first)).astype(np.int32)[number]


def _with_rewards(log: Log, unrewarded: float | None) -> Log:
    empty = np.isnan(log.reward)
    if not empty.any():
        return log
    if unrewarded is not None:
        log.notes.append(f"Rows with no reward count as {unrewarded:g}: {empty.sum():,} of them.")
        return replace(log, reward=np.where(empty, unrewarded, log.reward))
    if empty.all() or log.conditional:
        kind = "a ranking needs all its slots" if log.conditional else "no row has a reward"
        raise EvaluationError(f"{kind}: say what a row without one is worth, as in --unrewarded 0")
    log.notes.append(f"Left out {plural(empty.sum(), 'row')} with no reward.")
    return log.take(np.flatnonzero(~empty))
