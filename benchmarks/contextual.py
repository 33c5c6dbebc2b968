"""The regret of `contextual`: on labelled tables beside its rivals, and where features are noise.

python -m benchmarks.contextual tables FILE... [--rates] [--delay STEPS] [--rivals]
python -m benchmarks.contextual noise [--runs N] [--steps N]
"""

from pathlib import Path

import click
import numpy as np

from benchmarks import contextual_rivals as rivals
from upperhand.model.policy import Auto, Contextual, Rules
from upperhand.simulation.labelled import Visits, play, read_labelled

RATES, RATE_STEPS = (0.02, 0.08), 100_000
NOISE_FEATURES = 20


@click.group()
def main():
    pass


@main.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--rates", is_flag=True, help="100,000 draws at 2% and 8%, not one pass.")
@click.option("--delay", default=0)
@click.option("--seed", default=0)
@click.option("--rivals", "with_rivals", is_flag=True, help="Each at its best of several settings.")
def tables(files, rates, delay, seed, with_rivals):
    ratios = []
    for path in files:
        table = read_labelled(path)
        visits = table.visits(seed, RATES if rates else None, RATE_STEPS)
        rules = Rules(Contextual(), 0, 1, 0, len(table.arms))
        ours = visits.regrets(play(visits, rules, delay, seed)).sum()
        line = f"{path.name:20} contextual {ours:6,.0f}"
        if with_rivals:
            settings = rivals.VW_FOR_RARE_REWARDS if rates else rivals.VW_FOR_SURE_REWARDS
            vw = _least(visits, rivals.play_vw, settings, delay, seed)
            linucb = _least(visits, rivals.play_linucb, rivals.LINUCB_BONUSES, delay, seed)
            line += f"  Vowpal Wabbit {vw:6,.0f}  LinUCB {linucb:6,.0f}"
            ratios.append(ours / vw)
        click.echo(line)
    if ratios:
        click.echo(f"{np.exp(np.log(ratios).mean()):.2f} of Vowpal Wabbit, in geometric mean")


def _least(visits, play_rival, settings, delay, seed):
    return min(visits.regrets(play_rival(visits, each, delay, seed)).sum() for each in settings)


@main.command()
@click.option("--arms", "counts", multiple=True, default=[2, 5, 10])
@click.option("--runs", default=100)
@click.option("--steps", default=20_000)
def noise(counts, runs, steps):
    """Arms from 3% to 5%. A run is locked if nine tenths of its last quarter went to one arm that
    is over half a point behind."""
    for count in counts:
        rates = np.linspace(0.03, 0.05, count)
        regrets, locked = {Contextual(): [], Auto(): []}, {Contextual(): 0, Auto(): 0}
        for seed in range(runs):
            random = np.random.default_rng(seed)
            rows = random.normal(size=(steps, NOISE_FEATURES)).tolist()
            names = [f"f{at}" for at in range(NOISE_FEATURES)]
            contexts = [dict(zip(names, row, strict=True)) for row in rows]
            shuffled = random.permutation(rates)
            visits = Visits(contexts, np.zeros(steps, int), shuffled[None], random.random(steps))
            for policy, lost in regrets.items():
                arms = play(visits, Rules(policy, 0, 1, 0, count), seed=seed)
                lost.append(visits.regrets(arms).sum())
                shares = np.bincount(arms[-steps // 4 :] - 1, minlength=count) / (steps // 4)
                locked[policy] += bool((shares[shuffled < 0.0449] > 0.9).any())
        for policy, lost in regrets.items():
            click.echo(
                f"{count:2} arms  {policy.name:10}  regret {np.mean(lost):5.1f} ± "
                f"{np.std(lost) / np.sqrt(runs):.1f}  worst {max(lost):4.0f}  "
                f"locked in {locked[policy]} of {runs}"
            )


if __name__ == "__main__":
    main()
