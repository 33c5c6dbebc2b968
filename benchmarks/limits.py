"""Memory and stalls at scale: `python -m benchmarks.limits [PART...]`. Needs Linux."""

import http.client
import re
import resource
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from benchmarks import harness
from tests.support.api import KEYS, HttpApi, in_parallel
from tests.support.redis_servers import RedisServer
from tests.support.service import Service
from tests.support.waiting import eventually


def used(redis):
    memory = redis.client.info("memory")
    return memory["used_memory"] - memory["mem_clients_normal"]


def megabytes(service, figure):
    """The workers' resident memory now (VmRSS) or at its peak (VmHWM)."""
    texts = [Path(f"/proc/{pid}/status").read_text() for pid in service.workers]
    return sum(int(re.search(rf"{figure}:\s+(\d+)", text)[1]) for text in texts) / 1024


@contextmanager
def slowest_command(redis, during):
    redis.client.config_set("slowlog-log-slower-than", 1000)
    redis.client.config_set("slowlog-max-len", 1_000_000)
    redis.client.slowlog_reset()
    yield
    slow = [entry[2] for entry in redis.client.execute_command("SLOWLOG", "GET", -1)]
    redis.client.slowlog_reset()  # its entries would count as stored memory
    print(f"Slowest Redis command, {during}: {max(slow, default=1000) / 1000:.0f} ms")


@contextmanager
def bystander(service, during):
    """Selects on another experiment all the while."""
    experiment, waits, done = harness.trained(HttpApi(service.url, True)), [], threading.Event()

    def keep_selecting():
        while not done.wait(0.005):
            started = time.perf_counter()
            assert experiment.select()["reason"] == "policy"
            waits.append(1000 * (time.perf_counter() - started))

    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(keep_selecting)
        try:
            yield
        finally:
            done.set()
        watching.result()
    p50, p99, worst = np.percentile(waits, [50, 99, 100])
    print(f"Other selects, {during}: median {p50:.1f} ms, p99 {p99:.0f} ms, worst {worst:.0f} ms")


def stored_bytes(redis, service):
    count, experiment = 100_000, harness.trained(service)
    for what, add in {
        "an anonymous decision": lambda: [experiment.selects(1000) for _ in range(count // 1000)],
        "a sticky user with their decision": lambda: harness.add_users(experiment, count),
        "a decision with a request id, for 5 minutes": lambda: [
            experiment.selects([{"request_id": start + n} for n in range(1000)])
            for start in range(0, count, 1000)
        ],
    }.items():
        before = used(redis)
        add()
        print(f"Bytes for {what}: {(used(redis) - before) / count:.0f}")


def many_users(redis, service):
    empty = used(redis)
    expiring, doomed = service.create(), service.create()
    with slowest_command(redis, "adding 5 million users to each of two experiments"):
        for experiment in (expiring, doomed):
            harness.add_users(experiment, 5_000_000)
    with slowest_command(redis, "results, then reset, of 5 million users"):
        doomed.results()
        doomed.act("reset")
    started = time.monotonic()
    with slowest_command(redis, "expiring 5 million users"), bystander(service, "meanwhile"):
        expiring.put(reward={"window_seconds": 1}, retention_seconds=1, sticky_seconds=1)
        eventually(lambda: time.sleep(0.5) or used(redis) < empty + 30e6, 300)
    print(f"Freed in {time.monotonic() - started:.0f} s")


def many_experiments(redis, service):
    api, empty = HttpApi(service.url, keep_alive=True), used(redis)
    short = {"reward": {"window_seconds": 40}, "retention_seconds": 40, "sticky_seconds": 40}
    with slowest_command(redis, "creating, using, listing and expiring 10,000 experiments"):
        experiments = in_parallel(lambda _: api.create(**short), 10_000, 4)
        in_parallel(lambda n: harness.add_users(experiments[n], 50), 10_000, 4)
        started = time.monotonic()
        listed = len(api.ok("GET", "/experiments")["experiments"])
        print(f"Listed {listed:,} in {time.monotonic() - started:.1f} s")
        last = f"upperhand:{{{experiments[-1].name}}}"
        eventually(lambda: time.sleep(1) or not redis.client.hexists(last, "u"), 300)
    print(f"Bytes for an experiment with no decisions left: {(used(redis) - empty) / 1e4:.0f}")


def export(_, service):
    experiment = service.create()
    harness.add_users(experiment, 1_000_000)
    for form in ("csv", "jsonl"):
        before, started, rows = megabytes(service, "VmRSS"), time.monotonic(), 0
        with bystander(service, f"during the {form} export"):
            connection = http.client.HTTPConnection("127.0.0.1", service.port)
            path = f"{experiment.path}/decisions.{form}"
            connection.request("GET", path, headers={"X-API-Key": KEYS.admin})
            response = connection.getresponse()
            while data := response.read(2**20):
                rows += data.count(b"\n")
        extra = megabytes(service, "VmHWM") - before
        print(f"{rows:,} lines of {form}: {time.monotonic() - started:.1f} s, {extra:.0f} MB extra")


def wide_neighbour(redis, service):
    call = {"experiment": harness.trained(service, 1000, policy="thompson").name}
    with (
        slowest_command(redis, "batches of 1,000 on 1,000 arms"),
        bystander(service, "beside 8 callers of those"),
    ):
        harness.wrk(service.url, [("/select/batch", {"requests": [call] * 1000})], 8, 10)


def bad_requests(_, service):
    """200 callers send all but the end of a 4 MB body, and 1,000 stall in their headers.

    Each worker may grow by 256 MB.
    """
    head = f"POST /select/batch HTTP/1.1\r\nX-API-Key: {KEYS.client}\r\n".encode()
    body = head + b"Content-Length: 4000000\r\n\r\n" + b"[" * 3_999_999

    def stall(number):
        with socket.create_connection(("127.0.0.1", service.port), timeout=60) as connection:
            started = time.monotonic()
            with suppress(ConnectionError):
                connection.sendall(body if number < 200 else head + b"X: " + b"x" * 30_000)
                connection.recv(100)
            return time.monotonic() - started

    before, workers = megabytes(service, "VmRSS"), service.workers
    cap = round(megabytes(service, "VmData") / len(workers) + 256) * 2**20
    for pid in workers:
        resource.prlimit(pid, resource.RLIMIT_DATA, (cap, cap))
    with bystander(service, "beside 1,200 stalled requests"):
        held = in_parallel(stall, 1200, 1200)
    assert service.workers == workers and "MemoryError" not in service.output
    extra = megabytes(service, "VmHWM") - before
    print(f"Held for {np.median(held):.0f} s, at most {max(held):.0f} s; {extra:.0f} MB extra")


def main():
    for part in (stored_bytes, many_users, many_experiments, export, wide_neighbour, bad_requests):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with RedisServer() as redis, Service(redis.url) as service:
                time.sleep(1)  # for the second worker
                part(redis, service)


if __name__ == "__main__":
    main()
