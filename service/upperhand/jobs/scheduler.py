"""Runs the background jobs, and follows other workers' changes.

Each job has a thread of its own in every worker, so a long one holds back no other. A lease gives
each of its subjects to one worker at a time, and runs out if that worker dies.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

from upperhand.model.errors import Refusal
from upperhand.store.redis.backend import Unavailable
from upperhand.store.store import Store

log = logging.getLogger(__name__)

_POLL = 1.0  # seconds. It is nearly all that an idle worker asks of Redis, which some vendors bill
_MEND = 60  # seconds between checks that the index is whole
_LONGEST_SLEEP = 60  # in case an announcement was missed


class Job(NamedTuple):
    """`visit` returns the seconds until a subject is due again, or None for once it changes.

    A subject that is announced during a visit may be visited twice at once, so a visit must make
    its changes conditionally. It must run long computations `aside`.
    """

    name: str
    visit: Callable[[str], float | None]
    lease_seconds: float = 30
    at_once: int = 20  # subjects in one lease


class Scheduler:
    def __init__(self, store: Store, jobs: Sequence[Job]) -> None:
        self._store, self._jobs = store, jobs
        self._mended_at = monotonic()

    def start(self) -> None:
        repeat("follow", self._follow, threading.Event())
        for job in self._jobs:
            news = threading.Event()
            self._store.index.watch(lambda _, news=news: news.set())  # type: ignore[misc]
            repeat(job.name, lambda job=job: self.run_due(job), news)  # type: ignore[misc]

    def drain(self) -> None:
        """Runs every job, here and now, until none is due."""
        while min(map(self.run_due, self._jobs)) == 0:
            pass

    def run_due(self, job: Job) -> float:
        """Visits the subjects that are due. Returns the seconds until more may be."""
        index = self._store.index
        lease = index.lease(job.name, job.at_once, job.lease_seconds)
        for subject in lease.subjects:
            try:
                index.schedule(job.name, subject, job.visit(subject), lease)
            except Refusal as refusal:  # the lease runs out, and the visit is tried again
                if refusal.problem.code == "unknown_experiment":
                    self._store.experiments.announce(subject, exists=False)
            except Exception:
                log.exception("The %s job failed", job.name)
        if lease.subjects:
            return 0
        return _LONGEST_SLEEP if lease.wait is None else min(max(lease.wait, 0.01), _LONGEST_SLEEP)

    def _follow(self) -> float:
        self._store.backend.follow_failover()
        self._store.index.poll()
        if monotonic() > self._mended_at + _MEND:
            self._store.experiments.mend_index()
            self._mended_at = monotonic()
        return _POLL


def repeat(name: str, work: Callable[[], float], news: threading.Event) -> None:
    """`work` returns how long to sleep, and `news` cuts that short."""

    def loop() -> None:
        while True:
            news.clear()
            wait = _POLL
            try:
                with suppress(Unavailable):
                    wait = work()
            except Exception:
                log.exception("The %s job failed", name)
            news.wait(wait)

    threading.Thread(target=loop, name=f"upperhand-{name}", daemon=True).start()
