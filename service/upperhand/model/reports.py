"""What the service reports about experiments, short of analysis."""

from datetime import datetime
from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from upperhand.model.features import Features

State = Literal["running", "paused", "pinned", "finished"]


class Summary(Struct):
    """`decisions` counts holdout and returning users too. A catalog's `arms` are its items."""

    name: str
    state: State
    policy: str
    arms: int
    decisions: int
    last_decision: datetime | None
    catalog: bool = False


class Listing(Struct):
    experiments: list[Summary]


class ArmStats(Struct):
    """`score` is the arm's UCB1 index now: null when unpulled or under another policy."""

    name: str
    enabled: bool
    pulls: int
    rewards: int
    reward_sum: float
    mean: float | None
    score: float | None


class Stats(Struct):
    """The policy's decisions, without the holdout and returning users.

    A catalog says how many `items` it has, and lists the 100 that were served most.
    """

    total_pulls: int
    arms: list[ArmStats]
    state: State
    pinned: str | None
    items: int | UnsetType = UNSET


class LoggedDecision(Struct, gc=False):
    """One row of an export. `time` is in UTC; `reward` is null until one arrives."""

    decision_id: str
    time: str  # always with milliseconds, since pandas infers one format for a column
    arm: str
    user_id: str | None
    segment: str | None
    position: int | None
    reason: Literal["policy", "holdout", "returning"]
    probability: float | None
    reward: float | None
    pool: Literal["policy", "holdout", "returning"]
    context: Features | UnsetType = UNSET
    metrics: dict[str, float] | UnsetType = UNSET  # the total of each that has had an event


class Health(Struct):
    status: Literal["ok"]
