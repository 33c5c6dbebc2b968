"""What keeping every acknowledged call costs: `python -m benchmarks.durability`."""

import statistics
from contextlib import ExitStack

import click

from benchmarks import harness
from benchmarks.service import answers
from tests.support.redis_servers import RedisServer, replica_of
from tests.support.service import Service


def measure(service, experiment, connections, seconds):
    before = answers(service)
    run = harness.wrk(service.url, [("/select", {"experiment": experiment})], connections, seconds)
    given = answers(service) - before
    if run["errors"] or set(given) != {"policy"}:
        raise click.ClickException(f"{run['errors']} errors, or fallbacks among {given}")
    return run | {"rate": run["requests"] / run["seconds"]}


@click.command(help=__doc__)
@click.option("--seconds", default=2, show_default=True, help="For each case in each round.")
@click.option("--rounds", default=3, show_default=True, help="The table has their medians.")
def main(seconds, rounds):
    with ExitStack() as stack:
        bare, primary = (stack.enter_context(RedisServer()) for _ in range(2))
        stack.enter_context(replica_of(primary))
        urls = {"No persistence": bare.url, "`make run`": None, "A replica": primary.url}
        services = {name: stack.enter_context(Service(url)) for name, url in urls.items()}
        names = {name: harness.trained(service).name for name, service in services.items()}
        runs = {(name, connections): [] for connections in (64, 1) for name in services}
        for _ in range(rounds):
            for (name, connections), made in runs.items():
                made.append(measure(services[name], names[name], connections, seconds))
        hardware = harness.hardware(bare)

    def median(case, figure):
        return statistics.median(run[figure] for run in runs[case])

    rows = [
        [
            *case,
            f"{median(case, 'rate'):,.0f}",
            f"{median(case, 'rate') / median(('No persistence', case[1]), 'rate'):.2f}",
            *(f"{median(case, figure):.2f}" for figure in ("p50", "p99")),
        ]
        for case in runs
    ]
    header = ["Redis", "Connections", "Selects a second", "× no persistence", "p50 ms", "p99 ms"]
    click.echo(f"{harness.table(header, rows)}\n\n{hardware}")


if __name__ == "__main__":
    main()
