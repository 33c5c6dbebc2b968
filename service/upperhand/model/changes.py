"""The changes that an administrator can make to an experiment, and those that are refused."""

import re
import secrets
from datetime import datetime

from msgspec import UNSET, Struct
from msgspec.structs import replace

from upperhand.model.definition import Definition
from upperhand.model.differences import differences
from upperhand.model.errors import Refusal, quoted
from upperhand.model.experiment import (
    ARM_ACTIONS,
    Action,
    Change,
    Experiment,
    KnownMetric,
    extended,
)
from upperhand.model.keys import ACTOR
from upperhand.model.text import NAME_PATTERN, NAME_RULE, plural

HISTORY = 100  # entries that are kept
_ROUTINE = ("arms", "update")  # actions that make way for others once they fill half the history
_MAX_METRICS_EVER = 255  # a cell has one byte for the id


class Usage(Struct, frozen=True):
    """What has been decided so far, as far as it limits a change."""

    decisions: bool
    held_out: bool


def create(name: str, definition: Definition, now: datetime) -> Experiment:
    if not re.match(NAME_PATTERN, name):
        raise Refusal("invalid_request", f"The name {quoted(name)} must be {NAME_RULE}.")
    arms = definition.names
    control = definition.control or next(iter(arms), "")
    detail = f"Created with {plural(len(arms), 'arm')}"
    detail = "Created as a catalog" if definition.catalog else detail
    return Experiment(
        name=name,
        definition=replace(definition, control=control or UNSET),
        control=control,
        arms=arms,
        segments=definition.segments,
        metrics=_known_metrics([], definition, 0),
        started=now,
        salt=secrets.token_bytes(16),
        history=[
            Change(now, "create", f"{detail} under {definition.chosen_policy.name}", ACTOR.get())
        ],
    )


def update(old: Experiment, definition: Definition, usage: Usage, now: datetime) -> Experiment:
    """`old` under a new definition; `old` itself if that changes nothing."""
    if definition.catalog != old.definition.catalog:
        was = "true" if old.definition.catalog else "false"
        raise Refusal("conflict", f"`catalog` cannot change from {was}. Keep it, or delete first.")
    arms = definition.names
    control = definition.control or old.control
    definition = replace(definition, control=control if control in arms else UNSET)
    if definition == old.definition:
        return old
    so_far, since = (old.metrics, now.timestamp()) if usage.decisions else ([], 0.0)
    new = replace(
        old,
        definition=definition,
        control=control,
        arms=extended(old.arms, arms),
        segments=extended(old.segments, definition.segments),
        metrics=_known_metrics(so_far, definition, since),
        closed_before=old.horizon(now.timestamp()),
        started=old.started_at,
        finish_used=old.finish_used and definition.finish == old.definition.finish,
    )
    if usage.decisions:
        _refuse_rewriting_the_past(old, new, usage)
        new.mixed_policies |= definition.policy != old.definition.policy
    return recorded(new, Change(now, "update", differences(old.definition, definition)))


def act(old: Experiment, action: Action, arm: str, now: datetime) -> Experiment:
    """`old` after `action`; `old` itself if that changes nothing."""
    listed = old.definition.names
    if action in ARM_ACTIONS and old.definition.catalog:
        detail = f"A catalog cannot {action} an item. Put or remove it with PATCH, or pause."
        raise Refusal("conflict", detail)
    if action in ARM_ACTIONS and arm not in old.arms + old.disabled:
        known = ", ".join(map(quoted, listed[:10])) + ", …" * (len(listed) > 10)
        raise Refusal("unknown_arm", f"`arm` is {quoted(arm)}; it must be one of {known}.")
    match action:
        case "reset":
            control = old.definition.control or next(iter(listed), "")  # one left out is forgotten
            definition = replace(old.definition, control=control or UNSET)
            new = replace(old, definition=definition, control=control, mixed_policies=False)
            new.arms, new.segments = listed, definition.segments
            new.metrics = _known_metrics([], definition, 0)
            new.started, new.finish_used, new.tripped = now, False, []
            if old.finished:  # the pin rested on the counts
                new.finished = new.pinned = None
            return recorded(new, Change(now, action, "Reset all counts"))
        case "pause":
            new, detail = replace(old, paused=True), "Paused"
        case "resume":
            new, detail = replace(old, paused=False, pinned=None, finished=None), "Resumed"
        case "pin":
            if arm not in old.enabled:
                raise Refusal("conflict", f"`arm` {quoted(arm)} is not served. Enable it first.")
            new, detail = replace(old, pinned=arm, finished=None), f"Pinned “{arm}”"
        case "disable":
            new, detail = replace(old, disabled=extended(old.disabled, [arm])), f"Disabled “{arm}”"
        case "enable":
            still = [name for name in old.disabled if name != arm]
            new, detail = replace(old, disabled=still), f"Enabled “{arm}”"
    return old if new == old else recorded(new, Change(now, action, detail))


def recorded(new: Experiment, change: Change) -> Experiment:
    if not new.enabled and not new.definition.catalog:
        raise Refusal(
            "no_arm_available",
            "That would leave no arm to serve. Enable another arm first, or pause the experiment.",
        )
    change = replace(change, actor=ACTOR.get())
    history = [*new.history, change]
    if len(history) > HISTORY:
        routine = [at for at, each in enumerate(history) if each.action in _ROUTINE]
        del history[routine[0] if len(routine) > HISTORY // 2 else 0]
    return replace(new, history=history)


def _refuse_rewriting_the_past(old: Experiment, new: Experiment, usage: Usage) -> None:
    was, now = old.definition.reward, new.definition.reward
    holdout = old.definition.holdout or (new.definition.holdout and usage.held_out)
    if now.min > was.min or now.max < was.max:
        cause = f"`reward` cannot narrow from its range of {was.min} to {was.max}"
    elif now.default != was.default:
        cause = f"`reward.default` cannot change from {'null' if was.sampled else was.default}"
    elif now.unrewarded != was.unrewarded:
        cause = f"`reward` cannot widen past {was.unrewarded}, with a `default` of null,"
    elif holdout and new.control != old.control:
        cause = f"`control` of a holdout cannot change from {quoted(old.control)}"
    elif new.definition.catalog and (added := _metrics_of(new) - _metrics_of(old)):
        cause = f"A catalog cannot add the metric {quoted(min(added))}"
    else:
        return
    raise Refusal("conflict", f"{cause} once there are decisions. Keep it, or reset first.")


def _metrics_of(experiment: Experiment) -> set[str]:
    return {metric.event for metric in experiment.definition.listed_metrics}


def _known_metrics(
    known: list[KnownMetric], definition: Definition, now: float
) -> list[KnownMetric]:
    """`known` are those that decisions were made under."""
    by_event = {metric.event: metric for metric in known}
    for metric in definition.listed_metrics:
        was = by_event.get(metric.event)
        if was and (
            metric.min > was.min
            or metric.max < was.max
            or metric.unrewarded != min(max(0, was.min), was.max)
        ):
            raise Refusal(
                "conflict",
                f"The range of the metric {quoted(metric.event)}, {was.min} to {was.max}, can only "
                "widen away from 0 once there are decisions. Keep it, or reset first.",
            )
        since = was.since if was else now
        by_event[metric.event] = KnownMetric(metric.event, metric.min, metric.max, since)
    if len(by_event) > _MAX_METRICS_EVER:
        raise Refusal("conflict", f"There may be {_MAX_METRICS_EVER} metrics between resets.")
    return [*by_event.values()]
