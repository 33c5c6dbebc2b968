"""The calls about one person, and their answers."""

from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from upperhand.model.ids import real_id
from upperhand.model.reports import LoggedDecision
from upperhand.model.text import Text


class User(Struct, forbid_unknown_fields=True):
    """Any of a person's ids."""

    user_id: Text | int

    def __post_init__(self) -> None:
        self.user_id = real_id("user_id", self.user_id)


class Alias(User):
    """Says that `alias`, a guest's id, is the same person as `user_id`."""

    alias: Text | int

    def __post_init__(self) -> None:
        super().__post_init__()
        self.alias = real_id("alias", self.alias)


class Linked(Struct):
    """`duplicate` if the two were one person already."""

    result: Literal["linked", "duplicate"]


class UserDecision(LoggedDecision, kw_only=True):
    """A row of an experiment's export."""

    experiment: str

    @classmethod
    def of(cls, experiment: str, row: LoggedDecision) -> "UserDecision":
        return cls(experiment=experiment, **asdict(row))


class Assignment(Struct):
    """The arm that one id was last given in one experiment. It may outlast the decisions."""

    experiment: str
    user_id: str
    arm: str
    since: datetime


class UserRecord(Struct):
    """All that is stored about a person. Decisions are oldest first."""

    user_id: str
    aliases: list[str]
    arms: list[Assignment]
    decisions: list[UserDecision]


class Erased(Struct):
    """How many ids the person had, and how many selects and rankings no longer name them."""

    ids: int
    decisions: int
