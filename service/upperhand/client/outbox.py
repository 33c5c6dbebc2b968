"""Outcomes and aliases that wait in memory, and the thread that sends them in batches."""

import random
import threading
import time  # not `from`: gevent may patch it after this is imported
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.util import Finalize
from typing import Any, NamedTuple

from upperhand.client.connections import in_background
from upperhand.client.errors import UpperhandError, is_transient, log, log_problem
from upperhand.model.calls import MAX_BATCH
from upperhand.model.errors import Problem, problem

EXIT_SECONDS = 5
_GATHER_SECONDS = 0.02
_LONGEST_PAUSE = 1.0


REWARD, TRACK, ALIAS = "/reward", "/track", "/users/alias"


class Report(NamedTuple):
    """A call that no page needs an answer to, and when it was made."""

    path: str
    fields: dict[str, Any]
    at: float

    @property
    def refused(self) -> str:
        return "An alias was refused" if self.path == ALIAS else "A reward was refused"

    def as_of_now(self) -> dict[str, Any]:
        """Aged by its wait here, so that it cannot land on a decision made in the meantime."""
        if self.path == ALIAS:
            return self.fields
        age = self.fields.get("age_seconds", 0)
        if type(age) not in (int, float) or age < 0:
            return self.fields  # for the service to refuse
        return self.fields | {"age_seconds": age + (time.monotonic() - self.at)}


class Outbox:
    def __init__(self, send: Callable[[list[Report]], Sequence[object]], size: int) -> None:
        self._send, self._size = send, size
        self._queue: deque[Report] = deque()
        self._aliases: deque[Report] = deque()  # these go first, since outcomes depend on them
        self._changed = threading.Condition()
        self._sending = False
        self._exit_hook: Finalize[None] | None = None
        self.pending = 0  # queued or in flight

    @property
    def holds_aliases(self) -> bool:
        return bool(self._aliases)

    def add(self, outcome: Report) -> bool:
        """False if the queue is full."""
        with self._changed:
            if room := self.pending < self._size:
                (self._aliases if outcome.path == ALIAS else self._queue).append(outcome)
                self.pending += 1
                self._start()
        if not room:
            full = f"{self._size} rewards are waiting already. Raise `queue_size` to hold more."
            log_problem("Dropped a reward", problem("too_large", full))
        return room

    def flush(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self.pending, seconds)

    def close(self, seconds: float = EXIT_SECONDS) -> None:
        self.flush(seconds)
        with self._changed:
            lost, self.pending = self.pending, 0
            self._queue, self._aliases = deque(), deque()  # a batch in flight keeps the old ones
        if lost:
            log.error("Gave up on %d queued rewards: the service did not take them in time", lost)

    def _start(self) -> None:
        # Unlike atexit, this also runs when a multiprocessing worker ends.
        self._exit_hook = self._exit_hook or Finalize(None, self.close, exitpriority=0)
        if not self._sending:
            with suppress(RuntimeError):  # out of threads: the next reward tries again
                in_background(self._drain)
                self._sending = True

    def _drain(self) -> None:
        pause = _GATHER_SECONDS
        while True:
            if pause > _GATHER_SECONDS or (len(self._queue) < MAX_BATCH and not self._aliases):
                time.sleep(pause * random.uniform(0.5, 1))
            with self._changed:
                queue, aliases = self._queue, self._aliases
                batch = [aliases[0]] if aliases else _take_batch(queue)
                if not batch:
                    self._stop()
                    return
            again = self._deliver(batch)
            with self._changed:
                if batch[0].path != ALIAS:
                    queue.extend(again)  # at the back, so that one shard's outage blocks no other
                elif not again:
                    aliases.popleft()
                if queue is self._queue:
                    self.pending -= len(batch) - len(again)
                self._changed.notify_all()
            stuck = len(again) == len(batch)
            pause = min(2 * pause, _LONGEST_PAUSE) if stuck else _GATHER_SECONDS

    def _stop(self) -> None:
        if self._exit_hook:
            self._exit_hook.cancel()
        self._sending, self._exit_hook = False, None

    def _deliver(self, batch: list[Report]) -> list[Report]:
        """Those to send again."""
        try:
            results = self._send(batch)
        except UpperhandError as error:
            log_problem("Holding rewards to send later", error.problem)
            return batch
        again = []
        for outcome, result in zip(batch, results, strict=True):
            if isinstance(result, Problem) and is_transient(result):
                log_problem("Holding rewards to send later", result)
                again.append(outcome)
            elif isinstance(result, Problem):
                log_problem(outcome.refused, result, by_user="user_id" in outcome.fields)
        return again


def _take_batch(queue: deque[Report]) -> list[Report]:
    """Those among the oldest that go to the same path as the first."""
    oldest = [queue.popleft() for _ in range(min(len(queue), MAX_BATCH))]
    queue.extendleft(each for each in reversed(oldest) if each.path != oldest[0].path)
    return [each for each in oldest if each.path == oldest[0].path]
