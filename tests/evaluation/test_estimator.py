"""The probability-weighted estimate, against cases whose answer is known."""

import numpy as np
import pytest

from upperhand.evaluation.estimator import Sums, estimate


def confounded(rng, rows=2000):
    """Keen visitors mostly get the arm. On everyone it earns 0.35."""
    keen = rng.random(rows) < 0.5
    chance = np.where(keen, 0.9, 0.1)
    served = rng.random(rows) < chance
    rate = np.where(keen, 0.6, 0.1)
    return served / chance, 1.0 * (rng.random(rows) < np.where(served, rate, 0.2)), rate


def test_equal_weights_give_wilsons_interval_and_half_a_row():
    reward = 1.0 * (np.arange(100) < 10)
    found = estimate(Sums.of(np.ones(100), reward), 0, 1)
    assert found == pytest.approx((0.1, 0.05523 - 0.005, 0.17437 + 0.005), abs=1e-5)


def test_intervals_hold_the_truth_with_a_good_or_a_wrong_model():
    rng, held = np.random.default_rng(1), []
    for _ in range(300):
        weight, reward, rate = confounded(rng)
        for model in (0.0, rate, 1 - rate):
            sums = Sums.of(weight, reward, model, model)
            value, lead = estimate(sums, 0, 1), estimate(sums, 0, 1, less_logged=True)
            held.append((value.low < 0.35 < value.high, lead.low < 0.35 - 0.375 < lead.high))
    assert np.mean(held, axis=0).min() > 0.93


def test_repeats_of_a_unit_add_no_certainty():
    weight, reward, _ = confounded(np.random.default_rng(2))
    whole = estimate(Sums.of(weight, reward), 0, 1)
    units = np.arange(2000).repeat(9)
    repeated = estimate(Sums.of(weight[units], reward[units], units=units), 0, 1)
    assert repeated == pytest.approx(whole, abs=0.006)


def test_choices_that_had_no_chance_could_have_earned_anything():
    sums = Sums.of(1.0 * (np.arange(10_000) < 4000), np.zeros(10_000))
    assert sums.unsupported == pytest.approx(0.6)
    assert estimate(sums, 0, 1).high == pytest.approx(0.6, abs=0.001)
