"""The policies a definition can name, and the rules that the Lua decision step runs under."""

from typing import Annotated, ClassVar, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

Share = Annotated[float, Meta(ge=0, le=1)]


class _Policy(Struct, tag_field="name", forbid_unknown_fields=True, frozen=True):
    adaptive: ClassVar[bool] = True  # whether rewards move its traffic
    starves: ClassVar[bool] = False  # whether, without a floor, losers get too little to be judged
    starts_by_rote: ClassVar[bool] = False  # whether chance plays no part in its first choices
    personalises: ClassVar[bool] = False  # whether its choice depends on the visitor's context

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)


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


class Contextual(_Policy, tag="contextual", frozen=True):
    """Learns which arm suits which context. It has no parameters."""

    starves: ClassVar[bool] = True
    personalises: ClassVar[bool] = True


Policy = Ucb1 | Auto | Thompson | EpsilonGreedy | Uniform | Contextual
PolicyName = Literal["ucb1", "auto", "thompson", "epsilon_greedy", "uniform", "contextual"]


class Rules(Struct, frozen=True):
    """What `policies/learner.lua` is opened with, field for field."""

    policy: Policy
    min: float
    max: float
    default: float
    arms: int  # arm ids run from 1 to this, served or not
    segments: int = 0  # how many are declared
    floor: float = 0.0
    half_life: float = 0.0  # seconds; 0 never forgets
