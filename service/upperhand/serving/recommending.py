"""Fills in a catalog's commands: the worker chooses the items, and lua/recommend.lua logs them."""

from collections.abc import Sequence
from itertools import islice

from msgspec import Raw

from upperhand.model.calls import Rank, Select
from upperhand.model.errors import problem, quoted
from upperhand.model.filters import clauses_of
from upperhand.policies.arrays import Floats
from upperhand.policies.catalog.recommender import Query, Recommender
from upperhand.serving.command import NOTHING_LEFT, Command
from upperhand.store.catalog.replica import Replica
from upperhand.store.compiled import Compiled

_EXPOSURE_DIGITS = 4  # more would only lengthen what Redis has to parse


def recommend(
    compiled: Compiled, replica: Replica, asked: Sequence[tuple[Command, Select | Rank]]
) -> None:
    policy = compiled.definition.chosen_policy
    with replica.lock:
        recommender = replica.ready(compiled.definition, replica.now)
        contexts = [(policy.personalises and call.context) or {} for _, call in asked]
        for (command, call), taste in zip(asked, recommender.tastes(contexts), strict=True):
            if isinstance(call.preview, str):
                _show_named(recommender, command, call.preview)
            elif command.reason:
                rows = recommender.best(_query(command, call), taste)[: command.count]
                _show(command, call, recommender.items.ids[rows].tolist())
            else:
                at_random = command.held or policy.name == "uniform"
                _decide(recommender, command, call, None if at_random else taste)


def fallback_items(
    compiled: Compiled, replica: Replica, command: Command, call: Select | Rank, now: float
) -> list[tuple[str, Raw]]:
    """The best items as far as this worker last knew, among those whose payloads it holds."""
    with replica.lock:
        recommender = replica.ready(compiled.definition, max(now, replica.now))
        rows = recommender.best(_query(command, call), recommender.tastes([call.context or {}])[0])
        held = filter(None, map(replica.held, recommender.items.ids[rows].tolist()))
        return [*islice(held, command.count)]


def _query(command: Command, call: Select | Rank) -> Query:
    return Query(command.count, clauses_of(call.filter), call.exclude or (), call.eligible)


def _decide(
    recommender: Recommender, command: Command, call: Select | Rank, taste: Floats | None
) -> None:
    query = _query(command, call)
    slots = recommender.shuffle(query) if taste is None else recommender.rank(query, taste)
    if not slots.rows:
        return _show(command, call, [])
    command.chosen, command.chances = (
        recommender.items.ids[slots.rows].tolist(),
        slots.probabilities,
    )
    command.exposures = [round(exposure, _EXPOSURE_DIGITS) for exposure in slots.exposures]
    return None


def _show(command: Command, call: Select | Rank, items: list[int]) -> None:
    command.step, command.arms, command.digest = "show", items, None
    command.reason = command.reason or "policy"
    if not items and isinstance(call, Select):
        command.step, command.problem = "refuse", NOTHING_LEFT


def _show_named(recommender: Recommender, command: Command, name: str) -> None:
    items = recommender.items
    if (row := items.row_of_name.get(name)) is not None:
        command.step, command.arms, command.digest = "show", [int(items.ids[row])], None
    else:
        detail = f"`preview` is {quoted(name)}; it must be true or one of the catalog's items."
        command.step, command.problem = "refuse", problem("unknown_arm", detail)
