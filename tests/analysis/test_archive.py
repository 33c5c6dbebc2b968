"""Folding changes no result, and its blob stays small and readable."""

from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.analysis.build import EPOCH, Cell, define, evidence, folded, from_columns
from upperhand.analysis.results import results
from upperhand.model.changes import Usage, update
from upperhand.model.errors import Refusal


def leaves(value):
    if isinstance(value, dict | list | tuple):
        children = value.values() if isinstance(value, dict) else value
        return [leaf for child in children for leaf in leaves(child)]
    return [value]


def figures(known):
    """All of the body but `recent_share`, and the advice that uses it: folding coarsens those."""
    body = msgspec.to_builtins(results(known))
    for arm in body["arms"]:
        del arm["recent_share"]
    return leaves(body | {"verdict": None})


def about(leaf):
    return pytest.approx(leaf, rel=1e-6, abs=1e-9) if isinstance(leaf, float) else leaf


def random_evidence(seed, arms, periods, reward):
    chance, experiment = (
        np.random.default_rng(seed),
        define([f"arm-{n}" for n in range(arms)], reward=reward, segments=["x"], holdout=0.1),
    )
    rates, bounds = chance.random(arms), experiment.definition.reward
    cells = {}
    for period in range(periods):
        for arm, *stratum in chance.integers(0, [arms, 3, 2, 2, 3], (12, 5)) // [1, 2, 1, 1, 1]:
            pulls, value = chance.integers(1, 400), chance.uniform(bounds.min, bounds.max)
            rewards = chance.binomial(pulls, rates[arm])
            cells[period, arm, *stratum] = Cell(period, arm + 1, pulls, rewards, value, *stratum)
    return evidence(experiment, cells.values(), periods // 5, [range(1, arms + 1)] * 2)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**32),
    arms=st.integers(1, 4),
    periods=st.sampled_from([1, 2, 10, 40, 130, 210]),
    batches=st.integers(1, 9),
    reward=st.sampled_from([{}, {"min": -5, "max": 20, "default": 3}, {"min": 1e6, "max": 1e15}]),
)
def test_folding_changes_nothing_and_every_figure_is_sound(seed, arms, periods, batches, reward):
    known = random_evidence(seed, arms, periods, reward)
    settled = known.periods.settled
    after = folded(known, settled, -(-settled // batches))
    before = figures(known)
    assert figures(after) == [about(leaf) for leaf in before]
    assert all(np.isfinite(leaf) for leaf in before if isinstance(leaf, float))

    found = msgspec.json.decode(msgspec.json.encode(results(after)), type=type(results(after)))
    for parts in (found.arms, found.periods, found.segments):
        assert sum(part.pulls for part in parts) == found.total_pulls
    assert sum(point.merged for point in found.periods) == periods
    for arm in found.arms:
        assert not arm.pulls or arm.interval[0] <= arm.mean <= arm.interval[1]
        assert not (gap := arm.difference) or gap.low <= gap.estimate <= gap.high


def test_arms_and_control_may_change_after_folding():
    early = [Cell(period, arm, 200, 10 * arm) for period in range(20) for arm in (1, 2)]
    late = [Cell(period, arm, 200, 10 * arm) for period in range(20, 40) for arm in (1, 2, 3)]
    changed = define(["c", "b", "a"], control="b").definition
    known = evidence(
        update(define(), changed, Usage(True, False), EPOCH), early + late, 0, [[1, 2]]
    )
    known.periods.enabled[:20] = 1
    blob = folded(evidence(define(), early), 20).archive
    after = replace(folded(known, 20), archive=blob)
    assert figures(after) == [about(x) for x in figures(known)] == figures(folded(after, 20))
    assert results(after).winner == "c"


def crowd(arms, periods, segments=0):
    """Every arm in every period at 10%, but for the last at 60%."""
    names = [f"arm-{n}" for n in range(arms)]
    experiment = define(names, segments=[f"segment-{n}" for n in range(segments)])
    period, arm = np.divmod(np.arange(arms * periods), arms)
    rewards = np.random.default_rng(0).binomial(20, np.where(arm == arms - 1, 0.6, 0.1))
    columns = dict.fromkeys(("pool", "position", "slice", "eligible"), 0 * arm)
    columns |= {"period": period, "arm": arm + 1, "segment": period % (segments + 1)}
    counts = np.array([20 + 0 * arm, rewards, rewards, rewards], dtype=float).T
    return from_columns(experiment, columns, counts)


def test_a_thousand_arms_keep_their_winner_in_a_few_megabytes():
    known = crowd(1000, 40, segments=500)
    after = folded(known, 40, 10)
    before, found = results(known), results(after)
    assert found.winner == before.winner == "arm-999"
    assert found.gain.estimate == pytest.approx(before.gain.estimate)
    assert [s.pulls for s in found.segments] == [s.pulls for s in before.segments]
    assert len(after.archive) < 5e6
    assert len(msgspec.json.encode(found)) < 1e6


def test_years_of_periods_take_no_more_room_than_weeks():
    known = folded(crowd(3, 30_000), 30_000, 5000)
    assert len(known.archive) < 16_000
    assert len(results(known).periods) <= 100


def test_the_stored_layout_is_stable():
    blob = msgspec.msgpack.decode(folded(crowd(3, 4), 4).archive)
    assert (blob["version"], blob["periods"]) == (2, 4)
    assert {name: shape for name, (shape, _) in blob["arrays"].items()} == {
        "arms": [4],
        "groups": [1],
        "moments": [3, 1, 4],
        "standing": [1, 4],
        "kept": [3],
        "comparisons": [3, 16, 1, 4],
        "holdout": [16, 1, 2],
        "spans": [2, 4],
        "series": [5, 12],
        "segments": [5, 3],
    }


def test_fifty_thousand_names_leave_results_small():
    names = [f"arm-{n}" for n in range(50_000)]
    experiment = msgspec.structs.replace(define(names[-20:]), arms=names)
    gone = [Cell(arm // 100, arm + 1, 5, 1) for arm in range(49_980)]
    listed = [
        Cell(period, arm, 100, 40 if arm == 50_000 else 10)
        for period in range(500, 510)
        for arm in range(49_981, 50_001)
    ]
    after = folded(evidence(experiment, gone + listed), 505, 300)
    found = results(after)
    assert (found.winner, found.total_pulls) == ("arm-49999", 49_980 * 5 + 20_000)
    assert [arm.status for arm in found.arms] == ["enabled"] * 20 + ["left_out"] * 200
    assert len(after.archive) < 5e6


RELEASED = msgspec.msgpack.decode(
    (Path(__file__).parents[1] / "data/archive-1.msgpack").read_bytes()
)


def reopened(case, cells=()):
    """An archive that the first release folded, and what that release said of it."""
    stored = RELEASED[case]
    known = evidence(define(**stored["definition"]), cells)
    totals = known.totals + stored["totals"]
    return replace(known, archive=stored["archive"], totals=totals), stored


@pytest.mark.parametrize("case", ["clear", "equal", "one period", "first period", "segments agree"])
def test_a_first_version_archive_gives_the_same_winner(case):
    known, said = reopened(case)
    found = results(known)
    assert found.winner == said["winner"]
    assert found.arms[1].difference.estimate == pytest.approx(said["difference"])
    assert (found.holdout and found.holdout.lift.estimate) == pytest.approx(said["lift"])
    more = reopened(case, [Cell(0, 1, 10, 1), Cell(0, 2, 10, 1)])[0]
    assert figures(folded(more, 1)) == [about(leaf) for leaf in figures(more)]


def test_a_first_version_archive_loses_the_winner_that_its_segments_refute():
    known, said = reopened("segments differ")
    found = results(known)
    assert (said["winner"], found.winner, found.verdict.code) == ("b", None, "segments_differ")


def test_a_newer_blob_is_refused():
    with pytest.raises(Refusal, match="Upgrade"):
        results(replace(crowd(2, 1), archive=msgspec.msgpack.encode({"version": 3})))
