"""The decision step, one call at a time, under the Lua that Redis runs."""

import json
import math
from collections import Counter
from itertools import pairwise
from pathlib import Path
from random import Random

import pytest
from msgspec.structs import replace

from upperhand.model.policy import Auto, EpsilonGreedy, Rules, Thompson, Ucb1, Uniform
from upperhand.simulation import Player

POLICIES = [Ucb1(), Auto(), Thompson(), EpsilonGreedy(), Uniform()]
every_policy = pytest.mark.parametrize("policy", POLICIES, ids=lambda policy: policy.name)


def rules(policy, **changes):
    return replace(Rules(policy, min=0, max=1, default=0, arms=3), **changes)


def player(policy, **changes):
    return Player(rules(policy, **changes), dialect="lua51")


def play(player, rates, steps, pays=1, start=0, **options):
    random, arms = Random(1), []
    for step in range(start, start + steps):
        choice = player.choose(now=step, **options)
        if random.random() < rates[choice.arm - 1]:
            player.learn(choice, pays)
        arms.append(choice.arm)
    return arms


def test_ucb1_follows_the_published_trace():
    trace = json.loads((Path(__file__).parents[1] / "data/poisson_trace.json").read_text())
    payouts = {name: iter(values) for name, values in trace["rewards"].items()}
    ucb1 = player(Ucb1(scale=1), max=20)
    for pulls, expected in enumerate(trace["choices"], 1):
        choice = ucb1.choose()
        assert "ABC"[choice.arm - 1] == expected
        ucb1.learn(choice, next(payouts[expected]))
        if scores := trace["scores_after_pulls"].get(str(pulls)):
            assert [ucb1.scores()[arm] for arm in (1, 2, 3)] == pytest.approx(scores, abs=1e-6)


def test_arms_take_turns_until_rewards_arrive():
    assert play(player(Ucb1()), [0, 0, 0], 300) == [1, 2, 3] * 100
    counts = Counter(play(player(Auto()), [0, 0, 0], 300))
    assert all(90 <= counts[arm] <= 110 for arm in (1, 2, 3))


@every_policy
def test_a_range_far_from_zero_changes_no_choice(policy):
    far = player(policy, min=1e13, max=1e13 + 1, default=1e13)
    near = player(policy, min=1, max=2, default=1)
    assert play(far, [0.2, 0.3, 0.25], 2000, 1e13 + 1) == play(near, [0.2, 0.3, 0.25], 2000, 2)


def test_rewards_that_add_up_count_as_their_total():
    whole, parts = player(Auto(), max=100), player(Auto(), max=100)
    for subject, totals in [(whole, [30]), (parts, [10, 80, 30])]:
        for arm in [1, 2, 3] * 40:
            choice = subject.count(arm, now=0)
            for previous, total in pairwise([None, *(each * (20 + arm) / 25 for each in totals)]):
                subject.learn(choice, total, previous=previous)
    one, other = ([each.choose(now=0).probability for _ in range(99)] for each in (whole, parts))
    assert one == pytest.approx(other)
    assert len(set(one)) > 10


def test_a_pull_chosen_elsewhere_counts_like_any_other():
    chosen, told = player(Ucb1()), player(Ucb1())
    for step in range(30):
        for choice in chosen.rank(2):
            counted = told.count(choice.arm, position=choice.position)
            chosen.learn(choice, step % 2)
            told.learn(counted, step % 2)
    assert told.scores() == chosen.scores()


@pytest.mark.parametrize("policy", POLICIES[:4], ids=lambda policy: policy.name)
@pytest.mark.parametrize(
    ("low", "high", "default", "pays"),
    [(0, 1, 0, 1), (-1e12, 1e12, 0, 1e12), (-10, -2, -10, -2), (5, 9, 5, 9), (0, 1, 1, 0)],
)
def test_finds_the_best_arm_in_any_range(policy, low, high, default, pays):
    rates = [0.1, 0.9, 0.3] if pays > default else [0.9, 0.1, 0.7]
    arms = play(player(policy, min=low, max=high, default=default), rates, 2000, pays)
    assert arms[1000:].count(2) > 800


@pytest.mark.parametrize("policy", POLICIES[:3], ids=lambda policy: policy.name)
def test_the_unit_of_reward_changes_no_choice(policy):
    rates = [0.2, 0.3, 0.25]
    assert play(player(policy), rates, 1000) == play(player(policy, max=256), rates, 1000, 256)


def test_auto_is_not_misled_by_a_loose_minimum():
    rates = [0.02, 0.06, 0.03]
    assert play(player(Auto()), rates, 3000) == play(player(Auto(), min=-1024), rates, 3000)


def test_epsilon_greedy_starts_on_the_first_arm():
    assert set(play(player(EpsilonGreedy(epsilon=0)), [0, 1, 1], 50)) == {1}


