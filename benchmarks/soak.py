"""Audits a long run of decisions, events and aliases under faults: `python -m benchmarks.soak`."""

import click

from benchmarks.harness import table
from tests.support.faults import NOTHING_WRONG, everything_at_once

BATCH = 100  # visitors, each with a decision in two experiments


@click.command(help=__doc__)
@click.option("--decisions", default=1_000_000, show_default=True)
@click.option("--between", default=4500, show_default=True, help="Decisions between two faults.")
@click.option("--seconds", default=300, show_default=True, help="After which it stops early.")
def main(decisions, between, seconds):
    crowd, audit = everything_at_once(decisions, between, BATCH, seconds)
    counts = [len(crowd.decisions), crowd.events, crowd.aliases, crowd.faults]
    header = ["Decisions", "Events", "Aliases", "Faults", "Retries", *audit]
    row = [f"{each:,}" for each in (*counts, crowd.setbacks.total(), *audit.values())]
    click.echo(table(header, [row]))
    if audit != NOTHING_WRONG:
        raise click.ClickException("The audit failed.")
    if len(crowd.decisions) < decisions:
        raise click.ClickException("Time ran out first. Give more --seconds.")


if __name__ == "__main__":
    main()
