"""Splits, priors, sampled and late rewards, through the API."""

from collections import Counter
from random import Random

import pytest


def served(experiment, count):
    return Counter(each["arm"] for each in experiment.selects(count))


def test_a_split_serves_its_weights_and_logs_them(local):
    policy = {"name": "split", "weights": {"A": 0, "B": 10, "C": 90}}
    experiment = local.create(policy=policy)
    assert 850 < served(experiment, 1000)["C"] < 950
    assert {(row["arm"], row["probability"]) for row in experiment.log()} == {
        ("B", 0.1),
        ("C", 0.9),
    }
    experiment.put("CBA", policy=policy)
    assert served(experiment, 200)["C"] > 150
    experiment.act("disable", "C")
    assert served(experiment, 20) == {"B": 20}


def with_prior(pulls, reward_sum, name="B"):
    return {"name": name, "prior": {"pulls": pulls, "reward_sum": reward_sum}}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"policy": "split"}, "`weights` lacks"),
        ({"policy": {"name": "split", "weights": {"A": 1, "B": 1, "b": 1}}}, "not one of `arms`"),
        ({"policy": {"name": "split", "weights": {"A": 0, "B": 0}}}, "all 0"),
        ({"policy": {"name": "split", "weights": {"A": -1, "B": 2}}}, "weights"),
        ({"arms": ["A", with_prior(10, 11)]}, "can earn only 0 to 10"),
        ({"arms": ["A", with_prior(10, 1)], "policy": "contextual"}, "takes no `prior`"),
        ({"arms": [], "catalog": True, "reward": {"default": None}}, "reward.default"),
    ],
)
def test_settings_that_cannot_work_are_refused(local, settings, cause):
    reply = local.send("PUT", "/experiments/refused", {"arms": ["A", "B"]} | settings)
    assert reply.refusal == (400, "invalid_request")
    assert cause in reply.json["detail"]


@pytest.mark.parametrize("policy", ["ucb1", "auto"])
def test_the_policy_believes_a_prior_and_the_results_ignore_it(local, policy):
    arms = [with_prior(5000, 6000, "A"), with_prior(5000, 9000)]
    experiment = local.create(arms, policy=policy, reward={"min": 1, "max": 2})
    assert served(experiment, 100)["B"] > 97
    assert sum(experiment.column("pulls").values()) == 100
    assert experiment.results()["winner"] is None


def test_a_sampled_mean_is_over_the_rewarded_decisions(local):
    experiment = local.create("AB", policy="auto", reward={"min": 1, "max": 5, "default": None})
    assert local.ok("GET", experiment.path)["reward"]["default"] is None
    for arm, scored, score in [("A", 50, 2), ("B", 10, 4)]:
        experiment.rewards(experiment.selects([{"eligible": [arm]}] * 100)[:scored], score)
    assert experiment.column("mean") == {"A": 2, "B": 4}
    assert {arm["name"]: arm["mean"] for arm in experiment.results()["arms"]} == {"A": 2, "B": 4}
    assert served(experiment, 100)["B"] > 90
    refused = experiment.try_put("AB", reward={"min": 1, "max": 5})
    assert "cannot change from null" in refused.json["detail"]


def test_a_second_wave_goes_to_the_best_arm_through_changes_of_arms(api):
    rates, random = {"A": 0.2, "B": 0.1, "C": 0.4, "D": 0.2}, Random(0)
    experiment = api.create("ABCD", policy="auto")
    first = [each for _ in range(4) for each in experiment.selects(400)]
    experiment.put("DCB", policy="auto")
    experiment.rewards([each for each in first if random.random() < rates[each["arm"]]])
    assert sum(served(experiment, 200)["C"] for _ in range(10)) > 1700
    experiment.put("ABCD", policy="auto")
    assert sum(served(experiment, 200)["C"] for _ in range(10)) > 1600


def test_an_arm_that_returns_has_decayed_as_the_others_have(local):
    settings = {"policy": {"name": "ucb1", "exploration": 0}, "half_life_seconds": 1000}
    experiment = local.create("AB", **settings)
    experiment.rewards(experiment.selects([{"eligible": [arm]} for arm in "AB"]))
    experiment.put("A", **settings)
    local.advance(2010)
    experiment.select()
    experiment.put("AB", **settings)
    experiment.select(eligible=["B"])
    assert experiment.column("score") == pytest.approx({"A": 0.25 / 1.25, "B": 0.25 / 1.25})