@pytest.mark.parametrize(
    ("policy", "floor", "chances"),
    [
        (EpsilonGreedy(epsilon=0.3), 0, [0.8, 0.1, 0.1]),
        (EpsilonGreedy(epsilon=0.2), 0.5, [0.6, 0.2, 0.2]),
        (Uniform(), 0.3, [1 / 3] * 3),
        (Thompson(), 1, [1 / 3] * 3),
    ],
)
def test_a_logged_probability_is_how_often_the_arm_comes(policy, floor, chances):
    subject = player(policy, floor=floor)
    choices = [subject.choose() for _ in range(4000)]
    assert all(each.probability == pytest.approx(chances[each.arm - 1]) for each in choices)
    counts = Counter(each.arm for each in choices)
    assert [counts[arm] / 4000 for arm in (1, 2, 3)] == pytest.approx(chances, abs=0.03)


def test_thompson_gives_no_probability_unless_there_is_no_choice():
    thompson = player(Thompson(), floor=0.1)
    assert [each.probability for each in thompson.rank(3)] == [None, None, 1]


def test_thompson_draws_from_the_beta_posterior():
    """Beta(3, 2) beats a fresh arm's Beta(1, 1) with a chance of its mean."""
    random, wins = Random(0), 0
    for _ in range(600):
        thompson = Player(rules(Thompson(), arms=2), random=random.random, dialect="lua51")
        for reward in (1, 1, 0):
            thompson.learn(thompson.choose(eligible=[1]), reward)
        wins += thompson.choose().arm == 1
    assert wins / 600 == pytest.approx(0.6, abs=0.06)


def test_counts_carry_over_to_another_policy():
    subject = player(Uniform())
    play(subject, [0.1, 0.2, 0.8], 600)
    subject.update(rules(Auto()))
    assert set(play(subject, [0.1, 0.2, 0.8], 50)) == {3}


def test_ucb1_is_exact_within_a_segment():
    split = player(Ucb1(), segments=2)
    play(split, [0.9, 0.1, 0.1], 200, segment=1)
    rates = [0.1, 0.5, 0.3]
    assert play(split, rates, 200, segment=2) == play(player(Ucb1()), rates, 200)


def test_a_new_segment_starts_from_what_the_others_know():
    auto = player(Auto(), segments=2)
    play(auto, [0.1, 0.6, 0.1], 900, segment=1)
    assert auto.choose(segment=2).arm == 2


def mean_only(half_life):
    return rules(Ucb1(exploration=0), arms=1, half_life=half_life)


def test_a_pull_counts_half_after_a_half_life():
    subject = Player(mean_only(100))
    subject.learn(subject.choose(now=1000), 1)
    subject.choose(now=1100)
    assert subject.scores(now=1100) == {1: pytest.approx(0.5 / 1.5)}


@pytest.mark.parametrize(("before", "after"), [(100, 100), (100, 0), (0, 100), (100, 7)])
def test_a_late_reward_fades_as_its_pull_did(before, after):
    subject = Player(mean_only(before))
    choice = subject.choose(now=1003)
    subject.update(mean_only(after))
    subject.scores(now=1250)
    subject.learn(choice, 1, now=1290)
    assert subject.scores(now=1300) == {1: pytest.approx(1)}


def test_a_long_silence_forgets_everything():
    subject = player(Ucb1(), half_life=1)
    play(subject, [1, 1, 1], 20)
    assert subject.scores(now=1e9) == {}


@every_policy
@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_calls_and_changes_leaves_it_sound(policy, seed):
    random, now, pending = Random(seed), 1.8e9, []
    low, high, default = [(0, 1, 0), (-1e12, 1e12, 0), (3, 4, 4), (-5, 5, 1)][seed]
    current = rules(policy, min=low, max=high, default=default)
    subject = Player(current, seed, dialect="lua51")
    for _ in range(1500):
        now += random.choice([0, 0.01, 1, 1e7 * (random.random() < 0.02)])
        segment = random.randint(0, current.segments)
        eligible = sorted(random.sample(range(1, current.arms + 1), random.randint(1, 3)))
        if (roll := random.random()) < 0.01:
            current = replace(
                current,
                arms=current.arms + 1,
                segments=random.choice([0, 3]),
                half_life=random.choice([0, 0, 1, 500]),
                floor=random.choice([0, 0.2]),
            )
            subject.update(current)
        elif roll < 0.3:
            pending.append(subject.choose(eligible=eligible, segment=segment, now=now))
            assert pending[-1].arm in eligible
        elif roll < 0.5:
            ranking = subject.rank(5, eligible=eligible, segment=segment, now=now)
            assert sorted(each.arm for each in ranking) == eligible
            pending += ranking
        elif pending:
            choice = pending.pop(random.randrange(len(pending)))
            subject.learn(choice, random.choice([low, high, random.uniform(low, high)]), now=now)
    subject.update(replace(current, policy=Ucb1(), half_life=0))
    assert all(map(math.isfinite, subject.scores(now=now).values()))
    subject.update(replace(current, half_life=0, floor=0, segments=3))
    if policy.name in ("auto", "thompson"):  # a NaN anywhere would pin it to the first arm
        arms = []
        for _ in range(1500):
            choice = subject.choose(eligible=[1, 2], segment=1, now=now)
            subject.learn(choice, high if choice.arm == 2 else low)
            arms.append(choice.arm)
        assert arms[-500:].count(2) > 400


def test_thompson_among_very_many_arms_draws_anew_for_each_select():
    subject = player(Thompson(), arms=200)
    assert len({subject.choose().arm for _ in range(16)}) > 12
