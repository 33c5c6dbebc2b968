"""When an experiment ends by itself, and what is recorded when it does."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from upperhand.model.text import Duration

Condition = Literal["on_winner", "after_decisions", "after_seconds"]


class Finish(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The first condition that holds pins the winner, or else the leader.

    `after_seconds` counts from the experiment's creation or reset, and `delete_after_seconds` from
    its finish.
    """

    on_winner: bool = False
    after_decisions: Annotated[int, Meta(ge=1, le=10**15)] | None = None
    after_seconds: Duration | None = None
    delete_after_seconds: Duration | None = None


class Ending(Struct):
    """`proven` is true if `arm` was the winner, and false if it was only the best guess."""

    time: datetime
    arm: str
    proven: bool
    condition: Condition


class Notice(Struct):
    """A webhook's body. `id` is the same on every attempt to deliver it."""

    id: str
    type: str
    timestamp: datetime
    data: dict[str, str | bool]
