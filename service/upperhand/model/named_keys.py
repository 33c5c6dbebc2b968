"""Keys that are made while the service runs, one for each person or program."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from upperhand.model.keys import Role
from upperhand.model.text import KEY_NAME_PATTERN, SCOPE_PATTERN

MAX_KEYS = 1000
PREFIX = "uh_"  # lets a secret scanner, and a worker that has not heard of the key yet, know one

KeyName = Annotated[str, Meta(pattern=KEY_NAME_PATTERN)]
KeyRole = Literal["admin", "editor", "viewer", "client"]
Scope = Annotated[
    list[Annotated[str, Meta(pattern=SCOPE_PATTERN)]], Meta(min_length=1, max_length=100)
]


class NewKey(Struct, forbid_unknown_fields=True):
    """`experiments` are names, in which `*` stands for any text. Without it, the key is for all."""

    name: KeyName
    role: KeyRole
    experiments: Scope | None = None

    def __post_init__(self) -> None:
        if self.name.upper() in (role.variable for role in Role):
            raise ValueError("`name` is how the history calls a key of the environment; change it")
        if self.experiments and "*" in self.experiments:
            self.experiments = None


class KeyInfo(Struct):
    """A key without its secret. `experiments` is null for all."""

    name: str
    role: KeyRole
    experiments: list[str] | None
    created: datetime
    created_by: str | None


class CreatedKey(KeyInfo):
    """The only answer that holds `key`."""

    key: str


class KeyListing(Struct):
    keys: list[KeyInfo]
