"""Under a policy that reads contexts, the store sums what the comparison needs."""

import random

import numpy as np
import pytest


def test_weighted_sums_agree_with_the_log(local):
    metrics = [{"event": "signup", "max": 5}]
    experiment = local.create("ABC", policy="contextual", reward={"max": 9}, metrics=metrics)
    chance, signups = random.Random(1), set()
    for _ in range(3):
        decisions = experiment.selects([{"context": {"n": chance.random()}} for _ in range(250)])
        for at, value in enumerate((4, -1)):
            body = {"reward": value, "event_id": str(at)}
            requests = [{"decision_id": each["decision_id"], **body} for each in decisions[::4]]
            local.ok("POST", "/reward/batch", {"requests": requests})
        for each in decisions[::50]:
            signups.add(each["decision_id"])
            body = {"decision_id": each["decision_id"], "event": "signup", "reward": 2}
            local.ok("POST", "/reward", body)
        local.upkeep()

    log, periods = experiment.log(), local.store.evidence(experiment.name).periods
    w, g = np.array([(1 / row["probability"], row["reward"] or 0) for row in log]).T
    expected = [w, w**2, w * g, w**2 * g, (w * g) ** 2, w * (g > 0), w**2 * (g > 0)]
    assert periods.weighted.sum(axis=0) == pytest.approx(np.sum(expected, axis=1))
    signed = 2.0 * np.array([row["decision_id"] in signups for row in log])
    assert periods.of_metric(1).weighted[:, 2].sum() == pytest.approx(w @ signed)
    assert experiment.results()["personalisation"]["lift"]["low"] <= 0


def test_other_policies_store_no_weights(local):
    experiment = local.create("AB", policy="auto")
    experiment.rewards(experiment.selects(50))
    assert local.store.evidence(experiment.name).periods.weighted is None
    assert experiment.results()["personalisation"] is None
