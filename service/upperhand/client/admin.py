"""The calls that need the admin key."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypeVar
from urllib.parse import urlencode

import msgspec

from upperhand.client.base import SLOW_SECONDS, BaseClient
from upperhand.client.bodies import encode
from upperhand.client.errors import invalid
from upperhand.model import arms
from upperhand.model.arms import MAX_AT_ONCE, ArmsChanged
from upperhand.model.differences import DryRun
from upperhand.model.errors import quoted
from upperhand.model.experiment import Action
from upperhand.model.groups import Groups
from upperhand.model.named_keys import CreatedKey, KeyInfo, KeyListing, KeyRole
from upperhand.model.reports import Listing, LoggedDecision, Stats, Summary
from upperhand.model.results import Results
from upperhand.model.text import KEY_NAME_PATTERN, KEY_NAME_RULE, NAME_PATTERN, NAME_RULE
from upperhand.model.users import Erased, UserRecord

T = TypeVar("T")

_REPEATABLE = ("GET", "PUT", "PATCH")


class ListedArm(arms.ListedArm, kw_only=True):
    """An arm and its counts, with its payload as a plain Python value."""

    payload: Any


class _ArmPage(msgspec.Struct):
    arms: list[ListedArm]
    next: str | None


class Administration(BaseClient):
    """These calls raise `UpperhandError` when refused, and `Unavailable` in an outage."""

    def put(
        self, experiment: str, definition: Mapping[str, Any] | None = None, /, **settings: Any
    ) -> dict[str, Any]:
        """Create or update an experiment, as in `put("headline", arms=["plain", "bold"])`."""
        body = encode({**(definition or {}), **settings}, msgspec.json.encode)
        return self._admin("PUT", path_of(experiment), dict[str, Any], body)

    def dry_run(
        self, experiment: str, definition: Mapping[str, Any] | None = None, /, **settings: Any
    ) -> DryRun:
        """What `put` would do. It raises where `put` would, and changes nothing."""
        body = encode({**(definition or {}), **settings}, msgspec.json.encode)
        return self._admin("POST", f"{path_of(experiment)}/dry-run", DryRun, body)

    def get(self, experiment: str) -> dict[str, Any]:
        """The definition, in a form that `put` takes."""
        return self._admin("GET", path_of(experiment), dict[str, Any])

    def change_arms(
        self, experiment: str, *, put: Iterable[Any] = (), remove: Iterable[str] = ()
    ) -> ArmsChanged:
        """Add or replace up to 1,000 arms and remove up to 1,000, all or none."""
        if isinstance(put, str | Mapping) or isinstance(remove, str):
            raise TypeError("`put` and `remove` are lists, even of one arm.")
        body = encode({"put": [*put], "remove": [*remove]})
        return self._admin("PATCH", f"{path_of(experiment)}/arms", ArmsChanged, body)

    def arms(self, experiment: str, search: str = "") -> Iterator[ListedArm]:
        """The arms in order of name, fetched a page at a time."""
        after: str | None = ""
        while after is not None:
            query = urlencode({"after": after, "limit": MAX_AT_ONCE, "search": search})
            page = self._admin("GET", f"{path_of(experiment)}/arms?{query}", _ArmPage)
            yield from page.arms
            after = page.next

    def experiments(self) -> list[Summary]:
        return self._admin("GET", "/experiments", Listing).experiments

    def stats(self, experiment: str) -> Stats:
        return self._admin("GET", f"{path_of(experiment)}/stats", Stats)

    def results(self, experiment: str) -> Results:
        return self._admin("GET", f"{path_of(experiment)}/results", Results)

    def groups(self, experiment: str) -> Groups:
        """Which kinds of visitor have lately got which arm."""
        return self._admin("GET", f"{path_of(experiment)}/groups", Groups)

    def decisions(self, experiment: str) -> Iterator[LoggedDecision]:
        """The retained decisions, oldest first, streamed."""
        for line in self.export(experiment, "jsonl"):
            yield self._link.transport.decode(line, LoggedDecision)

    def export(self, experiment: str, form: Literal["csv", "jsonl"] = "csv") -> Iterator[bytes]:
        """The lines of the decision log's file, streamed."""
        path = f"{path_of(experiment)}/decisions.{form}"
        for line in self._link.transport.lines(path, self._admin_key, SLOW_SECONDS):
            yield line + b"\n"

    def pause(self, experiment: str) -> Stats:
        return self._act(experiment, "pause")

    def resume(self, experiment: str) -> Stats:
        """Undo a pause, a pin or a finish."""
        return self._act(experiment, "resume")

    def pin(self, experiment: str, arm: str) -> Stats:
        return self._act(experiment, "pin", arm=arm)

    def disable(self, experiment: str, arm: str) -> Stats:
        return self._act(experiment, "disable", arm=arm)

    def enable(self, experiment: str, arm: str) -> Stats:
        return self._act(experiment, "enable", arm=arm)

    def reset(self, experiment: str) -> Stats:
        """Erase the counts, users and decisions, and keep the definition."""
        return self._act(experiment, "reset")

    def delete(self, experiment: str) -> None:
        self.request("DELETE", path_of(experiment))

    def create_key(
        self, name: str, role: KeyRole, experiments: Sequence[str] | None = None
    ) -> CreatedKey:
        """A named key, for all experiments or those that match patterns such as "news-*"."""
        body = encode({"name": name, "role": role, "experiments": experiments})
        return self._admin("POST", "/keys", CreatedKey, body)

    def keys(self) -> list[KeyInfo]:
        return self._admin("GET", "/keys", KeyListing).keys

    def revoke_key(self, name: str) -> None:
        if not re.match(KEY_NAME_PATTERN, name):
            raise invalid(f"The name {quoted(name)} must be {KEY_NAME_RULE}.")
        self.request("DELETE", f"/keys/{name}")

    def lookup(self, user_id: object) -> UserRecord:
        """All that is stored about a person, under any of their ids."""
        return self._admin("POST", "/users/lookup", UserRecord, encode({"user_id": user_id}))

    def erase(self, user_id: object) -> Erased:
        """Remove a person's ids and contexts from every experiment. Counts stay."""
        return self._admin("POST", "/users/erase", Erased, encode({"user_id": user_id}))

    def request(self, method: str, path: str, body: bytes = b"") -> bytes:
        """Any call of the HTTP API, with both bodies as bytes."""
        return self._link.transport.request(
            method, path, self._admin_key, body, SLOW_SECONDS, retry=method in _REPEATABLE
        )

    def _act(self, experiment: str, action: Action, **fields: str) -> Stats:
        return self._admin("POST", f"{path_of(experiment)}/{action}", Stats, encode(fields))

    def _admin(self, method: str, path: str, kind: type[T], body: bytes = b"") -> T:
        return self._link.transport.decode(self.request(method, path, body), kind)


def path_of(experiment: str) -> str:
    """Checked here, since a name such as "a/reset" would reach another route."""
    if not re.match(NAME_PATTERN, experiment):
        raise invalid(f"The name {quoted(experiment)} must be {NAME_RULE}.")
    return f"/experiments/{experiment}"
