"""Draws an evaluation."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from upperhand.evaluation.report import Evaluation

_LABEL_LENGTH = 32
_LINES = 10  # as many as there are colours


def plot(evaluation: Evaluation, path: str | Path, title: str = "") -> None:
    """Each policy's mean reward with its interval, and how that mean built up along the log."""
    values, logged = evaluation.policies, evaluation.logged
    figure = Figure(figsize=(11, min(max(3.8, 1.5 + 0.3 * len(values)), 40)), layout="constrained")
    figure.suptitle(title, parse_math=False, wrap=True)
    means, curves = figure.subplots(1, 2)
    means.axvline(logged.mean_reward, color="grey", linestyle="--", label="as logged")
    for at, value in enumerate(values):
        if value.interval is None or value.mean_reward is None:
            place = means.get_yaxis_transform()
            means.text(0.02, at, "the log cannot say", transform=place, color="grey", va="center")
            continue
        colour = f"C{at}" if at < _LINES else "grey"
        means.hlines(at, *value.interval, color=colour, linewidth=2)
        means.plot(value.mean_reward, at, "o", color=colour)
        rows = np.linspace(0, logged.rows, len(value.curve) + 1)[1:]
        curves.plot(rows, value.curve, color=colour, linewidth=1.5 if at < _LINES else 0.3)
    labels = [_short(value.policy) for value in values]
    means.set_yticks(range(len(values)), labels, parse_math=False)
    means.set_ylim(len(values) - 0.5, -0.9)
    means.set_title("Mean reward, with its 95% interval", fontsize=11)
    means.legend(frameon=False, loc="upper right")
    curves.set_title("Mean reward so far", fontsize=11)
    curves.set(xlabel="rows", xlim=(0, logged.rows))
    curves.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 2.5, 5, 10]))
    curves.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    for axes in (means, curves):
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def _short(label: str) -> str:
    return label if len(label) <= _LABEL_LENGTH else label[: _LABEL_LENGTH - 1] + "…"
