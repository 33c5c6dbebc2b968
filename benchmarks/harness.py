"""Drives a server with wrk or the Python client, and fills experiments to measure on."""

import json
import os
import platform
import re
import statistics
import subprocess
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from random import Random

from tests.support.api import KEYS, in_parallel
from tests.support.waiting import eventually
from upperhand.client import Client

ROOT = Path(__file__).parent.parent


def hardware(redis):
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return (
        f"{os.cpu_count()} cores of {model[1] if model else platform.processor()}, "
        f"Python {platform.python_version()}, Redis {redis.client.info()['redis_version']}"
    )


def until_quiet():
    """Waits, on Linux, for the cores to be idle, so that one case's backlog slows no other."""

    def idle_seconds():
        return float(uptime.read_text().split()[1])

    def is_quiet():
        before = idle_seconds()
        time.sleep(0.25)
        return idle_seconds() - before > 0.25 * (os.cpu_count() - 0.25)

    if (uptime := Path("/proc/uptime")).exists():
        eventually(is_quiet, 120)


def wrk(url, requests, connections, seconds, key=KEYS.client):
    """Returns the count, seconds, p50 and p99 (ms), and errors.

    `requests` are (path, body) pairs, where a body of None makes a GET.
    """
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(f"{path} {json.dumps(body)}\n" for path, body in requests)
        file.flush()
        script = Path(__file__).with_name("wrk.lua")
        options = f"-t1 -c{connections} -d{seconds}s --timeout 30s -s".split()
        command = ["wrk", *options, script, url, "--", file.name, key]
        return json.loads(subprocess.check_output(command, text=True).splitlines()[-1])


def python_client(url, experiment, seconds):
    """The same figures, for one thread that calls `Client.select`."""
    with Client(url, KEYS.client) as client:
        times = [time.perf_counter()]
        while times[-1] < times[0] + seconds:
            client.select(experiment)
            times.append(time.perf_counter())
    return timed_calls(times)


def timed_calls(times, errors=0):
    """The same figures, from the times at which one caller's calls began and the last ended."""
    waits = [1000 * (after - before) for before, after in pairwise(times)]
    cuts = statistics.quantiles(waits, n=100)
    figures = {"requests": len(waits), "seconds": times[-1] - times[0], "errors": errors}
    return figures | {"p50": cuts[49], "p99": cuts[98]}


def trained(service, arms=3, visitors=3000, **settings):
    """An experiment that has seen rewards, so that its policy has real work to do."""
    experiment, random = service.create([f"arm {n}" for n in range(arms)], **settings), Random(0)
    for _ in range(-(-max(visitors, 20 * arms) // 500)):
        decisions = experiment.selects(min(visitors, 500))
        won = [d for d in decisions if random.random() < 0.04 + 0.01 * (int(d["arm"][4:]) % 5)]
        experiment.rewards(won)
    return experiment


def add_users(experiment, count):
    """Sticky users with 16-character ids."""

    def batch(number):
        users = range(number * 1000, min(count, number * 1000 + 1000))
        experiment.selects([{"user_id": f"{user:016}"} for user in users])

    in_parallel(batch, -(-count // 1000), threads=3)


def table(header, rows):
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
