"""Logs as other tools and spreadsheets write them."""

from datetime import datetime

import numpy as np
import pytest

from upperhand.evaluation import EvaluationError, evaluate, read_log


@pytest.fixture
def read(tmp_path):
    def read(header, rows, **options):
        lines = [header, *(",".join(map(str, row)) for row in rows)]
        (tmp_path / "log.csv").write_text("\n".join(lines))
        return read_log(tmp_path / "log.csv", **options)

    return read


def ab_test(shares):
    rng = np.random.default_rng(0)
    new = rng.random(len(shares)) < shares
    return [("new" if each else "old", int(rng.random() < 0.1 + 0.2 * each)) for each in new]


def test_a_fixed_split_needs_no_probabilities_but_must_be_declared(read):
    rows = ab_test(np.full(3000, 0.2))
    assert "--fixed-split" in read("arm,reward", rows).fault
    mean = np.mean([reward for arm, reward in rows if arm == "new"])
    for ordered in (rows, sorted(rows)):
        log = read("arm,reward", ordered, fixed_split=True)
        auto, new = evaluate(log, ["auto"], ["new"]).policies
        assert new.mean_reward == pytest.approx(mean, abs=0.005)
        assert auto.mean_reward == pytest.approx(mean, abs=0.02)


def test_a_split_that_was_ramped_up_is_not_fixed(read):
    log = read("arm,reward", ab_test(np.linspace(0.1, 0.5, 3000)), fixed_split=True)
    assert "was not fixed" in evaluate(log, always=["new"]).policies[0].reason


def test_probabilities_that_are_all_1_or_partly_missing_support_nothing(read):
    header = "time,arm,reward,probability"
    assert "Every probability is 1" in read(header, [(1, "a", 0, 1), (2, "b", 1, 1)]).fault
    rows = [("2027-01-03", "a", 1, 0.5), ("2027-01-01", "a", 0, ""), ("2027-01-02", "b", "", "25%")]
    assert "1 of 3 rows has no probability" in read(header, rows).fault
    log = read(header, rows, since=datetime(2027, 1, 2))
    assert (log.fault, [*log.probability], [*log.reward]) == (None, [0.25, 0.5], [0, 1])
    assert [*read(header, rows, unrewarded=None).reward] == [0, 1]


def test_positions_may_count_from_0_and_users_may_repeat(read):
    rows = [("u", 0, "a", 0, 0.5), ("v", 1, "b", 1, 0.5), ("u", 0, "b", 1, 0.5)]
    log = read("User ID,position,arm,reward,probability", rows)
    assert ([*log.position], [*log.units]) == ([1, 2, 1], [0, 1, 0])


@pytest.mark.parametrize(
    ("row", "options", "cause"),
    [
        (("a", 1, 45), {}, "row 3: probability must be above 0 and at most 1"),
        (("a", "lots", 0.5), {}, "row 3: reward must be a number"),
        (("A", 1, 0.5), {}, "row 3: arm is 'A' here and 'a' in row 2"),
        (("Total", 1, ""), {}, "row 3: .* summary"),
        (("a", 1, 0.5), {"context": ["age"]}, "no column named 'age'"),
        (("a", 1, 0.5), {"context": ["reward"]}, "not known before the decision"),
    ],
)
def test_a_bad_log_names_the_cause(read, row, options, cause):
    with pytest.raises(EvaluationError, match=cause):
        read("arm,reward,probability", [("a", 0, 0.5), row], **options)
