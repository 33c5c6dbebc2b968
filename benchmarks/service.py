"""`make bench`: every path beside the textbook service and an empty route, in turn, in one run."""

import itertools
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import click

from benchmarks import harness
from tests.support.api import HttpApi
from tests.support.redis_servers import RedisServer
from tests.support.service import Service

MOST = {1: 25_000, 100: 500_000}  # decisions a second that a list of unique requests allows for


@dataclass
class Case:
    name: str
    server: HttpApi
    requests: Callable[[], list] | None = None  # None for the Python client
    size: int = 1  # decisions or rewards a request
    connections: int = 64
    counted: str = "policy"  # what every answer must be
    runs: list = field(default_factory=list)

    def median(self, figure):
        return statistics.median(run[figure] for run in self.runs)


def gunicorn(redis, *options, app="benchmarks.textbook:app"):
    command = [sys.executable, "-m", "gunicorn", "--no-control-socket", "-b", "127.0.0.1:{port}"]
    command += ["--pythonpath", str(harness.ROOT), *options, app]
    return Service(redis.url, command=command)


def cases(textbook, empty, ours, seconds, users, wanted):
    """Yields cases, making an experiment only if its case is wanted."""
    visitors = (f"v{n:015}" for n in itertools.count())
    plain = harness.trained(ours)

    def calls(path, item, size=1, unique=False):
        def make():
            count = MOST[size] * seconds // size if unique else 1
            if size == 1:
                return [(path, item()) for _ in range(count)]
            return [(path, {"requests": [item() for _ in range(size)]}) for _ in range(count)]

        return make

    def anonymous(experiment, size=1):
        return calls(
            "/select" + "/batch" * (size > 1), lambda: {"experiment": experiment.name}, size
        )

    def sticky(experiment, size=1):
        path = "/select" + "/batch" * (size > 1)
        return calls(
            path, lambda: {"experiment": experiment.name, "user_id": next(visitors)}, size, True
        )

    def rewards(size):
        experiment = harness.trained(ours)
        made = (each for _ in itertools.count() for each in experiment.selects(1000))
        item = lambda: {"decision_id": next(made)["decision_id"], "reward": 1}  # noqa: E731
        return calls("/reward" + "/batch" * (size > 1), item, size, True)

    def by_user(path, label):
        """Each request is a new event of one of 10,000 users."""
        experiment = harness.trained(ours, reward={"event": label, "max": 1e6})
        harness.add_users(experiment, 10_000)
        named = {"experiment": experiment.name} if path == "/reward" else {"event": label}
        amount, events = "reward" if path == "/reward" else "value", itertools.count()

        def item():
            event = next(events)
            return {"user_id": f"{event % 10_000:016}", "event_id": event, amount: 1, **named}

        return calls(path, item, unique=True)

    def returning():
        experiment = harness.trained(ours)
        harness.add_users(experiment, 10_000)
        known = [{"experiment": experiment.name, "user_id": f"{n:016}"} for n in range(10_000)]
        return lambda: [("/select", body) for body in known]

    def crowded():
        experiment = harness.trained(ours)
        harness.add_users(experiment, users)
        return sticky(experiment)

    def many():
        names = [harness.trained(ours, visitors=100).name for _ in range(1000)]
        return lambda: [("/select", {"experiment": name}) for name in names]

    def ranks():
        name = harness.trained(ours, arms=10).name
        return calls("/rank", lambda: {"experiment": name, "count": 3})

    def ofrep():
        path = f"/ofrep/v1/evaluate/flags/{harness.trained(ours).name}"
        return calls(path, lambda: {"context": {"targetingKey": next(visitors)}}, unique=True)

    def policy(name, arms=3):
        return lambda: anonymous(harness.trained(ours, arms, policy=name))

    yield Case("Textbook select", textbook, anonymous(plain), counted="")
    yield Case("Textbook select, 1 connection", textbook, anonymous(plain), 1, 1, counted="")
    yield Case("Empty Flask route", empty, calls("/healthz", dict), counted="")
    yield Case("Select", ours, anonymous(plain))
    for name, build, options in [
        ("Select, 1 connection", lambda: anonymous(plain), {"connections": 1}),
        ("Reward", lambda: rewards(1), {"counted": "counted"}),
        ("Reward, summed by user", lambda: by_user("/reward", "order"), {"counted": "counted"}),
        ("Track", lambda: by_user("/track", "purchase"), {"counted": "counted"}),
        ("Select, batches of 100", lambda: anonymous(plain, 100), {"size": 100}),
        ("Reward, batches of 100", lambda: rewards(100), {"size": 100, "counted": "counted"}),
        ("Sticky, batches of 100", lambda: sticky(harness.trained(ours), 100), {"size": 100}),
        ("Sticky, new users", lambda: sticky(harness.trained(ours)), {}),
        ("Sticky, repeats", returning, {"counted": "sticky"}),
        (f"Sticky, {users:,} users stored", crowded, {}),
        ("OFREP", ofrep, {}),
        ("Rank 3 of 10", ranks, {"size": 3}),
        *[
            (f"`{name}`", policy(name), {})
            for name in ("auto", "thompson", "epsilon_greedy", "uniform")
        ],
        ("1,000 experiments", many, {}),
        *[
            (f"{arms:,} arms, `{name}`", policy(name, arms), {})
            for arms in (100, 1000)
            for name in ("ucb1", "auto", "thompson")
        ],
        ("Python client, 1 thread", lambda: plain.name, {"connections": 1}),
    ]:
        if any(word.lower() in name.lower() for word in wanted):
            yield Case(name, ours, build(), **options)


def answers(ours):
    """How many of each kind the service has given."""
    lines = ours.send("GET", "/metrics").body.decode().splitlines()
    kinds = [line.split('"') for line in lines if "_total{" in line]
    return Counter({kind: float(rest.split()[-1]) for _, kind, rest in kinds})


def measure(case, ours, redis, seconds):
    requests = case.requests() if callable(case.requests) else None
    before, memory = answers(ours), redis.client.info("memory")["used_memory"]
    redis.client.config_resetstat()
    if requests:
        run = harness.wrk(case.server.url, requests, case.connections, seconds)
    else:
        run = harness.python_client(ours.url, case.requests, seconds)
    done = run["requests"] * case.size
    while (given := answers(ours) - before) != (time.sleep(0.2) or answers(ours) - before):
        pass  # calls in flight when wrk stopped
    if run["errors"] or (case.counted and (set(given) != {case.counted} or given.total() < done)):
        raise click.ClickException(f"{case.name}: {run['errors']} errors, answers {dict(given)}")
    served = given.total() or done
    scripts = redis.client.info("commandstats").get("cmdstat_evalsha", {"usec": 0})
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
    ):
        click.echo("Filling experiments", err=True)
        all_cases = list(cases(textbook, empty, ours, seconds, users, only))
        for number, case in itertools.product(range(rounds), all_cases):
            measure(case, ours, redis, seconds)
            click.echo(f"{number + 1}/{rounds} {case.name}: {case.runs[-1]['rate']:,.0f}", err=True)
        stored = sum(each["decisions"] for each in ours.ok("GET", "/experiments")["experiments"])
        if stored != answers(ours)["policy"]:
            raise click.ClickException(f"{stored} decisions are stored, not all that were served")
        click.echo(f"{report(all_cases)}\n\n{harness.hardware(redis)}")


if __name__ == "__main__":
    main()
