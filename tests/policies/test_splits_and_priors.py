"""`split`, `top_two`, seeking a winner, and counts brought from elsewhere."""

from collections import Counter
from random import Random

import pytest
from msgspec.structs import replace

from upperhand.model.policy import Auto, EpsilonGreedy, Rules, Split, Thompson, TopTwo, Ucb1
from upperhand.simulation import Player

LEARNERS = [Ucb1(), Auto(), Thompson(), EpsilonGreedy()]
every_learner = pytest.mark.parametrize("policy", LEARNERS, ids=lambda policy: policy.name)


def rules(policy, **changes):
    return replace(Rules(policy, min=0, max=1, default=0, arms=3), **changes)


def play(player, rates, steps, **options):
    random, served = Random(1), Counter()
    for _ in range(steps):
        choice = player.choose(**options)
        served[choice.arm] += 1
        if random.random() < rates[choice.arm - 1]:
            player.learn(choice, 1)
    return served


def test_a_split_keeps_its_weights_whatever_the_rewards():
    player = Player(rules(Split(), weights=[90, 10, 0]))
    served = play(player, [0, 1, 1], 3000)
    assert (served[2] / 3000, served[3]) == (pytest.approx(0.1, abs=0.02), 0)
    choices = [player.choose() for _ in range(100)]
    assert {(each.arm, each.probability) for each in choices} == {(1, 0.9), (2, 0.1)}
    assert player.choose(eligible=[2, 3])[:2] == (2, 1)


def test_top_two_divides_traffic_between_the_leader_and_its_challenger():
    served = play(Player(rules(TopTwo(), arms=4)), [0.05, 0.2, 0.05, 0.23], 20_000)
    assert min(served[2], served[4]) > 8000
    assert min(served[1], served[3]) > 20


@pytest.mark.parametrize("policy", [Auto(), Thompson()], ids=["auto", "thompson"])
def test_seeking_a_winner_feeds_the_runner_up_until_there_is_ample_proof(policy):
    rates = [0.2, 0.3, 0.05]
    assert play(Player(rules(policy)), rates, 6000)[1] < 500
    seeker = Player(rules(policy, seeks_winner=True))
    served = play(seeker, rates, 6000)
    assert served[1] > 700 > served[3]
    play(seeker, rates, 10_000)
    assert play(seeker, rates, 2000)[2] > 1850


def believing(policy, pulls, means, **changes):
    gains = [n * mean for n, mean in zip(pulls, means, strict=True)]
    return rules(policy, prior_pulls=pulls, prior_gains=gains, **changes)


@every_learner
@pytest.mark.parametrize("segment", [0, 1])
def test_a_prior_is_believed_from_the_first_decision(policy, segment):
    rates = [0.2, 0.5, 0.2]
    player = Player(believing(policy, [2000] * 3, rates, segments=2 * segment))
    assert play(player, rates, 100, segment=segment)[2] > 80


def test_under_ucb1_a_prior_counts_exactly_as_pulls_do():
    believer, witness = (
        Player(believing(Ucb1(), [10, 20, 0], [0.5, 0.25, 0])),
        Player(rules(Ucb1())),
    )
    for arm, pulls in [(1, 10), (2, 20)]:
        for step in range(pulls):
            witness.learn(witness.count(arm), float(step < 5))
    assert believer.scores() == pytest.approx(witness.scores())
    believer.update(rules(Ucb1()))
    assert believer.scores() == {}


@every_learner
def test_a_wrong_prior_is_outgrown(policy):
    player, rates = Player(believing(policy, [100] * 3, [0.5, 0.3, 0.1])), [0.1, 0.1, 0.6]
    play(player, rates, 10_000)
    assert play(player, rates, 500)[3] > 400


def test_a_prior_holds_through_a_wave_with_no_rewards_yet():
    player = Player(believing(Auto(), [2000] * 3, [0.2, 0.27, 0.2]))
    assert play(player, [0, 0, 0], 20_000)[2] > 17_000


def test_a_prior_decays_with_the_half_life():
    player = Player(believing(Ucb1(exploration=0), [10], [1], arms=1, half_life=100))
    assert player.scores(now=1000) == {1: 1}
    player.choose(now=1100)
    assert player.scores(now=1100) == {1: pytest.approx(5 / 6)}
