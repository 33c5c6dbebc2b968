"""An experiment's definition: what PUT takes and GET returns."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from upperhand.model.errors import quoted
from upperhand.model.features import Features, check_features
from upperhand.model.finish import Finish
from upperhand.model.policy import Policy, PolicyName, Share
from upperhand.model.text import Amount, Duration, Seconds, Text

MAX_ARMS = 1000
MAX_SEGMENTS = 500
MAX_METRICS = 20
MAX_DESCRIPTION = 2000
MAX_PAYLOAD_BYTES = 64 * 1024
MAX_PAYLOAD_DEPTH = 64
NO_PAYLOAD = Raw(b"null")
CATALOG_POLICIES = ("contextual", "auto", "uniform")

_any_json = msgspec.json.Decoder(float_hook=str)  # 1e999 is good JSON, and is never parsed here


class Prior(Struct, forbid_unknown_fields=True):
    """Counts from elsewhere, which the policy believes and the results ignore."""

    pulls: Annotated[float, Meta(ge=0, le=1e12)]
    reward_sum: Annotated[float, Meta(ge=-1e27, le=1e27)]


class Arm(Struct, forbid_unknown_fields=True):
    """A variant. `payload` is any JSON, and comes back byte for byte.

    The `contextual` policy takes arms with like `features` to be alike. From `expires_at` on, the
    arm is no longer served.
    """

    name: Text
    payload: Raw = msgspec.field(default_factory=lambda: NO_PAYLOAD)  # a schema cannot show a Raw
    features: Features | UnsetType = UNSET
    expires_at: Annotated[datetime, Meta(tz=True)] | UnsetType | None = UNSET
    prior: Prior | UnsetType = UNSET

    def has_expired(self, now: datetime) -> bool:
        return bool(self.expires_at and self.expires_at <= now)

    def __post_init__(self) -> None:
        self.expires_at = self.expires_at or UNSET
        self.features = self.features or UNSET
        check_features("features", self.features or {})
        if len(self.payload) > MAX_PAYLOAD_BYTES:
            raise ValueError(f"`payload` may take {MAX_PAYLOAD_BYTES} bytes; send a link instead")
        level = [_any_json.decode(self.payload)]
        for _ in range(MAX_PAYLOAD_DEPTH + 1):
            if not (nests := [value for value in level if isinstance(value, dict | list)]):
                return
            level = [x for nest in nests for x in (nest.values() if type(nest) is dict else nest)]
        raise ValueError(f"`payload` may nest {MAX_PAYLOAD_DEPTH} levels deep; flatten it")


class _Range(Struct, forbid_unknown_fields=True):
    min: Amount = 0
    max: Amount = 1

    def __post_init__(self) -> None:
        if not self.max - self.min >= 1e-15:
            raise ValueError(f"`max` ({self.max}) must be above `min` ({self.min})")

    @property
    def unrewarded(self) -> float:
        """What a decision without an outcome is worth: 0, or the bound nearest to it."""
        return min(max(0, self.min), self.max)


class RewardSettings(_Range):
    """The range of a reward, what a decision is worth without one, and how long one may take.

    A `default` of null means that a decision without a reward says nothing.
    `grace_seconds` is how long after the window an outcome from inside it may be reported.
    """

    default: Amount | UnsetType | None = UNSET
    window_seconds: Duration = 7 * 86400
    grace_seconds: Seconds | UnsetType = UNSET
    event: Text | UnsetType = UNSET

    def __post_init__(self) -> None:
        super().__post_init__()
        self.default = None if self.sampled else self.unrewarded
        self.grace_seconds = self.grace_seconds or UNSET
        if not self.min <= self.unrewarded <= self.max:
            raise ValueError(f"`default` must be from `min` ({self.min}) to `max` ({self.max})")

    @property
    def sampled(self) -> bool:
        """Whether only some decisions get a reward, so that means are over those alone."""
        return self.default is None

    @property
    def unrewarded(self) -> float:
        """`default`. Unless given, it is never the best reward, or a silent arm would win.

        Where rewards are sampled, it is only the point that gains are measured from.
        """
        if self.default is not UNSET and self.default is not None:
            return self.default
        return super().unrewarded if self.max > 0 else self.min

    @property
    def open_seconds(self) -> float:
        """How long after a decision its outcomes may still be reported."""
        return self.window_seconds + (self.grace_seconds or 0)


class Metric(_Range, kw_only=True):
    """An outcome that is reported beside the reward, and never steers the policy.

    `guardrail` says which way is good. With `disable`, an arm that is proven worse is disabled.
    """

    event: Text
    guardrail: Literal["lower", "higher"] | None = None
    disable: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.disable and not self.guardrail:
            raise ValueError('`disable` needs a `guardrail`: "lower" or "higher"')


class Definition(Struct, forbid_unknown_fields=True):
    """An experiment's settings. Only `arms` is required.

    A `catalog` lists no `arms`: they come one at a time. `policy` is ucb1 unless given, and in a
    catalog contextual.
    """

    arms: Annotated[list[Text | Arm], Meta(max_length=MAX_ARMS)] = []
    control: Text | UnsetType = UNSET
    policy: PolicyName | Policy | UnsetType = UNSET
    reward: RewardSettings = msgspec.field(default_factory=RewardSettings)
    sticky_seconds: Seconds = 90 * 86400
    retention_seconds: Seconds = 30 * 86400
    period_seconds: Duration = 3600
    browser: bool = False
    floor: Share = 0.0
    holdout: Share = 0.0
    half_life_seconds: Duration | None = None
    segments: Annotated[list[Text], Meta(max_length=MAX_SEGMENTS)] = []
    metrics: Annotated[list[Metric], Meta(max_length=MAX_METRICS)] | UnsetType = UNSET
    finish: Finish | UnsetType | None = UNSET
    description: Annotated[str, Meta(max_length=MAX_DESCRIPTION)] | UnsetType = UNSET
    catalog: bool | UnsetType = UNSET

    def __post_init__(self) -> None:
        # Short forms are spelled out, so that definitions that mean the same compare equal.
        self.arms, self.policy = [*self.listed], self.chosen_policy
        self.metrics = self.metrics or UNSET
        self.finish = UNSET if self.finish in (None, Finish()) else self.finish
        self.catalog = self.catalog or UNSET
        if self.catalog:
            self._check_catalog()
        elif not self.arms:
            raise ValueError("`arms` is required: a list of at least one name. Or set `catalog`")
        refuse_repeats("arms", self.names)
        refuse_repeats("segments", self.segments)
        refuse_repeats("metrics", self.events)
        if self.control is not UNSET and self.control not in self.names:
            raise ValueError(f"`control` is {quoted(self.control)}; it must be one of `arms`")
        self.chosen_policy.check(self.names)
        for arm in self.listed:
            _check_prior(arm, self.reward, self.chosen_policy)

    def _check_catalog(self) -> None:
        if self.arms:
            raise ValueError(
                "A catalog lists no `arms`. Send them to PATCH /experiments/{name}/arms"
            )
        if self.chosen_policy.name not in CATALOG_POLICIES:
            raise ValueError(f"A catalog's `policy` is one of {', '.join(CATALOG_POLICIES)}")
        for field, given, reason in [
            ("control", self.control, "its holdout gets a random order"),
            ("segments", self.segments, "send them in `context`"),
            ("finish", self.finish, "it names no winner"),
            ("reward.default: null", self.reward.sampled, "every item shown counts"),
            ("guardrail", any(m.guardrail for m in self.listed_metrics), "it has no control"),
        ]:
            if given:
                raise ValueError(f"A catalog has no `{field}`: {reason}")

    @property
    def listed(self) -> list[Arm]:
        return [Arm(arm) if isinstance(arm, str) else arm for arm in self.arms]

    @property
    def names(self) -> list[str]:
        return [arm.name for arm in self.listed]

    @property
    def listed_metrics(self) -> list[Metric]:
        return self.metrics or []

    @property
    def events(self) -> list[str]:
        """Those that /track credits: the reward's, if it is named, then the metrics'."""
        own = [] if self.reward.event is UNSET else [self.reward.event]
        return own + [metric.event for metric in self.listed_metrics]

    @property
    def chosen_policy(self) -> Policy:
        given = self.policy or ("contextual" if self.catalog else "ucb1")
        if not isinstance(given, str):
            return given
        policy: Policy = msgspec.convert({"name": given}, Policy)
        return policy

    @property
    def kept_seconds(self) -> float:
        """How long a decision stays in the log."""
        return max(self.retention_seconds, self.reward.open_seconds)


def _check_prior(arm: Arm, reward: RewardSettings, policy: Policy) -> None:
    if not arm.prior:
        return
    if policy.personalises:
        raise ValueError(f"the `{policy.name}` policy takes no `prior`; drop {quoted(arm.name)}'s")
    low, high = arm.prior.pulls * reward.min, arm.prior.pulls * reward.max
    if not low <= arm.prior.reward_sum <= high:
        raise ValueError(
            f"the `prior` of {quoted(arm.name)} has a `reward_sum` of {arm.prior.reward_sum:g}, "
            f"but its pulls can earn only {low:g} to {high:g} in the range of `reward`"
        )


def refuse_repeats(field: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"`{field}` lists {quoted(name)} {count} times; list it once")
