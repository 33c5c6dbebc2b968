"""Spares pages the wait while the service is silent."""

import time  # not `from`: gevent may patch it after this is imported
from collections.abc import Callable
from contextlib import suppress
from threading import Lock

from upperhand.client.connections import in_background
from upperhand.client.errors import NoAnswer, Unavailable, UpperhandError
from upperhand.model.errors import Problem

_STRIKES = 3
_PROBE_SECONDS = 0.25
_PATIENCE_SECONDS = 300  # probing stops once nobody has called for this long


class Breaker:
    """After three unanswered calls in a row, calls fail at once until a probe is answered."""

    def __init__(self, probe: Callable[[], object]) -> None:
        self._probe, self._probing = probe, Lock()
        self._strikes, self._wanted_until = 0, 0.0
        self._cause: Problem | None = None

    def call(self, send: Callable[[], bytes]) -> bytes:
        if cause := self._cause:
            self._wanted_until = time.monotonic() + _PATIENCE_SECONDS
            raise Unavailable(cause)
        strikes = 0
        try:
            return send()
        except NoAnswer as error:
            strikes = self._strikes + 1
            if strikes >= _STRIKES and self._probing.acquire(blocking=False):
                self._open(error.problem)
            raise
        finally:
            self._strikes = strikes

    def close(self) -> None:
        self._wanted_until = 0

    def _open(self, cause: Problem) -> None:
        self._cause, self._wanted_until = cause, time.monotonic() + _PATIENCE_SECONDS
        try:
            in_background(self._watch)
        except RuntimeError:  # no thread to be had, so callers must find out for themselves
            self._admit()

    def _watch(self) -> None:
        try:
            with suppress(UpperhandError):  # an error is an answer, and costs a page no wait
                while time.monotonic() < self._wanted_until:
                    time.sleep(_PROBE_SECONDS)
                    with suppress(NoAnswer):
                        self._probe()
                        return
        finally:
            self._admit()

    def _admit(self) -> None:
        """The strikes stand, so one more unanswered call stops calls again."""
        self._cause = None
        self._probing.release()
