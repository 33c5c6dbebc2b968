"""Trained models: stored in the experiment's hash by one worker, and copied by all."""

import logging
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from time import monotonic
from typing import Any, NamedTuple

from upperhand.policies.arrays import from_bytes
from upperhand.policies.contextual.model import Model
from upperhand.store import layout
from upperhand.store.compiled import Compiled
from upperhand.store.redis.backend import Backend, Unavailable

log = logging.getLogger(__name__)

_FRESH = 0.05  # seconds for which a copy is used without asking Redis
_UNUSED = 600  # seconds after which a copy is dropped
_SWEEP = 10  # seconds between looks for those, so that a select does not pay for every copy
# `model` is large and changes seldom. `means` is the small part of it that each reward moves.
_MODEL, _MEANS, _TUNING = "model", "model_means", "model_tuning"
_STAMPS = {_MODEL: "model_stamp", _MEANS: "model_means_stamp"}


class Publication(NamedTuple):
    """A `model` of None keeps the stored one, and an empty one removes it."""

    model: bytes | None
    means: bytes
    tuning: bytes


class News(NamedTuple):
    now: float
    first: int  # the numbers of the oldest decision that is kept, and of the next to be made
    next: int
    revisions: bytes | None  # of `layout.REVISION`; None if some were missed
    next_revision: int


@dataclass
class _Copy:
    version: bytes = b""  # of the experiment
    checked_at: float = 0.0
    stamps: tuple[bytes | None, ...] = (None, None)
    model: Model | None = None


class Models:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._token = backend, secrets.token_hex(8)
        self._copies: dict[str, _Copy] = {}
        self._swept_at = monotonic()
        self.on_use: Callable[[str], object] = lambda name: None

    def get(self, compiled: Compiled) -> Model | None:
        """The model as it was a moment ago. It never fails: an older copy will do."""
        copy, now = self._copies.get(compiled.name) or _Copy(), monotonic()
        if now > copy.checked_at + _FRESH or copy.version != compiled.version:
            self._drop_unused(now)
            self._copies[compiled.name], copy.version = copy, compiled.version
            self.on_use(compiled.name)
            try:
                self._refresh(compiled.key, copy)
            except Unavailable:
                pass
            except ValueError:
                log.error("The stored model cannot be read", extra={"experiment": compiled.name})
            copy.checked_at = monotonic()
        return copy.model

    def forget_copies(self) -> None:
        self._copies = {}

    def lease(self, compiled: Compiled, seconds: float) -> bytes | None:
        """The right to train, which `news` and `publish` need: "taken", "renewed" or None."""
        answer: bytes | None = self._step(compiled, "lease", round(seconds * 1000))
        return answer

    def news(self, compiled: Compiled, from_revision: int) -> News | None:
        if not (reply := self._step(compiled, "news", from_revision)):
            return None
        now, counters, revisions, past = reply
        head = layout.HEAD.unpack(counters)
        revisions = None if revisions == 0 else revisions
        return News(now, int(head["first"]), int(head["next"]), revisions, past)

    def tuning(self, compiled: Compiled) -> bytes:
        return self._backend.call("HGET", compiled.key, _TUNING) or b""

    def publish(self, compiled: Compiled, publication: Publication) -> bool:
        parts = {_MODEL: publication.model, _MEANS: publication.means, _TUNING: publication.tuning}
        fields = {field: value for field, value in parts.items() if value is not None}
        fields |= {stamp: secrets.token_bytes(8) for of, stamp in _STAMPS.items() if of in fields}
        return bool(self._step(compiled, "publish", *chain.from_iterable(fields.items())))

    def remove(self, compiled: Compiled) -> None:
        """Frees all that training has stored, if there is any."""
        if self._backend.call("HEXISTS", compiled.key, "trainer"):
            self._step(compiled, "close", _MODEL, _MEANS, _TUNING, *_STAMPS.values())

    def _drop_unused(self, now: float) -> None:
        if now > self._swept_at + _SWEEP:
            self._copies = {n: c for n, c in self._copies.items() if now < c.checked_at + _UNUSED}
            self._swept_at = now

    def _step(self, compiled: Compiled, step: str, *arguments: Any) -> Any:
        head = compiled.version, self._token, step
        return self._backend.run("trainer", [compiled.key], *head, *arguments)

    def _refresh(self, key: str, copy: _Copy) -> None:
        stamps = tuple(self._backend.call("HMGET", key, *_STAMPS.values()))
        if stamps == copy.stamps:
            return
        parts = [_MEANS] if stamps[0] == copy.stamps[0] else [_MEANS, _MODEL]
        model_stamp, means_stamp, means, *whole = self._backend.call(
            "HMGET", key, *_STAMPS.values(), *parts
        )
        if not whole and model_stamp != copy.stamps[0]:
            return  # these means belong to a newer model, which the next look will fetch
        model, copy.model, copy.stamps = copy.model, None, (model_stamp, means_stamp)
        if whole:
            model = from_bytes(whole[0], Model) if whole[0] else None
        copy.model = model.with_means(means) if model and means else model
