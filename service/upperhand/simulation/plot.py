"""Draws what the simulator found."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from upperhand.simulation.outcome import Curves, Outcome

_ARMS_DRAWN = 8  # the rest share one band
_ARM_COLOURS = [
    "#4477aa",
    "#66ccee",
    "#228833",
    "#ccbb44",
    "#ee6677",
    "#aa3377",
    "#332288",
    "#ee7733",
]
_COLUMNS = 3


def plot(
    outcomes: Sequence[Outcome], path: str | Path, title: str = "", names: Sequence[str] = ()
) -> None:
    """Reward, regret and each arm's share. A replay has no common steps, and gets regret a test."""
    drawn = [(outcome.policy, outcome.curves) for outcome in outcomes if outcome.curves]
    rows = -(-len(drawn) // _COLUMNS)
    figure = Figure(figsize=(11, 4 + 2.8 * rows), layout="constrained")
    figure.suptitle(title, parse_math=False, wrap=True)
    if drawn:
        grid = figure.add_gridspec(2, 1, height_ratios=[4, 2.8 * rows])
        top, bottom = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
        _draw_lines(top.add_subplot(1, 2, 1), top.add_subplot(1, 2, 2), drawn)
        used = np.sum([curves.shares.sum(axis=0) for _, curves in drawn], axis=0)
        arms = sorted(np.argsort(-used, kind="stable")[:_ARMS_DRAWN].tolist())
        for place, (policy, curves) in enumerate(drawn, 1):
            axes = bottom.add_subplot(rows, min(len(drawn), _COLUMNS), place)
            _draw_shares(axes, policy, curves, arms, names)
        bottom.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    else:
        _draw_tests(figure.subplots(), outcomes)
    figure.savefig(path, dpi=100)


def _dress(axes: Axes, title: str, across: str = "step") -> None:
    axes.set_title(title, fontsize=11)
    axes.set_xlabel(across)
    axes.margins(x=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.spines[["top", "right"]].set_visible(False)


def _draw_lines(reward: Axes, regret: Axes, drawn: list[tuple[str, Curves]]) -> None:
    for policy, curves in drawn:
        reward.plot(curves.steps, curves.reward, linewidth=1.2)
        regret.plot(curves.steps, curves.regret, label=policy)
    _dress(reward, "Average reward a step")
    _dress(regret, "Cumulative regret (lower is better)")
    regret.legend(frameon=False)


def _draw_shares(
    axes: Axes, policy: str, curves: Curves, arms: list[int], names: Sequence[str]
) -> None:
    bands = [curves.shares[:, arm] for arm in arms]
    # A dollar sign would start a formula.
    labels = [f"arm {names[arm][:30] if names else arm + 1}".replace("$", r"\$") for arm in arms]
    if curves.shares.shape[1] > len(arms):
        bands, labels = [*bands, 1 - np.sum(bands, axis=0)], [*labels, "others"]
    axes.stackplot(curves.steps, bands, labels=labels, colors=[*_ARM_COLOURS, "#bbbbbb"])
    _dress(axes, f"Traffic under {policy}")
    axes.set_ylim(0, 1)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _draw_tests(axes: Axes, outcomes: Sequence[Outcome]) -> None:
    for outcome in outcomes:
        axes.ecdf(outcome.regrets, label=f"{outcome.policy} (mean {outcome.regret:,.1f})")
    _dress(axes, "Share of tests that lose at most this much", "clicks lost")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False, loc="lower right")
