"""Migrates an experiment from format 1, in place and in small steps.

Each step is one script call that also advances the `migration` field, so any number of workers
may try at once, and one that is killed loses nothing. The first step sets the new format's number,
which stops every worker of the old release.
"""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from time import monotonic

import msgspec
from msgspec import Raw

from upperhand.model.experiment import Experiment, ExperimentState
from upperhand.store import layout, names, stored
from upperhand.store.compiled import Compiled
from upperhand.store.migration.format1_records import Converter, Step
from upperhand.store.redis.backend import Backend

_OLD_SCHEDULE = "upperhand:{.index}:due"

Place = tuple[int, int, int]  # a stage, an item of it, and a step of that


class _Overtaken(Exception):
    """Another worker has taken a step."""


def state_and_ids(old_state: bytes) -> tuple[bytes, bytes]:
    """Format 1 kept every name in the state."""
    fields = msgspec.json.decode(old_state, type=dict[str, Raw])
    del fields["arms"], fields["segments"]
    ids = names.ids_of(stored.decode(old_state, Experiment))
    return msgspec.json.encode(fields), msgspec.json.encode(ids)


def migrate(backend: Backend, name: str, deadline: float = float("inf")) -> None:
    """Takes steps until the experiment has migrated, or `monotonic()` is past `deadline`."""
    key = layout.key(name)
    while monotonic() < deadline:
        version, found, state, ids, progress = backend.run("load", [key])
        if version and int(found) == 1:
            _take(backend, key, version, b"", b"[0,0,0]", _first_step(state))
        elif progress and int(found) == layout.FORMAT:
            parts = stored.decode(state, ExperimentState), stored.decode(ids, stored.Ids)
            _go_on(backend, Compiled(*parts, version), progress, deadline)
        else:
            return


def _first_step(old_state: bytes) -> Step:
    state, ids = state_and_ids(old_state)
    fields = {b"format": b"%d" % layout.FORMAT, b"experiment": state, b"ids": ids}
    fields |= names.additions(stored.decode(old_state, Experiment), None)
    return Step(fields | {b"version": secrets.token_hex(8).encode()})


def _go_on(backend: Backend, compiled: Compiled, progress: bytes, deadline: float) -> None:
    """Returns early if another worker has taken a step."""
    key, version = compiled.key, compiled.version

    def read(fields: Sequence[bytes]) -> list[bytes]:
        stored_progress, *values = backend.call("HMGET", key, "migration", *fields)
        if stored_progress != progress:
            raise _Overtaken  # what it has converted cannot be read as format 1
        return [value or b"" for value in values]

    start = msgspec.json.decode(progress, type=Place)
    with suppress(_Overtaken):
        for place, step in _steps(Converter(compiled, read), start):
            reached = msgspec.json.encode(place)
            if monotonic() > deadline or not _take(backend, key, version, progress, reached, step):
                return
            progress = reached
        _take(backend, key, version, progress, b"", Step({}))
        backend.call("ZREM", _OLD_SCHEDULE, compiled.name)


def _steps(converter: Converter, start: Place) -> Iterator[tuple[Place, Step]]:
    """Each step from `start` on, with the place that it leads to."""
    first_stage, first_item, taken = start
    for stage, (items, convert) in islice(enumerate(converter.stages()), first_stage, None):
        for item, subject in islice(enumerate(items()), first_item, None):
            steps = convert(subject)
            for count, step in islice(enumerate(steps, 1), taken, None):
                yield (stage, item, count) if count < len(steps) else (stage, item + 1, 0), step
            taken = 0
        first_item = 0


def _take(backend: Backend, key: str, version: bytes, at: bytes, to: bytes, step: Step) -> bool:
    words = chain.from_iterable(step.fields.items())
    work = msgspec.json.encode(step.work)
    return bool(backend.run("store.migration.step", [key], version, at, to, work, *words))
