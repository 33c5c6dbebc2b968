"""`contextual` over HTTP, with 10 arms and 16 features.

python -m benchmarks.contextual_service speed [--no-vw]    # see contextual_rivals.py for installing
python -m benchmarks.contextual_service learning
"""

import http.client
import os
import random
import signal
import statistics
import time

import click
import numpy as np

from benchmarks import harness
from benchmarks.service import gunicorn
from tests.support.redis_servers import RedisServer
from tests.support.service import Service, children
from tests.support.waiting import eventually
from upperhand.model.policy import Contextual, Rules
from upperhand.simulation.labelled import Visits, play
from upperhand.store import layout

ARMS = [f"arm {n}" for n in range(10)]
NAMES = [f"feature_{n}" for n in range(16)]


@click.group(help=__doc__)
def main():
    pass


def visitors(count, seed=0):
    """Thirty clusters of visitors, three for each arm. Every feature is a full-length float."""
    centres = np.random.default_rng(0).normal(size=(30, len(NAMES)))
    rng = np.random.default_rng(seed)
    clusters = rng.integers(len(centres), size=count)
    points = centres[clusters] + 0.7 * rng.normal(size=(count, len(NAMES)))
    contexts = [dict(zip(NAMES, point, strict=True)) for point in points.tolist()]
    return Visits(contexts, clusters % len(ARMS), np.eye(len(ARMS)), rng.random(count))


def serve(experiment, visits, rate, halfway=lambda: None):
    """Sends the visitors at `rate` a second, with prompt rewards. Returns each half's regret."""
    started, lost, size, count = time.monotonic(), [0, 0], 10, len(visits.contexts)
    for first in range(0, count, size):
        time.sleep(max(started + first / rate - time.monotonic(), 0))
        if first == count // 2:
            halfway()
        calls = [{"context": each} for each in visits.contexts[first : first + size]]
        decisions = retried(experiment.selects, calls)
        right = zip(decisions, visits.kinds[first:], strict=False)
        won = [decision for decision, kind in right if decision["arm"] == ARMS[kind]]
        retried(experiment.rewards, won)
        lost[first >= count // 2] += len(decisions) - len(won)
    return lost


def retried(send, items):
    dropped = (OSError, http.client.HTTPException)
    return eventually(lambda: [send(items)], ignoring=dropped)[0]


@main.command()
@click.option("--seconds", default=3)
@click.option("--rounds", default=3)
@click.option("--vw/--no-vw", default=True)
def speed(seconds, rounds, vw):
    rival = "benchmarks.textbook_vw:app" if vw else "benchmarks.textbook:app"
    with (
        RedisServer() as redis,
        gunicorn(redis, "-w5") as textbook,
        gunicorn(redis, "-w5", app=rival) as vowpal,
        Service(redis.url, workers=2) as ours,
    ):
        experiment = ours.create(ARMS, policy="contextual")
        serve(experiment, visitors(10_000), rate=2000)
        key = layout.key(experiment.name)
        click.echo(
            f"The model takes {eventually(lambda: redis.client.hstrlen(key, 'model')):,} bytes"
        )
        calls = [{"experiment": experiment.name, "context": c} for c in visitors(1000, 1).contexts]
        single = [("/select", call) for call in calls]
        batches = [("/select/batch", {"requests": calls[at::10]}) for at in range(10)]
        cases = {
            "Textbook select": (textbook, [("/select", {"experiment": "plain"})], 1),
            **({"Vowpal Wabbit behind it": (vowpal, single, 1)} if vw else {}),
            "`contextual` select": (ours, single, 1),
            "`contextual`, batches of 100": (ours, batches, 100),
        }
        runs = {name: [] for name in cases}
        for _ in range(rounds):
            for name, (server, requests, size) in cases.items():
                harness.until_quiet()
                run = harness.wrk(server.url, requests, 64, seconds)
                if run["errors"]:
                    raise click.ClickException(f"{name}: {run['errors']} errors")
                runs[name].append((run["requests"] * size / run["seconds"], run["p99"]))
        medians = {name: np.median(figures, axis=0) for name, figures in runs.items()}
        plain = medians["Textbook select"][0]
        rows = [[n, f"{r:,.0f}", f"{r / plain:.2f}", f"{p:.1f}"] for n, (r, p) in medians.items()]
        click.echo(harness.table(["Path", "A second", "× textbook", "p99 ms"], rows))
        size = redis.client.memory_usage(key, samples=0) / experiment.stats()["total_pulls"]
        click.echo(f"\n{size:.0f} bytes a decision, model included. {harness.hardware(redis)}")


def reaction(service):
    """Seconds from one large reward until it has turned the choice, in whichever worker."""
    experiment = service.create("AB", policy="contextual", floor=0.1, reward={"max": 10_000})
    calls = [{"context": {"device": device}} for device in ("phone", "desk") * 20]

    def round_of_visits():
        decisions = experiment.selects(calls)
        won = [each for each, arm in zip(decisions, "AB" * 20, strict=True) if each["arm"] == arm]
        experiment.rewards(won)
        return len(won) > 34

    def phone_that_got_b():
        return [each for each in experiment.selects(calls[:1]) if each["arm"] == "B"]

    eventually(round_of_visits)
    (decision,) = eventually(phone_that_got_b)
    time.sleep(1.2 + random.random() / 4)  # so that the trainer is at rest, anywhere in its cycle
    started = time.monotonic()
    experiment.reward(decision, 10_000)
    eventually(lambda: all(phone_that_got_b() for _ in range(4)))
    return time.monotonic() - started


@main.command()
@click.option("--steps", default=6000)
@click.option("--rate", default=400, help="Visitors a second.")
def learning(steps, rate):
    with RedisServer() as redis, Service(redis.url, workers=3) as service:

        def kill_trainer():
            (trainer,) = [worker for worker in service.workers if children(worker)]
            os.kill(trainer, signal.SIGKILL)

        lags, regrets, visits = [], [], visitors(steps)
        for _ in range(5):
            lags.append(reaction(service))
        for each in service.ok("GET", "/experiments")["experiments"]:
            service.send("DELETE", f"/experiments/{each['name']}")
        for halfway in (lambda: None, kill_trainer):
            experiment = service.create(ARMS, policy="contextual")
            regrets.append(serve(experiment, visits, rate, halfway))
            service.send("DELETE", experiment.path)
    lag = statistics.median(lags)
    rules, delay = Rules(Contextual(), 0, 1, 0, len(ARMS)), round(lag * rate)
    simulated = np.mean([visits.regrets(play(visits, rules, delay, s)).sum() for s in range(2)])
    click.echo(f"A reward turned the choice in {lag:.2f} s (median), {max(lags):.2f} s at most")
    calm, killed = regrets
    click.echo(f"Regret: {sum(calm)} over HTTP, {simulated:.0f} simulated at a delay of {delay}")
    click.echo(f"In the second half: {calm[1]}, or {killed[1]} with the trainer killed before it")


if __name__ == "__main__":
    main()
