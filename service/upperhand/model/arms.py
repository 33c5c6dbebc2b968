"""Changing and listing arms one at a time."""

from datetime import datetime
from typing import Annotated

from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from upperhand.model.definition import Arm, refuse_repeats
from upperhand.model.errors import quoted
from upperhand.model.features import Features
from upperhand.model.text import Text

MAX_AT_ONCE = 1000  # arms put, arms removed, and arms on a page
MAX_ITEMS = 100_000  # live in a catalog


class ArmChanges(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """`put` adds arms, or replaces those of the same names. An unknown name in `remove` is fine."""

    put: Annotated[list[Text | Arm], Meta(max_length=MAX_AT_ONCE)] = []
    remove: Annotated[list[Text], Meta(max_length=MAX_AT_ONCE)] = []

    def __post_init__(self) -> None:
        names = [arm if isinstance(arm, str) else arm.name for arm in self.put]
        refuse_repeats("put", names)
        if both := set(names) & set(self.remove):
            raise ValueError(f"{quoted(min(both))} is in both `put` and `remove`; choose one")

    @property
    def arms(self) -> list[Arm]:
        return [Arm(arm) if isinstance(arm, str) else arm for arm in self.put]


class ArmsChanged(Struct):
    """How many arms there are now, and what the call did. An arm put as it was counts nowhere."""

    arms: int
    added: int
    changed: int
    removed: int


class ArmQuery(Struct, forbid_unknown_fields=True):
    """Arms come in order of name. `search` keeps those whose name holds it, in any case."""

    after: str = ""
    limit: Annotated[int, Meta(ge=1, le=MAX_AT_ONCE)] = 100
    search: str = ""


class ListedArm(Struct, kw_only=True):
    """An arm, with the counts of the policy's decisions."""

    name: str
    payload: Raw
    features: Features | UnsetType = UNSET
    expires_at: datetime | UnsetType = UNSET
    enabled: bool
    pulls: int
    rewards: int
    reward_sum: float
    mean: float | None


class ArmPage(Struct):
    """`next` is the `after` of the next page, or null at the end."""

    arms: list[ListedArm]
    next: str | None
