"""The leader, and each arm's chance of being the best."""

import numpy as np
import pytest

from tests.analysis.build import Cell, define, evidence
from upperhand.analysis.results import results


def guessed(*counts):
    """Each of `counts` is an arm's (pulls, rewards)."""
    experiment = define([str(arm) for arm in range(len(counts))], policy="uniform")
    cells = [Cell(0, arm, *each) for arm, each in enumerate(counts, 1) if each[0]]
    found = results(evidence(experiment, cells))
    return found.leader, *np.array([(arm.chance_best, arm.expected_loss) for arm in found.arms]).T


def test_there_is_no_leader_without_data():
    leader, chances, losses = guessed((0, 0), (0, 0))
    assert [leader, *chances, *losses] == [None] * 5


@pytest.mark.parametrize("rewards", [0, 50, 1000])
def test_arms_that_look_alike_have_equal_chances(rewards):
    assert guessed(*[(1000, rewards)] * 4)[1] == pytest.approx([0.25] * 4, abs=0.01)


def test_a_clear_lead_is_nearly_certain_and_the_loss_is_the_gap():
    leader, chances, losses = guessed((20_000, 800), (20_000, 1200), (20_000, 1000))
    assert (leader, chances[1]) == ("1", pytest.approx(1, abs=0.001))
    assert losses == pytest.approx([0.02, 0, 0.01], abs=0.001)


def test_a_lucky_arm_with_little_traffic_does_not_lead():
    assert guessed((5000, 200), (5000, 290), (5000, 210), (10, 1))[0] == "1"


def test_an_arm_without_traffic_keeps_a_chance():
    chances = guessed((5000, 200), (5000, 290), (0, 0))[1]
    assert chances[0] < 0.01 < chances[2] < chances[1]


def test_chances_are_calibrated():
    chance, said = np.random.default_rng(1), []
    for _ in range(300):
        rates = 0.05 * chance.lognormal(0, 0.3, 4)
        leader, chances, _ = guessed(*((500, chance.binomial(500, rate)) for rate in rates))
        said.append((chances[int(leader)], int(leader) == rates.argmax()))
    claimed, right = np.mean(said, axis=0)
    assert claimed == pytest.approx(right, abs=0.07)
