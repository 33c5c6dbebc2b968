"""The policies a definition can name, and the rules that the Lua decision step runs under."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from upperhand.model.errors import quoted
from upperhand.model.text import Text

Share = Annotated[float, Meta(ge=0, le=1)]


class _Policy(Struct, tag_field="name", forbid_unknown_fields=True, frozen=True):
    adaptive: ClassVar[bool] = True  # whether rewards move its traffic
    starves: ClassVar[bool] = False  # whether, without a floor, losers get too little to be judged
    starts_by_rote: ClassVar[bool] = False  # whether chance plays no part in its first choices
    personalises: ClassVar[bool] = False  # whether its choice depends on the visitor's context

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)

    def check(self, arms: Sequence[str]) -> None:
        """Raises ValueError if the policy's parameters do not fit these arms."""


class Ucb1(_Policy, tag="ucb1", frozen=True):
    """Upper confidence bound. `scale` is the width of the reward range unless given.

    `strict` is the textbook algorithm to the letter: no random ties, and no cap on a late arm.
    """

    exploration: Annotated[float, Meta(ge=0, le=1e6)] = 2.0
    scale: Annotated[float, Meta(gt=0, le=1e16)] | UnsetType = UNSET
    strict: bool | UnsetType = UNSET

    starts_by_rote: ClassVar[bool] = True


class Auto(_Policy, tag="auto", frozen=True):
    """Upperhand's own policy. It has no parameters."""

    starves: ClassVar[bool] = True


class Thompson(_Policy, tag="thompson", frozen=True):
    """Thompson sampling from Beta(1, 1)."""

    starves: ClassVar[bool] = True


class EpsilonGreedy(_Policy, tag="epsilon_greedy", frozen=True):
    """The best mean so far, or with chance `epsilon` any arm."""

    epsilon: Share = 0.1


class Uniform(_Policy, tag="uniform", frozen=True):
    """An even split."""

    adaptive: ClassVar[bool] = False


class TopTwo(_Policy, tag="top_two", frozen=True):
    """Serves the leader and its closest challengers, to prove a winner soonest."""


class Split(_Policy, tag="split", frozen=True):
    """A fixed split. `weights` gives each arm's share, in any unit."""

    adaptive: ClassVar[bool] = False

    weights: dict[Text, Annotated[float, Meta(ge=0, le=1e15)]] = {}

    def check(self, arms: Sequence[str]) -> None:
        for arm in arms:
            if arm not in self.weights:
                raise ValueError(f"`weights` lacks {quoted(arm)}; give every arm one, if only 0")
        for arm in sorted(self.weights.keys() - set(arms)):
            raise ValueError(f"`weights` names {quoted(arm)}, which is not one of `arms`")
        if not any(self.weights.values()):
            raise ValueError("`weights` are all 0; give some arm a share")


class Contextual(_Policy, tag="contextual", frozen=True):
    """Learns which arm suits which context. It has no parameters."""

    starves: ClassVar[bool] = True
    personalises: ClassVar[bool] = True


Policy = Ucb1 | Auto | Thompson | EpsilonGreedy | Uniform | TopTwo | Split | Contextual
PolicyName = Literal[
    "ucb1", "auto", "thompson", "epsilon_greedy", "uniform", "top_two", "split", "contextual"
]


class Rules(Struct, frozen=True):
    """What `policies/learner.lua` is opened with, field for field."""

    policy: Policy
    min: float
    max: float
    default: float
    arms: int  # they are numbered from 1, served or not
    segments: int = 0  # how many are declared
    floor: float = 0.0
    half_life: float = 0.0  # seconds; 0 never forgets
    sampled: bool | UnsetType = UNSET  # a decision without a reward says nothing
    seeks_winner: bool | UnsetType = UNSET  # gather the evidence to name one
    weights: list[float] | UnsetType = UNSET  # a split's, by arm
    prior_pulls: list[float] | UnsetType = UNSET  # by arm
    prior_gains: list[float] | UnsetType = UNSET  # by arm: the rewards' sum, less `default` a pull
