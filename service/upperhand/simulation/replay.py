"""Reads past A/B tests from a table, as worlds to play again."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from random import Random

from upperhand.model.errors import quoted
from upperhand.simulation.arms import Bernoulli, SimulationError
from upperhand.simulation.world import World
from upperhand.tables import Table, TableError, is_summary

COLUMNS = ("test", "arm", "impressions", "clicks", "reward")
_SUMMARY = re.compile(r"(average|avg|mean|median|overall|all|all arms|combined):?", re.IGNORECASE)


@dataclass
class _Arm:
    row: int
    impressions: int = 0
    clicks: int = 0


_Tests = dict[str, dict[str, _Arm]]


def read_tests(
    path: str | Path, *, delay: int | str = 0, columns: Mapping[str, str] | None = None
) -> list[World]:
    """One world a test: its click rates are the true means, its impressions the steps.

    A row is an arm (`impressions`, `clicks`) or a visitor (`reward`, 0 or 1). Without a `test`
    column the file is one test. `columns` maps those names to the file's own.
    """
    try:
        with Table(path, optional=COLUMNS, columns=columns) as table:
            table.require(*["test"] * bool(table["test"]))
            counted = table["impressions"] or (table["clicks"] and not table["reward"])
            tests = _read_arms(table) if counted else _read_visitors(table)
    except TableError as error:
        raise SimulationError(str(error)) from None
    worlds, random = [], Random(0)
    for test, arms in tests.items():
        rates = [Bernoulli(arm.clicks / arm.impressions) for arm in arms.values()]
        random.shuffle(rates)  # reports often list the winner first, which a tie rule would favour
        try:
            worlds.append(World(rates, sum(arm.impressions for arm in arms.values()), delay))
        except SimulationError as error:
            raise SimulationError(f"{path}, test {quoted(test)}: {error}") from None
    return worlds


def _read_arms(table: Table) -> _Tests:
    table.require("arm", "impressions", "clicks")
    tests: _Tests = {}
    for row in table:
        test, name = table["test"].label(row), table["arm"].text(row)
        impressions, clicks = table["impressions"].count(row) or 0, table["clicks"].count(row) or 0
        if clicks > impressions:
            raise table.error(f"{clicks:,} clicks exceed {impressions:,} impressions")
        if impressions == 0:
            raise table.error("no impressions, so no click rate; remove the row")
        arms, loose = tests.setdefault(test, {}), " ".join(name.casefold().split())
        if loose in arms:
            raise table.error(f"test {quoted(test)} has arm {quoted(name)} twice; add them up")
        if is_summary(name) or _SUMMARY.fullmatch(name) or _SUMMARY.fullmatch(test):
            raise table.error("it looks like a summary; remove the row, or rename it")
        arms[loose] = _Arm(table.row, impressions, clicks)
    for arms in tests.values():
        _refuse_sum(table, list(arms.values()))
    return tests


def _refuse_sum(table: Table, arms: list[_Arm]) -> None:
    """Finds a row of totals under any name."""
    totals = sum(arm.impressions for arm in arms), sum(arm.clicks for arm in arms)
    for arm in arms:
        if len(arms) > 2 and arm.clicks and (2 * arm.impressions, 2 * arm.clicks) == totals:
            raise table.error("it is the sum of its test's other rows; remove it", arm.row)


def _read_visitors(table: Table) -> _Tests:
    try:
        table.require("arm", "reward")
    except TableError as error:
        other = "A file with a row for each arm needs impressions and clicks in place of reward."
        raise TableError(f"{error}\n{other}") from None
    tests: _Tests = {}
    test, name, reward = table["test"], table["arm"], table["reward"]
    reward.required = False  # an export leaves it empty where none came
    for row in table:
        arm = tests.setdefault(test.label(row), {}).setdefault(name.label(row), _Arm(table.row))
        if (value := reward.number(row) or 0) not in (0, 1):
            raise reward.error(f"must be 0 or 1, not {value:g}; `upperhand evaluate` takes amounts")
        arm.impressions += 1
        arm.clicks += int(value)
    return tests
