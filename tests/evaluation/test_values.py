"""Estimates from logs of worlds whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.logs import ARMS, WORLDS, context, drift
from upperhand.evaluation import Log, evaluate
from upperhand.evaluation.log import Contexts
from upperhand.model.policy import Rules, Ucb1
from upperhand.simulation import Player, World, simulate
from upperhand.simulation.labelled import Labelled, simulate_labelled


@pytest.mark.parametrize("world", WORLDS.values())
def test_intervals_hold_the_truth(world):
    held = []
    for seed in range(40):
        log, truth = world(np.random.default_rng(seed), 2000)
        for value in evaluate(log, ["uniform"], ARMS).policies:
            held.append(value.interval[0] <= truth[value.policy] <= value.interval[1])
    assert 0.92 <= np.mean(held) < 1


def test_context_makes_the_error_smaller_than_plain_weighting():
    errors = []
    for seed in range(30):
        log, truth = context(np.random.default_rng(seed), 2000)
        for value in evaluate(log, always=ARMS).policies:
            errors.append(
                np.array([value.mean_reward, value.inverse_weighted]) - truth[value.policy]
            )
    robust, plain = np.sqrt(np.mean(np.square(errors), axis=0))
    assert robust < 0.8 * plain


def test_a_learning_policy_is_valued_over_all_the_rows_not_only_those_it_agrees_with():
    rng, rows, rates = np.random.default_rng(1), 30_000, np.array([0.3] * 9 + [0.5])
    arm = rng.integers(10, size=rows)
    log = Log.of([*"abcdefghij"], arm, 1.0 * (rng.random(rows) < rates[arm]), np.full(rows, 0.1))
    (value,) = evaluate(log, ["ucb1"]).policies
    whole, tenth = (
        simulate(World("bernoulli:" + ",".join(map(str, rates)), steps), ["ucb1"], runs=8)[0]
        for steps in (rows, rows // 10)
    )
    assert tenth.mean_reward < value.interval[0] < whole.mean_reward < value.interval[1]


def test_a_half_life_pays_when_the_best_arm_changes():
    rng, rows = np.random.default_rng(2), 12_000
    arm, best = rng.integers(2, size=rows), np.arange(rows) >= 8000
    reward = 1.0 * (rng.random(rows) < np.where(arm == best, 0.6, 0.3))
    log = Log.of(["a", "b"], arm, reward, np.full(rows, 0.5))
    greedy, forgetting = evaluate(log, ["epsilon_greedy", "epsilon_greedy:half_life=300"]).policies
    assert forgetting.interval[0] > greedy.interval[1]


def test_no_figure_for_an_arm_that_a_deterministic_policy_stopped_serving():
    rng, player = np.random.default_rng(3), Player(Rules(Ucb1(), 0, 1, 0, 3))
    rows = []
    for _ in range(20_000):
        choice = player.choose()
        reward = float(rng.random() < (0.1, 0.6, 0.6)[choice.arm - 1])
        player.learn(choice, reward)
        rows.append((choice.arm - 1, reward, choice.probability))
    log = Log.of(ARMS, *map(np.array, zip(*rows, strict=True)))
    for value in evaluate(log, ["uniform"], ["a"]).policies:
        assert (value.mean_reward, value.interval) == (None, None)
        assert "had no chance" in value.reason
        assert "floor" in value.reason


def test_a_log_that_cannot_answer_says_why():
    log, _ = drift(np.random.default_rng(4), 3000)

    def reason(log, arm="a"):
        (value,) = evaluate(log, always=[arm]).policies
        assert value.mean_reward is None
        return value.reason

    assert "never served 'A'. Its arms are 'a', 'b', 'c'" in reason(log, "A")
    assert "30 are needed" in reason(log.take(np.arange(0, 3000, 60)))
    assert "as often as their probabilities say" in reason(
        replace(log, probability=log.probability / 2)
    )


def test_an_even_splits_log_values_policies_as_the_simulator_does():
    rng, rows, policies = np.random.default_rng(5), 2000, ["contextual", "auto", "uniform"]
    x = rng.normal(size=rows)
    labels = np.digitize(x + rng.normal(size=rows) / 3, [0, 1])
    table = Labelled([{"x": each} for each in x.tolist()], labels, ARMS)
    arm = rng.integers(3, size=rows)
    log = Log.of(ARMS, arm, 1.0 * (arm == labels), np.full(rows, 1 / 3))
    assert "--context" in evaluate(log, ["contextual"]).policies[0].reason
    values = evaluate(replace(log, contexts=Contexts(table.contexts)), policies).policies
    for value, outcome in zip(values, simulate_labelled(table, policies, runs=2), strict=True):
        assert value.interval[0] < outcome.mean_reward < value.interval[1]
    assert (
        values[0].interval[0]
        > values[1].interval[1]
        > values[1].interval[0]
        > values[2].interval[1]
    )


def test_a_split_is_the_mix_of_its_arms_and_must_name_them():
    log, _ = drift(np.random.default_rng(6), 4000)
    policies = ["split:weights=c:3/a:1/b:0", "split:weights=1/0/3"]
    named, unnamed, a, c = evaluate(log, policies, ["a", "c"]).policies
    assert named.inverse_weighted == pytest.approx(
        (a.inverse_weighted + 3 * c.inverse_weighted) / 4
    )
    assert "by name" in unnamed.reason
