from collections import Counter
from random import Random

import pytest

from tests.support.api import in_parallel


def test_racing_rewards_for_one_decision_count_once(api):
    experiment = api.create()
    decision = experiment.select()
    results = in_parallel(lambda _: experiment.reward(decision), 20)
    assert Counter(results) == {"counted": 1, "duplicate": 19}
    assert experiment.column("reward_sum")["A"] == 1


def test_the_very_next_select_sees_a_reward(api):
    experiment = api.create()
    experiment.reward(experiment.selects(3)[2])
    assert experiment.select()["arm"] == "C"


def test_a_reward_without_taking_part_stores_nothing(api):
    experiment = api.create()
    key = f"upperhand:{{{experiment.name}}}"
    before = api.store.backend.client.hgetall(key)
    assert experiment.try_reward("stranger").refusal == (404, "unknown_decision")
    retriable = {"experiment": experiment.name, "user_id": "stranger", "request_id": "r"}
    assert api.send("POST", "/reward", retriable).status == 404
    assert api.store.backend.client.hgetall(key) == before
    experiment.select(user_id="stranger")
    assert experiment.reward("stranger") == "counted"


def test_silence_counts_as_the_default(api):
    zero, half = api.create("A"), api.create("A", reward={"default": 0.5})
    for experiment in (zero, half):
        experiment.rewards(experiment.selects(100)[:5])
    assert (zero.column("mean"), half.column("mean")) == ({"A": 0.05}, {"A": 0.525})


@pytest.mark.parametrize("value", ["NaN", "1e999", "-Infinity", "null", "-5", "1.01", '"1"', "[1]"])
def test_a_bad_reward_changes_nothing(api, value):
    experiment = api.create()
    decision = experiment.select()
    before = experiment.stats()
    body = f'{{"decision_id": "{decision["decision_id"]}", "reward": {value}}}'
    assert api.send("POST", "/reward", body.encode()).status == 400
    assert experiment.stats() == before
    assert experiment.reward(decision) == "counted"


def test_revenue_makes_the_same_choices_as_the_run_scaled_to_one(api):
    def play(top):
        experiment, random, arms = api.create(reward={"max": top}), Random(1), []
        for _ in range(60):
            decision = experiment.select()
            arms.append(decision["arm"])
            amount = random.choice([0, 49.99, 150]) * {"A": 0.5, "B": 1, "C": 0.2}[arms[-1]]
            assert experiment.reward(decision, amount * top / 200) == "counted"
        return arms

    assert play(200) == play(1)


def test_a_reward_keeps_all_its_digits(api):
    experiment = api.create("A", reward={"min": -1e15, "max": 1e15})
    experiment.reward(experiment.select(), -0.1 - 0.2)
    assert experiment.column("reward_sum") == {"A": -0.1 - 0.2}
    assert experiment.log()[0]["reward"] == -0.1 - 0.2


def test_a_reward_counts_once_whichever_form_repeats_it(api):
    experiment = api.create()
    one, two = experiment.select(user_id=1), experiment.select(user_id=2)
    assert [experiment.reward(each) for each in ("1", one, 1)] == ["counted"] + ["duplicate"] * 2
    assert [experiment.reward(each) for each in (two, 2)] == ["counted", "duplicate"]


def test_shorthand_rewards_need_the_range_zero_to_one(api):
    clicks, revenue = api.create("A"), api.create("A", reward={"max": 200})
    for fields in ({}, {"reward": True}, {"reward": False}):
        for experiment, status in ((clicks, 200), (revenue, 400)):
            body = {"decision_id": experiment.select()["decision_id"], **fields}
            assert api.send("POST", "/reward", body).status == status
    assert [row["reward"] for row in clicks.log()] == [1, 1, 0]


def test_a_changed_id_names_no_decision(local):
    experiment = local.create()
    real = experiment.selects(40)[20]["decision_id"]
    forged = [
        real[:at] + ("0" if real[at] != "0" else "1") + real[at + 1 :] for at in range(-28, -1)
    ]
    for each in [*forged, "", "x", real + "0", real.upper()]:
        assert experiment.try_reward({"decision_id": each}).status in (404, 410)
    assert sum(experiment.column("rewards").values()) == 0


def test_a_late_reward_is_refused_even_after_its_record_is_trimmed(api):
    experiment = api.create(reward={"window_seconds": 10}, retention_seconds=100)
    decision = experiment.select(user_id="u")
    assert experiment.try_reward(decision, 2).refusal == (400, "reward_out_of_range")
    for wait in (11, 100):
        api.advance(wait)
        api.upkeep()
        assert experiment.try_reward(decision).refusal == (410, "decision_expired")
    assert experiment.log() == []
    assert experiment.try_reward("u").refusal == (410, "decision_expired")
    refused = [
        (arm["refused_late"], arm["refused_out_of_range"]) for arm in experiment.results()["arms"]
    ]
    assert refused == [(3, 1), (0, 0), (0, 0)]


def test_a_longer_window_does_not_reopen_closed_decisions(api):
    experiment = api.create(reward={"window_seconds": 10})
    closed = experiment.select()
    api.advance(8)
    still_open = experiment.select()
    api.advance(4)
    experiment.put(reward={"window_seconds": 1000})
    api.advance(100)
    assert experiment.try_reward(closed).status == 410
    assert experiment.reward(still_open) == "counted"


def test_a_reward_by_user_is_ignored_while_a_pin_shows_them_another_arm(api):
    experiment = api.create()
    _, second, _ = experiment.selects([{"user_id": user} for user in "abc"])
    experiment.act("pin", "A")
    experiment.selects([{"user_id": "a"}, {"user_id": "b"}, {"user_id": "c", "preview": True}])
    assert [experiment.reward(user) for user in "abc"] == ["counted", "ignored", "counted"]
    assert experiment.reward(second) == "counted"


def test_a_reward_batch_answers_each_item(api):
    experiment = api.create()
    one = experiment.select()["decision_id"]
    requests = [{"decision_id": each} for each in (one, one, None, "nope")] + [{}]
    results = api.ok("POST", "/reward/batch", {"requests": requests})["results"]
    assert [each.get("result") or each["status"] for each in results] == [
        "counted",
        "duplicate",
        "ignored",
        404,
        400,
    ]
