"""The list of experiments."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any, get_args

from flask import Blueprint, Response, request

from upperhand.model.keys import Permission
from upperhand.model.reports import State, Summary
from upperhand.store.store import Store
from upperhand.web.access import allow, caller
from upperhand.web.dashboard.paging import Page, matches, search
from upperhand.web.dashboard.rendering import page

_PAGE_SIZE = 25
_ORDERS: dict[str, tuple[str, Callable[[Summary], Any]]] = {
    "name": ("Name", lambda each: _in_counting_order(each.name)),
    "latest": ("Latest traffic", lambda each: -_last_decision(each)),
    "decisions": ("Most decisions", lambda each: -each.decisions),
}


def add(routes: Blueprint, store: Store) -> None:
    @routes.get("/")
    @allow(Permission.READ, query=None, filters=True)
    def experiments() -> Response:
        everything = [each for each in store.summaries() if caller().reaches(each.name)]
        words, state = search(), request.args.get("state", "")
        order = request.args.get("sort", "")
        found = [each for each in everything if matches(words, f"{each.name} {each.policy}")]
        states = Counter(each.state for each in found)
        found = [each for each in found if state in ("", each.state)]
        found.sort(key=_ORDERS.get(order, _ORDERS["name"])[1])
        return page(
            "list",
            total=len(everything),
            shown=Page(found, _PAGE_SIZE),
            asked={"q": words, "state": state, "sort": order},
            states={name: f"{name.capitalize()} ({states[name]:,})" for name in get_args(State)},
            orders={name: label for name, (label, _) in _ORDERS.items()},
        )


def _in_counting_order(name: str) -> list[str | int]:
    """Puts test-2 before test-10."""
    return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", name.casefold())]


def _last_decision(summary: Summary) -> float:
    return summary.last_decision.timestamp() if summary.last_decision else 0
