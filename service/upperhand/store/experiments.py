"""Creates, reads, changes and lists experiments."""

import logging
import random
import secrets
import time
from collections.abc import Callable, Container, Sequence
from datetime import UTC, datetime
from itertools import chain
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from upperhand.model import changes
from upperhand.model.arm_changes import without_expired
from upperhand.model.definition import NO_PAYLOAD, Definition
from upperhand.model.differences import DryRun
from upperhand.model.errors import Refusal, unknown_experiment
from upperhand.model.etags import check_etag
from upperhand.model.experiment import Action, Experiment
from upperhand.model.reports import Summary
from upperhand.store import layout, names, stored
from upperhand.store.compiled import Compiled
from upperhand.store.copies import AT_ONCE, Copies
from upperhand.store.index import CATALOG_JOB, EXPERIMENT_JOBS, TRUST_SECONDS, Index
from upperhand.store.redis.backend import Backend, Script, Unavailable

log = logging.getLogger(__name__)

ATTEMPTS = 50  # at a change that others keep coming before
_CATALOG = [b"catalog"]  # the field that says how many items there are
_BACKOFF = 0.002  # seconds for each attempt so far, at most


class Head(Struct):
    """The time, and the counters of `layout.HEAD` that Python reads."""

    now: float
    base: int
    first: int
    next: int
    decisions: int
    held_out: int
    last_at: float
    outcomes: int
    rewards: int
    period: int
    period_ends: float
    folded: int

    @property
    def usage(self) -> changes.Usage:
        return changes.Usage(self.decisions > 0, self.held_out > 0)


class View(NamedTuple):
    """An experiment at one instant."""

    compiled: Compiled
    head: Head
    scores: dict[int, float]  # by seat
    fields: list[bytes]

    @property
    def kept_from(self) -> float:
        """The log may still hold decisions from before this time, which are past retention."""
        return self.head.now - self.compiled.definition.kept_seconds * 1000


def moment(milliseconds: float) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


def contended() -> Unavailable:
    return Unavailable("holds an experiment that keeps changing", silent=False)


