"""The dashboard sessions that were ended before their cookies expire.

Signing in writes nothing, so a Redis that is full does not lock out whoever must make room in it.
"""

import time

from upperhand.store.redis.backend import Backend

KEY = "upperhand:{.sessions}:ended"


class EndedSessions:
    """One sorted set, by expiry. It has no time to live, since a Redis may evict keys that do."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def add(self, session: str, seconds: float) -> None:
        now = time.time()
        self._backend.run("end_session", [KEY], session, now, now + seconds)

    def __contains__(self, session: str) -> bool:
        return self._backend.call("ZSCORE", KEY, session) is not None
