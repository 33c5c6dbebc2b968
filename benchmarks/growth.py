"""Whether any path's cost grows faster than its work: `python -m benchmarks.growth [WORD...]`.

Each case runs at its usual size and at ten times that, in this process, against a new Redis. The
seconds are CPU time, this process's and Redis's together, so other load changes them little. The
memory is the most that this process allocated. Tracing that slows Python down, so compare the
figures with each other, and not with other benchmarks. A ratio near 10 is linear growth.
"""

import gc
import itertools
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from random import Random

import numpy as np

from benchmarks import catalog_service, growth_commands, harness
from tests.support.api import KEYS, LocalApi
from tests.support.redis_servers import RedisServer
from upperhand.model.definition import Definition
from upperhand.policies.contextual.history import ROW
from upperhand.policies.contextual.trainer import Trainer
from upperhand.store.backup import transfer

CASES = dict(growth_commands.CASES)


def case(name, size):
    """Adds a function of the application and a size, which prepares some work and returns it."""

    def add(prepare):
        CASES[name] = prepare, size
        return prepare

    return add


def visited(api, visitors, arms=3, call=dict, **settings):
    """An experiment in which one decision in ten was rewarded. `call` makes a select's fields."""
    experiment = api.create([f"arm {n}" for n in range(arms)], **settings)
    for done in range(0, visitors, 1000):
        decisions = experiment.selects([call() for _ in range(min(1000, visitors - done))])
        experiment.rewards(decisions[::10])
    return experiment


def download(api, path):
    """Reads a reply piece by piece, as a client that saves it to a file would."""
    login = {"Authorization": f"Bearer {KEYS.admin}"}
    reply = api.app.test_client().get(path, headers=login, buffered=False)
    assert reply.status_code == 200
    return sum(map(len, reply.response))


@case("Selects and their rewards: calls", 2000)
def traffic_by_calls(api, size):
    return lambda: visited(api, size)


@case("Selects and their rewards: arms", 100)
def traffic_by_arms(api, size):
    return lambda: visited(api, 2000, arms=size, policy="auto")


@case("Sticky selects: users", 2000)
def sticky_by_users(api, size):
    return lambda: harness.add_users(api.create(), size)


@case("Selects: eligible arms", 50)
def selects_by_eligible(api, size):
    names, random = [f"arm {n}" for n in range(1000)], Random(0)
    experiment = api.create(names)
    calls = [{"eligible": random.sample(names, size)} for _ in range(200)]
    return lambda: experiment.selects(calls)


@case("Rankings: slots", 10)
def rankings_by_slots(api, size):
    experiment = visited(api, 2000, arms=200)
    return lambda: [experiment.rewards(experiment.rank(size)) for _ in range(20)]


@case("Summed rewards: events of each decision", 5)
@case("Summed rewards: the same, up to the limit", 100)
def rewards_by_events(api, size):
    experiment = api.create(reward={"max": 1e6})
    sent = [{"decision_id": each["decision_id"], "reward": 1} for each in experiment.selects(20)]
    batches = [[each | {"event_id": n} for each in sent] for n in range(size)]
    return lambda: [api.ok("POST", "/reward/batch", {"requests": calls}) for calls in batches]


@case("Results: decisions", 5000)
def results_by_decisions(api, size):
    return visited(api, size, arms=100).results


@case("Results: arms", 100)
def results_by_arms(api, size):
    return visited(api, 10_000, arms=size).results


@case("Results: segments", 20)
def results_by_segments(api, size):
    segments, random = [str(n) for n in range(size)], Random(0)
    call = lambda: {"segment": random.choice(segments)}  # noqa: E731
    return visited(api, 10_000, 5, call, segments=segments).results


@case("Results: periods", 50)
def results_by_periods(api, size):
    experiment = api.create([f"arm {n}" for n in range(10)], period_seconds=60)
    for _ in range(size):
        experiment.rewards(experiment.selects(20)[:3])
        api.advance(61)
    return experiment.results


@case("Results: metrics", 2)
def results_by_metrics(api, size):
    events = [f"event {n}" for n in range(size)]
    experiment = visited(api, 2000, 20, metrics=[{"event": event} for event in events])
    for decision in experiment.selects(20):
        for event in events:
            experiment.reward(decision, event=event)
    return experiment.results


def with_users(api, size, **settings):
    users = map(str, itertools.count())
    return visited(api, size, call=lambda: {"user_id": next(users)}, **settings)


@case("Backup and restore: users", 5000)
def backup(api, size):
    name = with_users(api, size).name

    def work():
        with tempfile.TemporaryDirectory() as folder:
            transfer.back_up(api.store.backend, file := Path(folder, "backup"))
            api.store.delete(name)
            transfer.restore(api.store.backend, file)

    return work


