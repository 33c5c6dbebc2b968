"""How often the results are wrong under `contextual`, which gives arms to unlike visitors.

Run from the checkout: python -m benchmarks.winner_contexts [--runs 500]
"""

import argparse
from zlib import crc32

import numpy as np
from msgspec import structs

from benchmarks.winner_looks import candidates, errors, misses
from benchmarks.winner_runs import Run
from benchmarks.winner_worlds import World, kind
from upperhand.analysis.results import results
from upperhand.model.policy import Contextual, Rules
from upperhand.simulation.contextual_player import ContextualPlayer

WORLDS = {
    "Each arm is best for half, and they tie": World((kind((0.1, 0.2)), kind((0.5, 0.4)))),
    "The arm that richer visitors get is worse": World((kind((0.25, 0.05)), kind((0.4, 0.5)))),
    "Equal arms, unlike visitors": World((kind((0.05,) * 3), kind((0.3,) * 3))),
    "One arm is best for all": World((kind((0.05, 0.15)), kind((0.3, 0.4)))),
}

_REPLAY = """return function(arms, chances)
  local function choose(_, _, _, visitor) return arms[visitor], chances[visitor] end
  return { choose = choose, learn = function() end }
end"""


class ContextualRun(Run):
    """The policy is told each visitor's kind, beside a feature that is pure noise."""

    def __init__(self, world, seed):
        super().__init__(world, "contextual", seed)

    def _learner(self, engine, learner, visitors, luck, seed):
        """Plays the whole run here. The Lua loop then only replays its choices into periods."""
        world, kinds = self.world, visitors[:, 0].astype(int) - 1
        player = ContextualPlayer(Rules(Contextual(), 0, 1, 0, world.arms, floor=world.floor), seed)
        noise = np.random.default_rng(seed + 1).random(len(kinds))
        contexts = [
            {"kind": str(each), "noise": x} for each, x in zip(kinds, noise.tolist(), strict=True)
        ]
        made = []
        while (start := player.decisions) < len(kinds):
            numbers, arms, _ = choices = player.choose(contexts[start : start + 5 * player.block])
            paid = luck[numbers, 0] < self.values[kinds[numbers], arms - 1]
            player.learn(numbers, arms, paid + 0.0)
            player.train()
            made.append(choices)
        _, arms, chances = map(np.concatenate, zip(*made, strict=True))
        return engine.lua.execute(_REPLAY)(*map(engine.table, (arms.tolist(), chances.tolist())))


def study(world, runs, case=""):
    """Shares of runs, by the end: with each of a wrong arm, a missed difference, gain and
    personalisation lift; and that found personalising to pay, or a right winner."""
    found, first = [], crc32(f"{case} {world.floor}".encode())
    for seed in range(first, first + runs):
        run = ContextualRun(world, seed)
        said = results(run.evidence(run.looks))
        single = int(said.personalisation.best_single_arm)
        lift = np.mean(run.values[run.kind, run.arm] - run.values[run.kind, single])
        right = [str(arm) for arm, _ in candidates(run) if run.is_best(arm)]
        claims = said.verdict.code == "personalised", said.winner in right
        found.append(
            [*errors(run, run.looks)[:3], misses(said.personalisation.lift, lift), *claims]
        )
    return np.mean(found, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    runs = parser.parse_args().runs
    print("| Case | Floor | Wrong arm | difference | gain | lift | `personalised` | Right winner |")
    for case, world in WORLDS.items():
        for floor in (0, 0.1):
            shares = study(structs.replace(world, floor=floor), runs, case)
            print("|", case, "|", floor, *(f"| {100 * x:.1f}" for x in shares), "|", flush=True)


if __name__ == "__main__":
    main()
