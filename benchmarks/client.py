"""What the clients cost, how late they give up in an outage, and how hard `load` can push."""

import json
import logging
import shutil
import socket
import statistics
import time

import click
from playwright.sync_api import sync_playwright

from benchmarks import harness
from tests.clients.gate import OUTAGES, Gate
from tests.support.api import KEYS, in_parallel
from tests.support.redis_servers import RedisServer
from tests.support.service import Service
from upperhand.client import Client

DEADLINE = 0.2
IN_PAGE = """async ([url, timeout]) => {
    const started = performance.now();
    const decision = await new Upperhand({url, timeout, key: "any"}).select("any", {default: "A"});
    if (decision.reason !== "fallback") throw new Error("the service answered");
    return performance.now() - started;
}"""


def milliseconds(call, *arguments, **options):
    started = time.perf_counter()
    call(*arguments, **options)
    return 1000 * (time.perf_counter() - started)


def overhead(service, calls):
    """Against a bare socket that sends fixed bytes and parses nothing, call by call in turn."""
    name = harness.trained(service).name
    body = json.dumps({"experiment": name})
    request = (
        f"POST /select HTTP/1.1\r\nHost: bench\r\nX-API-Key: {KEYS.client}\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}"
    ).encode()

    def bare():
        connection.sendall(request)
        assert connection.recv(4096).endswith(b'"policy"}\n')

    pairs, each = [], 500  # the service closes a connection after 1,000 calls or more
    with Client(service.url, KEYS.client, timeout=10) as client:
        while len(pairs) < calls:
            with socket.create_connection(("127.0.0.1", service.port)) as connection:
                pairs += [
                    (milliseconds(bare), milliseconds(client.select, name)) for _ in range(each)
                ]
    floor, ours = map(statistics.median, zip(*pairs, strict=True))
    yield "Select over a bare socket", f"{floor:.2f} ms"
    yield "Select with the Python client", f"{ours:.2f} ms ({ours - floor:+.2f})"


def outages(service):
    logging.getLogger("upperhand.client").disabled = True
    first, later, in_page = [], [], []
    with Gate(service) as gate, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"{service.url}/healthz")
        page.evaluate(service.send("GET", "/upperhand.js").body.decode() + "undefined")
        for gate.mode in OUTAGES:
            with Client(gate.url, KEYS.client, timeout=DEADLINE) as client:
                waits = [milliseconds(client.select, "any", default="A") for _ in range(100)]
            first.append(max(waits))
            later += waits[3:] * (gate.mode == "hang")
            in_page.append(page.evaluate(IN_PAGE, [gate.url, 1000 * DEADLINE]))
    deadline = f"{len(OUTAGES)} kinds of outage, deadline {1000 * DEADLINE:.0f} ms"
    yield f"Slowest Python select, {deadline}", f"{max(first):.0f} ms"
    yield "Python select from the fourth on, service hung", f"{statistics.median(later):.3f} ms"
    yield f"Slowest browser select, {deadline}", f"{max(in_page):.0f} ms"


def revocation(service, rounds):
    """Until 20 new connections in a row, which spread over the workers, are refused."""

    def wait(key):
        while any(service.send("GET", "/experiments", key=key).status != 401 for _ in range(20)):
            pass

    waits = []
    for _ in range(rounds):
        key = service.ok("POST", "/keys", {"name": "bench", "role": "viewer"})["key"]
        in_parallel(lambda _, key=key: service.ok("GET", "/experiments", key=key), 40)
        service.send("DELETE", "/keys/bench")
        waits.append(milliseconds(wait, key))
    yield "Longest that a revoked key still works", f"{max(waits):.0f} ms"


def load(service, rounds):
    for batch, visitors in ((1, 10_000), (100, 300_000)):
        rates = []
        for _ in range(rounds):
            done = service.run("load", "--batch", batch, "--visitors", visitors, "--json")
            assert done.returncode == 0, done.stdout + done.stderr
            rates.append(json.loads(done.stdout)["visitors_per_second"])
        yield f"`upperhand load --batch {batch}`", f"{statistics.median(rates):,.0f} visitors/s"


def bulk(service):
    def evaluate():
        context = {"context": {"targetingKey": "ann"}}
        assert len(service.ok("POST", "/ofrep/v1/evaluate/flags", context)["flags"]) == total

    for total in (100, 1000):
        more = total - len(service.ok("GET", "/experiments")["experiments"])
        in_parallel(lambda _: service.create().select(user_id="ann"), more, threads=4)
        waits = [milliseconds(evaluate) for _ in range(30)]
        yield f"OFREP bulk evaluation, {total:,} experiments", f"{statistics.median(waits):.0f} ms"


@click.command(help=__doc__)
@click.option("--calls", default=5000, show_default=True, help="Selects to time each way.")
@click.option("--rounds", default=3, show_default=True, help="Load runs; the median is shown.")
def main(calls, rounds):
    with RedisServer() as redis, Service(redis.url, workers=2) as service:
        rows = [
            *overhead(service, calls),
            *outages(service),
            *revocation(service, rounds),
            *load(service, rounds),
            *bulk(service),
        ]
        click.echo(f"{harness.table(['Measure', 'Result'], rows)}\n\n{harness.hardware(redis)}")


if __name__ == "__main__":
    main()
