"""What may and may not make a winner, on counts made by hand."""

from dataclasses import replace

import pytest

from tests.analysis.build import EPOCH, Cell, define, evidence
from upperhand.analysis.results import results
from upperhand.model.changes import Usage, act, update
from upperhand.model.evidence import Pool


def steady(*rewards, periods=10, pulls=200, first=0, **stratum):
    """Each arm's rewards in every period; None for an arm that is not served."""
    return [
        Cell(period, arm, pulls, count, **stratum)
        for period in range(first, first + periods)
        for arm, count in enumerate(rewards, 1)
        if count is not None
    ]


def winners(experiment, cells, unsettled=0):
    found = results(evidence(experiment, cells, unsettled))
    return found.winner, found.provisional_winner


def test_a_clear_lead_wins():
    found = results(evidence(define(["a", "b", "c"]), steady(10, 30, 12)))
    assert (found.winner, found.verdict.code) == ("b", "winner")
    assert [arm.beaten for arm in found.arms] == [True, False, True]


def test_a_winner_must_beat_every_arm():
    found = results(evidence(define(["a", "b", "c"]), steady(10, 30, 29)))
    assert found.winner is None
    assert found.verdict.summary == "No winner yet: “b” is not proven better than “c”."


def test_more_arms_need_more_proof():
    many = define([f"arm-{n}" for n in range(50)])
    assert winners(define(), steady(25, 18))[0] == "a"
    assert winners(many, steady(25, *[18] * 49))[0] is None


def test_an_arm_that_converts_sooner_is_only_provisional():
    cells = steady(20, 20, periods=3) + steady(20, 2, first=3)
    assert winners(define(), cells, unsettled=10) == (None, "a")
    assert "7 days" in results(evidence(define(), cells, 10)).verdict.advice[0]


def test_the_open_period_counts_once_its_window_has_closed():
    known = evidence(define(), steady(10, 40, periods=2), unsettled=1)
    assert results(known).winner is None
    assert results(replace(known, now=known.now + 3600)).winner == "b"


@pytest.mark.parametrize("column", ["period", "segment", "position", "eligible"])
def test_being_served_where_rates_are_high_does_not_win(column):
    cells = []
    for period in range(0, 20, 2):
        there = {"period": period + 1} if column == "period" else {column: 2}
        cells += [Cell(period, 1, 900, 45), Cell(period, 2, 100, 5)]
        cells += [
            c._replace(**there) for c in (Cell(period, 1, 100, 30), Cell(period, 2, 900, 270))
        ]
    found = results(evidence(define(segments=["x", "y"]), cells, lists=[[1, 2]] * 2))
    a, b = found.arms
    assert b.mean > 3 * a.mean
    assert (found.winner, found.provisional_winner) == (None, None)
    assert b.difference.estimate == pytest.approx(0)


@pytest.mark.parametrize("apart", [{"pool": Pool.HOLDOUT}, {"pool": Pool.RETURNING}])
def test_decisions_tallied_apart_prove_nothing(apart):
    assert winners(define(), steady(20, 20) + steady(0, 200, **apart)) == (None, None)


def test_arms_that_never_met_are_not_compared():
    found = results(evidence(define(), steady(5, None) + steady(None, 50, first=10)))
    assert (found.winner, found.verdict.code) == (None, "not_compared")
    assert found.arms[1].difference is None


def test_a_change_of_rate_within_a_period_fakes_no_lead():
    # The rate goes from 30% to 90% midway, and the policy then serves only the second arm.
    before = [Cell(0, arm, 16, 5, slice=at) for at in range(8) for arm in (1, 2)]
    after = [Cell(0, 2, 32, 29, slice=at) for at in range(8, 16)]
    found = results(evidence(define(policy="thompson"), before + after))
    assert found.arms[1].mean > 2 * found.arms[0].mean
    assert found.provisional_winner is None
    assert found.arms[1].difference.estimate == pytest.approx(0)


def test_one_period_is_enough_if_its_rate_is_steady():
    before = [Cell(0, arm, 16, (5, 14)[arm - 1], slice=at) for at in range(4) for arm in (1, 2)]
    after = [Cell(0, 2, 32, 29, slice=at) for at in range(4, 16)]
    assert winners(define(), before + after) == ("b", "b")


def test_a_policy_that_starts_by_rote_is_not_believed_at_once():
    cells = steady(8, 38, periods=1, pulls=250)
    assert winners(define(policy="uniform"), cells) == ("b", "b")
    assert winners(define(), cells) == (None, None)


