"""What changes in a long run: ties at random, and the cap on a late arm."""

import math
from collections import Counter
from itertools import groupby
from random import Random

import pytest

from upperhand.model.policy import Auto, Rules, Ucb1
from upperhand.simulation import Player, World, simulate


def rules(policy, arms):
    return Rules(policy, min=0, max=1, default=0, arms=arms)


def play(player, rates, steps, seed=1, **options):
    random, choices = Random(seed), []
    for _ in range(steps):
        choices.append(player.choose(**options))
        if random.random() < rates[choices[-1].arm - 1]:
            player.learn(choices[-1], 1)
    return choices


def longest_run(choices, arm):
    return max(len([*run]) for key, run in groupby(each.arm for each in choices) if key == arm)


def index(wins, n, t):
    return wins / n + math.sqrt(2 * math.log(t) / n)


def standings(wins, pulls):
    """UCB1's scores, the place of the top one, and how far one more pull would move it."""
    t = sum(pulls)
    scores = [index(w, n, t) for w, n in zip(wins, pulls, strict=True)]
    top = scores.index(max(scores))
    return scores, top, scores[top] - index(wins[top], pulls[top] + 1, t + 1)


def test_ucb1_serves_within_one_pulls_effect_of_the_top_and_logs_the_exact_chance():
    rates, random, player = [0.04, 0.05, 0.3], Random(3), Player(rules(Ucb1(), 3))
    wins, pulls, tied_steps, top_served, expected = [0, 0, 0], [0, 0, 0], 0, 0, 0
    for t in range(20_000):
        choice = player.choose()
        arm = choice.arm - 1
        if t >= 3:
            scores, top, effect = standings(wins, pulls)
            tied = [a for a in range(3) if scores[a] >= scores[top] - effect * (effect < 0.001)]
            assert arm in tied
            if effect < 0.001:
                assert choice.probability == pytest.approx(1 / len(tied))
            if effect < 0.001 and len(tied) > 1:
                tied_steps, top_served = tied_steps + 1, top_served + (arm == top)
                expected += 1 / len(tied)
        pulls[arm] += 1
        if random.random() < rates[arm]:
            wins[arm] += 1
            player.learn(choice, 1)
    assert tied_steps > 100
    assert top_served == pytest.approx(expected, abs=2 * math.sqrt(tied_steps))


def test_strict_ucb1_never_draws():
    def refuse():
        raise AssertionError("strict UCB1 asked for a random number")

    player = Player(rules(Ucb1(strict=True), 2), random=refuse)
    play(player, [0.04, 0.05], 3000)
    player.update(rules(Ucb1(strict=True), 3))
    assert {each.arm for each in play(player, [0.04, 0.05, 0], 300)} == {3}


def test_random_ties_cost_no_reward():
    world = World("bernoulli:4%,5%,2%", 20_000)
    default, strict = simulate(world, ["ucb1", "ucb1:strict=true"], runs=40)
    assert default.regret == pytest.approx(strict.regret, rel=0.03)


