"""Whether any path's cost grows faster than its work: `python -m benchmarks.growth [WORD...]`.

Each case runs at its usual size and at ten times that, in this process, against a new Redis. The
seconds are CPU time, this process's and Redis's together, so other load changes them little. The
memory is the most that this process allocated. Tracing that slows Python down, so compare the
figures with each other, and not with other benchmarks. A ratio near 10 is linear growth.
"""

import gc
import sys
import time
import tracemalloc
from random import Random

from benchmarks import harness
from tests.support.api import KEYS, LocalApi
from tests.support.redis_servers import RedisServer

CASES = {}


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


@case("Results: arms", 100)
def results_by_arms(api, size):
    return visited(api, 50 * size, arms=size).results


@case("Results: segments", 20)
def results_by_segments(api, size):
    segments, random = [str(n) for n in range(size)], Random(0)
    call = lambda: {"segment": random.choice(segments)}  # noqa: E731
    return visited(api, 100 * size, 5, call, segments=segments).results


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
            row = [name, f"{size:,}"]
            for usual, large in zip(
                measure(prepare, size), measure(prepare, 10 * size), strict=True
            ):
                row += [f"{usual:.3f}", f"{large:.3f}", f"{large / usual:.1f}"]
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
