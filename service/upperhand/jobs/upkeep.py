"""Background work: follow other workers' changes, free expired data and fold settled periods."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress

from upperhand.analysis.archive import fold
from upperhand.model.errors import Refusal
from upperhand.store import layout
from upperhand.store.counts import Moved, read_periods
from upperhand.store.experiments import View
from upperhand.store.redis.backend import Unavailable
from upperhand.store.store import Store
from upperhand.threads import aside

log = logging.getLogger(__name__)

_TICK = 0.25  # seconds
_AT_ONCE, _LEASE = 20, 30  # experiments, and the seconds before another worker may take them
_STEPS = 50  # of a few milliseconds each, before the next experiment has its turn
_ACTIVE, _IDLE = 60, 600  # seconds between visits at most


class Upkeep:
    def __init__(self, store: Store) -> None:
        self._backend, self._experiments = store.backend, store.experiments
        self._stopped = threading.Event()

    def start(self) -> None:
        # Apart, so that a long sweep or a dead shard never holds back news of a pin or a failover.
        for work in (self._follow, self.visit_due):
            threading.Thread(target=self._repeat, args=[work], name="upkeep", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def visit_due(self) -> bool:
        """Visit the experiments that are due. False if there were none."""
        now, *names = self._backend.run("lease", [layout.DUE], _AT_ONCE, _LEASE)
        for name in map(bytes.decode, names):
            try:
                due = now / 1000 + self._visit(name)
                self._backend.call("ZADD", layout.DUE, "XX", due, name)
            except Refusal as refusal:
                if refusal.problem.status == 404:
                    self._experiments.announce(name, exists=False)
        return bool(names)

    def _follow(self) -> bool:
        self._backend.follow_failover()
        self._experiments.refresh()
        return False

    def _repeat(self, work: Callable[[], bool]) -> None:
        again = True
        while not self._stopped.wait(0 if again else _TICK):
            again = False
            try:
                with suppress(Unavailable):
                    again = work()
            except Exception:
                log.exception("Upkeep failed")

    def _visit(self, name: str) -> float:
        """The seconds until the next visit."""
        view = self._experiments.view(name)
        compiled, definition = view.compiled, view.compiled.definition
        kept = round(definition.kept_seconds * 1000)
        sweep = (compiled.version, kept, max(kept, compiled.plan.sticky))
        more = all(self._backend.run("sweep", [compiled.key], *sweep) for _ in range(_STEPS))
        if self._fold_some(view) or more:
            return 0
        active = view.head.now - view.head.last_at < _IDLE * 1000
        return max(_TICK, min(definition.reward.window_seconds / 4, _ACTIVE if active else _IDLE))

    def _fold_some(self, view: View) -> bool:
        compiled, folded = view.compiled, view.head.folded
        try:
            periods, _ = read_periods(self._backend, view, to_fold=True)
        except Moved:
            return True
        if not periods.settled:
            return False
        archive = self._backend.call("HGET", compiled.key, "archive") or b""
        archive = aside(fold, archive, periods, compiled.experiment)
        self._backend.run(
            "fold", [compiled.key], compiled.version, folded, folded + periods.settled, archive
        )
        return True
