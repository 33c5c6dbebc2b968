"""Reads the decision log a page at a time, so that a reader takes constant memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from upperhand.store import layout
from upperhand.store.compiled import Compiled
from upperhand.store.layout import ATTACHMENT, CHUNK
from upperhand.store.redis.backend import Backend

_CHUNKS = 32  # at once: a few milliseconds of a worker that also answers selects


class LogPage(NamedTuple):
    """Consecutive decisions."""

    first: int  # the number of the first
    records: np.ndarray  # of `layout.DECISION`
    attached: dict[str, dict[int, bytes]]  # by kind, then by decision number


def read_log(
    backend: Backend, compiled: Compiled, first: int, past: int, kinds: str = ""
) -> Iterator[LogPage]:
    """The kept decisions from `first` up to `past`, with the attachments of these `kinds`."""
    last_chunk = -(-past // CHUNK)
    for start in range(first // CHUNK, last_chunk, _CHUNKS):
        chunks = range(start, min(start + _CHUNKS, last_chunk))
        fields = [layout.chunk_field(letter, chunk) for letter in "d" + kinds for chunk in chunks]
        values = backend.call("HMGET", compiled.key, *fields)
        attached = {
            kind: dict(_attachments(chunks, values[at * len(chunks) : (at + 1) * len(chunks)]))
            for at, kind in enumerate(kinds, 1)
        }
        # Chunks expire oldest first, so those that are left are consecutive.
        kept = [at for at in range(len(chunks)) if values[at]]
        number = chunks[kept[0]] * CHUNK if kept else past
        records = layout.DECISION.array(b"".join(values[at] for at in kept))
        wanted = records[max(first - number, 0) : max(past - number, 0)]
        yield LogPage(max(number, first), wanted, attached)


def _attachments(chunks: range, texts: list[bytes | None]) -> Iterator[tuple[int, bytes]]:
    for chunk, text in zip(chunks, texts, strict=True):
        at = 0
        while text and at < len(text):
            slot, length = ATTACHMENT.struct.unpack_from(text, at)
            start = at + ATTACHMENT.size
            at = start + int.from_bytes(length, "little")
            yield chunk * CHUNK + slot, text[start:at]
