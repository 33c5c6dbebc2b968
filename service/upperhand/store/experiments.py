"""Creates, reads, changes and lists experiments, and keeps this worker's copy of each."""

import logging
import secrets
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from upperhand.model import experiment as changes
from upperhand.model.definition import Definition
from upperhand.model.errors import Refusal, unknown_experiment
from upperhand.model.evidence import Pool
from upperhand.model.experiment import Action, Experiment, Usage
from upperhand.model.reports import Summary
from upperhand.store import layout
from upperhand.store.compiled import Compiled
from upperhand.store.layout import Head
from upperhand.store.redis.backend import Backend, Script, Unavailable

log = logging.getLogger(__name__)

_AT_ONCE = 100  # experiments read in one round trip
ATTEMPTS = 50  # at a change that others keep coming before


class View(NamedTuple):
    """An experiment at one instant."""

    compiled: Compiled
    head: Head
    scores: bytes
    fields: list[bytes]


def moment(milliseconds: float) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


def newer_format(what: str, found: int) -> Refusal:
    return Refusal(
        "newer_format",
        f"{what} is in format {found}, and this release reads up to {layout.FORMAT}. "
        "Upgrade Upperhand.",
    )


def contended() -> Unavailable:
    return Unavailable("holds an experiment that keeps changing", silent=False)


class Experiments:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        # Possibly stale: each script checks the version, and only a fallback goes without.
        self.known: dict[str, Compiled] = {}
        self._seen = 0.0  # the latest change that `refresh` has read

    def load_all(self, names: Collection[str]) -> dict[str, Compiled | Refusal]:
        replies = self._backend.run_all([Script("load", [layout.key(name)]) for name in names])
        return {name: self._keep(name, reply) for name, reply in zip(names, replies, strict=True)}

    def load(self, name: str) -> Compiled:
        compiled = self.load_all([name])[name]
        if isinstance(compiled, Refusal):
            raise compiled
        return compiled

    def view(
        self,
        name: str,
        fields: Callable[[Compiled], Sequence[bytes]] = lambda _: (),
        scores: bool = False,
    ) -> View:
        compiled = self.known.get(name) or self.load(name)
        for _ in range(ATTEMPTS):
            plan = bytes(compiled.plan_json) if scores else ""
            version, head, packed, *values = self._backend.run(
                "inspect", [compiled.key], plan, *fields(compiled)
            )
            if version == compiled.version:
                return View(compiled, _head(head), packed, values)
            compiled = self.load(name)
        raise contended()

    def put(self, name: str, definition: Definition) -> tuple[Experiment, bool]:
        """The experiment under `definition`, and whether that created it."""
        for _ in range(ATTEMPTS):
            try:
                compiled, head, _, held_out = self.view(
                    name, lambda x: x.totals_fields(Pool.HOLDOUT)
                )
            except Refusal as refusal:
                if refusal.problem.status != 404:
                    raise
                new = changes.create(name, definition, datetime.now(UTC))
                if self._save(None, new, "keep"):
                    return new, True
                continue
            usage = Usage(head.decisions > 0, any(held_out))
            new = changes.update(compiled.experiment, definition, usage, moment(head.now))
            if self._save(compiled, new, "keep" if usage.decisions else "unused"):
                return new, False
        raise contended()

    def act(self, name: str, action: Action, arm: str = "") -> Experiment:
        for _ in range(ATTEMPTS):
            compiled, head, *_ = self.view(name)
            new = changes.act(compiled.experiment, action, arm, moment(head.now))
            if self._save(compiled, new, "reset" if action == "reset" else "keep"):
                return new
        raise contended()

    def delete(self, name: str) -> None:
        existed = self._backend.run("delete", [layout.key(name)])
        self.known.pop(name, None)
        self.announce(name, exists=False)
        if not existed:
            raise unknown_experiment(name)
        log.info("Deleted", extra={"experiment": name, "action": "delete"})

    def announce(self, name: str, *, exists: bool = True) -> None:
        """The index is a hint that `refresh` mends, so its shard being down stops no change."""
        with suppress(Unavailable):
            self._backend.run("announce", [layout.DUE, layout.CHANGED], name, int(exists))

    def names(self) -> list[str]:
        return sorted(name.decode() for name in self._backend.call("ZRANGE", layout.CHANGED, 0, -1))

    def summaries(self) -> list[Summary]:
        names, summaries = self.names(), []
        for start in range(0, len(names), _AT_ONCE):
            some = names[start : start + _AT_ONCE]
            scripts = [Script("inspect", [layout.key(name)], [""]) for name in some]
            replies = Backend.checked(self._backend.run_all(scripts))
            for name, (version, head, _) in zip(some, replies, strict=True):
                if name not in self.known or self.known[name].version != version:
                    self.load_all([name])
                if compiled := self.known.get(name):
                    summaries.append(_summary(compiled, _head(head)))
        return summaries

    def refresh(self) -> None:
        """Read what others have changed, so that a fallback here honours their pins and stops."""
        call = self._backend.call
        changed = call("ZRANGE", layout.CHANGED, f"({self._seen}", "+inf", "BYSCORE", "WITHSCORES")
        for start in range(0, len(changed), 2 * _AT_ONCE):
            self.load_all([name.decode() for name in changed[start : start + 2 * _AT_ONCE : 2]])
        self._seen = float(changed[-1]) if changed else self._seen
        if len(self.known) > call("ZCARD", layout.CHANGED):
            unlisted = self.known.keys() - set(self.names())
            for name, compiled in self.load_all(unlisted).items():
                if isinstance(compiled, Compiled):
                    self.announce(name)

    def _keep(self, name: str, reply: list[bytes] | Unavailable) -> Compiled | Refusal:
        if isinstance(reply, Unavailable):
            return reply
        version, stored_format, state = reply
        if version is None or int(stored_format) > layout.FORMAT:
            self.known.pop(name, None)
            if version is None:
                return unknown_experiment(name)
            return newer_format(f"Experiment {name!r}", int(stored_format))
        compiled = self.known.get(name)
        if compiled is None or compiled.version != version:
            try:
                compiled = Compiled(msgspec.json.decode(state or b"", type=Experiment), version)
            except msgspec.DecodeError:
                return Refusal("conflict", f"{name!r} is damaged. Delete it, and restore a backup.")
            self.known[name] = compiled
        return compiled

    def _save(self, old: Compiled | None, new: Experiment, mode: str) -> bool:
        if old and new is old.experiment:
            return True
        compiled, seen = Compiled(new, secrets.token_hex(8).encode()), old.version if old else ""
        state = msgspec.json.encode(new)
        if not self._backend.run(
            "save", [compiled.key], seen, compiled.version, layout.FORMAT, state, mode
        ):
            return False
        self.known[new.name] = compiled
        change = new.history[-1]
        log.info(change.detail, extra={"experiment": new.name, "action": change.action})
        self.announce(new.name)
        return True


def _head(text: bytes) -> Head:
    return msgspec.json.decode(text, type=Head, strict=False)


def _summary(compiled: Compiled, head: Head) -> Summary:
    return Summary(
        name=compiled.name,
        state=compiled.experiment.state,
        policy=compiled.plan.rules.policy.name,
        arms=len(compiled.listed),
        decisions=head.decisions,
        last_decision=moment(head.last_at) if head.decisions else None,
    )