def neighbours_z(policy, seed, visitors, delay):
    """The z-score of a second experiment that does nothing, on the visitors of one that does.

    Its arms are compared within each 250 visitors, since the first experiment raises the rate.
    """
    first, second = (Player(rules(policy, 2), 2 * seed + n) for n in range(2))
    random, pulls, wins, due = Random(f"visitors {seed}"), Counter(), Counter(), {}
    for visitor in range(visitors):
        one, other = first.choose(), second.choose()
        pulls[visitor // 250, other.arm] += 1
        if random.random() < (0.05, 0.1)[one.arm - 1]:
            wins[visitor // 250, other.arm] += 1
            due[visitor + delay] = one, other
        if visitor in due:
            first.learn(due[visitor][0], 1)
            second.learn(due[visitor][1], 1)
    surplus = variance = 0
    for part in range(visitors // 250):
        share, won = pulls[part, 2] / 250, wins[part, 1] + wins[part, 2]
        surplus += wins[part, 2] - share * won
        variance += won * (1 - won / 250) * share * (1 - share)
    return surplus / math.sqrt(variance)


@pytest.mark.parametrize("policy", [Ucb1(), Auto()], ids=["ucb1", "auto"])
@pytest.mark.parametrize("delay", [0, 2000, 10_000])
def test_two_experiments_on_the_same_visitors_fall_out_of_step(policy, delay):
    scores = [neighbours_z(policy, seed, 10_000, delay) for seed in range(6)]
    assert math.sqrt(sum(z * z for z in scores) / len(scores)) < 2


def test_two_strict_experiments_stay_in_step():
    assert neighbours_z(Ucb1(strict=True), 0, 10_000, 10_000) > 5


@pytest.mark.parametrize("added", [1, 3])
def test_a_poor_late_arm_gets_an_even_share_at_most(added):
    player, arms = Player(rules(Ucb1(), 2)), 2 + added
    play(player, [0.04, 0.05], 20_000)
    player.update(rules(Ucb1(), arms))
    choices = play(player, [0.04, 0.05] + [0] * added, 1500)
    late = [each for each in choices if each.arm == arms]
    assert len(late) / 1500 == pytest.approx(1 / arms, abs=0.04)
    assert {each.probability for each in late} == {1 / arms}
    assert longest_run(choices, arms) < 12


def test_a_lucky_start_does_not_lift_the_cap():
    player = Player(rules(Ucb1(), 3))
    play(player, [0.04, 0.05], 20_000, eligible=[1, 2])
    while (choice := player.choose()).arm != 3:
        pass
    player.learn(choice, 1)
    assert sum(each.arm == 3 for each in play(player, [0.04, 0.05, 0], 1500)) < 580


def test_a_late_arm_that_is_ahead_is_not_held_back():
    player = Player(rules(Ucb1(), 2))
    play(player, [0.04, 0.05], 20_000)
    player.update(rules(Ucb1(), 3))
    assert sum(each.arm == 3 for each in play(player, [0.04, 0.05, 0.3], 3000)) > 2900


def test_an_arm_that_is_back_after_a_long_absence_is_late_too():
    player, rates = Player(rules(Ucb1(), 3)), [0.04, 0.05, 0]
    play(player, rates, 300)
    play(player, rates, 20_000, eligible=[1, 2])
    assert longest_run(play(player, rates, 1500), 3) < 12


def test_a_late_arm_does_not_take_over_a_rankings_slots():
    player = Player(rules(Ucb1(), 4))
    for step in range(4000):
        player.learn(player.rank(2)[step % 2], float(step % 5 == 0))
    player.update(rules(Ucb1(), 5))
    pages = [[each.arm for each in player.rank(2)] for _ in range(300)]
    assert all(sum(page[slot] == 5 for page in pages) < 90 for slot in (0, 1))


def test_among_hundreds_of_arms_ucb1_stays_within_one_pulls_effect_of_the_top():
    player, random = Player(rules(Ucb1(), 200)), Random(0)
    wins, pulls = [0] * 200, [0] * 200
    for t in range(2000):
        choice = player.choose()
        arm = choice.arm - 1
        if t >= 200:
            scores, top, effect = standings(wins, pulls)
            assert scores[arm] >= scores[top] - effect
        pulls[arm] += 1
        if random.random() < arm % 7 / 30:
            wins[arm] += 1
            player.learn(choice, 1)


def test_among_hundreds_of_arms_a_logged_probability_is_still_exact():
    player = Player(Rules(Auto(), min=0, max=1, default=0, arms=150, floor=0.5))
    choices = play(player, [0.5] * 3 + [0.1] * 147, 15_000)
    assert sum(1 / each.probability for each in choices) / 15_000 == pytest.approx(150, rel=0.03)
    assert sum(each.arm <= 3 for each in choices[-2000:]) > 900
