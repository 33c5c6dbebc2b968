"""Draws how close catalog runs came to the best possible."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from upperhand.policies.arrays import Floats
from upperhand.simulation.catalog import CatalogRun

_POINTS = 50


def plot(runs: Mapping[str, CatalogRun], path: Path, title: str) -> None:
    """`runs` is by policy, all on one world."""
    first = next(iter(runs.values()))
    ends = np.unique(np.linspace(0, len(first.best), _POINTS + 1).astype(int))

    def share(clicks: Floats) -> Floats:
        return np.add.reduceat(clicks, ends[:-1]) / np.add.reduceat(first.best, ends[:-1])

    figure = Figure(figsize=(9, 4.4), layout="constrained")
    axes = figure.subplots()
    for policy, run in runs.items():
        axes.plot(ends[1:], share(run.earned), label=policy)
    axes.plot(ends[1:], share(first.fixed), "--", color="black", label="best fixed list")
    axes.plot(ends[1:], share(first.random), ":", color="grey", label="random order")
    axes.set(title=title, xlabel="Pages", ylabel="Share of the best possible clicks")
    axes.set(xlim=(0, ends[-1]), ylim=(0, 1.02))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside right upper")
    figure.savefig(path, dpi=120)
