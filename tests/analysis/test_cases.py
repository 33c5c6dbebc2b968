"""Traffic that once gave a confident wrong answer, through the API."""

import random

import pytest

WEEK = 7 * 86400


def visit(experiment, visitors, earns, fields=dict, batch=250):
    """`earns(arm, fields)` is a visitor's reward, or a list of them. Returns the decisions."""
    served = []
    for _ in range(visitors // batch):
        calls = [fields() for _ in range(batch)]
        decisions, rewards = experiment.selects(calls), []
        for call, decision in zip(calls, decisions, strict=True):
            earned = earns(decision["arm"], call)
            for value in earned if isinstance(earned, list) else [earned] * bool(earned):
                rewards.append({"decision_id": decision["decision_id"], "reward": value})
        if rewards:
            experiment.api.ok("POST", "/reward/batch", {"requests": rewards})
        served += zip(calls, decisions, strict=True)
    return served


def settled(experiment):
    experiment.api.advance(WEEK + 60)
    return experiment.results()


def holds(estimate, truth):
    return estimate["low"] <= truth <= estimate["high"]


@pytest.fixture
def chance():
    return random.Random(1)


def test_segments_that_disagree_each_get_their_winner(local, chance):
    rates = {"new": {"plain": 0.05, "popup": 0.1}, "back": {"plain": 0.4, "popup": 0.1}}
    experiment = local.create(["plain", "popup"], segments=[*rates])
    visit(
        experiment,
        20_000,
        lambda arm, call: chance.random() < rates[call["segment"]][arm],
        lambda: {"segment": chance.choice([*rates])},
    )
    early = experiment.results()
    assert early["provisional_winner"] is None
    assert "Keep it running" in early["verdict"]["advice"][0]
    for found in (settled(experiment), local.upkeep() or experiment.results()):
        assert (found["winner"], found["verdict"]["code"]) == (None, "segments_differ")
        assert [each["winner"] for each in found["segments"]] == ["popup", "plain"]
        assert holds(found["arms"][1]["difference"], -0.125)


def test_gain_is_summed_within_segments(local, chance):
    worth = {"mobile": (40, [0.05, 0.1, 0.05]), "desktop": (60, [0.15, 0.08, 0.1])}
    settings = {"policy": "auto", "floor": 0.1, "reward": {"max": 60}}
    experiment = local.create("012", segments=[*worth], **settings)

    def earns(arm, call):
        price, rates = worth[call["segment"]]
        return price * (chance.random() < rates[int(arm)])

    served = visit(experiment, 25_000, earns, lambda: {"segment": chance.choice([*worth])}, 500)
    pairs = ((*worth[call["segment"]], int(decision["arm"])) for call, decision in served)
    truth = sum(price * (rates[arm] - rates[0]) for price, rates, arm in pairs)
    found = settled(experiment)
    assert holds(found["gain"], truth)
    assert not any("pin" in line for line in found["verdict"]["advice"])


@pytest.mark.parametrize("policy", ["ucb1", "auto"])
def test_an_experiment_takes_no_credit_for_its_neighbour(local, chance, policy):
    first, second = (local.create("AB", policy=policy) for _ in range(2))
    alike = 0
    for _ in range(100):
        both = [*zip(first.selects(40), second.selects(40), strict=True)]
        alike += sum(one["arm"] == other["arm"] for one, other in both)
        if bought := [two for two in both if chance.random() < (0.05, 0.1)[two[0]["arm"] == "B"]]:
            first.rewards([each for two in bought for each in two])
    found = settled(second)
    assert alike < 3900  # in step, all 4,000 would be
    assert found["winner"] is None
    assert holds(found["arms"][1]["difference"], 0)


def test_refused_large_orders_stop_a_winner(local, chance):
    experiment = local.create("AB", reward={"max": 200})
    amounts = {"A": [70], "B": [30, 260]}
    visit(experiment, 8000, lambda arm, _: chance.choice(amounts[arm]) * (chance.random() < 0.1))
    found = settled(experiment)
    assert (found["winner"], found["verdict"]["code"]) == (None, "rewards_dropped")
    assert "`reward.max`" in found["verdict"]["advice"][0]


def test_one_absurd_reward_stops_nothing(local, chance):
    experiment = local.create("AB", policy="uniform")
    visit(experiment, 3000, lambda arm, _: chance.random() < (0.1, 0.3)[arm == "B"])
    experiment.try_reward(experiment.select(eligible=["A"]), 1e9)
    assert settled(experiment)["winner"] == "B"


def test_repeat_orders_without_ids_stop_a_winner(local, chance):
    experiment = local.create("AB", reward={"max": 500})
    orders = {"A": [[60]], "B": [[35] * 2, [35] * 3]}
    visit(experiment, 8000, lambda arm, _: chance.choice(orders[arm]) * (chance.random() < 0.2))
    found = settled(experiment)
    assert (found["winner"], found["verdict"]["code"]) == (None, "rewards_dropped")
    assert "`event_id`" in found["verdict"]["advice"][0]
    assert found["arms"][0]["repeated"] == 0 < found["arms"][1]["repeated"]


def test_repeat_orders_with_ids_add_up_and_win(local, chance):
    experiment = local.create("AB", policy="uniform", reward={"max": 500})
    orders, earned = {"A": [[60]], "B": [[35] * 2, [35] * 3]}, {"A": 0, "B": 0}
    for _ in range(60):
        rewards = []
        for decision in experiment.selects(1000):
            bought = chance.choice(orders[decision["arm"]]) * (chance.random() < 0.05)
            earned[decision["arm"]] += sum(bought)
            named = {"decision_id": decision["decision_id"]}
            rewards += [named | {"reward": value, "event_id": n} for n, value in enumerate(bought)]
        local.ok("POST", "/reward/batch", {"requests": rewards})
    found = settled(experiment)
    assert found["winner"] == "B"
    for arm, truth in zip(found["arms"], (0.05 * 60, 0.05 * 2.5 * 35), strict=True):
        assert arm["mean"] == pytest.approx(earned[arm["name"]] / arm["pulls"])
        assert arm["interval"][0] < truth < arm["interval"][1]


@pytest.mark.parametrize("most", [1, 500])
def test_retries_raise_no_alarm(local, chance, most):
    experiment = local.create("AB", reward={"max": most})
    rates = {"A": 0.1, "B": 0.3}
    visit(experiment, 4000, lambda arm, _: [min(most, 60)] * 2 * (chance.random() < rates[arm]))
    assert settled(experiment)["winner"] == "B"


@pytest.mark.parametrize("at_first", [{"A": 0, "B": 0}, {"A": 0.15, "B": 0.02}])
def test_no_winner_is_named_that_returning_users_contradict(local, chance, at_first):
    experiment = local.create("AB", policy="uniform")
    for rates in (at_first, {"A": 0.04, "B": 0.4}):
        users = ({"user_id": f"u-{n}"} for n in range(2000))
        visit(experiment, 2000, lambda arm, _, r=rates: chance.random() < r[arm], users.__next__)
        found = settled(experiment)
    assert (found["winner"], found["verdict"]["code"]) == (None, "returning_differ")
    assert "“B” earned clearly more from returning users" in found["verdict"]["summary"]


def test_a_list_for_each_visitor_still_gives_a_winner(local, chance):
    arms = [f"arm-{n}" for n in range(30)]
    experiment = local.create(arms, policy="uniform")
    visit(
        experiment,
        5000,
        lambda arm, _: chance.random() < (0.88 if arm == "arm-7" else 0.05),
        lambda: {"eligible": chance.sample(arms, 15)},
    )
    for found in (settled(experiment), local.upkeep() or experiment.results()):
        assert found["winner"] == "arm-7"
        assert holds(found["arms"][7]["difference"], 0.83)


def test_one_caller_with_many_lists_spoils_no_comparison(local, chance):
    arms = [f"arm-{n}" for n in range(12)]
    experiment = local.create(arms, policy="uniform", segments=[*map(str, range(20))])

    def fields():
        eligible = arms[:3] if chance.random() < 0.7 else chance.sample(arms[3:], 4)
        return {"eligible": eligible, "segment": str(chance.randrange(20))}

    visit(experiment, 4000, lambda arm, _: chance.random() < 0.1 + 0.4 * (arm == "arm-1"), fields)
    gap = settled(experiment)["arms"][1]["difference"]
    assert holds(gap, 0.4)
    assert gap["low"] > 0.25


def test_rankings_from_one_list_in_many_segments_are_all_compared(local, chance):
    arms, segments = [f"arm-{n}" for n in range(200)], [*map(str, range(50))]
    experiment = local.create(arms, policy="uniform", segments=segments)
    call = {"experiment": experiment.name, "count": 10, "eligible": arms[:12]}
    for _ in range(4):
        requests = [call | {"segment": each} for each in segments * 2]
        pages = local.ok("POST", "/rank/batch", {"requests": requests})["results"]
        slots = [slot for page in pages for slot in page["results"]]
        experiment.rewards(
            [s for s in slots if chance.random() < 0.1 + 0.5 * (s["arm"] == "arm-1")]
        )
    gap = settled(experiment)["arms"][1]["difference"]
    assert holds(gap, 0.5)
    assert gap["low"] > 0


def test_gain_is_never_more_than_was_earned(local, chance):
    experiment = local.create([str(n) for n in range(200)], policy="auto")
    visit(experiment, 10_000, lambda arm, _: chance.random() < int(arm) / 2000, batch=500)
    found = settled(experiment)
    least = found["reward_sum"] - found["total_pulls"]
    assert least <= found["gain"]["low"] <= found["gain"]["high"] <= found["reward_sum"]


def test_a_late_arm_gets_a_comparison_or_advice_that_brings_one(local, chance):
    experiment, rates = local.create("AB"), {"A": 0.04, "B": 0.05, "C": 0.1}
    visit(experiment, 10_000, lambda arm, _: chance.random() < rates[arm], batch=1000)
    experiment.put("ABC")
    visit(experiment, 3000, lambda arm, _: chance.random() < rates[arm], batch=100)
    found = settled(experiment)
    advice = " ".join(found["verdict"]["advice"])
    assert "eligible" not in advice
    assert found["arms"][2]["difference"] or "`floor`" in advice
    experiment.put("ABC", floor=0.1)
    visit(experiment, 2000, lambda arm, _: chance.random() < rates[arm])
    assert holds(settled(experiment)["arms"][2]["difference"], 0.06)


def test_means_are_over_scored_decisions_when_silence_says_nothing(local, chance):
    experiment = local.create("AB", policy="uniform", reward={"default": None})
    scored, means = {"A": 0.5, "B": 0.1}, {"A": 0.5, "B": 0.7}

    def score(arm, _):
        return [means[arm] + chance.uniform(-0.2, 0.2)] * (chance.random() < scored[arm])

    visit(experiment, 3000, score)
    for found in (settled(experiment), local.upkeep() or experiment.results()):
        assert found["winner"] == "B"
        assert found["settled_pulls"] == found["total_pulls"] == 3000
        assert [arm["mean"] for arm in found["arms"]] == pytest.approx([0.5, 0.7], abs=0.03)
        assert holds(found["gain"], 0.2 * found["arms"][1]["pulls"])


def test_a_range_far_from_zero_keeps_its_digits(local, chance):
    experiment = local.create("A", reward={"min": 1e13, "max": 1e13 + 1})
    turns = iter(range(5000))
    visit(experiment, 5000, lambda *_: 1e13 + (next(turns) % 10 < 3))
    assert settled(experiment)["arms"][0]["mean"] - 1e13 == pytest.approx(0.3, abs=0.002)
