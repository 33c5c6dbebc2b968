"""Named metrics and guardrails, from real calls through the store."""

import random

import pytest

WEEK = 7 * 86400
COMPLAINTS = {"event": "complaint", "guardrail": "lower"}


def visit(experiment, visitors, **events):
    """Each keyword gives an event's rate by arm; `reward` is the reward's."""
    chance = random.Random(visitors)
    for _ in range(visitors // 500):
        requests = [
            {"decision_id": each["decision_id"], "reward": 1}
            | ({} if event == "reward" else {"event": event})
            for each in experiment.selects(500)
            for event, rates in events.items()
            if chance.random() < rates["ABC".index(each["arm"])]
        ]
        experiment.api.ok("POST", "/reward/batch", {"requests": requests})


def test_the_best_arm_within_the_guardrails_wins(local):
    experiment = local.create("ABC", policy="uniform", metrics=[COMPLAINTS, {"event": "signup"}])
    visit(experiment, 4000, reward=(0.1, 0.25, 0.4), complaint=(0.02, 0, 0.2), signup=(0.3, 0.1, 0))
    assert experiment.results()["tripped"] == [{"arm": "C", "event": "complaint", "disable": False}]
    local.advance(WEEK + 60)
    before = experiment.results()
    local.upkeep()
    for found in (before, experiment.results()):
        assert found["winner"] == found["leader"] == "B"
        assert found["arms"][2]["chance_best"] is None
        assert any("“C” cannot win" in line for line in found["verdict"]["advice"])
        complaints, signups = found["metrics"]
        assert [arm["tripped"] for arm in complaints["arms"]] == [False, False, True]
        gap = signups["arms"][1]["difference"]
        assert gap["low"] < -0.2 < gap["high"] < 0
        assert gap == pytest.approx(before["metrics"][1]["arms"][1]["difference"])
        assert not any(arm["tripped"] for arm in signups["arms"])


def test_a_guardrail_may_ask_for_more(local):
    guardrail = {"event": "signup", "guardrail": "higher"}
    experiment = local.create("AB", policy="uniform", metrics=[guardrail])
    visit(experiment, 2000, reward=(0.1, 0.4), signup=(0.3, 0.1))
    local.advance(WEEK + 60)
    found = experiment.results()
    assert (found["winner"], found["leader"], found["verdict"]["code"]) == (None, "A", "guardrail")
    experiment.act("disable", "B")
    verdict = experiment.results()["verdict"]
    assert verdict["code"] == "guardrail"
    assert any("“B” cannot win" in line for line in verdict["advice"])
    experiment.act("enable", "B")
    experiment.act("disable", "A")
    found = experiment.results()
    assert (found["winner"], found["leader"], found["verdict"]["code"]) == (None, None, "guardrail")


def test_a_metric_covers_the_decisions_since_it_was_declared(local):
    experiment = local.create("AB")
    visit(experiment, 1000, reward=(0.2, 0.2))
    local.advance(1)
    experiment.put("AB", metrics=[COMPLAINTS])
    assert experiment.results()["metrics"][0]["mean"] is None
    local.advance(1)
    visit(experiment, 500, complaint=(1, 1))
    local.advance(WEEK + 60)
    local.upkeep()
    (metric,) = experiment.results()["metrics"]
    assert (metric["mean"], sum(arm["pulls"] for arm in metric["arms"])) == (1, 500)
