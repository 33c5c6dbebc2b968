"""Which ids are one person. They belong to no experiment, and are kept until they are erased.

Only an experiment that is marked `aliased` has its users looked up here, so a service that never
links an id pays nothing. The first link marks every experiment.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from upperhand.model.errors import Refusal, quoted
from upperhand.store import layout
from upperhand.store.experiments import Experiments
from upperhand.store.redis.backend import Backend, Script

MAX_ALIASES = 200  # of one user, since each of their calls looks at all
_AT_ONCE = 500
_READY = "ready"  # a field: "0" from the first link on, and "1" once every experiment is marked


class Person(NamedTuple):
    ids: list[str]  # the user's own, then their aliases, oldest link first
    linked: list[float]  # for each, how many seconds ago

    def ids_at(self, user: str, age: float) -> list[str]:
        """The order in which they stood `age` seconds ago, for someone then known as `user`."""
        if user == self.ids[0] or self.linked[self.ids.index(user)] >= age:
            return self.ids
        return [user, *(each for each in self.ids if each != user)]


class Aliases:
    def __init__(self, backend: Backend, experiments: Experiments) -> None:
        self._backend, self._experiments = backend, experiments

    def link(self, user: str, alias: str) -> bool:
        """False if the two were one person already."""
        result, ready = self._backend.run("alias", [layout.ALIASES], user, alias, MAX_ALIASES, "")
        if result == b"taken":
            detail = f"`alias` {quoted(alias)} belongs to another user. Give each guest a new id."
            raise Refusal("conflict", detail)
        if result == b"full":
            raise Refusal("conflict", f"A user may have {MAX_ALIASES} aliases, and this one has.")
        if ready != b"1":
            self.mark_all()
        return bool(result == b"linked")

    def people(self, users: Collection[str]) -> dict[str, Person]:
        """Those of `users` who are linked to another id."""
        found, listed = {}, [*users]
        for start in range(0, len(listed), _AT_ONCE):
            some = listed[start : start + _AT_ONCE]
            now, *replies = self._backend.run("people", [layout.ALIASES], *some)
            for user, reply in zip(some, replies, strict=True):
                if reply:
                    ids, times = zip(*_links(reply), strict=True)
                    found[user] = Person([*ids], [(now - time) / 1000 for time in times])
        return found

    def ids_of(self, user: str) -> list[str]:
        person = self.people([user]).get(user)
        return person.ids if person else [user]

    def forget(self, user: str) -> None:
        self._backend.run("unalias", [layout.ALIASES], user)

    def mark(self, name: str) -> None:
        """Makes an experiment follow aliases, if there are any."""
        known = self._experiments.known.get(name)
        if not (known and known.state.aliased) and self._in_use():
            self._experiments.change(
                name, lambda old, _: old if old.aliased else replace(old, aliased=True)
            )

    def mark_all(self) -> None:
        for name in self._experiments.names():
            try:
                self.mark(name)
            except Refusal as refusal:
                if refusal.problem.status >= 500:
                    raise
        self._backend.run("aliases_ready", [layout.ALIASES])

    def dump(self) -> Iterator[list[tuple[str, str, int]]]:
        """For a backup: runs of a user, an alias of theirs, and when they were linked."""
        cursor = None
        while cursor != 0:
            scan = ("HSCAN", layout.ALIASES, cursor or 0, "MATCH", "u*", "COUNT", _AT_ONCE)
            cursor, people = self._backend.call(*scan)
            links = [_links(person) for person in people.values()]
            if links:
                yield [(own[0], alias, time) for own, *rest in links for alias, time in rest]

    def load(self, links: list[tuple[str, str, int]]) -> None:
        """Adds what `dump` gave. A link that is here already stands. Call `mark_all` after."""
        scripts = [
            Script("alias", [layout.ALIASES], (user, alias, MAX_ALIASES, time))
            for user, alias, time in links
        ]
        Backend.checked(self._backend.run_all(scripts))

    def _in_use(self) -> bool:
        return bool(self._backend.call("HEXISTS", layout.ALIASES, _READY))


def _links(person: bytes) -> list[tuple[str, int]]:
    lines = (line.split("\t") for line in person.decode().split("\n"))
    return [(each, int(time)) for each, time in lines]
