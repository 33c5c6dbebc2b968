"""Reads the decision log a page at a time, so that an export takes constant memory."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from upperhand.model.errors import Refusal
from upperhand.model.evidence import Pool
from upperhand.model.reports import LoggedDecision
from upperhand.store import layout
from upperhand.store.experiments import Experiments, View
from upperhand.store.redis.backend import Backend

_CHUNKS = 32  # at once: a few milliseconds of a worker that also answers selects

Word = Literal["policy", "holdout", "returning"]
_REASON_AND_POOL: dict[int, tuple[Word, Word]] = {
    Pool.POLICY: ("policy", "policy"),
    Pool.HOLDOUT: ("holdout", "holdout"),
    Pool.RETURNING: ("returning", "returning"),
    Pool.HOLDOUT_RETURNING: ("holdout", "returning"),
}


def read_log(
    backend: Backend, view: View, first: int, past: int
) -> Iterator[tuple[int, np.ndarray, dict[int, str]]]:
    """Runs of decisions from `first` up to `past`: a number, the records from it, their users."""
    for start in range(first // layout.CHUNK, -(-past // layout.CHUNK), _CHUNKS):
        chunks = range(start, start + _CHUNKS)
        fields = [layout.chunk_field(letter, chunk) for letter in (b"d", b"i") for chunk in chunks]
        values = backend.call("HMGET", view.compiled.key, *fields)
        users = {
            chunk * layout.CHUNK + slot[0]: user.decode()
            for chunk, ids in zip(chunks, values[_CHUNKS:], strict=True)
            for slot, user in layout.USER_IDS.findall(ids or b"")
        }
        # Chunks expire oldest first, so those that are left are consecutive.
        kept = [at for at in range(_CHUNKS) if values[at]]
        number = chunks[kept[0]] * layout.CHUNK if kept else past
        records = np.frombuffer(b"".join(values[at] for at in kept), layout.RECORD)
        yield max(number, first), records[max(first - number, 0) : max(past - number, 0)], users


def decisions(
    backend: Backend, experiments: Experiments, name: str
) -> Iterator[list[LoggedDecision]]:
    """Pages of the decisions kept now, oldest first. Fails before the first if it can."""
    return _pages(backend, experiments, experiments.view(name))


def _pages(
    backend: Backend, experiments: Experiments, view: View
) -> Iterator[list[LoggedDecision]]:
    compiled, head = view.compiled, view.head
    segments = [None, *compiled.experiment.segments]
    kept_from = head.now - compiled.definition.kept_seconds * 1000
    for first, records, users in read_log(backend, view, head.first, head.next):
        columns = ["arm", "segment", "position", "pool", "probability", "nonce", "reward"]
        times = layout.milliseconds(records)
        stamps = np.datetime_as_string(times.astype("datetime64[ms]"), timezone="UTC").tolist()
        rows = zip(times.tolist(), stamps, records[columns].tolist(), strict=True)
        page = []
        for number, (time, stamp, row) in enumerate(rows, first):
            arm, segment, position, pool, probability, nonce, reward = row
            if time >= kept_from:
                reason, tally = _REASON_AND_POOL[pool]
                page.append(
                    LoggedDecision(
                        decision_id=compiled.decision_id(number << 16 | arm, nonce),
                        time=stamp,
                        arm=compiled.arms[arm][0],
                        user_id=users.get(number),
                        segment=segments[segment],
                        position=position or None,
                        reason=reason,
                        probability=probability if probability == probability else None,
                        reward=reward if reward == reward else None,
                        pool=tally,
                    )
                )
        yield page
    after = experiments.view(compiled.name)
    if (after.head.base, after.compiled.experiment.salt) != (head.base, compiled.experiment.salt):
        raise Refusal("conflict", "The experiment was reset during the export, which is not whole.")
