"""The calls that applications make, and their answers."""

from typing import Annotated, Generic, Literal, TypeVar

from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from upperhand.model.errors import Problem
from upperhand.model.features import Features, check_features
from upperhand.model.filters import Filter, check_filter
from upperhand.model.ids import as_text, real_id
from upperhand.model.text import Name, Text

MAX_BATCH = 1000
MAX_RANK = 100
MAX_VALUE = 1e15

Reason = Literal[
    "policy",
    "sticky",
    "returning",
    "holdout",
    "deferred",
    "preview",
    "paused",
    "pinned",
    "fallback",
]
Eligible = Annotated[list[str], Meta(min_length=1, max_length=10_000)]
Excluded = Annotated[list[str], Meta(max_length=1000)]
Segment = str | int | float | bool | None
Age = Annotated[float, Meta(ge=0, le=1e10)]
Item = TypeVar("Item")


class Select(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """Asks which arm to show. With `defer`, the user's next select counts it."""

    experiment: Name
    user_id: Text | int | None = None
    request_id: Text | int | None = None
    eligible: Eligible | None = None
    segment: Segment = None
    preview: bool | Text | None = None
    defer: bool = False
    context: Features | None = None
    exclude: Excluded | None = None
    filter: Filter | None = None

    def __post_init__(self) -> None:
        if self.filter:
            check_filter(self.filter)
        if self.context:
            check_features("context", self.context)
        if self.defer and self.user_id is None:
            raise ValueError("`defer` keeps an arm for a user, so it needs `user_id`")
        if self.user_id is not None or self.request_id is not None:
            self.user_id = as_text("user_id", self.user_id)
            self.request_id = as_text("request_id", self.request_id)


class Rank(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """Asks for up to `count` different arms, best first. A ranking may hold 100.

    `user_id` is for the log and the holdout: a ranking is not sticky.
    """

    experiment: Name
    count: Annotated[int, Meta(ge=1)]
    request_id: Text | int | None = None
    eligible: Eligible | None = None
    segment: Segment = None
    context: Features | None = None
    exclude: Excluded | None = None
    filter: Filter | None = None
    user_id: Text | int | None = None
    preview: bool | None = None

    def __post_init__(self) -> None:
        self.user_id = as_text("user_id", self.user_id)
        if self.filter:
            check_filter(self.filter)
        if self.context:
            check_features("context", self.context)
        self.request_id = as_text("request_id", self.request_id)


class Reward(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """Reports an outcome, by `decision_id` or by `experiment` and `user_id`.

    Each distinct `event_id` adds to the decision's total. `event` names a metric in place of the
    reward. A late sender adds `age_seconds`, the time since the outcome. By user, `arm` names the
    slot of a ranking.
    """

    decision_id: str | UnsetType | None = UNSET
    experiment: Name | UnsetType = UNSET
    user_id: Text | int | UnsetType = UNSET
    reward: float | bool | UnsetType = UNSET
    request_id: Text | int | None = None
    age_seconds: Age = 0.0
    event: Text | None = None
    event_id: Text | int | None = None
    arm: Text | None = None

    def __post_init__(self) -> None:
        if self.request_id is not None:
            self.request_id = as_text("request_id", self.request_id)
        if self.event_id is not None:
            self.event_id = real_id("event_id", self.event_id)
        if self.decision_id is not UNSET:
            if self.experiment is not UNSET or self.user_id is not UNSET:
                raise ValueError("Give `decision_id` or `experiment` and `user_id`, not both forms")
            if self.arm is not None:
                raise ValueError("`arm` goes with `user_id`; a `decision_id` names its arm already")
        elif self.experiment is UNSET or self.user_id is UNSET:
            raise ValueError("Give `decision_id`, or both `experiment` and `user_id`")
        else:
            self.user_id = real_id("user_id", self.user_id)


class Track(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """Reports a user's outcome to every experiment that names its event."""

    user_id: Text | int
    event: Text
    value: Annotated[float, Meta(ge=-MAX_VALUE, le=MAX_VALUE)] | bool | None = None
    event_id: Text | int | None = None
    age_seconds: Age = 0.0

    def __post_init__(self) -> None:
        self.user_id = real_id("user_id", self.user_id)
        if self.event_id is not None:
            self.event_id = real_id("event_id", self.event_id)


class Tracked(Reward):
    """A tracked outcome on its way to one experiment."""

    def __post_init__(self) -> None:
        """It was checked as a `Track`."""


class Batch(Struct, Generic[Item], forbid_unknown_fields=True):
    """Up to 1,000 calls, over any experiments."""

    requests: list[Item]


class ArmChoice(Struct, forbid_unknown_fields=True):
    """The arm to pin, disable or enable."""

    arm: Text


class NoFields(Struct, forbid_unknown_fields=True):
    """The body, if any, of a pause, resume or reset."""


class Decision(Struct, gc=False):
    """The arm to show. `decision_id` is null when nothing was counted."""

    experiment: str
    arm: str
    payload: Raw
    decision_id: str | None
    reason: Reason
    position: int | UnsetType = UNSET  # from 1, in a ranking


class Ranking(Struct):
    results: list[Decision]


class Receipt(Struct, frozen=True):
    """What became of a reward."""

    result: Literal["counted", "duplicate", "ignored"]


class Credits(Struct, gc=False):
    """By experiment in which the user holds an open decision: a reward's `result`, or the `code`
    of its refusal.
    """

    results: dict[str, str]


class Answers(Struct, Generic[Item]):
    """One answer or problem for each call of a batch, in order."""

    results: list[Item]


Call = Select | Rank | Reward
Answer = Decision | Ranking | Receipt | Problem
