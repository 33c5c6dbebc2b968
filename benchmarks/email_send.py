"""An email send over HTTP: a test wave, its opens, then the rest at once.

Run from the checkout: python -m benchmarks.email_send [--runs 3] [--policy auto]
"""

from collections import Counter
from random import Random

import click

from tests.support.api import HttpApi
from tests.support.service import Service

OPEN_RATES = {"A": 0.20, "B": 0.22, "C": 0.25, "D": 0.18}
FIRST, REST, BATCH = 20_000, 180_000, 1000


def send(experiment, size):
    return [each for _ in range(size // BATCH) for each in experiment.selects(BATCH)]


@click.command()
@click.option("--runs", default=3)
@click.option("--policy", default="auto")
def main(runs, policy):
    with Service(workers=1) as service:
        for seed in range(runs):
            experiment = HttpApi(service.url, keep_alive=True).create(OPEN_RATES, policy=policy)
            random, first = Random(seed), send(experiment, FIRST)
            opened = [each for each in first if random.random() < OPEN_RATES[each["arm"]]]
            for start in range(0, len(opened), BATCH):
                experiment.rewards(opened[start : start + BATCH])
            served = Counter(each["arm"] for each in send(experiment, REST))
            print(f"The best subject line got {served['C'] / REST:.1%} of the second wave")


if __name__ == "__main__":
    main()
