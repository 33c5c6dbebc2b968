"""What callers are told when Redis cannot serve."""

from redis import exceptions

from upperhand.model.errors import Refusal

FAULTS = (exceptions.RedisError, exceptions.RedisClusterException, OSError)


class Unavailable(Refusal):
    """Redis cannot serve. The call may have been applied, at most once."""

    def __init__(
        self,
        cause: str = "does not answer",
        *,
        silent: bool = True,
        advice: str = "Try again in a second.",
    ) -> None:
        super().__init__("unavailable", f"Redis {cause}. {advice}")
        self.silent = silent  # it kept the caller waiting, rather than failing at once


class TooOld(exceptions.RedisError):
    """Its text is the server's version."""


class Unconfirmed(exceptions.RedisError):
    """A write that a failover could still lose."""


_BY_KIND: list[tuple[type[Exception], str]] = [
    (exceptions.TimeoutError, "does not answer"),
    (Unconfirmed, "is waiting for a replica"),
    (exceptions.OutOfMemoryError, "is full"),
    (exceptions.ReadOnlyError, "is read-only"),
    (exceptions.AuthenticationError, "refuses the user or password in the URL"),
    (exceptions.NoPermissionError, "denies this user a command or key"),
    (exceptions.BusyLoadingError, "is loading its data"),
    (exceptions.ResponseError, "refuses the call; the service's log says why"),
    (Exception, "cannot be reached"),
]
# Errors that redis-py has no class for.
BY_CODE = {
    "MISCONF": "cannot write to its disk, which may be full",
    "NOREPLICAS": "has fewer replicas than its min-replicas-to-write",
}


def unavailable(error: Exception, by_code: dict[str, str]) -> Unavailable:
    if isinstance(error, TooOld):
        advice = "Upperhand needs Redis 7.0 or later, or Valkey."
        return Unavailable(f"is version {error}", silent=False, advice=advice)
    cause = by_code.get(getattr(error, "status_code", ""))
    cause = cause or next(words for kind, words in _BY_KIND if isinstance(error, kind))
    return Unavailable(cause, silent=isinstance(error, exceptions.TimeoutError))
