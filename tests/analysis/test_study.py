"""A small seeded version of benchmarks/winner.py."""

from functools import partial

import numpy as np
import pytest

from benchmarks.winner import COVERAGE, coverage, error_rates, play, power, segments_found
from benchmarks.winner_looks import candidates, claims, close_looks
from benchmarks.winner_runs import POLICIES
from benchmarks.winner_worlds import FEATURES, NO_BEST_ARM, alike, generated


@pytest.mark.parametrize("policy", POLICIES)
def test_each_policy_is_rarely_wrong(policy):
    written = [error_rates(case, world(2), policy, 1) for case, world in NO_BEST_ARM.items()]
    made = [error_rates(case, partial(generated, case), policy, 1) for case in FEATURES]
    assert (np.mean(written + made, axis=0) <= 0.081).all()  # 2 runs in 25


@pytest.mark.parametrize("cycle", [100, 1300])
def test_swings_between_30_and_90_percent_fake_no_winner(cycle):
    world = alike(2, 0.3, change=3, cycle=cycle, visitors=8000)
    assert error_rates("swings", world, "ucb1", 60)[0] <= 0.05


def test_real_differences_are_found():
    assert power((0.04, 0.06), 20_000, "ucb1", 0, 20)[0] >= 0.85
    assert segments_found(5) == 1


def test_intervals_hold_at_every_look():
    assert min(coverage(COVERAGE["1% and 2%"], "ucb1", 6)) >= 0.8


def test_the_study_skips_only_looks_that_name_no_winner():
    named = 0
    for run in play("looks", partial(generated, "Segments with unlike effects"), "ucb1", 5):
        every = {look + 1 for look in range(run.looks) if claims(run, look + 1)}
        assert every <= set(close_looks(run, candidates(run)))
        named += len(every)
    assert named
