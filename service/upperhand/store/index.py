"""What workers tell each other: which subjects have changed, and which jobs are due.

A subject is an experiment's name, or a topic, which starts with a dot. Serving does not depend on
the index, and workers mend it if it is lost.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from upperhand.store import layout
from upperhand.store.redis.backend import Backend, Unavailable

# A change to an experiment makes each of these due for it.
EXPERIMENT_JOBS = ("upkeep", "finishing")
CATALOG_JOB = "catalog"  # upkeep and traffic make it due
TRUST_SECONDS = 0.05  # for which /track trusts a poll; listeners.py says why
LONGEST_WAIT = 600  # seconds that a job may ask to wait


class Lease(NamedTuple):
    subjects: list[str]
    ends: int
    wait: float | None  # without subjects: the seconds until one is due, if any is listed


class Index:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._watchers: list[Callable[[list[str]], object]] = []
        self._seen = 0.0  # the latest change that every watcher has taken in

    def watch(self, on_change: Callable[[list[str]], object]) -> None:
        """`poll` gives it the subjects that changed. If it raises, they come again."""
        self._watchers.append(on_change)

    def poll(self) -> None:
        changed = self._backend.call(
            "ZRANGE", layout.CHANGED, f"({self._seen}", "+inf", "BYSCORE", "WITHSCORES"
        )
        if not changed:
            return
        subjects, failure = [subject.decode() for subject in changed[::2]], None
        for on_change in self._watchers:
            try:
                on_change(subjects)
            except Unavailable as unavailable:
                failure = unavailable
        if failure:
            raise failure
        self._seen = max(self._seen, float(changed[-1]))

    def announce(self, subject: str, jobs: Sequence[str] = (), *, exists: bool = True) -> None:
        """The index is a hint, so its shard being down stops no change."""
        with suppress(Unavailable):
            keys = [layout.CHANGED, *map(layout.due, jobs)]
            self._backend.run("announce", keys, subject, int(exists))

    def experiments(self) -> list[str]:
        subjects = map(bytes.decode, self._backend.call("ZRANGE", layout.CHANGED, 0, -1))
        return sorted(subject for subject in subjects if not subject.startswith("."))

    def lease(self, job: str, count: int, seconds: float) -> Lease:
        times = round(seconds * 1000), LONGEST_WAIT * 1000
        ends, wait, *subjects = self._backend.run("lease", [layout.due(job)], count, *times)
        return Lease([each.decode() for each in subjects], ends, wait / 1000 if wait >= 0 else None)

    def schedule(
        self, job: str, subject: str, wait: float | None, lease: Lease | None = None
    ) -> None:
        """The job is due in `wait` seconds or, for None, once the subject is announced.

        With a lease, this ends it, unless the subject has been announced or taken since.
        """
        delay = "" if wait is None else round(min(wait, LONGEST_WAIT) * 1000)
        self._backend.run(
            "schedule", [layout.due(job)], subject, delay, lease.ends if lease else ""
        )
