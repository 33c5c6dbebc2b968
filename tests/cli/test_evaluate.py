"""`upperhand evaluate` on a running experiment, on its exports, and on a stranger's file."""

import json
from pathlib import Path
from random import Random

import pytest

from tests.support.api import KEYS
from upperhand.client import Client

RATES = {"-10%": 0.1, "Total": 0.3, "total": 0.5}  # names that a stranger's file may not have


@pytest.fixture
def client(service):
    with Client(service.url, KEYS.admin, timeout=30) as client:
        yield client
        client.delete("evaluated")


def holds(value, truth):
    # The service's draws are not seeded, so allow for twice the interval.
    low, high = value["interval"]
    return abs(value["mean_reward"] - truth) < high - low < 0.25


def test_an_experiment_and_its_exports_give_the_same_answer(upperhand, client):
    client.put("evaluated", arms=[*RATES], floor=0.6, holdout=0.1)
    random = Random(0).random
    for _ in range(6):
        decisions = client.select_batch([{"experiment": "evaluated"}] * 500)
        won = [each for each in decisions if random() < RATES[each.arm]]
        client.reward_batch([{"decision_id": each.decision_id, "reward": 1} for each in won])
    wanted = ["--policy", "uniform", "--policy", "auto", "--always", "-10%", "--json"]
    found = json.loads(upperhand("evaluate", "--experiment", "evaluated", *wanted).stdout)
    assert found["logged"]["rows"] == client.stats("evaluated").total_pulls
    assert all(map(holds, found["policies"], (0.3, 0.49, 0.1)))
    for name in ("decisions.csv", "decisions.jsonl"):
        Path(name).write_bytes(client.request("GET", f"/experiments/evaluated/{name}"))
        assert json.loads(upperhand("evaluate", name, *wanted).stdout) == found


def test_rankings_are_weighted_by_the_slots_above(upperhand, client):
    client.put("evaluated", arms=[*RATES], floor=0.7)
    random, rewards = Random(0).random, []
    for _ in range(400):
        for slot, each in enumerate(client.rank("evaluated", count=2)):
            if each.arm == "total" or (slot == 0 and random() < 0.2):
                rewards.append({"decision_id": each.decision_id, "reward": 1})
        if len(rewards) > 20:
            client.reward_batch(rewards)
            rewards.clear()
    client.reward_batch(rewards)
    wanted = ["--policy", "uniform", "--always", "total", "--json"]
    found = json.loads(upperhand("evaluate", "--experiment", "evaluated", *wanted).stdout)
    assert all(map(holds, found["policies"], (0.4, 0.5)))


def test_a_strangers_file_is_led_to_a_table_and_a_plot(upperhand):
    rows = "".join(f"{'AB'[n % 2]};{int(n % 10 == 1)}\n" for n in range(1000))
    Path("ab.csv").write_text("Spring test\nVariant;Bought\n" + rows)
    lost = upperhand("evaluate", "ab.csv").stderr
    assert "'Variant', 'Bought'. Say which to use with --columns arm=COLUMN,reward=COLUMN" in lost
    named = ["evaluate", "ab.csv", "--columns", "arm=variant,reward=bought", "--plot", "ab.png"]
    assert "--fixed-split" in upperhand(*named).stdout
    lines = [line.split() for line in upperhand(*named, "--fixed-split").stdout.splitlines()]
    assert [(*line[:2], line[-2]) for line in lines[-2:]] == [
        ("always", "A", "worse"),
        ("always", "B", "better"),
    ]
    assert Path("ab.png").stat().st_size > 10_000


def test_one_of_a_thing_is_singular(upperhand):
    Path("log.csv").write_text("arm,reward,probability\na,1,0.5\na,,0.5\n")
    said = upperhand("evaluate", "log.csv", "--unrewarded", "skip").stdout
    assert said.startswith("log.csv: 1 decision, 1 arm\nLeft out 1 row with no reward.")
