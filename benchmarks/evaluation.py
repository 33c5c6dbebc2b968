"""Measures `upperhand evaluate`: python -m benchmarks.evaluation {coverage,labelled,speed}."""

import os
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from tests.support.logs import ARMS, WORLDS, draw, favouring
from upperhand.cli.terminal import say_table
from upperhand.evaluation import Log, evaluate
from upperhand.evaluation.log import Contexts
from upperhand.simulation import World, simulate
from upperhand.simulation.labelled import read_labelled, simulate_labelled

ROWS = 4000
# The same worlds as a policy without context sees them, and the rows that one step makes.
SIMULATED = {
    "context": (World("bernoulli:0.36,0.40,0.44", ROWS), 1),
    "drift": (World("bernoulli:0.04,0.06,0.09", ROWS, drift=3), 1),
    "rankings": (World("bernoulli:0.3,0.2,0.1", ROWS // 2, slots=[1, 0.5]), 2),
}


@click.group()
def main():
    pass


@main.command()
@click.option("--runs", default=300)
@click.option("--seed", default=10_000, help="The first run's. Lower ones were used in design.")
def coverage(runs, seed):
    """How often intervals hold the truth, and the error beside plain inverse weighting's."""
    table = []
    for name, make in WORLDS.items():
        learning = {}
        if name in SIMULATED:
            world, rows = SIMULATED[name]
            learning["auto"] = simulate(world, ["auto"], runs=runs)[0].mean_reward / rows
        found = defaultdict(list)
        for run in range(seed, seed + runs):
            log, truths = make(np.random.default_rng(run), ROWS)
            for value in evaluate(log, ["uniform", *learning], ARMS, seed=run).policies:
                truth, (low, high) = (truths | learning)[value.policy], value.interval
                errors = value.mean_reward - truth, value.inverse_weighted - truth
                found[value.policy].append([low <= truth <= high, *np.square(errors)])
        for policy, rows in found.items():
            held, robust, plain = np.mean(rows, axis=0)
            table.append([name, policy, f"{held:.1%}", f"{robust**0.5:.4f}", f"{plain**0.5:.4f}"])
    say_table(["world", "policy", "held", "error", "plain error"], table, left=2)


@main.command()
@click.argument("files", nargs=-1, type=Path)
@click.option("--seed", default=2)
def labelled(files, seed):
    """An even split's log on each labelled table, beside what the simulator finds."""
    policies, rows = ["contextual", "auto", "uniform"], []
    for path in files:
        table = read_labelled(path)
        visits, size = table.visits(seed), len(table.arms)
        steps = np.arange(len(visits.contexts))
        arm = np.random.default_rng(seed).integers(size, size=len(steps))
        reward, chance = visits.rewards(steps, arm + 1), np.full(len(arm), 1 / size)
        log = Log.of(table.arms, arm, reward, chance, contexts=Contexts(visits.contexts))
        simulated = simulate_labelled(table, policies[:1], seed=seed)
        simulated += simulate_labelled(table, policies[1:], seed=seed, runs=10)
        for outcome, value in zip(simulated, evaluate(log, policies).policies, strict=True):
            figures = outcome.mean_reward, value.mean_reward, *value.interval
            rows.append([path.name, value.policy, *(f"{each:.3f}" for each in figures)])
    say_table(["table", "policy", "simulated", "estimate", "low", "high"], rows, left=2)


@main.command()
@click.option("--rows", default=1_000_000)
def speed(rows):
    """The whole command on a CSV file with times, for three fixed arms and `auto`."""
    rng = np.random.default_rng(0)
    arm, probability = draw(rng, favouring(rng.integers(3, size=rows)))
    reward = 1 * (rng.random(rows) < 0.04 + 0.005 * arm)
    times = np.datetime64("2027-01-01T00:00:00") + np.arange(rows)
    with TemporaryDirectory() as folder:
        with (path := Path(folder, "log.csv")).open("w") as file:
            file.write("time,arm,reward,probability\n")
            for row in zip(times, arm, reward, probability, strict=True):
                file.write(f"{row[0]}Z,{ARMS[row[1]]},{row[2]},{row[3]:.4f}\n")
        wanted = ["--policy=auto", *(f"--always={name}" for name in ARMS)]
        started = time.monotonic()
        command = subprocess.Popen([sys.executable, "-m", "upperhand", "evaluate", path, *wanted])
        _, _, used = os.wait4(command.pid, 0)
    print(
        f"\n{rows:,} rows: {time.monotonic() - started:.1f} s, "
        f"{used.ru_utime + used.ru_stime:.1f} s of CPU, {used.ru_maxrss / 1024:.0f} MB"
    )


if __name__ == "__main__":
    main()
