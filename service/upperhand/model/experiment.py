"""An experiment's state apart from its counts, and the changes that an administrator can make."""

import re
import secrets
from datetime import datetime, timedelta
from typing import Literal

from msgspec import UNSET, Struct
from msgspec.structs import replace

from upperhand.model.definition import Definition
from upperhand.model.differences import differences
from upperhand.model.errors import Refusal, quoted
from upperhand.model.finish import Ending, Finish, Notice
from upperhand.model.keys import ACTOR
from upperhand.model.reports import State
from upperhand.model.text import NAME_PATTERN, NAME_RULE

HISTORY = 100
_ROUTINE = ("arms", "update")  # actions that make way for others once they fill half the history
_MAX_METRICS_EVER = 255  # a cell has one byte for the id

Action = Literal["pause", "resume", "reset", "pin", "disable", "enable"]
ARM_ACTIONS = ("pin", "disable", "enable")


class Change(Struct):
    """One line of an experiment's history."""

    time: datetime
    action: str  # such as "create", "update" or an `Action`; a later release may store others
    detail: str
    actor: str | None = None  # the name of the key; None where the service itself acted


class KnownMetric(Struct):
    """Its id is its place among these, from 1. Decisions before `since` say nothing of it."""

    event: str
    min: float
    max: float
    since: float


class ExperimentState(Struct, kw_only=True):
    """What is stored as JSON, and all that serving needs. Reading it ignores unknown fields."""

    name: str
    definition: Definition
    control: str  # outlives the arm's listing, unlike `definition.control`
    salt: bytes  # keys the digests of user ids and the mask on decision ids
    history: list[Change]
    disabled: list[str] = []
    paused: bool = False
    pinned: str | None = None
    mixed_policies: bool = False  # some decisions were made under an earlier policy
    closed_before: float = 0.0  # a longer reward window does not reopen decisions older than this
    metrics: list[KnownMetric] = []  # every one since the last reset, listed or not
    aliased: bool = False  # its users are looked up among the aliases
    started: datetime | None = None  # when it was created or reset; `started_at` reads it
    finished: Ending | None = None
    finish_used: bool = False  # it has finished under its present `finish`, and will not again
    tripped: list[tuple[str, str, bool]] = []  # arm, event and `disable` of each trip acted on
    notices: list[Notice] = []  # webhooks that have not been queued yet

    @property
    def state(self) -> State:
        if self.pinned:
            return "finished" if self.finished else "pinned"
        return "paused" if self.paused else "running"

    @property
    def started_at(self) -> datetime:
        """Format 1 kept it only in the history."""
        resets = [change for change in self.history if change.action == "reset"]
        return self.started or (resets or self.history[:1])[-1].time

    @property
    def armed_finish(self) -> Finish | None:
        """`finish`, while it can act."""
        armed = self.state == "running" and not self.finish_used
        return self.definition.finish or None if armed else None

    @property
    def delete_at(self) -> datetime | None:
        finish = self.definition.finish
        if self.finished and finish and finish.delete_after_seconds:
            return self.finished.time + timedelta(seconds=finish.delete_after_seconds)
        return None

    @property
    def enabled(self) -> list[str]:
        """The arms that can be served, in declared order."""
        stopped = set(self.disabled)
        return [name for name in self.definition.names if name not in stopped]

    def horizon(self, now: float) -> float:
        """Decisions made before this time can no longer be rewarded."""
        return max(self.closed_before, now - self.definition.reward.open_seconds)


class Experiment(ExperimentState, kw_only=True):
    """An arm's or segment's id is its place in `arms` or `segments`, counted from 1."""

    arms: list[str]  # every arm since the last reset, listed or not
    segments: list[str]

    @property
    def shown_order(self) -> list[str]:
        """The declared arms, then those left out."""
        return _extended(self.definition.names, self.arms)

    def without_names(self) -> ExperimentState:
        fields = ExperimentState.__struct_fields__
        return ExperimentState(**{field: getattr(self, field) for field in fields})


class Usage(Struct, frozen=True):
    """What has been decided so far, as far as it limits a change."""

    decisions: bool
    held_out: bool


def create(name: str, definition: Definition, now: datetime) -> Experiment:
    if not re.match(NAME_PATTERN, name):
        raise Refusal("invalid_request", f"The name {quoted(name)} must be {NAME_RULE}.")
    arms = definition.names
    control = definition.control or next(iter(arms), "")
    detail = f"Created with {len(arms)} arm{'s' * (len(arms) > 1)}"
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
        arms=_extended(old.arms, arms),
        segments=_extended(old.segments, definition.segments),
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
            new, detail = replace(old, disabled=_extended(old.disabled, [arm])), f"Disabled “{arm}”"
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


def _extended(names: list[str], more: list[str]) -> list[str]:
    return [*dict.fromkeys(names + more)]
