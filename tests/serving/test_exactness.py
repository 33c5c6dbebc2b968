"""Several workers make exactly the choices that one would."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.api import KEYS, in_parallel

# A published worked example of UCB1 on three Poisson slot machines.
TRACE = json.loads((Path(__file__).parent.parent / "data" / "poisson_trace.json").read_text())

CALLER = """
import sys, urllib.request
url, key, body = sys.argv[1:]
for _ in range(250):
    urllib.request.urlopen(urllib.request.Request(url, body.encode(), {"X-API-Key": key})).read()
"""


def test_the_published_trace_replays_choice_for_choice(service):
    experiment = service.create(policy={"name": "ucb1", "scale": 1}, reward={"max": 20})
    payouts = {arm: iter(values) for arm, values in TRACE["rewards"].items()}
    choices, scores = "", {}
    for pulls in range(1, len(TRACE["choices"]) + 1):
        decision = experiment.select()
        choices += decision["arm"]
        experiment.reward(decision, next(payouts[decision["arm"]], 0))
        scores[str(pulls)] = list(experiment.column("score").values())
    assert choices == TRACE["choices"]
    for pulls, published in TRACE["scores_after_pulls"].items():
        assert scores[pulls] == pytest.approx(published, abs=1e-6)


def test_parallel_selects_from_several_processes_count_like_serial_ones(service):
    strict = {"name": "ucb1", "strict": True}  # by default, near ties go at random
    parallel, serial = service.create(policy=strict), service.create(policy=strict)
    for experiment in (parallel, serial):
        for decision, reward in zip(experiment.selects(3), (0.2, 0.9, 0.6), strict=True):
            experiment.reward(decision, reward)
    body = json.dumps({"experiment": parallel.name})
    command = [sys.executable, "-c", CALLER, f"{service.url}/select", KEYS.client, body]
    in_parallel(lambda _: subprocess.run(command, check=True), 4)
    for _ in range(1000):
        serial.select()
    assert parallel.stats() == serial.stats()
    assert [row["arm"] for row in parallel.log()] == [row["arm"] for row in serial.log()]
    assert parallel.stats()["total_pulls"] == 1003
