"""Copies experiments between Redis and a backup file, while the service keeps running."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from upperhand.model.errors import Refusal
from upperhand.store import layout
from upperhand.store.aliases import Aliases
from upperhand.store.backup import file as backup_file
from upperhand.store.backup.file import Links, Run
from upperhand.store.experiments import Experiments
from upperhand.store.index import Index
from upperhand.store.migration import format1
from upperhand.store.redis.backend import Backend, Unavailable

_WAIT = 45  # seconds, for another backup to finish with an experiment
_ESSENTIAL = {b"version", b"format", b"experiment", b"head"}


def back_up(
    backend: Backend, path: Path, on_wait: Callable[[str], None] = lambda _: None
) -> list[str]:
    """Write every experiment, each as it was at one instant, and the aliases. Returns the names.

    `on_wait` is told of an experiment that another backup has to let go of first.
    """
    experiments = Experiments(backend, Index(backend))
    written: list[str] = []
    # The index may lack a name if Redis evicts, and a scan misses a shard that has left.
    stored = (key.decode()[len("upperhand:{") : -1] for key in backend.scan(layout.key("*")))
    names = sorted(name for name in {*stored, *experiments.names()} if not name.startswith("."))

    def runs() -> Iterator[Run | Links]:
        for name in names:
            format1.migrate(backend, name)
            found = experiments.load_all([name])[name]
            if isinstance(found, Refusal) and found.problem.status != 404:
                raise found
            for run in _snapshot(backend, name, on_wait):
                if written[-1:] != [name]:
                    written.append(name)
                yield run
        # Last, so that every link that an experiment has acted on is among them.
        yield from map(Links, Aliases(backend, experiments).dump())

    backup_file.write(path, runs())
    return written


def restore(backend: Backend, path: Path) -> list[str]:
    """Add the file's experiments, and return their names. Interrupted, it can be run again.

    All are copied in under other keys before the first is put in place, so a refusal or a lack of
    room changes nothing. From then on, a note in Redis tells a later run which ones are in place.
    """
    names, digest = _verify(path), backup_file.digest(path)
    note, staging = f"{layout.key('.restore')}:{digest}", f":restoring:{digest}:"
    placed = set(names[: int(backend.call("GET", note) or 0)])
    present = {name for name in names if backend.call("EXISTS", layout.key(name))}
    if present - placed:
        raise _exists(sorted(present - placed))
    for abandoned in backend.scan(f"{layout.key('*')}{staging}*"):
        backend.run("delete", [abandoned.decode()])
    suffix = staging + secrets.token_hex(4)
    experiments = Experiments(backend, Index(backend))
    aliases, linked = Aliases(backend, experiments), False
    copies: dict[str, str] = {}
    try:
        for run in backup_file.read(path):
            if isinstance(run, Links):  # after every field, and before any user can be served
                aliases.load(run.links)
                linked = True
            elif run.experiment not in present:
                first = run.experiment not in copies
                copy = copies.setdefault(run.experiment, layout.key(run.experiment) + suffix)
                if not backend.run("stage", [copy], int(first), *chain.from_iterable(run.fields)):
                    raise Unavailable("evicts keys, and has no room for this backup")
        for number, name in enumerate(names, 1):
            if name in copies:
                backend.run("progress", [note], max(number, len(placed)))
                if not backend.run("adopt", [layout.key(name), copies[name]]):
                    backend.run("progress", [note], number - 1)
                    raise _exists([name])
                del copies[name]
            experiments.announce(name)
            format1.migrate(backend, name)
            aliases.mark(name)
        if linked:
            aliases.mark_all()
        backend.run("delete", [note])
    finally:
        with suppress(Unavailable):
            for copy in copies.values():
                backend.run("delete", [copy])
    return names


def _snapshot(backend: Backend, name: str, on_wait: Callable[[str], None]) -> Iterator[Run]:
    number, deadline = 1 + secrets.randbits(48), time.monotonic() + _WAIT

    def step(what: str, cursor: bytes = b"0") -> Any:
        return backend.run("snapshot", [layout.key(name)], what, number, cursor)

    if (begun := step("begin")) == b"busy":
        on_wait(name)
    while begun == b"busy":
        if time.monotonic() > deadline:
            raise Refusal("conflict", f"Another backup is reading {name!r}. Try again after it.")
        time.sleep(0.01)
        begun = step("begin")
    cursor = b"" if begun == b"begun" else b"0"
    while cursor != b"0":
        if isinstance(reply := step("read", cursor or b"0"), bytes):
            raise Refusal(
                "conflict",
                f"{name!r} was reset or deleted during the backup, or the backup stalled. "
                "Try again.",
            )
        cursor, *words = reply
        yield Run(name, list(zip(words[::2], words[1::2], strict=True)))
    while step("end") == b"busy":
        pass


def _verify(path: Path) -> list[str]:
    """Read the whole file, so that damage shows before anything is stored."""
    found: dict[str, set[bytes]] = {}
    for run in backup_file.read(path):
        if isinstance(run, Run):
            essential = (field for field, _ in run.fields if field in _ESSENTIAL)
            found.setdefault(run.experiment, set()).update(essential)
    for name, fields in found.items():
        if fields != _ESSENTIAL:
            raise backup_file.damaged(path, f"{name!r} is not whole")
    return list(found)


def _exists(names: list[str]) -> Refusal:
    some = ", ".join(names[:5]) + f" and {len(names) - 5} more" * (len(names) > 5)
    return Refusal("conflict", f"Already here: {some}. Delete first, or restore elsewhere.")
