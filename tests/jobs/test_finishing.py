"""Experiments that end by themselves, on a clock that the test moves."""

from random import Random

import pytest

from tests.support.api import in_parallel
from tests.support.waiting import eventually
from upperhand.jobs.finishing import Finishing

QUICK = {"policy": "uniform", "reward": {"window_seconds": 60}, "period_seconds": 10}
GUARD = {"event": "complaint", "guardrail": "lower"}


def traffic(experiment, rates, count=300, complaints=None, seed=0):
    random, decisions = Random(seed).random, experiment.selects(count)
    if won := [each for each in decisions if random() < rates[each["arm"]]]:
        experiment.rewards(won)
    if angry := [each for each in decisions if each["arm"] == complaints]:
        requests = [{"decision_id": each["decision_id"], "event": "complaint"} for each in angry]
        experiment.api.ok("POST", "/reward/batch", {"requests": requests})


def after(experiment, seconds=4):
    """The state and the pinned arm, that much later."""
    experiment.api.advance(seconds)
    experiment.api.upkeep()
    stats = experiment.stats()
    return stats["state"], stats["pinned"]


def history(experiment, action):
    return [each["detail"] for each in experiment.results()["history"] if each["action"] == action]


def test_after_decisions_pins_the_leader_once_and_no_put_undoes_it(api):
    settings = {"finish": {"after_decisions": 301}, **QUICK}
    experiment = api.create(**settings)
    traffic(experiment, {"A": 0.1, "B": 0.7, "C": 0.1})
    assert after(experiment) == ("running", None)
    experiment.select()
    assert after(experiment) == ("finished", "B")
    decision = experiment.select()
    assert (decision["arm"], decision["reason"]) == ("B", "pinned")
    for again in (settings, QUICK):
        experiment.put(**again)
        assert after(experiment) == ("finished", "B")
    assert history(experiment, "finish") == [
        "Finished after 301 decisions and pinned “B”, the unproven leader"
    ]


def test_on_winner_waits_for_the_proof(local):
    clear, close = (local.create(finish={"on_winner": True}, **QUICK) for _ in range(2))
    for seed in range(3):
        traffic(clear, {"A": 0.1, "B": 0.1, "C": 0.7}, seed=seed)
        traffic(close, {"A": 0, "B": 0, "C": 0})
        assert after(clear, 11) == ("running", None)  # rewards may still come
    assert after(clear, 61) == ("finished", "C")
    assert history(clear, "finish") == ["Finished on a winner and pinned “C”, the proven winner"]
    assert after(close) == ("running", None)


def test_on_winner_under_auto_finishes_when_there_is_a_gap(local):
    experiment = local.create(**QUICK | {"policy": "auto"}, finish={"on_winner": True})
    for seed in range(60):
        traffic(experiment, {"A": 0.2, "B": 0.3, "C": 0.2}, 500, seed=seed)
        if after(experiment, 71)[0] == "finished":
            break
    assert after(experiment) == ("finished", "B")


def test_time_runs_from_creation_or_reset_and_without_data_the_control_is_pinned(local):
    experiment = local.create(control="B", finish={"after_seconds": 100})
    assert after(experiment, 90) == ("running", None)
    assert after(experiment, 11) == ("finished", "B")
    experiment.act("reset")
    assert after(experiment, 90) == ("running", None)
    assert after(experiment, 11) == ("finished", "B")


def test_resume_reopens_it_until_finish_changes(local):
    finish = {"after_decisions": 1, "delete_after_seconds": 100}
    experiment = local.create(finish=finish)
    experiment.select()
    assert after(experiment)[0] == "finished"
    experiment.act("resume")
    experiment.put(finish=finish, floor=0.1)
    assert after(experiment, 1000) == ("running", None)
    experiment.put(finish={"after_decisions": 2})
    assert after(experiment) == ("running", None)
    experiment.select()
    assert after(experiment)[0] == "finished"


@pytest.mark.parametrize(("action", "arm"), [("pause", None), ("pin", "C")])
def test_a_person_who_halts_it_is_not_overruled(local, action, arm):
    experiment = local.create(finish={"after_seconds": 10, "delete_after_seconds": 10})
    experiment.act(action, arm)
    assert after(experiment, 100)[1] == arm
    experiment.act("resume")
    assert after(experiment) == ("finished", "A")
    experiment.act("pin", "B")
    assert after(experiment, 100) == ("pinned", "B")


def test_it_is_deleted_when_its_time_is_up(api):
    experiment = api.create(finish={"after_seconds": 10, "delete_after_seconds": 2000})
    after(experiment, 11)
    assert after(experiment, 1990)[0] == "finished"
    api.advance(11)
    api.upkeep()
    assert api.send("GET", experiment.path).status == 404


def test_workers_that_race_finish_each_experiment_once(local):
    experiments = [local.create(finish={"after_seconds": 1}) for _ in range(10)]
    local.advance(2)
    visits = [Finishing(local.store, notify=False).visit for _ in range(3)]
    in_parallel(lambda n: visits[n % 3](experiments[n // 3].name), 30)
    assert [len(history(each, "finish")) for each in experiments] == [1] * 10


def test_an_arm_that_trips_a_guardrail_is_not_pinned(local):
    experiment = local.create(metrics=[GUARD], finish={"after_decisions": 900}, **QUICK)
    for seed in range(3):
        traffic(experiment, {"A": 0.1, "B": 0.9, "C": 0.5}, complaints="B", seed=seed)
    assert after(experiment) == ("finished", "C")
    assert history(experiment, "guardrail") == [
        "“B” is proven worse than the control on “complaint”"
    ]


def test_a_guardrail_disables_an_arm_once(local):
    experiment = local.create(metrics=[GUARD | {"disable": True}], **QUICK)
    assert after(experiment) == ("running", None)
    traffic(experiment, {"A": 0, "B": 0, "C": 0}, 900, complaints="B")
    eventually(lambda: after(experiment) and not experiment.column("enabled")["B"])
    experiment.act("enable", "B")
    traffic(experiment, {"A": 0, "B": 0, "C": 0}, complaints="B")
    after(experiment)
    assert all(experiment.column("enabled").values())
    assert len(history(experiment, "guardrail")) == 1


def test_a_finished_arm_is_withdrawn_if_late_complaints_trip_its_guardrail(local):
    guard = GUARD | {"disable": True}
    experiment = local.create(policy="uniform", metrics=[guard], finish={"after_decisions": 900})
    bold = [each for each in experiment.selects(900) if each["arm"] == "B"]
    experiment.rewards(bold)
    assert after(experiment) == ("finished", "B")
    requests = [{"decision_id": each["decision_id"], "event": "complaint"} for each in bold]
    local.ok("POST", "/reward/batch", {"requests": requests})
    eventually(lambda: after(experiment) and experiment.select()["arm"] == "A")
