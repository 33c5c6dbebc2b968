"""Access keys, and what each may do."""

import hashlib
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from fnmatch import fnmatchcase

from msgspec import Struct


class Role(StrEnum):
    ADMIN = auto()
    EDITOR = auto()
    VIEWER = auto()
    CLIENT = auto()
    BROWSER = auto()

    @property
    def variable(self) -> str:
        return f"UPPERHAND_{self.name}_KEY"


ENVIRONMENT_ROLES = (Role.ADMIN, Role.CLIENT, Role.BROWSER)


class Permission(Enum):
    """What a route needs. Each value completes "This key may not ..."."""

    SERVE = "select, rank or reward"
    TRACK = "track outcomes"
    ALIAS = "link users"
    MONITOR = "read metrics"
    READ = "read experiments"
    EDIT = "change experiments"
    OWN = "delete, reset or export experiments"
    ADMINISTER = "manage users or keys"


HOLDERS = {
    Permission.SERVE: (Role.ADMIN, Role.EDITOR, Role.CLIENT, Role.BROWSER),
    Permission.TRACK: (Role.ADMIN, Role.EDITOR, Role.CLIENT),
    Permission.ALIAS: (Role.ADMIN, Role.CLIENT),
    Permission.MONITOR: (Role.ADMIN, Role.EDITOR, Role.VIEWER, Role.CLIENT),
    Permission.READ: (Role.ADMIN, Role.EDITOR, Role.VIEWER),
    Permission.EDIT: (Role.ADMIN, Role.EDITOR),
    Permission.OWN: (Role.ADMIN,),
    Permission.ADMINISTER: (Role.ADMIN,),
}
# These touch every experiment at once, so a key that is limited to some never has them.
_SERVICE_WIDE = (Permission.ALIAS, Permission.ADMINISTER)


class Caller(Struct, frozen=True):
    """Whoever holds one key. `experiments` are patterns such as "news-*", or None for all."""

    name: str
    role: Role
    digest: str  # of the key
    experiments: tuple[str, ...] | None = None

    @property
    def is_browser(self) -> bool:
        return self.role is Role.BROWSER

    def may(self, permission: Permission) -> bool:
        if self.experiments is not None and permission in _SERVICE_WIDE:
            return False
        return self.role in HOLDERS[permission]

    def reaches(self, experiment: str) -> bool:
        patterns = self.experiments
        return patterns is None or any(fnmatchcase(experiment, each) for each in patterns)


# The name of the key behind the request in hand, for the history. None in a background job.
ACTOR: ContextVar[str | None] = ContextVar("actor", default=None)


def digest_of(key: str) -> str:
    """A fast hash is enough: a named key is too long and random to guess."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


class SettingsError(ValueError):
    """The service cannot start as it is set up. The message says what to change."""


@dataclass(frozen=True)
class Keys:
    """The keys in the environment. An empty one is unset."""

    admin: str = field(repr=False)
    client: str = field(default="", repr=False)
    browser: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        if not self.admin:
            raise SettingsError(
                f"Set {Role.ADMIN.variable} to a long random text, or run `upperhand serve`, "
                "which generates keys."
            )
        if len(set(self.texts)) < len(self.texts):
            raise SettingsError("The admin, client and browser keys must differ from each other.")
        if not all(key.isascii() and key.isprintable() for key in self.texts):
            raise SettingsError("A key travels in a header, so it must be printable ASCII.")

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Keys":
        return cls(*(environment.get(role.variable, "").strip() for role in ENVIRONMENT_ROLES))

    @property
    def texts(self) -> list[str]:
        return [key for key in (self.admin, self.client, self.browser) if key]

    @property
    def callers(self) -> list[Caller]:
        """Each goes by its variable's name."""
        keys = zip(ENVIRONMENT_ROLES, (self.admin, self.client, self.browser), strict=True)
        return [Caller(role.variable, role, digest_of(key)) for role, key in keys if key]