def test_segments_count_by_their_traffic_not_by_how_well_they_were_measured():
    even = steady(10, 20, periods=30, segment=1)
    starved = [Cell(at, 1, 396, 158, segment=2) for at in range(30)]
    starved += [Cell(at, 2, 4, at % 5 < 2, segment=2) for at in range(30)]
    found = results(evidence(define(segments=["new", "old"]), even + starved))
    assert found.arms[1].difference.estimate == pytest.approx(-0.125, abs=0.001)
    assert found.gain.estimate == pytest.approx(6000 * 0.05 - 120 * 0.3, abs=1)
    assert [each.winner for each in found.segments] == ["b", "a"]
    assert (found.winner, found.leader, found.verdict.code) == (None, "a", "segments_differ")


def test_a_segment_in_which_an_arm_was_never_tried_leaves_the_question_open():
    cells = steady(10, 40, segment=1) + steady(10, None, segment=2)
    assert winners(define(segments=["x", "y"]), cells) == (None, None)


def test_a_segment_that_may_not_have_an_arm_does_not_count_against_it():
    cells = steady(10, 40, segment=1) + steady(10, None, segment=2, eligible=1)
    assert results(evidence(define(segments=["x", "y"]), cells, lists=[[1]])).winner == "b"


def test_the_advice_knows_what_is_pinned():
    found = results(evidence(act(define(), "pin", "b", EPOCH), steady(10, 40)))
    assert found.verdict.advice == ["Everyone gets “b” now. You may build it in."]


def test_a_few_lucky_rewards_on_a_starved_arm_do_not_win():
    cells = [Cell(period, 1, 499, 10) for period in range(4)]
    cells += [Cell(period, 2, 1, period % 2) for period in range(4)]
    assert winners(define(), cells) == (None, None)


def test_an_arm_that_has_not_paid_yet_may_pay_rarely_and_richly():
    cells = steady(10, 0, periods=3, pulls=100, value=10)
    assert winners(define(reward={"max": 10}), cells)[0] == "a"
    assert winners(define(reward={"max": 100}), cells)[0] is None


@pytest.mark.parametrize(
    ("reward", "value", "best"),
    [
        ({"max": 1e9}, 49.99, "b"),
        ({"min": -1e6, "max": 0, "default": 0}, -3, "a"),
        ({"min": -10, "max": 10, "default": 5}, 2, "a"),
        ({"min": 1e9, "max": 1e9 + 1}, 1e9 + 1, "b"),
        ({"max": 1e-9}, 1e-9, "b"),
    ],
)
def test_any_range_of_rewards(reward, value, best):
    experiment = define(reward=reward)
    found = results(evidence(experiment, steady(20, 50, value=value)))
    gain = value - experiment.definition.reward.unrewarded
    assert found.winner == best
    assert found.arms[1].difference.estimate == pytest.approx(0.15 * gain)
    assert winners(experiment, steady(200, 200, value=value)) == (None, None)


def test_a_stopped_arm_neither_wins_nor_blocks():
    three = define(["a", "b", "c"])
    without_c = act(three, "disable", "c", EPOCH)
    left_out = update(three, define().definition, Usage(True, False), EPOCH)
    for experiment in (without_c, left_out):
        assert winners(experiment, steady(10, 30, 30))[0] == "b"
        found = results(evidence(experiment, steady(10, 30, 90)))
        assert found.winner == "b"
        assert "“c”, no longer served, did better still." in found.verdict.advice


def test_the_last_arm_left_wins_only_if_it_beat_the_others():
    only_a = act(define(), "disable", "b", EPOCH)
    assert winners(only_a, steady(30, 10))[0] == "a"
    assert winners(only_a, steady(10, 30))[0] is None
    assert winners(define(["a"]), steady(30))[0] is None


def test_a_late_starter_can_win_though_another_has_led_for_longer():
    cells = steady(10, 40, None, periods=100) + steady(10, 40, 70, first=100)
    assert winners(define(["a", "b", "c"]), cells)[0] == "c"


def test_starving_is_named_with_its_remedy():
    cells = steady(8, 12, periods=1) + steady(None, 30, first=1, pulls=500)
    verdict = results(evidence(define(policy="auto"), cells)).verdict
    assert verdict.code == "starved"
    assert "`floor`" in verdict.advice[0]


def test_an_old_winner_is_not_recommended_once_a_forgetful_policy_has_moved_on():
    cells = [*steady(60, 20, periods=50), Cell(50, 1, 50, 5), Cell(50, 2, 950, 300)]
    found = results(evidence(define(half_life_seconds=3600), cells))
    assert found.winner == "a"
    assert found.verdict.advice == [
        "That is over all time. Lately the policy prefers “b”: reset to test anew."
    ]
