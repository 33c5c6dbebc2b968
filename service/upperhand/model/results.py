"""The body of `/results`. Intervals are 95% ones that hold however often they are read."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from upperhand.model.experiment import Change
from upperhand.model.reports import State

FOLLOWED = 8  # the busiest arms overall, which every period lists if it served them

Finding = Literal[
    "winner",
    "provisional",
    "segments_differ",
    "personalised",
    "rewards_dropped",
    "returning_differ",
    "guardrail",
    "catalog",
    "no_data",
    "one_arm",
    "not_compared",
    "starved",
    "undecided",
]


class Verdict(Struct):
    """Where the experiment stands, in one sentence, and what would help. `code` is stable."""

    code: Finding
    summary: str
    advice: list[str]


class Estimate(Struct):
    estimate: float
    low: float
    high: float


class Tally(Struct):
    """`mean` counts a decision without a reward as `reward.default`."""

    pulls: int
    rewards: int
    mean: float | None


class ArmResult(Struct):
    """`mean` is what the arm earned from whoever saw it, whenever they did.

    `difference` is its mean less the control's if either were served to everyone, so it is the
    one to compare arms by. It is null for the control, and for an arm never served beside it.
    `beaten` says that the leading arm is proven better, on settled periods.

    `chance_best` and `expected_loss` (for each decision, if it were pinned) are a best guess and
    prove nothing. They are null without data, and for an arm that cannot win.
    """

    name: str
    status: Literal["enabled", "disabled", "left_out"]
    pulls: int
    rewards: int
    reward_sum: float
    mean: float | None
    interval: tuple[float, float] | None
    difference: Estimate | None
    beaten: bool
    chance_best: float | None
    expected_loss: float | None
    share: float
    recent_share: float
    pending: int
    refused_late: int
    refused_out_of_range: int
    capped: int
    repeated: int
    returning: Tally


class ArmSlice(Struct, gc=False):
    """An arm's part of a period or a segment."""

    name: str
    pulls: int
    mean: float
    interval: tuple[float, float]


class PeriodResult(Struct):
    """`merged` consecutive periods as one point. `arms` holds the most served, busiest first."""

    start: datetime
    end: datetime
    merged: int
    settled: bool
    pulls: int
    mean: float | None
    arms: list[ArmSlice]


class SegmentResult(Struct):
    """`name` is null for decisions in no segment. `arms` holds the most served, busiest first."""

    name: str | None
    pulls: int
    mean: float
    arms: list[ArmSlice]
    winner: str | None


class HoldoutResult(Struct):
    """`lift` is the policy's mean less the holdout's, among like visitors at like times."""

    pulls: int
    rewards: int
    reward_sum: float
    mean: float | None
    lift: Estimate | None
    returning: Tally


class MetricArm(Struct):
    """As `ArmResult`. `tripped` says that it is proven worse than the control on a guardrail."""

    name: str
    pulls: int
    rewards: int
    reward_sum: float
    mean: float | None
    interval: tuple[float, float] | None
    difference: Estimate | None
    tripped: bool


class MetricResult(Struct):
    """A named metric, over the policy's decisions since it was declared."""

    event: str
    guardrail: Literal["lower", "higher"] | None
    mean: float | None
    arms: list[MetricArm]


class Trip(Struct):
    """An arm that is proven worse than the control on a guardrail, and so cannot win."""

    arm: str
    event: str
    disable: bool  # whether the guardrail asks for it to be disabled


class Personalisation(Struct):
    """`lift` is the policy's mean less what `best_single_arm` would have earned from everyone."""

    best_single_arm: str
    lift: Estimate


class RisingItem(Struct):
    """Its share of the latest decisions, and of as many before those."""

    name: str
    recent_share: float
    earlier_share: float
    pulls: int
    mean: float | None


class CatalogMetric(Struct):
    """A named metric's mean under the policy and in the holdout, and the lift between them."""

    event: str
    mean: float | None
    holdout_mean: float | None
    lift: Estimate | None


class CatalogResult(Struct):
    """Of the live `items`, `shown` have been served by the policy, and `rewarded` have gained.

    `half_of_pulls` is how few of them make up half of their pulls. `seen` is how much each slot
    of a ranking is estimated to be seen, as a share of the top one.
    """

    items: int
    shown: int
    rewarded: int
    half_of_pulls: int
    seen: list[float]
    rising: list[RisingItem]
    metrics: list[CatalogMetric]
    refused_late: int
    refused_out_of_range: int


class Results(Struct):
    """`winner` rests on periods whose reward window has closed; `provisional_winner` on all.
    `leader` is the best guess now, proven or not.

    `total_pulls`, `mean` and the arms leave out the holdout and returning users. `gain` is the
    reward earned beyond what the control alone would have. `binary` says that every reward so far
    was 0 or 1.

    A catalog has `catalog`, no control and no winner. Its `arms` are its best items, best first.
    """

    experiment: str
    state: State
    control: str
    winner: str | None
    provisional_winner: str | None
    leader: str | None
    verdict: Verdict
    total_pulls: int
    settled_pulls: int
    mean: float | None
    reward_sum: float
    binary: bool
    gain: Estimate | None
    arms: list[ArmResult]
    periods: list[PeriodResult]
    segments: list[SegmentResult]
    holdout: HoldoutResult | None
    metrics: list[MetricResult]
    tripped: list[Trip]
    personalisation: Personalisation | None
    history: list[Change]
    catalog: CatalogResult | None = None
