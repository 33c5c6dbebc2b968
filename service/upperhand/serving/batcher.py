"""Merges concurrent callers into shared round trips, and frees them when Redis goes silent.

One thread talks to Redis. It takes all that queued up meanwhile, so a lone caller waits for no
timer and a crowd shares one script call. Another watches for silence, which spares each caller a
timer of its own. Under gevent both are greenlets.
"""

import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from upperhand.model.calls import Answer, Call
from upperhand.model.errors import Problem, problem
from upperhand.store.redis.backend import Unavailable

log = logging.getLogger(__name__)

PATIENCE = 0.7  # seconds of silence from Redis; waiting for a turn does not count
_GRACE = 0.02
_AT_ONCE = 256  # submissions in a round trip
_PROBE_EVERY = 0.1
_SILENT = Unavailable().problem


class Submission:
    """One caller's calls to one experiment. Those past the last answer failed with `failure`."""

    __slots__ = ("answers", "browser", "calls", "done", "failure", "name")

    def __init__(self, name: str, calls: list[Call], browser: bool) -> None:
        self.name, self.calls, self.browser = name, calls, browser
        self.answers: list[Answer] = []
        self.failure: Problem | None = None
        self.done: queue.SimpleQueue[None] = queue.SimpleQueue()  # cheaper than a lock or an event


class Batcher:
    """`work` makes one round trip and returns what went wrong; `probe` just tries one."""

    def __init__(
        self, work: Callable[[list[Submission]], Unavailable | None], probe: Callable[[str], object]
    ) -> None:
        self._work, self._probe = work, probe
        self._queue: queue.SimpleQueue[Submission | None] = queue.SimpleQueue()
        self._asked_at: float | None = None  # since when Redis has owed an answer
        self._given_up_on = 0.0  # the `_asked_at` of a silence that is certain
        self._probed_at = 0.0
        self._waiting: set[Submission] = set()
        self._closed = threading.Event()
        for task in (self._pump, self._watch):
            threading.Thread(target=task, name="upperhand-batcher", daemon=True).start()

    def submit(self, submission: Submission) -> None:
        if self._given_up_on == self._asked_at:
            submission.failure = _SILENT  # nothing piles up behind a frozen Redis
        else:
            self._waiting.add(submission)
            self._queue.put(submission)

    def wait(self, submission: Submission) -> None:
        try:
            if not submission.failure:
                submission.done.get()
        finally:
            self._waiting.discard(submission)

    def close(self) -> None:
        self._queue.put(None)
        self._closed.set()

    def _silence(self) -> float:
        asked_at = self._asked_at
        return 0.0 if asked_at is None else time.monotonic() - asked_at

    def _watch(self) -> None:
        while not self._closed.wait(max(PATIENCE - self._silence(), _GRACE)):
            if self._gives_up():
                for submission in self._waiting.copy():
                    submission.failure = submission.failure or _SILENT
                    submission.done.put(None)

    def _gives_up(self) -> bool:
        asked_at, before = self._asked_at, time.monotonic()
        if asked_at is None or before - asked_at <= PATIENCE:
            return False
        if self._given_up_on != asked_at:
            # A worker may be so busy that it has not read a reply that has come.
            time.sleep(_GRACE)
            if self._asked_at == asked_at and time.monotonic() - before < 4 * _GRACE:
                self._given_up_on = asked_at
        return self._given_up_on == asked_at

    def _pump(self) -> None:
        submissions: list[Submission] = []
        failing = ""  # an experiment to probe with: that finds a new primary, and ends a silence
        fault = None
        while self._collect(submissions, _PROBE_EVERY if failing else None):
            submissions = [submission for submission in submissions if not submission.failure]
            if not submissions and not failing:
                continue
            self._asked_at = self._asked_at or time.monotonic()
            if submissions:
                fault = self._advance(submissions)
                failing = submissions[0].name if fault else failing
                submissions = [
                    submission for submission in submissions if not _released(submission)
                ]
            if failing and not submissions and time.monotonic() > self._probed_at + _PROBE_EVERY:
                fault = self._try(failing)
                failing = failing if fault else ""
            if not (failing and fault and fault.silent):
                self._asked_at = None

    def _collect(self, submissions: list[Submission], timeout: float | None) -> bool:
        """Add queued submissions, waiting for one if there are none. False once closed."""
        with suppress(queue.Empty):
            while not submissions or (len(submissions) < _AT_ONCE and not self._queue.empty()):
                if (submission := self._queue.get(timeout=timeout)) is None:
                    return False
                submissions.append(submission)
        return True

    def _advance(self, submissions: list[Submission]) -> Unavailable | None:
        try:
            return self._work(submissions)
        except Exception:
            log.exception("A round of calls failed")
            for submission in submissions:
                submission.failure = problem("unavailable", "The service failed; its log says why.")
            return None

    def _try(self, name: str) -> Unavailable | None:
        self._probed_at = time.monotonic()
        try:
            self._probe(name)
        except Unavailable as fault:
            return fault
        return None


def _released(submission: Submission) -> bool:
    if submission.failure or len(submission.answers) == len(submission.calls):
        submission.done.put(None)
        return True
    return False
