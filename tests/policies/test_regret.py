"""What the policies earn, on smaller runs than benchmarks/policies.py."""

from statistics import median

import pytest

from upperhand.simulation import Bernoulli, World, simulate


def regrets(world, policies, runs, **options):
    return [outcome.regret for outcome in simulate(world, policies, runs=runs, **options)]


def test_the_classic_comparison():
    world = World("bernoulli:0.3,0.5,0.9", 250)
    ucb1, greedy, thompson = simulate(world, ["ucb1", "epsilon_greedy", "thompson"], runs=1000)
    for outcome, first in [(ucb1, 0.73), (greedy, 0.60)]:
        assert outcome.curves.reward[:50].mean() == pytest.approx(first, abs=0.02)
        assert outcome.curves.reward[-50:].mean() == pytest.approx(0.86, abs=0.02)
    assert (ucb1.regret, thompson.regret) == pytest.approx((21.2, 5.5), abs=0.5)


@pytest.mark.parametrize(
    ("world", "share"),
    [
        (World("bernoulli:1%,1.3%,1.6%,2%,0.8%", 15_000), 0.85),
        (World("revenue:3%/40,3%/70", 10_000), 0.6),
        (World("bernoulli:4%,5%,6.5%", 30_000, late={3: 15_000}), 0.85),
    ],
    ids=["clicks", "revenue", "late arm"],
)
def test_auto_loses_less_than_thompson(world, share):
    """In the median, since one unlucky run in a hundred can swing the mean."""
    thompson, auto = simulate(world, ["thompson:times=false", "auto"], runs=100)
    assert median(auto.regrets) < share * median(thompson.regrets)


def test_auto_is_not_fooled_when_all_rates_rise():
    world = World("bernoulli:4%,5%,3%", 15_000, drift=4, drift_at=1_500)
    aware, blind = regrets(world, ["auto", "auto:times=false"], 100)
    assert aware < 0.75 * blind


def test_auto_finds_an_arm_that_pays_rarely_but_well():
    (auto,) = simulate(World("revenue:90%/1/0.1,1%/300/0.1", 20_000), ["auto"], runs=50)
    assert auto.wrong_runs <= 2


def turned(by):
    return [Bernoulli([0.16, 0.1, 0.08, 0.12][(arm + by) % 4]) for arm in range(4)]


def test_segments_learn_their_own_best_arm():
    world = World(turned(0), 40_000, segments=[turned(by) for by in range(1, 8)])
    split, ignored = regrets(world, ["auto", "auto:segments=false"], 8)
    assert split < 0.5 * ignored


def test_segments_that_are_alike_share_their_evidence():
    (together,) = regrets(World(turned(0), 40_000, segments=[turned(0)] * 7), ["auto"], 16)
    (alone,) = regrets(World(turned(0), 5_000), ["auto"], 200)
    assert together < 0.7 * 8 * alone


def test_a_half_life_follows_a_changing_best_arm():
    world = World("bernoulli:5%,10%,5%", 120_000, rotate=20_000)
    fading, lasting = regrets(world, ["auto:half_life=2000", "auto"], 8)
    assert fading < 0.5 * lasting


@pytest.mark.parametrize("policy", ["ucb1", "thompson", "auto"])
def test_a_ranking_learns_the_arm_and_not_its_slot(policy):
    world = World("bernoulli:16%,24%,8%,2%", 15_000, slots=[1, 0.5, 0.25])
    (outcome,) = simulate(world, [policy], runs=10)
    assert outcome.wrong_runs == 0
    assert outcome.regret < 0.25 * outcome.even_regrets.mean()
