"""Catalogs over HTTP, with 2 workers.

python -m benchmarks.catalog_service speed      # rankings of 1,000 and of 100,000 items
python -m benchmarks.catalog_service loading    # a file of items, while rankings are served
python -m benchmarks.catalog_service turnover   # a million items pass through
"""

import csv
import re
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from random import Random

import click

from benchmarks import harness
from tests.support.api import in_parallel
from tests.support.redis_servers import RedisServer
from tests.support.service import UPPERHAND, Service
from tests.support.waiting import eventually

TOPICS, RARE = 20, 12


@click.group(help=__doc__)
def main():
    pass


def item(number):
    features = {
        "topic": f"t{number % TOPICS}",
        "author": f"a{number % 997}",
        "words": number % 3001,
    }
    payload = {"title": f"The headline of story {number}", "url": f"/stories/{number}"}
    return {"name": f"story-{number}", "payload": payload, "features": features}


def put(experiment, numbers, remove=range(0)):
    for at in range(0, len(numbers), 1000):
        gone = [f"story-{number}" for number in remove[at : at + 1000]]
        experiment.patch(map(item, numbers[at : at + 1000]), gone)


def pages(experiment, live, count=500):
    """Each has a context, one of 20 filters that keep a quarter of the items, and 200 excluded."""
    random, calls = Random(0), []
    for at in range(count):
        context = {"likes": f"k{at % TOPICS}", "mobile": at % 3 == 0, "age": random.randint(18, 80)}
        topics = [f"t{(at + step) % TOPICS}" for step in range(5)]
        exclude = [f"story-{number}" for number in random.sample(live, 200)]
        fields = {"context": context, "filter": {"topic": topics}, "exclude": exclude}
        calls.append({"experiment": experiment.name, "count": 10, **fields})
    return calls


def teach(experiment, calls, rounds=40):
    """So that the model has a full sample, and is trained again as it would be in service."""
    random = Random(1)
    for _ in range(rounds):
        rankings = experiment.api.ok("POST", "/rank/batch", {"requests": calls})["results"]
        for call, ranking in zip(calls, rankings, strict=True):
            liked = int(call["context"]["likes"][1:])
            ranking["results"] = [
                each
                for each in ranking["results"]
                if random.random() < (0.08 if int(each["arm"][6:]) % TOPICS == liked else 0.02)
            ]
        experiment.rewards([each for ranking in rankings for each in ranking["results"]])


def rank(service, calls, seconds, connections=32):
    run = harness.wrk(service.url, [("/rank", call) for call in calls], connections, seconds)
    assert not run["errors"], run
    return run["requests"] / run["seconds"], run["p99"]


def warm(service, calls):
    """Waits until every worker holds the items."""
    in_parallel(lambda _: service.ok("POST", "/rank", calls[0]), 20)


def worker_megabytes(service, field="VmHWM"):
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in service.workers)
    return max(int(re.search(rf"{field}:\s*(\d+)", text)[1]) for text in statuses) // 1024


def slowest_ms(redis):
    return max((entry["duration"] for entry in redis.client.slowlog_get(1000)), default=0) / 1000


@contextmanager
def serving():
    with RedisServer() as redis, Service(redis.url, workers=2) as service:
        redis.client.config_set("slowlog-log-slower-than", 2000, "slowlog-max-len", 1000)
        print(harness.hardware(redis))
        yield redis, service


@main.command()
@click.option("--items", default=100_000)
@click.option("--seconds", default=8)
def speed(items, seconds):
    rows = []
    with serving() as (redis, service):
        for size in (1000, items):
            experiment = service.create([], catalog=True)
            put(experiment, range(size - RARE))
            experiment.patch(
                {"name": f"story-{size + n}", "features": {"rare": True}} for n in range(RARE)
            )
            calls = pages(experiment, range(size))
            warm(service, calls)
            teach(experiment, calls)
            key = f"upperhand:{{{experiment.name}}}"
            eventually(lambda key=key: redis.client.hexists(key, "catalog_model"))
            rate, p99 = rank(service, calls, seconds)
            found = len(experiment.rank(20, filter={"rare": [True]}))
            rows.append([f"{size:,}", f"{rate:,.0f}", f"{p99:.1f}", f"{found} of {RARE}"])
            service.send("DELETE", experiment.path)
        print(harness.table(["Items", "Pages a second", "p99, ms", "Rare items found"], rows))
        print(f"Largest worker: {worker_megabytes(service)} MB")


@main.command()
@click.option("--items", default=100_000)
def loading(items):
    with serving() as (redis, service):
        experiment, waits, done = service.create([], catalog=True), [], threading.Event()
        put(experiment, range(200))
        with (path := service.directory / "items.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["name", "title", "url", "topic", "author", "words"])
            for each in map(item, range(items)):
                writer.writerow(
                    [each["name"], *each["payload"].values(), *each["features"].values()]
                )

        def read():
            while not done.wait(0.005):
                started, ranking = time.monotonic(), experiment.rank(10, context={"likes": "k1"})
                waits.append((time.monotonic() - started, ranking[0]["reason"] == "fallback"))

        (reader := threading.Thread(target=read)).start()
        command = [*UPPERHAND, "arms", experiment.name, path, "--payload", "title,url"]
        try:
            started = time.monotonic()
            subprocess.run(command, env=service.environment, check=True)
            seconds = time.monotonic() - started
        finally:
            done.set()
            reader.join()
        warm(service, pages(experiment, range(items), 1))
        experiment.results()
        print(f"{items:,} items from a file in {seconds:.1f} s")
        print(f"{len(waits):,} rankings meanwhile: {sum(fell for _, fell in waits)} fallbacks")
        print(f"Slowest ranking {1000 * max(waits)[0]:.0f} ms")
        print(f"Slowest Redis command {slowest_ms(redis):.1f} ms")
        print(f"Largest worker {worker_megabytes(service)} MB")
        print(f"Redis {redis.client.info()['used_memory'] >> 20} MB")


@main.command()
@click.option("--items", default=100_000, help="Live at a time.")
@click.option("--total", default=1_000_000)
@click.option("--seconds", default=2)
def turnover(items, total, seconds):
    """Decisions are kept for a second, so that the items they name are freed."""
    rows, brief = [], {"retention_seconds": 1, "reward": {"window_seconds": 1}}
    with serving() as (redis, service):
        experiment = service.create([], catalog=True, **brief)
        for turn, first in enumerate(starts := range(0, total, items)):
            live = range(first, first + items)
            put(experiment, live, range(max(first - items, 0), first))
            warm(service, calls := pages(experiment, live, 100))
            if turn in (0, len(starts) // 3, len(starts) - 1):
                stored = redis.client.info()["used_memory"] >> 20
                rate, _ = rank(service, calls, seconds)
                resident = worker_megabytes(service, "VmRSS")
                rows.append([f"{live.stop:,}", f"{rate:,.0f}", resident, stored])
        print(harness.table(["Items so far", "Pages a second", "Worker, MB", "Redis, MB"], rows))
        print(f"Slowest Redis command {slowest_ms(redis):.1f} ms")


if __name__ == "__main__":
    main()
