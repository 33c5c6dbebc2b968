"""Calls that share a round trip get what each would have got alone."""

from collections import Counter
from random import Random

import pytest

from upperhand.model.calls import Reward, Select
from upperhand.serving.batcher import Submission


def test_bare_selects_keep_their_places_among_other_calls(local):
    experiment = local.create()
    bare, earlier = Select(experiment.name), experiment.select()["decision_id"]
    calls = [
        [bare, bare],
        [bare],
        [Reward(earlier)],
        [bare, Select(experiment.name, eligible=["B"])],
        [bare] * 3,
    ]
    submissions = [Submission(experiment.name, each, False) for each in calls]
    local.dispatcher._round(submissions)
    first, second, (receipt,), mixed, last = (each.answers for each in submissions)
    assert [len(each) for each in (first, second, mixed, last)] == [2, 1, 2, 3]
    assert (receipt.result, mixed[1].arm) == ("counted", "B")
    ids = [each.decision_id for each in first + second + mixed + last]
    assert [earlier, *ids] == [row["decision_id"] for row in experiment.log()]


def test_a_batch_that_takes_several_script_calls_is_answered_and_counted_once(local):
    experiment = local.create([f"arm {n}" for n in range(1000)], policy="thompson")
    served = Counter(each["arm"] for each in experiment.selects(40))
    assert served.total() == 40
    assert +Counter(experiment.column("pulls")) == served


@pytest.mark.parametrize("seed", range(3))
def test_rewards_in_any_order_reach_their_own_decisions(local, seed):
    experiment, random = local.create(reward={"max": 1000}), Random(seed)
    ids = [each["decision_id"] for each in experiment.selects(100)]
    sent = [(random.choice(ids), random.randint(1, 9)) for _ in range(120)]
    calls = [{"decision_id": to, "reward": x, "event_id": n} for n, (to, x) in enumerate(sent)]
    local.ok("POST", "/reward/batch", {"requests": calls})
    totals = {each: sum(x for to, x in sent if to == each) or None for each in ids}
    assert {row["decision_id"]: row["reward"] for row in experiment.log()} == totals
