"""`reward.default: null`: a decision without a reward says nothing."""

from collections import Counter
from random import Random

import pytest

from upperhand.model.policy import Auto, EpsilonGreedy, Rules, Thompson, TopTwo, Ucb1
from upperhand.simulation import Player, World, simulate

POLICIES = [Ucb1(), Auto(), Thompson(), EpsilonGreedy(), TopTwo()]
every_policy = pytest.mark.parametrize("policy", POLICIES, ids=lambda policy: policy.name)


def play(rules, means, shares, steps, segment=0):
    """Each arm's decisions are scored with its share, as `rules.min` or `rules.max`.

    Returns what was served in the second half.
    """
    player, random, served = Player(rules), Random(4), Counter()
    for step in range(steps):
        choice = player.choose(segment=segment)
        served[choice.arm] += step >= steps / 2
        if random.random() < shares[choice.arm - 1]:
            won = random.random() < means[choice.arm - 1]
            player.learn(choice, rules.max if won else rules.min)
    return served


@pytest.mark.parametrize("policy", ["ucb1", "auto", "thompson", "epsilon_greedy"])
def test_the_best_arm_is_found_from_one_score_in_ten(policy):
    world = World("normal:0.55/0.15,0.62/0.15,0.58/0.15", 20_000, sampled=0.1)
    (outcome,) = simulate(world, [policy], runs=6, reward_range=(0, 1))
    assert (outcome.best_steps > 10_000).sum() >= 5


@every_policy
@pytest.mark.parametrize(("low", "high", "default"), [(0, 1, 0), (1, 5, 1), (-9, -1, -9)])
def test_an_arm_that_never_reports_is_dropped(policy, low, high, default):
    rules = Rules(policy, low, high, default, 3, sampled=True)
    assert play(rules, [0.6, 0.55, 0.62], [0, 0.1, 0.1], 6000)[1] < 150


@pytest.mark.parametrize("policy", POLICIES[:4], ids=lambda policy: policy.name)
@pytest.mark.parametrize("segment", [0, 1])
def test_being_scored_more_often_is_no_merit(policy, segment):
    rules = Rules(policy, 0, 1, 0, 2, segments=2 * segment, sampled=True)
    assert play(rules, [0.4, 0.7], [0.6, 0.15], 5000, segment)[2] > 1750
