"""What a catalog learns through the service, and what its results say."""

import random

import numpy as np

from upperhand.analysis.catalog_lift import lift
from upperhand.model.catalog_evidence import BUCKETS


def visit(experiment, calls, chance_of, rng):
    requests = [{"experiment": experiment.name, "count": 3, **call} for call in calls]
    rankings = experiment.api.ok("POST", "/rank/batch", {"requests": requests})["results"]
    shown = [(call, d) for call, each in zip(calls, rankings, strict=True) for d in each["results"]]
    clicked = [d for call, d in shown if rng.random() < chance_of(call, d)]
    experiment.rewards(clicked)
    return shown, clicked


def test_the_service_trains_personalises_and_proves_its_lift(local):
    rng = random.Random(0)
    experiment = local.create([], catalog=True, holdout=0.3, metrics=[{"event": "share"}])
    assert experiment.results()["verdict"]["code"] == "no_data"
    experiment.patch({"name": f"{n % 3}-{n}", "features": {"topic": n % 3}} for n in range(150))

    def liked(call, decision):
        return int(decision["arm"][0]) == call["context"]["likes"]

    for turn in range(6):
        calls = [{"user_id": 300 * turn + n, "context": {"likes": n % 3}} for n in range(300)]
        shown, clicked = visit(experiment, calls, lambda *x: 0.45 if liked(*x) else 0.03, rng)
        local.upkeep()
    by_reason = {
        reason: np.mean([liked(*each) for each in shown if each[1]["reason"] == reason])
        for reason in ("policy", "holdout")
    }
    assert by_reason["policy"] > 0.85 and by_reason["holdout"] < 0.5
    experiment.reward(next(d for d in clicked if d["reason"] == "policy"), event="share")

    results = experiment.results()
    holdout, catalog = results["holdout"], results["catalog"]
    assert (results["winner"], results["total_pulls"] + holdout["pulls"]) == (None, 5400)
    assert 0 < holdout["lift"]["low"] < results["mean"] - holdout["mean"] < holdout["lift"]["high"]
    assert "more than a random order" in results["verdict"]["summary"]
    pulls = {name: arm["pulls"] for name, arm in experiment.arms().items()}
    assert (catalog["items"], catalog["shown"]) == (150, sum(map(bool, pulls.values())))
    assert all(arm["pulls"] == pulls[arm["name"]] for arm in results["arms"])
    assert catalog["metrics"][0]["mean"] == 1 / results["total_pulls"]


def test_a_good_newcomer_rises_to_the_top(local):
    rng, experiment = random.Random(0), local.create([], catalog=True)
    experiment.patch(f"old-{n}" for n in range(20))
    for turn in range(16):
        if turn == 8:
            experiment.patch(["scoop"])
        visit(experiment, [{}] * 50, lambda _, d: 0.9 if d["arm"] == "scoop" else 0.1, rng)
    results = experiment.results()
    assert results["arms"][0]["name"] == "scoop"
    assert "scoop" in [item["name"] for item in results["catalog"]["rising"]]


def users_table(rng, held_shares, rates, true_lift=0.0):
    """Users who differ widely in how much they come and click, under each size of holdout."""
    table = np.zeros((2, len(rates), BUCKETS, 4))
    for size, (share, rate) in enumerate(zip(held_shares, rates, strict=True)):
        held, bucket = (rng.random(2000) < share).astype(int), rng.integers(BUCKETS, size=2000)
        pulls = 5 * rng.geometric(0.1, 2000)
        clicks = rng.binomial(
            pulls, rng.beta(0.3, 0.3 / rate - 0.3, 2000) * 0.9 + true_lift * (1 - held)
        )
        np.add.at(table, (held, size, bucket), np.array([pulls, clicks, clicks, clicks]).T)
    return table


def test_the_lift_holds_the_truth_with_heavy_users_and_a_holdout_that_changes():
    rng = np.random.default_rng(0)
    lifts = [lift(users_table(rng, (0.05, 0.5), (0.03, 0.12), 0.02), (0, 1)) for _ in range(200)]
    assert sum(not each.low <= 0.02 <= each.high for each in lifts) <= 10
    assert abs(np.mean([each.estimate for each in lifts]) - 0.02) < 0.003
    assert lift(users_table(rng, (0.002,), (0.03,)), (0, 1)) is None
