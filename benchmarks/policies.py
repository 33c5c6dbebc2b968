"""Measures the policies' regret. Seeded, so the figures repeat on any machine.

Run from the checkout: python -m benchmarks.policies [PART...] [--upworthy FILE]
"""

import argparse
from collections import Counter
from functools import partial
from random import Random
from statistics import geometric_mean

from benchmarks import policy_problems as problems
from upperhand.model.policy import Auto, EpsilonGreedy, Rules, Thompson, Ucb1
from upperhand.simulation import Bernoulli, Player, World, simulate, simulate_each

TEXTBOOK = "thompson:times=false"  # Thompson sampling that counts a pending decision as the default
STRICT = "ucb1:strict=true"


def play(policies, world, runs=1, reward_range=None, **options):
    if isinstance(world, list):
        return simulate_each(world, policies)
    return simulate(world, policies, runs=runs, reward_range=reward_range, **options)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def regret(outcome):
    return f"{outcome.regret:,.1f} ± {outcome.regret_error:,.1f}"


def standard(upworthy):
    policies = ["uniform", "epsilon_greedy", STRICT, TEXTBOOK, "auto"]
    heading("Problem", *(f"`{policy}`" for policy in policies))
    for name, problem in problems.standard(upworthy).items():
        row(name, *map(regret, play(policies, *problem)))


def against_textbook(listed, _, also=()):
    heading("Problem", "Steps", "Textbook", *also, "`auto`", "Ratio", "p99 textbook", "p99 `auto`")
    ratios, tails = [], []
    for name, problem in listed().items():
        textbook, *_, auto = outcomes = play([TEXTBOOK, *also, "auto"], *problem)
        ratios.append(auto.regret / textbook.regret)
        tails.append(auto.regret_p99 / textbook.regret_p99)
        worst = (f"{each.regret_p99:,.0f}" for each in (textbook, auto))
        row(name, f"{auto.steps[0]:,.0f}", *map(regret, outcomes), f"{ratios[-1]:.2f}", *worst)
    print(f"\nGeometric mean {geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")
    print(f"p99: geometric mean {geometric_mean(tails):.2f}")


def ties(upworthy):
    heading("Problem", "Strict", "Default", "Ratio")
    for name, problem in (problems.standard(upworthy) | problems.suite()).items():
        strict, default = play([STRICT, "ucb1"], *problem)
        row(name, regret(strict), regret(default), f"{default.regret / strict.regret:.3f}")


def silent_share(policy, seed):
    """The share of decisions 5,001 to 20,000 that go to an arm that never reports."""
    player, random = Player(Rules(policy, 0, 1, 0, 4, sampled=True), seed), Random(f"judge {seed}")
    served = Counter()
    for step in range(20_000):
        choice = player.choose()
        served[choice.arm] += step >= 5000
        if choice.arm > 1 and random.random() < 0.1:
            player.learn(choice, float(random.random() < (0.55, 0.62, 0.58)[choice.arm - 2]))
    return served[1] / 15_000


def sampled(_):
    """The runs in which the best arm gets most of 20,000 decisions, with one in ten scored."""
    kinds = {
        "Scores ± 0.2": "normal:0.55/0.2,0.62/0.2,0.58/0.2",
        "Pass or fail": "bernoulli:0.55,0.62,0.58",
    }
    heading("Policy", *kinds, "Most for a silent arm, of 5 runs")
    for policy in (Ucb1(), Auto(), Thompson(), EpsilonGreedy()):
        worlds = (World(arms, 20_000, sampled=0.1) for arms in kinds.values())
        found = (play([policy.name], world, 200, (0, 1))[0].best_steps for world in worlds)
        silent = max(silent_share(policy, seed) for seed in range(5))
        row(f"`{policy.name}`", *(f"{(x > 10_000).mean():.1%}" for x in found), f"{silent:.1%}")


def features(_):
    rates = [0.08, 0.05, 0.04, 0.06]
    turned = [[Bernoulli(rates[(arm + by) % 4]) for arm in range(4)] for by in range(8)]
    heading("8 segments, 80,000 steps", "Segments", "Ignored", "8 experiments")
    for name, audiences in {
        "Best arms differ": turned,
        "All alike": [turned[0]] * 8,
        "Alike, at rates from 0.5 to 4 times": [
            [arm.scaled(by / 2) for arm in turned[0]] for by in range(1, 9)
        ],
        "One differs": [turned[0]] * 7 + [turned[2]],
    }.items():
        world = World(audiences[0], 80_000, segments=audiences[1:])
        apart = [
            play(["auto"], World(arms, 10_000), 100, seed=n)[0] for n, arms in enumerate(audiences)
        ]
        together = play(["auto", "auto:segments=false"], world, 60)
        row(name, *map(regret, together), f"{sum(each.regret for each in apart):,.1f}")

    lives = [0, 500, 2000, 5000, 20_000]
    heading("Half-life, steps", *(f"{life:,}" if life else "None" for life in lives))
    world = World("bernoulli:5%,10%,5%", 200_000, rotate=20_000)
    for policy in ("ucb1", "thompson", "auto"):
        outcomes = play([f"{policy}:half_life={life}" for life in lives], world, 10)
        row(f"`{policy}`", *map(regret, outcomes))

    heading("Policy", "Regret", "Runs with the 10% arm on top for most pages")
    world = World("bernoulli:8%,10%,5%", 50_000, slots=[1, 0.5, 0.25])
    for each in play(["ucb1", "thompson", "auto"], world, 100):
        row(f"`{each.policy}`", regret(each), f"{(each.best_steps > 25_000).sum()} of 100")


PARTS = {
    "standard": standard,
    "suite": partial(against_textbook, problems.suite),
    "cycles": partial(against_textbook, problems.cycles),
    "late": partial(against_textbook, problems.late, also=["thompson"]),
    "million": partial(against_textbook, problems.million),
    "ties": ties,
    "sampled": sampled,
    "features": features,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--upworthy", help="a CSV file of test, arm, impressions, clicks")
    arguments = parser.parse_args()
    for part in arguments.parts or PARTS:
        PARTS[part](arguments.upworthy)
