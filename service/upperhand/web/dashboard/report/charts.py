"""Lays out the two charts as SVG paths, in a box of 100 by 100.

Each period is as wide as its share of the decisions, so a quiet one takes little room and the areas
in the traffic chart are true counts.
"""

from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate, pairwise
from math import ceil, floor, log10

import numpy as np

from upperhand.model.text import plural
from upperhand.web.dashboard.numbers import amount, percent
from upperhand.web.dashboard.report.overview import Overview

_TICKS = 4  # steps on an axis, roughly
_WARM_UP = 0.05  # the share of decisions whose means swing too widely to set the scale by


@dataclass(frozen=True)
class Series:
    label: str
    color: int
    role: str  # "leader", "control" or ""
    area: str
    line: str
    shares: list[str]  # by period, for the tooltip
    means: list[str]


class Charts:
    def __init__(self, overview: Overview) -> None:
        periods = [period for period in overview.results.periods if period.pulls]
        names, rate = overview.followed, overview.rate
        totals = np.array([period.pulls for period in periods], float)
        self._edges = [0, *accumulate((100 * totals / totals.sum()).tolist())]

        pulls, earned = np.zeros((2, len(names), len(periods)))
        for at, period in enumerate(periods):
            for arm in period.arms:
                if arm.name in overview.labels:
                    row = names.index(arm.name)
                    pulls[row, at], earned[row, at] = arm.pulls, arm.pulls * (arm.mean or 0)
        with np.errstate(invalid="ignore"):
            means = earned.cumsum(axis=1) / pulls.cumsum(axis=1)  # so far, so that thin arms show
        shares = np.vstack([pulls, totals - pulls.sum(axis=0)]) / totals
        floors = shares.cumsum(axis=0) - shares

        steady = means[:, np.array(self._edges[1:]) > 100 * _WARM_UP]
        ticks = _ticks(steady[np.isfinite(steady)].tolist() or [0])
        self._low, self._high = ticks[0], ticks[-1]
        step = ticks[1] - ticks[0]
        self.ticks = [amount(tick, rate, margin=4 * step) for tick in reversed(ticks)]

        roles = {overview.results.control: "control", overview.best: "leader"}
        self.series = [
            Series(
                overview.labels[name],
                overview.color(name),
                roles.get(name, ""),
                self._area(floors[row].tolist(), shares[row].tolist()),
                self._line(means[row].tolist()),
                [percent(share) for share in shares[row]],
                [amount(mean, rate) if mean == mean else "no data" for mean in means[row]],
            )
            for row, name in enumerate(names)
        ]
        if shares[-1].any():
            area = self._area(floors[-1].tolist(), shares[-1].tolist())
            self.series.append(
                Series("Other arms", 0, "", area, "", [*map(percent, shares[-1])], [])
            )

        middle = int(np.searchsorted(self._edges[1:], 50))
        self.times: list[datetime] = [periods[0].start, periods[middle].start, periods[-1].end]
        self.readings = {
            "ends": [round(edge, 2) for edge in self._edges[1:]],
            "starts": [period.start.isoformat(timespec="seconds") for period in periods],
            "decisions": [plural(period.pulls, "decision") for period in periods],
            "series": [
                {"label": s.label, "color": s.color, "shares": s.shares, "means": s.means}
                for s in self.series
            ],
        }

    def _area(self, floors: list[float], shares: list[float]) -> str:
        spans = [*zip(pairwise(self._edges), floors, shares, strict=True)]
        top = (f"V{100 * (1 - low - share):.2f}H{end:.2f}" for (_, end), low, share in spans)
        bottom = (f"V{100 * (1 - low):.2f}H{start:.2f}" for (start, _), low, _ in reversed(spans))
        return f"M0 100{''.join(top)}{''.join(bottom)}Z"

    def _line(self, means: list[float]) -> str:
        known = [(at, mean) for at, mean in enumerate(means) if mean == mean]
        if not known:
            return ""
        first, mean = known[0]
        points = [(self._edges[first], mean), *((self._edges[at + 1], y) for at, y in known)]
        height = 100 / (self._high - self._low)
        return "M" + "L".join(f"{x:.2f} {(self._high - y) * height:.2f}" for x, y in points)


def _ticks(values: list[float]) -> list[float]:
    """Round numbers that span `values`."""
    low, high = min(values), max(values)
    span = high - low or abs(high) or 1
    power = 10.0 ** floor(log10(span / _TICKS))
    step = next(size * power for size in (1, 2, 5, 10) if size * power >= span / _TICKS)
    first = floor(low / step)
    return [at * step for at in range(first, max(ceil(high / step), first + 1) + 1)]