@case("Upkeep: users who expire", 5000)
def expiry(api, size):
    brief = {"retention_seconds": 1, "sticky_seconds": 1, "reward": {"window_seconds": 1}}
    with_users(api, size, **brief)
    api.advance(7200)
    return api.upkeep


def with_experiments(api, size, **settings):
    definition = Definition(["a", "b"], **settings)
    for number in range(size):
        api.store.put(f"experiment-{number}", definition)


@case("Listing: experiments", 1000)
def listing(api, size):
    with_experiments(api, size)
    return lambda: download(api, "/experiments")


@case("Upkeep: experiments", 100)
def upkeep(api, size):
    with_experiments(api, size)
    return api.upkeep


@case("Contextual selects: experiments", 200)
def contextual_experiments(api, size):
    with_experiments(api, size, policy="contextual")
    calls = [{"experiment": f"experiment-{n}", "context": {"age": 30}} for n in range(size)]
    batches = [{"requests": calls[at : at + 200]} for at in range(0, size, 200)]
    return lambda: [api.ok("POST", "/select/batch", batch) for batch in batches]


def lookup_and_erasure(api):
    for call in ("lookup", "erase"):
        api.ok("POST", f"/users/{call}", {"user_id": "7"})


@case("Lookup and erasure: experiments", 200)
def user_among_experiments(api, size):
    with_experiments(api, size)
    return lambda: lookup_and_erasure(api)


@case("Lookup and erasure: the user's rankings", 300)
def user_with_rankings(api, size):
    call = {"experiment": api.create().name, "count": 2, "user_id": "7", "context": {"age": 30}}
    for _ in range(size // 100):
        api.ok("POST", "/rank/batch", {"requests": [call] * 100})
    return lambda: lookup_and_erasure(api)


def training(rows=2000, arms=10, features=16):
    """The trainer alone, which the service runs in a process of its own."""
    random, history = np.random.default_rng(0), np.zeros(rows, ROW)
    numbers = random.standard_normal((rows, features))
    history["number"], history["arm"] = np.arange(rows), 1 + random.integers(arms, size=rows)
    history["gain"] = (numbers[:, 0] > 0) == history["arm"] % 2
    trainer, names = Trainer(seed=0), [f"f{n}" for n in range(features)]
    trainer.history.add(history, [dict(zip(names, row, strict=True)) for row in numbers.tolist()])

    def work():
        while trainer.train({arm + 1: {} for arm in range(arms)}, now=1) and trainer.busy:
            pass
        assert trainer.model()

    return work


for grows, usual in (("rows", 2000), ("arms", 10), ("features", 20)):
    case(f"Contextual training: {grows}", usual)(lambda _, n, of=grows: training(**{of: n}))


def catalog(api, size):
    experiment = api.create([], catalog=True)
    catalog_service.put(experiment, range(size))
    return experiment, catalog_service.pages(experiment, range(size), 200)


@case("Catalog: items put, then ranked and reported", 10_000)
def catalog_loading(api, size):
    def work():
        experiment, calls = catalog(api, size)
        catalog_service.teach(experiment, calls, rounds=2)
        api.upkeep()
        experiment.results()

    return work


@case("Catalog: items, with a change before each ranking", 10_000)
def catalog_changes(api, size):
    experiment, calls = catalog(api, size)
    catalog_service.teach(experiment, calls, rounds=2)
    api.upkeep()

    def work():
        for number, call in enumerate(calls[:50]):
            experiment.patch([catalog_service.item(size + number)], [f"story-{number}"])
            api.ok("POST", "/rank", call)

    return work


@case("Export: decisions", 5000)
def export(api, size):
    path = f"{visited(api, size).path}/decisions.jsonl"
    return lambda: download(api, path)


def measure(prepare, size):
    """CPU seconds, and peak megabytes."""
    with RedisServer() as redis, LocalApi(redis.url) as api:

        def clock():
            used = redis.client.info("cpu")
            return time.process_time() + used["used_cpu_user"] + used["used_cpu_sys"]

        work = prepare(api, size)
        gc.collect()
        tracemalloc.start()
        started = clock()
        work()
        seconds, peak = clock() - started, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return seconds, peak / 1e6


def main():
    words = [word.lower() for word in sys.argv[1:]] or [""]
    header = ["Case", "n", "Seconds", "at 10n", "Ratio", "MB", "at 10n", "Ratio"]
    print(harness.table(header, []))
    for name, (prepare, size) in CASES.items():
        if any(word in name.lower() for word in words):
            measure(prepare, size)  # the first run also pays for imports and caches
            row, runs = [name, f"{size:,}"], [measure(prepare, n) for n in (size, 10 * size)]
            for usual, large in zip(*runs, strict=True):
                row += [f"{usual:.3f}", f"{large:.3f}", f"{large / usual:.1f}"]
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
