"""This worker's copy of each experiment."""

import logging
from collections.abc import Collection, Sequence
from time import monotonic

from upperhand.model.errors import Refusal, unknown_experiment
from upperhand.model.experiment import ExperimentState
from upperhand.store import layout, stored
from upperhand.store.compiled import Compiled
from upperhand.store.index import EXPERIMENT_JOBS, Index
from upperhand.store.migration import format1
from upperhand.store.redis.backend import Backend, Script, Unavailable

log = logging.getLogger(__name__)

AT_ONCE = 100  # experiments read in one round trip
_NO_VERSION = b"none"  # of a copy that is only for fallbacks: no script accepts it
_FIRST_TRY = 0.2  # seconds that callers wait for a migration, which is enough for a small one
_LOG_EVERY = 60


class Unreadable(Refusal):
    """A later release stored this. Admin calls are refused, and selects get fallbacks."""

    def __init__(self, what: str, cause: str) -> None:
        detail = f"{what} {cause}. Nothing has been changed. Upgrade Upperhand."
        super().__init__("newer_format", detail)

    @classmethod
    def format(cls, what: str, found: int) -> "Unreadable":
        return cls(what, f"is in format {found}, and this release reads up to {layout.FORMAT}")


class Migrating(Refusal):
    def __init__(self, name: str) -> None:
        detail = f"Experiment {name!r} is moving to format {layout.FORMAT}. Try again in a second."
        super().__init__("unavailable", detail)


class Copies:
    def __init__(self, backend: Backend, index: Index) -> None:
        self._backend, self._index = backend, index
        # Possibly stale: each script checks the version, and only a fallback goes without.
        self.known: dict[str, Compiled] = {}
        self.revision = 0  # rises whenever `known` changes
        self._logged_at = -float(_LOG_EVERY)
        index.watch(self._reload)

    def load(self, name: str) -> Compiled:
        """The latest version. If it is in an older format, this waits until it has migrated."""
        found = self._read([name])[name]
        if isinstance(found, Migrating):
            format1.migrate(self._backend, name)
            found = self._read([name])[name]
        if isinstance(found, Refusal):
            raise found
        return found

    def load_all(self, names: Collection[str]) -> dict[str, Compiled | Refusal]:
        """The same for callers who cannot wait long. Upkeep finishes a long migration."""
        unseen, deadline = set(names) - self.known.keys(), monotonic() + _FIRST_TRY
        loaded = self._read(names)
        for name in unseen:
            if isinstance(loaded[name], Migrating):
                self._index.announce(name, EXPERIMENT_JOBS)
                try:
                    format1.migrate(self._backend, name, deadline)
                    loaded |= self._read([name])
                except Unavailable as unavailable:
                    loaded[name] = unavailable
        return loaded

    def mend_index(self) -> None:
        """Forget experiments that were deleted, and list again those that the index has lost."""
        unlisted = self.known.keys() - set(self._index.experiments()) if self.known else ()
        for name, found in self._read(unlisted).items():
            if isinstance(found, Compiled):
                self._index.announce(name, EXPERIMENT_JOBS)

    def _remember(self, name: str, compiled: Compiled | None) -> None:
        if compiled:
            self.known[name] = compiled
        if compiled or self.known.pop(name, None):
            self.revision += 1

    def _reload(self, subjects: Sequence[str]) -> None:
        """Reading others' changes lets a fallback here honour their pins and stops."""
        names, failure = [subject for subject in subjects if not subject.startswith(".")], None
        for start in range(0, len(names), AT_ONCE):
            loaded = self.load_all(names[start : start + AT_ONCE]).values()
            failure = next((each for each in loaded if isinstance(each, Unavailable)), failure)
        if failure:
            raise failure

    def _read(self, names: Collection[str]) -> dict[str, Compiled | Refusal]:
        replies = self._backend.run_all([Script("load", [layout.key(name)]) for name in names])
        return {name: self._keep(name, reply) for name, reply in zip(names, replies, strict=True)}

    def _keep(self, name: str, reply: list[bytes] | Unavailable) -> Compiled | Refusal:
        if isinstance(reply, Unavailable):
            return reply
        version, stored_format, state, ids, migration = reply
        if not version:
            self._remember(name, None)
            return unknown_experiment(name)
        known = self.known.get(name)
        if known and known.version == version:
            return known
        what, found = f"Experiment {name!r}", int(stored_format)
        refusal: Refusal | None = None
        if found > layout.FORMAT:
            refusal = Unreadable.format(what, found)
        elif found < layout.FORMAT or migration:
            refusal = Migrating(name)
        try:
            if found < layout.FORMAT:
                state, ids = format1.state_and_ids(state)
            parts = stored.decode(state, ExperimentState), stored.decode(ids or b"", stored.Ids)
            self._remember(name, Compiled(*parts, _NO_VERSION if refusal else version))
        except ValueError as error:
            refusal = refusal or Unreadable(what, f"holds what this release cannot read ({error})")
        if isinstance(refusal, Unreadable) and monotonic() > self._logged_at + _LOG_EVERY:
            self._logged_at = monotonic()
            log.error(refusal.problem.detail, extra={"experiment": name})
        return refusal or self.known[name]
