"""What the client raises, and how it logs what it may not raise."""

import logging
from time import monotonic

from upperhand.model.errors import Problem, problem

log = logging.getLogger("upperhand.client")

_QUIET_SECONDS = 10
_logged: dict[tuple[str, str, int], float] = {}


class UpperhandError(Exception):
    """A call failed. `status` and `code` are those of the HTTP API."""

    def __init__(self, cause: Problem) -> None:
        super().__init__(cause)
        self.problem, self.status, self.code = cause, cause.status, cause.code

    def __str__(self) -> str:
        return self.problem.detail


class Unavailable(UpperhandError):
    """The service gave no usable answer in time. The call may have been applied."""


class NoService(Unavailable):
    """Whatever is at the URL did not answer as Upperhand does."""


class NoAnswer(NoService):
    """Not even an error came back."""


def unavailable(detail: str) -> Unavailable:
    return Unavailable(problem("unavailable", detail))


def invalid(detail: str) -> UpperhandError:
    return UpperhandError(problem("invalid_request", detail))


def is_transient(cause: Problem) -> bool:
    """Whether the same call may succeed later."""
    return cause.status >= 500 or cause.status in (408, 429)


def log_problem(consequence: str, cause: Problem, *, by_user: bool = False) -> None:
    """Log each kind of trouble every few seconds, however many pages meet it."""
    level = logging.WARNING if is_transient(cause) else logging.ERROR
    if cause.code == "decision_expired" or (by_user and cause.code == "unknown_decision"):
        level = logging.INFO  # buyers who came late or never took part are no fault
    kind, now = (consequence, cause.code, level), monotonic()
    if _logged.get(kind, 0) > now:
        return
    if len(_logged) > 1000:
        _logged.clear()
    _logged[kind] = now + _QUIET_SECONDS
    log.log(level, "%s: %s (%s)", consequence, cause.detail, cause.code)