class Experiments(Copies):
    def __init__(self, backend: Backend, index: Index) -> None:
        super().__init__(backend, index)
        self.names = index.experiments

    def view(self, name: str, fields: Sequence[bytes] = (), *, scores: bool = False) -> View:
        compiled = self.known.get(name) or self.load(name)
        for _ in range(ATTEMPTS):
            (reply,) = Backend.checked(self._backend.run_all([_inspect(compiled, fields, scores)]))
            if reply:
                return _view(compiled, reply)
            compiled = self.load(name)
        raise contended()

    def whole_view(
        self, name: str, fields: Sequence[bytes] = (), *, scores: bool = False
    ) -> tuple[Experiment, View]:
        """A view, and the experiment with every name that it has had."""
        for _ in range(ATTEMPTS):
            view = self.view(name, fields, scores=scores)
            if experiment := view.compiled.whole or self.read_names(view.compiled):
                return experiment, view
        raise contended()

    def read_names(self, compiled: Compiled) -> Experiment | None:
        """Adds the names that were left out to `compiled`. None if it is no longer the latest."""
        arm_fields = names.fields(layout.ARM_NAMES, compiled.ids.arms_ever)
        fields = arm_fields + names.fields(layout.SEGMENT_NAMES, compiled.ids.segments_ever)
        version, *values = self._backend.call("HMGET", compiled.key, "version", *fields)
        if version != compiled.version:
            return None
        split = len(arm_fields)
        arms, segments = names.unpack(values[:split]), names.unpack(values[split:])
        for number, name in enumerate(arms, 1):
            compiled.arms.setdefault(number, (name, NO_PAYLOAD))
        compiled.whole = Experiment(**asdict(compiled.state), arms=arms, segments=segments)
        return compiled.whole

    def put(
        self, name: str, definition: Definition, if_match: Container[str] | None = None
    ) -> tuple[Experiment, bool]:
        """The experiment under `definition`, and whether that created it.

        With `if_match`, the present definition's tag must be one of those.
        """
        definition = without_expired(definition, moment(self._backend.now() * 1000))

        def edit(old: Experiment, head: Head) -> Experiment:
            check_etag(old.definition, if_match)
            return changes.update(old, definition, head.usage, moment(head.now))

        for _ in range(ATTEMPTS):
            try:
                return self.change(name, edit), False
            except Refusal as refusal:
                if refusal.problem.code != "unknown_experiment":
                    raise
            check_etag(None, if_match)
            new = changes.create(name, definition, datetime.now(UTC))
            if self._save(new, None, "keep"):
                return new, True
        raise contended()

    def rehearse(self, name: str, definition: Definition) -> DryRun:
        """What `put` would do, or the refusal that it would meet."""
        definition = without_expired(definition, moment(self._backend.now() * 1000))
        try:
            old, view = self.whole_view(name)
        except Refusal as refusal:
            if refusal.problem.code != "unknown_experiment":
                raise
            new = changes.create(name, definition, datetime.now(UTC))
            return DryRun("create", new.history[-1].detail)
        new = changes.update(old, definition, view.head.usage, moment(view.head.now))
        return DryRun("none", "") if new is old else DryRun("update", new.history[-1].detail)

    def act(self, name: str, action: Action, arm: str = "") -> Experiment:
        def edit(old: Experiment, head: Head) -> Experiment:
            return changes.act(old, action, arm, moment(head.now))

        return self.change(name, edit, reset=action == "reset")

    def change(
        self, name: str, edit: Callable[[Experiment, Head], Experiment], *, reset: bool = False
    ) -> Experiment:
        """Stores what `edit` makes of the latest state, unless that is the same object."""
        for attempt in range(ATTEMPTS):
            time.sleep(random.random() * attempt * _BACKOFF)
            old, view = self.whole_view(name, [b"experiment"])
            new = edit(old, view.head)
            mode = "reset" if reset else "keep" if view.head.decisions else "unused"
            if new is old or self._save(new, view, mode):
                return new
        raise contended()

    def delete(self, name: str, version: bytes = b"") -> None:
        """With a `version`, it does nothing if the experiment has changed since."""
        if (existed := self._backend.run("delete", [layout.key(name)], version)) < 0:
            return
        self._remember(name, None)
        self.announce(name, exists=False)
        if not existed:
            raise unknown_experiment(name)
        log.info("Deleted", extra={"experiment": name, "action": "delete"})

    def announce(self, name: str, *, exists: bool = True) -> None:
        jobs = EXPERIMENT_JOBS if exists else (*EXPERIMENT_JOBS, CATALOG_JOB)
        self._index.announce(name, jobs, exists=exists)

    def summaries(self) -> list[Summary]:
        return sorted(map(_summary, self.views()), key=lambda summary: summary.name)

    def views(self, wanted: Callable[[str], bool] | None = None) -> list[View]:
        """Of all the experiments, or of those whose names are `wanted`."""
        listed, views = [*filter(wanted, self.names())], []
        for start in range(0, len(listed), AT_ONCE):
            views += self._views(listed[start : start + AT_ONCE])
        return views

    def _views(self, some: list[str]) -> list[View]:
        """Of those experiments that can be read."""
        self.load_all([name for name in some if name not in self.known])
        copies = [self.known[name] for name in some if name in self.known]
        scripts = [_inspect(each, _CATALOG) for each in copies]
        replies = Backend.checked(self._backend.run_all(scripts))
        views = []
        for compiled, reply in zip(copies, replies, strict=True):
            try:
                views.append(
                    _view(compiled, reply) if reply else self.view(compiled.name, _CATALOG)
                )
            except Refusal as refusal:
                if isinstance(refusal, Unavailable):
                    raise
        return views

    def _save(self, new: Experiment, old: View | None, mode: str) -> bool:
        """`old` holds the stored state as its one field."""
        was = old.compiled if old else None
        state = stored.encode(new, old.fields[0] if old else b"", was.state if was else None)
        ids, version = names.ids_of(new), secrets.token_hex(8).encode()
        fields = [
            (b"version", version),
            (b"format", b"%d" % layout.FORMAT),
            (b"experiment", state),
            (b"ids", msgspec.json.encode(ids)),
            *names.additions(new, was.ids if was and mode != "reset" else None),
        ]
        seen, words = was.version if was else "", chain.from_iterable(fields)
        mode = "reset in place" if mode == "reset" and new.definition.catalog else mode
        if not self._backend.run("save", [layout.key(new.name)], seen, mode, *words):
            return False
        self._remember(new.name, Compiled(new.without_names(), ids, version))
        if not was or new.history != was.state.history:
            change = new.history[-1]
            log.info(change.detail, extra={"experiment": new.name, "action": change.action})
        self.announce(new.name)
        if set(new.definition.events) - set(was.definition.events if was else ()):
            time.sleep(TRUST_SECONDS)  # until every worker's /track must have seen this
        return True


def _inspect(compiled: Compiled, fields: Sequence[bytes] = (), scores: bool = False) -> Script:
    config = bytes(compiled.config_json) if scores else ""
    return Script("inspect", [compiled.key], [compiled.version, config, *fields])


def _view(compiled: Compiled, reply: list[Any]) -> View:
    now, counters, scores, *values = reply
    head = msgspec.convert(layout.HEAD.unpack(counters) | {"now": now}, Head, strict=False)
    return View(compiled, head, dict(msgspec.json.decode(scores)), values)


def _summary(view: View) -> Summary:
    compiled, head, (catalog,) = view.compiled, view.head, view.fields
    return Summary(
        name=compiled.name,
        state=compiled.state.state,
        policy=compiled.definition.chosen_policy.name,
        arms=int(layout.CATALOG.unpack(catalog)["live"]) if catalog else len(compiled.listed),
        decisions=head.decisions,
        last_decision=moment(head.last_at) if head.decisions else None,
        catalog=compiled.config.catalog,
    )
