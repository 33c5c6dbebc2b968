"""The changes that the service makes to an experiment by itself, given its results."""

import secrets
from datetime import datetime

from msgspec.structs import replace

from upperhand.model.changes import recorded
from upperhand.model.experiment import Change, Experiment
from upperhand.model.finish import Condition, Ending, Notice
from upperhand.model.results import Results, Trip
from upperhand.model.text import duration, plural


def supervised(
    old: Experiment, results: Results, condition: Condition | None, now: datetime, notify: bool
) -> Experiment:
    """`old` with its guardrails acted on and, if it is due, finished; or else `old` itself.

    `condition` is one of count or time that has come true.
    """
    new = old
    for trip in results.tripped:
        new = _tripped(new, trip, now)
    if finish := old.armed_finish:
        condition = "on_winner" if finish.on_winner and results.winner else condition
        new = _finished(new, results, condition, now) if condition else new
    return new if notify or new is old else replace(new, notices=old.notices)


def without_notices(old: Experiment, sent: list[Notice]) -> Experiment:
    left = [notice for notice in old.notices if notice not in sent]
    return old if left == old.notices else replace(old, notices=left)


def _tripped(old: Experiment, trip: Trip, now: datetime) -> Experiment:
    """Each trip is acted on once, so that an arm that someone enables again stays enabled."""
    key = trip.arm, trip.event, trip.disable
    if key in old.tripped or (trip.arm, trip.event, True) in old.tripped:
        return old
    disable = trip.disable and trip.arm in old.enabled and len(old.enabled) > 1
    detail = f"“{trip.arm}” is proven worse than the control on “{trip.event}”"
    if disable:
        detail += ", and was disabled"
    elif trip.disable and trip.arm in old.enabled:
        detail += ", but is the only arm left"
    new = replace(old, tripped=[*old.tripped, key], disabled=old.disabled + [trip.arm] * disable)
    data: dict[str, str | bool] = {
        "arm": trip.arm,
        "event": trip.event,
        "disabled": trip.arm in new.disabled,
    }
    return _noted(new, Change(now, "guardrail", detail), "guardrail.tripped", **data)


def _finished(old: Experiment, results: Results, condition: Condition, now: datetime) -> Experiment:
    # A trip counts here even if later data has put it in doubt.
    guarded = {metric.event for metric in old.definition.listed_metrics if metric.guardrail}
    safe = set(old.enabled) - {arm for arm, event, _ in old.tripped if event in guarded}
    ranked = sorted(results.arms, key=lambda arm: -(arm.chance_best or 0))
    guesses = [results.leader, *(arm.name for arm in ranked if arm.chance_best)]
    choices = [results.winner, *guesses, old.control, *old.enabled]
    arm = next((each for each in choices if each and each in safe), None)
    if not arm or (condition == "on_winner" and arm != results.winner):
        return old
    finish, proven = old.definition.finish, arm == results.winner
    assert finish
    when = {
        "on_winner": "on a winner",
        "after_decisions": f"after {plural(finish.after_decisions or 0, 'decision')}",
        "after_seconds": f"after {duration(finish.after_seconds or 0)}",
    }[condition]
    why = "the proven winner" if proven else "the unproven leader"
    if not proven and arm not in guesses:
        why = "unproven, as no arm leads"
    new = replace(old, pinned=arm, finished=Ending(now, arm, proven, condition), finish_used=True)
    change = Change(now, "finish", f"Finished {when} and pinned “{arm}”, {why}")
    return _noted(new, change, "experiment.finished", arm=arm, proven=proven, condition=condition)


def _noted(new: Experiment, change: Change, kind: str, **data: str | bool) -> Experiment:
    fields = {"experiment": new.name, **data, "summary": change.detail}
    notice = Notice(f"msg_{secrets.token_hex(12)}", kind, change.time, fields)
    return recorded(replace(new, notices=[*new.notices, notice]), change)
