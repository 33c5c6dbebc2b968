"""Whatever an experiment is and has been through, its pages open and an untouched Save is none."""

import random
import re

import pytest

RANGES = [(0, 1), (-1, 0), (0, 1e15), (1e13, 1e13 + 1), (-5, 5), (0, 1e-9)]
POLICIES = ["ucb1", "auto", "top_two", "uniform", "contextual"]
BROKEN_NUMBER = re.compile(r"(?i)[>\s+−LMVH](nan|inf)\b")


@pytest.mark.parametrize("seed", range(12))
def test_pages_open_and_saving_changes_nothing(local, visitor, seed):
    chance, (low, high) = random.Random(seed), RANGES[seed % len(RANGES)]
    settings = {
        "policy": chance.choice(POLICIES),
        "reward": {"min": low, "max": high} | chance.choice([{}, {}, {"default": None}]),
        "holdout": chance.choice([0, 0.3, 1]),
        "segments": chance.choice([[], ["s"]]),
        "metrics": chance.choice([[], [{"event": "m", "guardrail": "higher"}]]),
    }
    experiment = local.create("ABCD", **settings)
    path = f"/dashboard{experiment.path}"
    for step in chance.sample(["traffic", "traffic", "wait", "drop", "disable", "pin"], 6):
        if step == "traffic":
            calls = [{"user_id": chance.randrange(200), "segment": "s"} for _ in range(60)]
            paid = experiment.selects(calls)[: chance.choice([1, 20, 60])]
            experiment.rewards(paid, chance.choice([low, high]))
        elif step == "wait":
            local.advance(9 * 86400)
        elif step == "drop":
            experiment.put("BCD", **settings)  # which leaves out the control
        else:
            experiment.act(step, "B" if step == "disable" else "C")
        page = visitor.get(path)
        assert page.status_code == 200 and not BROKEN_NUMBER.search(page.text), step
    for rest in ("code", "verdict", "groups", "reset"):
        assert visitor.get(f"{path}/{rest}").status_code == 200
    before = local.store.get(experiment.name)
    assert visitor.submit(f"{path}/edit").status_code == 200
    assert local.store.get(experiment.name) == before
