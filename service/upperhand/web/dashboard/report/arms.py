"""The table of arms: which are shown, in what order, and on what scale."""

from collections.abc import Callable
from math import inf
from typing import Any

from flask import request

from upperhand.model.results import ArmResult
from upperhand.web.dashboard.paging import Page, matches, search
from upperhand.web.dashboard.report.overview import Overview

_PAGE_SIZE = 20
_FEW = 8  # so many arms are taken in at a glance, and stay in declared order
ORDERS: dict[str, tuple[str, Callable[[ArmResult], Any]]] = {
    "result": ("Best first", lambda arm: (-_assured_gain(arm), -arm.pulls)),
    "traffic": ("Busiest first", lambda arm: -arm.pulls),
    "declared": ("Declared order", lambda arm: 0),
}


class ArmsTable:
    def __init__(self, overview: Overview) -> None:
        arms = overview.results.arms
        self.searchable = len(arms) > _FEW
        self.orders = {name: label for name, (label, _) in ORDERS.items()}
        self.words, self.order = search(), request.args.get("sort", "")
        if self.order not in ORDERS:
            self.order = "result" if self.searchable else "declared"
        # Among many, the leader and the control head every page and every search.
        first = overview.prominent if self.searchable else []
        rest = [arm for arm in arms if arm.name not in first and matches(self.words, arm.name)]
        self.page = Page(sorted(rest, key=ORDERS[self.order][1]), _PAGE_SIZE)
        self.rows = [*(overview.arms[name] for name in first), *self.page.items]

        # A barely served arm's interval would flatten the rest, so it may run off the edge.
        gaps = [arm.difference for arm in self.rows if arm.difference]
        reach = 4 * min((gap.high - gap.low for gap in gaps), default=0)
        low = min([0, *(max(gap.low, gap.estimate - reach) for gap in gaps)])
        high = max([0, *(min(gap.high, gap.estimate + reach) for gap in gaps)])
        self._scale: tuple[float, float] = (low, high) if low < high else (-1, 1)

    def x(self, difference: float) -> str:
        low, high = self._scale
        along = (difference - low) / (high - low)
        return f"{4 + 92 * min(max(along, -0.05), 1.05):.1f}%"


def _assured_gain(arm: ArmResult) -> float:
    """The low end of the interval, so that one lucky decision does not put an arm on top."""
    return arm.interval[0] if arm.interval else -inf
