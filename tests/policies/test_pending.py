"""Rewards that are still on their way, and rates that move for all arms."""

from collections import Counter
from random import Random

import pytest
from msgspec.structs import replace

from upperhand.model.policy import Auto, Rules, Thompson, Ucb1
from upperhand.simulation import Player, World, simulate

OPEN_RATES = [0.20, 0.22, 0.27, 0.18]
TEXTBOOK = "thompson:times=false"  # it counts a pending decision as a zero


def wave(player, size, now, rates=OPEN_RATES, pays=1, **options):
    """Selects in batches of 100 that each share an instant. Returns the choices that pay."""
    random = Random(now)
    choices = [player.choose(now=now + step // 100, **options) for step in range(size)]
    paid = [(each, pays) for each in choices if random.random() < rates[each.arm - 1]]
    return Counter(each.arm for each in choices), paid


def report(player, paid, now):
    for choice, reward in paid:
        player.learn(choice, reward, now=now)


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({}, {}),
        ({"policy": Thompson()}, {}),
        ({"half_life": 5000}, {}),
        ({"segments": 2}, {"segment": 2}),
        ({"min": -1}, {}),
    ],
    ids=["auto", "thompson", "half-life", "segments", "loose range"],
)
def test_a_second_wave_goes_to_the_arm_that_won_the_first(changes, options):
    player = Player(replace(Rules(Auto(), 0, 1, 0, 4), **changes))
    report(player, wave(player, 6000, 1000, **options)[1], 2000)
    assert wave(player, 20_000, 3000, **options)[0][3] > 0.85 * 20_000


def test_a_pending_cost_is_not_taken_for_no_cost():
    player = Player(Rules(Auto(), -1, 0, 0, 4))
    report(player, wave(player, 8000, 1000, [0.3, 0.2, 0.27, 0.3], pays=-1)[1], 2000)
    assert wave(player, 20_000, 3000)[0][2] > 0.85 * 20_000


def test_counts_made_under_another_policy_are_built_on():
    rules = Rules(Ucb1(), 0, 1, 0, 4)
    player = Player(rules)
    report(player, wave(player, 6000, 1000)[1], 2000)
    player.update(replace(rules, policy=Auto()))
    assert wave(player, 20_000, 3000)[0][3] > 0.85 * 20_000


def test_a_new_arm_gets_a_trial_and_no_more_until_its_rewards_come():
    player = Player(Rules(Auto(), 0, 1, 0, 2))
    report(player, wave(player, 10_000, 1000, [0.04, 0.06])[1], 2000)
    player.update(Rules(Auto(), 0, 1, 0, 3))
    served, paid = wave(player, 30_000, 3000, [0.04, 0.06, 0.12])
    assert 200 < served[3] < 4000
    report(player, paid, 4000)
    assert wave(player, 5000, 5000)[0][3] > 4500


@pytest.mark.parametrize(
    "world",
    [
        World("bernoulli:3%,5%,4%", 30_000, delay=5000),
        World("bernoulli:30%,36%,33%", 10_000, delay="exponential:2000"),
        World("bernoulli:6%,9%,7%", 20_000, waves=[3000]),
        World("normal:10/2,11/2,10.5/2", 3000, delay=200),
        World("bernoulli:16%,24%,8%,2%", 6000, delay=400, slots=[1, 0.5]),
    ],
    ids=["fixed", "exponential", "waves", "amounts", "ranking"],
)
def test_late_rewards_cost_less_than_under_textbook_thompson(world):
    textbook, thompson, auto = simulate(world, [TEXTBOOK, "thompson", "auto"], runs=8)
    assert auto.regret < (0.8 if world.slots else 0.65) * textbook.regret
    assert thompson.regret < 0.9 * textbook.regret


@pytest.mark.parametrize("runner_up", [0.1, 0.03])
def test_a_leader_that_breaks_is_dropped(runner_up):
    player = Player(Rules(Auto(), 0, 1, 0, 2))
    for now in range(300):
        served, paid = wave(player, 100, now, [runner_up, 0.15 * (now < 100)])
        report(player, paid, now)
        if now >= 280:
            assert served[1] > 80


def test_a_logged_probability_is_how_often_the_arm_comes():
    player, random = Player(Rules(Auto(), 0, 1, 0, 3, floor=0.1)), Random(0)
    served, inverse = Counter(), Counter()
    for _ in range(20_000):
        choice = player.choose()
        served[choice.arm] += 1
        inverse[choice.arm] += 1 / choice.probability
        if random.random() < (0.3, 0.31, 0.25)[choice.arm - 1]:
            player.learn(choice, 1)
    assert served[3] < 4000
    assert list(inverse.values()) == pytest.approx([20_000] * 3, rel=0.1)
