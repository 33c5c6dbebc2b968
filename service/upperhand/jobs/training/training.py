"""Decides which worker trains which experiment, and runs the steps.

A worker that serves a `contextual` experiment offers to train it, and the first keeps the lease
while it lives and the experiment is in use. So an idle experiment costs nothing.
"""

import logging
import threading
from dataclasses import dataclass
from time import monotonic

from upperhand.jobs.scheduler import repeat
from upperhand.jobs.training.process import TrainingFailed, TrainingProcess
from upperhand.jobs.training.reading import Reader
from upperhand.model.errors import Refusal
from upperhand.store.compiled import Compiled
from upperhand.store.models import Publication
from upperhand.store.store import Store

log = logging.getLogger(__name__)

# In seconds. A step, and the age of a worker's copy, must leave a reward well under a second.
_STEP, _QUICK_STEP, _RENEWAL, _LEASE = 0.25, 0.04, 1.0, 3.0
_OFFER_LASTS, _IDLE = 30, 300
_RETRY, _ASLEEP = 10, 3600


@dataclass
class _Subject:
    until: float  # when to give it up, unless it is used again
    reader: Reader | None = None  # while this worker holds the lease
    due: float = 0.0
    failures: int = 0


class Training:
    def __init__(self, store: Store) -> None:
        self._store, self._process = store, TrainingProcess()
        self._subjects: dict[str, _Subject] = {}
        self._offered, self._leased = threading.Event(), threading.Event()
        store.models.on_use = self._offer

    def start(self) -> None:
        repeat("training-leases", self._renew, self._offered)
        repeat("training", self._step_all, self._leased)

    def drain(self) -> None:
        """Trains here and now, until all is learned."""
        self._renew()
        for subject in self._subjects.values():
            subject.due = 0
        while self._step_all() == 0:
            pass

    def close(self) -> None:
        self._process.stop()

    def _offer(self, name: str) -> None:
        if name not in self._subjects:
            self._subjects[name] = _Subject(0)
            self._offered.set()
        subject = self._subjects[name]
        subject.until = max(subject.until, monotonic() + _OFFER_LASTS)

    def _renew(self) -> float:
        for name, subject in list(self._subjects.items()):
            try:
                compiled = self._current(name) if monotonic() < subject.until else None
                if not compiled:
                    del self._subjects[name]
                elif lease := self._store.models.lease(compiled, _LEASE):
                    if lease == b"taken" or not subject.reader:  # another may have trained since
                        subject.reader = Reader(self._store)
                        self._leased.set()
                elif self._store.experiments.load(name) is compiled:  # so the lease is another's
                    subject.reader = None
            except Refusal:  # one shard's trouble must not cost the other experiments their leases
                continue
        return _RENEWAL if self._subjects else _ASLEEP

    def _current(self, name: str) -> Compiled | None:
        compiled = self._store.experiments.known.get(name)
        return compiled if compiled and compiled.has_model else None

    def _step_all(self) -> float:
        """Returns the seconds until a step is due."""
        mine = {name: subject for name, subject in self._subjects.items() if subject.reader}
        if not mine:
            self._process.stop()
        for name, subject in mine.items():
            if subject.due <= monotonic():
                subject.due = monotonic() + _STEP
                try:
                    self._step(name, subject, set(mine))
                except (Refusal, TrainingFailed) as error:
                    self._start_again(name, subject, error)
        soonest = min((subject.due for subject in mine.values()), default=monotonic() + _ASLEEP)
        return max(soonest - monotonic(), 0)

    def _step(self, name: str, subject: _Subject, keep: set[str]) -> None:
        reader, compiled = subject.reader, self._current(name)
        if not (reader and compiled):
            return
        if not (update := reader.read(compiled)):
            self._store.experiments.load(name)
            return
        progress = self._process.train(name, update, keep)
        if progress.publication and subject.reader is reader:
            subject.failures = 0
            reader.refused = not self._store.models.publish(compiled, progress.publication)
        if update.pages or update.revisions:
            subject.until = monotonic() + _IDLE
        if progress.busy or reader.behind:
            subject.due = 0
        elif progress.young:
            subject.due -= _STEP - _QUICK_STEP

    def _start_again(self, name: str, subject: _Subject, error: Exception) -> None:
        subject.reader = subject.reader and Reader(self._store)
        subject.due = monotonic() + _RENEWAL
        if not isinstance(error, TrainingFailed):
            return
        log.error("Training failed: %s", error, extra={"experiment": name})
        subject.failures += 1
        # One failure may be a process that was killed. After two, `auto` is better than a model
        # that has stopped learning.
        if subject.failures > 1 and (compiled := self._current(name)):
            subject.due = monotonic() + _RETRY
            self._store.models.publish(compiled, Publication(b"", b"", b""))
