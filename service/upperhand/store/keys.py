"""Named keys: their digests in one Redis hash, and this worker's copy, which outlasts an outage."""

import itertools
import logging
import secrets
from datetime import UTC, datetime

import msgspec
from msgspec.structs import astuple

from upperhand.model.errors import Refusal, quoted
from upperhand.model.keys import ACTOR, Caller, Role, digest_of
from upperhand.model.named_keys import MAX_KEYS, PREFIX, CreatedKey, KeyInfo, NewKey
from upperhand.store import layout
from upperhand.store.index import Index
from upperhand.store.redis.backend import Backend, Unavailable

log = logging.getLogger(__name__)

KEY = "upperhand:{.index}:keys"  # beside the index, so that one script changes and announces it
SUBJECT = ".keys"


class _StoredKey(msgspec.Struct):
    digest: str
    info: KeyInfo


class NamedKeys:
    def __init__(self, backend: Backend, index: Index) -> None:
        self._backend = backend
        self._callers: dict[str, Caller] = {}
        self._stamp: bytes | None = None  # of the latest change in `_callers`
        self._reads, self._latest_read = itertools.count(1), 0
        index.watch(lambda subjects: self._refresh() if SUBJECT in subjects else None)

    def find(self, digest: str) -> Caller | None:
        """A known key costs no call to Redis. Any other may just have been made elsewhere."""
        if digest not in self._callers:
            try:
                self._refresh()
            except Unavailable:
                if not self._latest_read:  # so a good key cannot be told from a wrong one
                    raise
        return self._callers.get(digest)

    def create(self, new: NewKey) -> CreatedKey:
        key = PREFIX + secrets.token_hex(24)
        info = KeyInfo(new.name, new.role, new.experiments, datetime.now(UTC), ACTOR.get())
        outcome = self._write(new.name, msgspec.json.encode(_StoredKey(digest_of(key), info)))
        if outcome == b"taken":
            detail = f"There is already a key {quoted(new.name)}. Revoke it, or use another name."
            raise Refusal("conflict", detail)
        if outcome == b"full":
            raise Refusal("conflict", f"There may be {MAX_KEYS} keys. Revoke one first.")
        log.info("Created the %s key %s", new.role, new.name, extra={"action": "create_key"})
        return CreatedKey(*astuple(info), key)  # type: ignore[call-arg]

    def revoke(self, name: str) -> None:
        if self._write(name, b"") == b"absent":
            raise Refusal("unknown_key", f"There is no key {quoted(name)}. GET /keys lists them.")
        log.info("Revoked the key %s", name, extra={"action": "revoke_key"})
        self._refresh()

    def listing(self) -> list[KeyInfo]:
        return sorted((each.info for each in self._read()), key=lambda info: info.name)

    def _write(self, name: str, stored: bytes) -> object:
        return self._backend.run("keys", [KEY, layout.CHANGED], SUBJECT, name, stored, MAX_KEYS)

    def _read(self) -> list[_StoredKey]:
        stored = self._backend.call("HVALS", KEY)
        return [msgspec.json.decode(each, type=_StoredKey) for each in stored]

    def _refresh(self) -> None:
        stamp = self._backend.call("ZSCORE", layout.CHANGED, SUBJECT)
        if stamp == self._stamp and self._latest_read:
            return
        read = next(self._reads)
        callers = {each.digest: _caller(each) for each in self._read()}
        if read > self._latest_read:  # a slow, older read must not bring a revoked key back
            self._callers, self._stamp, self._latest_read = callers, stamp, read


def _caller(stored: _StoredKey) -> Caller:
    info = stored.info
    scope = None if info.experiments is None else tuple(info.experiments)
    return Caller(info.name, Role(info.role), stored.digest, scope)
