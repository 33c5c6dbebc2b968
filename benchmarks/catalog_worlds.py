"""What a catalog earns in simulated worlds. Every figure is seeded.

python -m benchmarks.catalog_worlds [WORLD]... [--runs 5] [--seed 100]
"""

import click
import numpy as np

from benchmarks import harness
from upperhand.simulation import Bernoulli, World, simulate
from upperhand.simulation.catalog import play_catalog
from upperhand.simulation.catalog_world import CatalogWorld, Inventory

WORLDS = {
    "topics": CatalogWorld(),
    "turnover": CatalogWorld(replace_every=2000),
    "unnamed": CatalogWorld(named=False),
    "late": CatalogWorld(delay=2000),
    "large": CatalogWorld(items=100_000),
    "plain": CatalogWorld(items=200, topics=0),
}


def auto_share(world, seed):
    """The same items as listed arms under `auto`, which needs a world without topics."""
    inventory = Inventory(world, seed)
    rates = [float(inventory.chances(0, [item])[0]) for item in inventory.live]
    listed = World([*map(Bernoulli, rates)], steps=world.pages, slots=world.slots)
    (outcome,) = simulate(listed, ["auto"], runs=1, seed=seed)
    return 1 - outcome.regret / (world.pages * inventory.baselines(0)[0])


def spread(values, form):
    return f"{np.mean(values):{form}} ({min(values):{form}} to {max(values):{form}})"


@click.command(help=__doc__)
@click.argument("worlds", nargs=-1, type=click.Choice(WORLDS))
@click.option("--runs", default=5)
@click.option("--seed", default=100, help="The constants were tuned on seeds below 100.")
def main(worlds, runs, seed):
    rows, seeds = [], range(seed, seed + runs)
    for name in worlds or WORLDS:
        world = WORLDS[name]
        played = [play_catalog(world, seed=each) for each in seeds]
        random = np.mean([run.random.sum() / run.best.sum() for run in played])
        auto = "" if world.topics else spread([auto_share(world, each) for each in seeds], ".1%")
        shares = spread([run.share_of_best for run in played], ".1%")
        gains = spread([run.late_gain_over_fixed for run in played], ".2f")
        rows.append([name, shares, gains, f"{random:.0%}", auto])
        click.echo(rows[-1], err=True)
    header = ["World", "Share of the best", "Last quarter over a fixed list", "Random", "`auto`"]
    print(harness.table(header, rows))


if __name__ == "__main__":
    main()
