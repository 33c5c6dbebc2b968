"""Whether `chance_best` is calibrated, and how soon policies prove a winner.

Run from the checkout: python -m benchmarks.best_guess [--replay upworthy.csv] [--runs 100]
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.winner import play
from benchmarks.winner_looks import candidates, claims, close_looks
from benchmarks.winner_runs import Run
from benchmarks.winner_worlds import plain
from upperhand.analysis.results import results

BANDS = (0, 0.5, 0.6, 0.7, 0.8, 0.9, 1.001)
TEN_ARMS = plain(np.linspace(0.02, 0.06, 10), visitors=2_000_000)


def replayed(path):
    """A world for each test, with its own rates and length."""
    tests = defaultdict(list)
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            tests[row["test"]].append((int(row["impressions"]), int(row["clicks"])))
    for arms in tests.values():
        impressions, clicks = np.array(arms).T
        yield plain(clicks / impressions, visitors=int(impressions.sum()))


def calibration(worlds, policy):
    """For each band of the leader's chance: the looks, the chance, and how often it was best."""
    said = []
    for seed, world in enumerate(worlds):
        run = Run(world, policy, seed)
        for look in (-(-run.looks // 4), run.looks):
            found, rates = results(run.evidence(look)), run.values[0]
            leader = int(found.leader)
            said.append((found.arms[leader].chance_best, rates[leader] == rates.max()))
    chance, best = np.array(said).T
    band = np.digitize(chance, BANDS) - 1
    return [
        (sum(band == at), chance[band == at].mean(), best[band == at].mean()) for at in range(6)
    ]


def visitors_needed(world, policy, runs):
    """By run, the visitors until a winner is first named; and how many of those were wrong."""
    needed, wrong = [], 0
    for run in play("sooner", world, policy, runs):
        named = ((look, claims(run, look)) for look in close_looks(run, candidates(run)))
        look, arms = next((each for each in named if each[1]), (None, set()))
        needed.append(np.searchsorted(run.period, look) if look else np.inf)
        wrong += any(not run.is_best(*arm) for arm in arms)
    return np.array(needed), wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replay", help="a CSV with test, arm, impressions and clicks")
    parser.add_argument("--policy", action="append")
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()
    if options.replay:
        for policy in options.policy or ("ucb1", "auto"):
            for looks, chance, best in calibration(replayed(options.replay), policy):
                print(f"| {policy} | {looks} | {chance:.1%} | {best:.1%} |", flush=True)
        return
    for policy in options.policy or ("top_two", "uniform"):
        needed, wrong = visitors_needed(TEN_ARMS, policy, options.runs)
        quartiles = np.quantile(needed, [0.25, 0.5, 0.75], method="nearest")
        print(f"| {policy} | {quartiles} | {wrong} wrong of {options.runs} |", flush=True)


if __name__ == "__main__":
    main()
