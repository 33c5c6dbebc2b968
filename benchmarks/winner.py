"""How often the results are wrong, and how often they find a real winner.

Run from the checkout: python -m benchmarks.winner [TABLE...] [--policy NAME]... [--runs 500]
"""

import argparse
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from zlib import crc32

import numpy as np

from benchmarks.winner_looks import candidates, claims, errors, ever_names
from benchmarks.winner_runs import POLICIES, Run
from benchmarks.winner_worlds import FEATURES, NO_BEST_ARM, TWO_SEGMENTS, generated, plain
from upperhand.analysis.results import results

POWER = [
    ((0.04, 0.05), 50_000, "ucb1", 0),
    ((0.04, 0.05), 50_000, "auto", 0.1),
    ((0.04, 0.06), 50_000, "auto", 0.1),
    ((0.04, 0.06), 50_000, "auto", 0),
    ((0.04, 0.06), 50_000, "thompson", 0.1),
    ((0.04,) * 9 + (0.06,), 100_000, "ucb1", 0),
    ((0.3, 0.5, 0.9), 5000, "ucb1", 0),
    ((0.1, 0.3), 2000, "ucb1", 0),
]
COVERAGE = {
    "1% and 2%": plain((0.01, 0.02), visitors=10_000),
    "30% and 50%": plain((0.3, 0.5), visitors=10_000),
    "Skewed revenue": plain((0.05, 0.07), 20.0, visitors=10_000, skew=1, max=10_000),
}


def play(case, world, policy, runs):
    """`world` is one, or makes one from a seed. Each case has seeds of its own."""
    first = crc32(f"{case} {policy}".encode())
    for seed in range(first, first + runs):
        yield Run(world(seed) if callable(world) else world, policy, seed)


def error_rates(case, world, policy, runs):
    """The share of runs with each of `Errors`.

    Intervals are read once a run: at the last look in half of them, and else at a random one.
    """
    chance, found = np.random.default_rng(0), []
    for run in play(case, world, policy, runs):
        found.append(errors(run, min(chance.integers(2 * run.looks) + 1, run.looks)))
    return np.mean(found, axis=0)


def power(rates, visitors, policy, floor, runs):
    """The shares of runs that ever name the best arm, name it at the end, and name another."""
    world, best = plain(rates, visitors=visitors, floor=floor), {(int(np.argmax(rates)), None)}
    found = []
    for run in play(world, world, policy, runs):
        at_the_end = bool(claims(run, run.looks) & best)
        ever = at_the_end or ever_names(run, best)
        found.append((ever, at_the_end, ever_names(run, candidates(run) - best)))
    return np.mean(found, axis=0)


def segments_found(runs):
    """The share of runs that end in `segments_differ` with both right winners."""
    ends = (results(run.evidence(run.looks)) for run in play("", TWO_SEGMENTS, "ucb1", runs))
    said = [(end.verdict.code, *(each.winner for each in end.segments)) for end in ends]
    return said.count(("segments_differ", "1", "0")) / runs


def coverage(world, policy, runs):
    """The shares of intervals, for means and for the difference, that hold at every look."""
    means, differences = [], []
    for run in play(world, world, policy, runs):
        looks, truth = (
            [results(run.evidence(at + 1)).arms for at in range(run.looks)],
            run.values[0],
        )
        for arm, mean in enumerate(truth):
            intervals = [arms[arm].interval for arms in looks if arms[arm].interval]
            means.append(all(low <= mean <= high for low, high in intervals))
        gaps = [arms[1].difference for arms in looks if arms[1].difference]
        differences.append(all(gap.low <= truth[1] - truth[0] <= gap.high for gap in gaps))
    return np.mean(means), np.mean(differences)


def _percents(shares):
    return " / ".join(f"{100 * share:.1f}" for share in shares)


def _error_table(worlds, pool, policies, runs, cases):
    """Each cell is wrong arm / difference / gain / lift."""
    yield ["Case", *policies]
    for case in filter(cases.search, worlds):
        jobs = [pool.submit(error_rates, case, worlds[case], policy, runs) for policy in policies]
        yield [case, *(_percents(job.result()) for job in jobs)]


def _power_table(pool, policies, runs, cases):
    yield ["Rates", "Visitors", "Policy", "Floor", "Found / named at the end / wrong arm"]
    chosen = [case for case in POWER if case[2] in policies and cases.search(str(case))]
    for case, job in [(case, pool.submit(power, *case, runs)) for case in chosen]:
        yield [*map(str, case), _percents(job.result())]
    if "ucb1" in policies and cases.search("Two segments"):
        yield ["Two segments", "60000", "ucb1", "0", _percents([segments_found(runs)])]


def _coverage_table(pool, policies, runs, cases):
    policies = [policy for policy in ("ucb1", "auto") if policy in policies]
    yield ["Case", *policies]
    for case in filter(cases.search, COVERAGE):
        jobs = [pool.submit(coverage, COVERAGE[case], policy, runs) for policy in policies]
        yield [case, *(_percents(job.result()) for job in jobs)]


TABLES = {
    "two": partial(_error_table, {case: world(2) for case, world in NO_BEST_ARM.items()}),
    "ten": partial(_error_table, {case: world(10) for case, world in NO_BEST_ARM.items()}),
    "generated": partial(_error_table, {case: partial(generated, case) for case in FEATURES}),
    "power": _power_table,
    "coverage": _coverage_table,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--policy", action="append", choices=POLICIES)
    parser.add_argument("--case", type=re.compile, default="", help="only rows that match this")
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--jobs", type=int, help="processes; one a core unless given")
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs) as pool:
        for name in options.tables or TABLES:
            for row in TABLES[name](pool, options.policy or POLICIES, options.runs, options.case):
                print("|", " | ".join(row), "|", flush=True)
            print()


if __name__ == "__main__":
    main()
