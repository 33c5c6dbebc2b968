"""This worker's catalogs, and the changes that it makes to them."""

import logging
import secrets
import threading
from collections.abc import Sequence
from contextlib import suppress

from upperhand.model.arms import MAX_AT_ONCE, ArmChanges, ArmsChanged
from upperhand.model.definition import Arm
from upperhand.model.errors import Refusal
from upperhand.policies.arrays import to_bytes
from upperhand.policies.catalog.affinity import Model
from upperhand.store.catalog import rows
from upperhand.store.catalog.replica import Replica
from upperhand.store.compiled import Compiled
from upperhand.store.experiments import ATTEMPTS, Experiments, View, contended
from upperhand.store.index import CATALOG_JOB, Index
from upperhand.store.redis.backend import Backend, Unavailable

log = logging.getLogger(__name__)

ACTIVE_SECONDS = 30  # a decision that comes after a longer lull wakes the background job


class Catalogs:
    def __init__(self, backend: Backend, index: Index, experiments: Experiments) -> None:
        self._backend, self._index, self._experiments = backend, index, experiments
        self._replicas: dict[str, Replica] = {}
        self._behind: dict[str, bool] = {}  # being followed; true if news has come meanwhile
        self._lock = threading.Lock()
        index.watch(self._on_change)

    def replica(self, name: str) -> Replica:
        return self._replicas.get(name) or self._replicas.setdefault(
            name, Replica(self._backend, name)
        )

    def current(self, name: str) -> Replica:
        """The replica, with everything that has happened so far."""
        replica = self.replica(name)
        replica.follow(records=True)
        return replica

    def change(self, name: str, changes: ArmChanges) -> ArmsChanged:
        if any(arm.prior for arm in changes.arms):
            raise Refusal("invalid_request", "A catalog's items take no `prior`. Leave it out.")
        try:
            changed = self._change(name, changes.arms, changes.remove)
        except Refusal as refusal:  # a full catalog may hold items that have expired
            if refusal.problem.code != "conflict" or not self.remove_expired(name):
                raise
            changed = self._change(name, changes.arms, changes.remove)
        self._index.announce(name)
        return changed

    def remove_expired(self, name: str) -> int:
        """No worker serves them any more, so this only makes room. Returns how many went."""
        names, removed = [*self.current(name).expired.values()], 0
        for start in range(0, len(names), MAX_AT_ONCE):
            some = names[start : start + MAX_AT_ONCE]
            removed += self._change(name, [], some, only_expired=True).removed
        return removed

    def free_some(self, compiled: Compiled) -> bool:
        """True if there is more to free."""
        return bool(self._backend.run("store.lua.catalog.free", [compiled.key], compiled.version))

    def publish(self, view: View, model: Model) -> None:
        """`view` is the experiment as it was when the model's sample was read."""
        compiled, head, stamp = view.compiled, view.head, 1 + secrets.randbits(47)
        arguments = compiled.version, to_bytes(model), stamp, head.decisions, head.outcomes
        if self._backend.run("store.lua.catalog.publish", [compiled.key], *arguments):
            self._index.announce(compiled.name)

    def wake(self, name: str) -> None:
        """Has the catalog's background job run soon."""
        self._index.announce(name, [CATALOG_JOB])
        with suppress(Unavailable):
            self._index.poll()  # so that this worker need not wait for its next look

    def _change(
        self, name: str, put: Sequence[Arm], remove: Sequence[str], only_expired: bool = False
    ) -> ArmsChanged:
        compiled = self._experiments.known.get(name)
        for _ in range(ATTEMPTS):
            if compiled and compiled.definition.catalog:
                done = rows.change(self._backend, compiled, put, remove, only_expired=only_expired)
                if done:
                    return done
            compiled = self._experiments.load(name)
        raise contended()

    def _on_change(self, subjects: list[str]) -> None:
        """Every worker follows every catalog, so that it has items to fall back on."""
        known = self._experiments.known
        for name in {*subjects, *self._replicas}:
            if (compiled := known.get(name)) is None or not compiled.definition.catalog:
                self._replicas.pop(name, None)
            elif name in subjects:
                with self._lock:
                    following, self._behind[name] = name in self._behind, True
                if not following:
                    threading.Thread(target=self._keep_up, args=[name], daemon=True).start()

    def _keep_up(self, name: str) -> None:
        while True:
            with self._lock:
                if not self._behind[name]:
                    del self._behind[name]
                    return
                self._behind[name] = False
            try:
                with suppress(Unavailable):  # the next call or the next news tries again
                    self.current(name)
            except Exception:
                log.exception("Following a catalog failed", extra={"experiment": name})
