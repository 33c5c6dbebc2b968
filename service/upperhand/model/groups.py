"""Which kinds of visitor get which arm."""

from msgspec import Struct


class ArmShare(Struct):
    arm: str
    share: float


class Group(Struct):
    """`share` is of all the visitors looked at. `arms` are those served most, up to 5."""

    description: str
    share: float
    arms: list[ArmShare]


class Groups(Struct):
    """Describes the latest `decisions` that the policy made, counting a ranking's top slot."""

    decisions: int
    groups: list[Group]
