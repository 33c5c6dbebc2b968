"""Draws a load run: where the traffic went, and what learning cost."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from upperhand.loadtest.driver import gaps
from upperhand.loadtest.visitors import LoadPlan
from upperhand.policies.arrays import Floats

_NAMED = 8  # the rest of the arms share one band


def plot(plan: LoadPlan, pulls: Floats, path: Path) -> None:
    """`pulls` is by stage and arm."""
    pulls = pulls[pulls.any(axis=1)]
    sizes, lost = pulls.sum(axis=1), gaps(plan)
    seen = np.r_[0, sizes.cumsum()]
    figure = Figure(figsize=(11, 4.4), layout="constrained")
    traffic, regret = figure.subplots(1, 2)

    order, shares = np.argsort(-pulls.sum(axis=0), kind="stable"), pulls.T / sizes
    bands = {f"{plan.names[x]} (mean {plan.arms[x].mean:.3g})": shares[x] for x in order[:_NAMED]}
    if len(order) > _NAMED:
        bands[f"{len(order) - _NAMED} more"] = shares[order[_NAMED:]].sum(axis=0)
    steps = [np.r_[band[:1], band] for band in bands.values()]
    traffic.stackplot(seen, steps, labels=list(bands), step="pre", linewidth=0)
    traffic.set(title="Share of traffic", ylim=(0, 1))
    traffic.yaxis.set_major_formatter(PercentFormatter(1))
    traffic.legend(loc="lower right", reverse=True)

    regret.plot(seen, np.r_[0, (pulls @ lost).cumsum()], label=plan.policy)
    regret.plot(seen, seen * lost.mean(), "--", color="grey", label="even split")
    regret.set(title="Regret: reward lost against the best arm", ylim=(0, None))
    regret.legend(loc="upper left")
    for axes in (traffic, regret):
        axes.set(xlabel="New visitors", xlim=(0, seen[-1]))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    figure.savefig(path, dpi=120)
