"""`make bench`: every path beside the textbook service and an empty route, in turn, in one run."""

import itertools
import sys
import time
from collections import Counter

import click
from redis import Redis

from benchmarks import harness
from benchmarks.service_cases import cases, feature_cases
from tests.support.redis_servers import RedisServer
from tests.support.service import Service


def gunicorn(redis, *options, app="benchmarks.textbook:app"):
    command = [sys.executable, "-m", "gunicorn", "--no-control-socket", "-b", "127.0.0.1:{port}"]
    command += ["--pythonpath", str(harness.ROOT), *options, app]
    return Service(redis.url, command=command)


def answers(ours):
    """How many of each kind the service has given."""
    lines = ours.send("GET", "/metrics").body.decode().splitlines()
    kinds = [line.split('"') for line in lines if "_total{" in line and "experiment=" not in line]
    return Counter({kind: float(rest.split()[-1]) for _, kind, rest in kinds})


def measure(case, idle, redis, seconds):
    ours = case.server if case.counted else idle  # the baselines have no metrics
    requests = None if case.client else case.requests()
    harness.until_quiet()
    before, memory = answers(ours), redis.client.info("memory")["used_memory"]
    redis.client.config_resetstat()
    if case.client:
        run = case.client(case.server.url, case.requests, seconds)
    else:
        run = harness.wrk(case.server.url, requests, case.connections, seconds, case.key)
    done = run["requests"] * case.size
    # Before /metrics is read again, which runs a script for each experiment.
    scripts = redis.client.info("commandstats").get("cmdstat_evalsha", {"usec": 0})
    while (given := answers(ours) - before) != (time.sleep(0.2) or answers(ours) - before):
        pass  # calls in flight when wrk stopped
    if run["errors"] or (case.counted and (set(given) != {case.counted} or given.total() < done)):
        raise click.ClickException(f"{case.name}: {run['errors']} errors, answers {dict(given)}")
    served = given.total() or done
    grown = redis.client.info("memory")["used_memory"] - memory
    extra = {"redis": scripts["usec"] / served, "bytes": max(grown, 0) / served}
    case.runs.append(run | extra | {"rate": done / run["seconds"]})


def report(all_cases):
    textbook, lone, empty, plain = (case.median("rate") for case in all_cases[:4])
    header = "Path|A second|× textbook|× empty route|× our select|p50 ms|p99 ms|Redis µs|Bytes"
    rows = [
        [
            case.name,
            f"{(rate := case.median('rate')):,.0f}",
            f"{rate / (textbook if case.connections > 1 else lone):.2f}",
            *(f"{rate / other:.2f}" if case.connections > 1 else "" for other in (empty, plain)),
            *(f"{case.median(figure):.2f}" for figure in ("p50", "p99")),
            f"{case.median('redis'):.1f}",
            f"{case.median('bytes'):.0f}",
        ]
        for case in all_cases
    ]
    return harness.table(header.split("|"), rows)


@click.command(help=__doc__)
@click.option("--seconds", default=3, show_default=True, help="For each case in each round.")
@click.option("--rounds", default=3, show_default=True, help="The table has their medians.")
@click.option("--users", default=5_000_000, show_default=True, help="In the large experiment.")
@click.option("--only", multiple=True, default=[""], help="Cases with this in their name.")
def main(seconds, rounds, users, only):
    worker = ("-w2", "-k", "upperhand.web.worker.Worker")
    with (
        RedisServer() as redis,
        gunicorn(redis, "-w5") as textbook,
        gunicorn(redis, *worker) as empty,
        Service(redis.url, workers=2) as ours,
        Service(f"{redis.url}/1", workers=2) as featured,
    ):
        click.echo("Filling experiments", err=True)
        all_cases = list(cases(textbook, empty, ours, seconds, users, only))
        all_cases += feature_cases(featured, Redis(port=redis.port, db=1), only)
        for number, case in itertools.product(range(rounds), all_cases):
            measure(case, ours, redis, seconds)
            click.echo(f"{number + 1}/{rounds} {case.name}: {case.runs[-1]['rate']:,.0f}", err=True)
        stored = sum(each["decisions"] for each in ours.ok("GET", "/experiments")["experiments"])
        if stored != answers(ours)["policy"]:
            raise click.ClickException(f"{stored} decisions are stored, not all that were served")
        click.echo(f"{report(all_cases)}\n\n{harness.hardware(redis)}")


if __name__ == "__main__":
    main()
