"""An experiment's state apart from its counts. changes.py makes and changes it."""

from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

from upperhand.model.definition import Definition
from upperhand.model.finish import Ending, Finish, Notice
from upperhand.model.reports import State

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
        return extended(self.definition.names, self.arms)

    def without_names(self) -> ExperimentState:
        fields = ExperimentState.__struct_fields__
        return ExperimentState(**{field: getattr(self, field) for field in fields})


def extended(names: list[str], more: list[str]) -> list[str]:
    return [*dict.fromkeys(names + more)]
