"""How often ten guardrails trip on equal arms, and how often one trips on a harmful arm.

Run from the checkout: python -m benchmarks.guardrails [--runs 500]
"""

import argparse
from dataclasses import replace
from functools import cache

import numpy as np

from benchmarks.winner import play
from benchmarks.winner_looks import by_look, candidates, ever_names
from benchmarks.winner_worlds import alike
from tests.analysis.build import cut, define
from upperhand.analysis.archive import EMPTY
from upperhand.analysis.comparer import Comparer
from upperhand.analysis.confidence import ALPHA
from upperhand.analysis.metrics import measure
from upperhand.model.evidence import PULLS, REWARDS, MetricCounts

METRICS = 10
SUMS = alike(2, price=80.0, skew=0.5, orders=2.5, max=5000)


@cache
def _guarded(policy):
    ways = ["lower", "higher"]
    metrics = [{"event": f"event-{n}", "guardrail": ways[n % 2]} for n in range(METRICS)]
    return define(["0", "1"], policy=policy, metrics=metrics, reward={"max": SUMS.max})


def with_metrics(run, harm, chance):
    """The first metric is complaints at 2%, times `harm` on the second arm. The next three are
    events among buyers, so they move with the reward. The rest have rates from 0.5% to 30%."""
    periods = run.evidence(run.looks).periods
    pulls, buyers = periods.counts[:, [PULLS, REWARDS]].astype(int).T
    events = [chance.binomial(pulls, np.where(periods.arm == 2, 0.02 * harm, 0.02))]
    events += [chance.binomial(buyers, rate) for rate in (0.2, 0.5, 1)]
    events += [chance.binomial(pulls, rate) for rate in np.geomspace(0.005, 0.3, METRICS - 4)]
    cells = np.arange(len(pulls))
    counts = [MetricCounts(cells, np.outer(each, [0.0, 1, 1, 1])) for each in events]
    return replace(periods, metrics=dict(enumerate(counts, 1)))


def ever_trips(policy, periods, metrics):
    """Whether any of `metrics` trips at any look. Looks that cannot are skipped."""
    experiment, close = _guarded(policy), np.zeros(len(periods.start), bool)
    for metric in metrics:
        z = by_look(experiment, periods.of_metric(metric))(0).z[2::3]
        close |= z * (-1) ** metric > np.sqrt(2 * np.log(METRICS / ALPHA))
    for look in 1 + np.flatnonzero(close)[::-1]:
        measured = measure(Comparer(experiment, EMPTY, cut(periods, 0, look), look))
        if any(measured[metric - 1].tripped.any() for metric in metrics):
            return True
    return False


def study(policy, runs):
    """The shares of runs with a false winner, a false trip, and a trip on doubled complaints."""
    chance, found = np.random.default_rng(0), []
    for run in play("guardrails", SUMS, policy, runs):
        false_trip = ever_trips(policy, with_metrics(run, 1, chance), range(1, METRICS + 1))
        caught = ever_trips(policy, with_metrics(run, 2, chance), [1])
        found.append((ever_names(run, candidates(run)), false_trip, caught))
    return np.mean(found, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--policy", action="append")
    options = parser.parse_args()
    print("| Policy | False winner | False trip | Doubled complaints caught |")
    for policy in options.policy or ("uniform", "ucb1", "auto"):
        print(
            "|",
            policy,
            *(f"| {share:.1%}" for share in study(policy, options.runs)),
            "|",
            flush=True,
        )


if __name__ == "__main__":
    main()
