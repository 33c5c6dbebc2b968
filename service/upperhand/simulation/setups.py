"""A policy with the experiment's settings around it, read from text such as "auto:floor=0.1"."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, get_args

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from upperhand.model.explanations import explain
from upperhand.model.policy import Policy, PolicyName, Rules, Share, Split
from upperhand.simulation.arms import SimulationError
from upperhand.simulation.world import World

_WEIGHTS = "Write split:weights=90/10 in the arms' order, or split:weights=a:90/b:10"


class Settings(Struct, frozen=True):
    floor: Share = 0.0
    half_life: Annotated[float, Meta(ge=0, le=1e12)] = 0.0  # in steps; 0 never forgets
    segments: bool = True  # False hides the visitors' segments from the policy
    times: bool = True  # False hides when decisions were made, so a pending one is a default


@dataclass(frozen=True)
class Setup:
    label: str
    policy: Policy
    settings: Settings

    def rules(self, world: World, low: float, high: float, names: Sequence[str] = ()) -> Rules:
        """`names` are the arms', if they have any."""
        arms = len(world.by_segment[0])
        return Rules(
            self.policy,
            low,
            high,
            default=min(max(0.0, low), high),
            arms=arms,
            segments=len(world.by_segment) if world.segments and self.settings.segments else 0,
            floor=self.settings.floor,
            half_life=self.settings.half_life,
            sampled=world.sampled is not None or UNSET,
            weights=self.weights(arms, names),
        )

    def weights(self, arms: int, names: Sequence[str] = ()) -> list[float] | UnsetType:
        """A split's weights in the arms' order. An arm goes by its name or else by its number."""
        if not isinstance(self.policy, Split):
            return UNSET
        if not self.policy.weights.keys() & set(names):
            names = [str(number) for number in range(1, arms + 1)]
        try:
            self.policy.check(names)
        except ValueError as error:
            raise SimulationError(f"in {self.label!r}: {error}. {_WEIGHTS}") from None
        return [self.policy.weights[name] for name in names]


def parse_setup(text: str, **defaults: float) -> Setup:
    """`defaults` are the settings that apply unless the text gives its own."""
    name, _, listed = text.partition(":")
    if (name := _plain(name).replace("-", "_")) not in get_args(PolicyName):
        raise SimulationError(f"no policy {name!r}: use {', '.join(get_args(PolicyName))}")
    kind = next(kind for kind in get_args(Policy) if kind().name == name)
    known = [*kind.__struct_fields__, *Settings.__struct_fields__]
    given: dict[str, object] = dict(defaults)
    for item in filter(str.strip, listed.split(",")):
        key, _, value = item.partition("=")
        if (key := _plain(key).replace("-", "_")) not in known or not _plain(value):
            raise SimulationError(
                f"cannot read {item!r} in {text!r}: write {name}:NAME=VALUE, "
                f"where NAME is one of {', '.join(known)}"
            )
        given[key] = _weights(value) if key == "weights" else _plain(value)
    own = {key: given[key] for key in kind.__struct_fields__ if key in given}
    try:
        policy = msgspec.convert({"name": name, **own}, kind, strict=False)
        return Setup(text, policy, msgspec.convert(given, Settings, strict=False))
    except msgspec.ValidationError as error:
        raise SimulationError(f"in {text!r}: {explain(str(error), kind)}") from None


def _plain(text: str) -> str:
    text = text.lower().replace(" ", "")
    return "0" + text if text.startswith(".") else text


def _weights(text: str) -> dict[str, str]:
    parts = (item.rpartition(":") for item in text.split("/"))
    return {arm.strip() or str(at): _plain(weight) for at, (arm, _, weight) in enumerate(parts, 1)}
