"""Reads a bounded sample of a catalog's log, for training and for the results."""

import numpy as np

from upperhand.model.features import Features
from upperhand.policies.catalog.training import MAX_DECISIONS, Sample
from upperhand.store import contexts, layout
from upperhand.store.binary import integers
from upperhand.store.compiled import Compiled
from upperhand.store.experiments import View
from upperhand.store.log import read_log
from upperhand.store.redis.backend import Backend

_PIECE = 2000  # consecutive decisions
_CONTEXT_BYTES = 16 << 20  # a sample of large contexts is cut short, to bound its memory
_HALF_LIVES = 3  # older decisions are left out


def read_sample(backend: Backend, view: View) -> Sample:
    """Half is the latest decisions. Half is spread over the rest, whose rewards have come."""
    compiled, head = view.compiled, view.head
    pieces, size = list[tuple[np.ndarray, list[bytes]]](), 0
    for first, past in _pieces(head.first, head.next):
        pieces.insert(0, _read_piece(backend, compiled, first, past))
        if (size := size + sum(map(len, pieces[0][1]))) > _CONTEXT_BYTES:
            break
    records = np.concatenate([layout.DECISION.array(b""), *(piece[0] for piece in pieces)])
    stored = [context for piece in pieces for context in piece[1]]
    rankings = np.cumsum(records["position"] <= 1) - 1
    if half_life := compiled.definition.half_life_seconds:
        recent = integers(records["time"]) > head.now - _HALF_LIVES * half_life * 1000
        records, rankings = records[recent], rankings[recent]
    shapes = contexts.read_shapes(backend, compiled.key, filter(None, stored), {})

    def context_of(ranking: int) -> Features:
        return contexts.unpack(stored[ranking], shapes)

    gains = np.nan_to_num(records["reward"] - compiled.config.rules.default)
    positions = np.maximum(records["position"].astype(np.intp) - 1, 0)
    return Sample(records["arm"], positions, gains, rankings, context_of)


def latest_decisions(backend: Backend, view: View, count: int) -> np.ndarray:
    """Oldest first."""
    first = max(view.head.first, view.head.next - count)
    pages = read_log(backend, view.compiled, first, view.head.next)
    return np.concatenate([layout.DECISION.array(b""), *(page.records for page in pages)])


def _read_piece(
    backend: Backend, compiled: Compiled, first: int, past: int
) -> tuple[np.ndarray, list[bytes]]:
    """The decisions from the first whole ranking on, and each ranking's stored context."""
    tables, stored = [layout.DECISION.array(b"")], []
    for page in read_log(backend, compiled, first, past, layout.CONTEXT):
        tops = page.first + np.flatnonzero(page.records["position"] <= 1)
        stored += [page.attached[layout.CONTEXT].get(number, b"") for number in tops.tolist()]
        tables.append(page.records)
    records = np.concatenate(tables)
    return records[np.cumsum(records["position"] <= 1) > 0], stored


def _pieces(first: int, past: int) -> list[tuple[int, int]]:
    """Spans of decision numbers, the newest first."""
    whole = past - first <= MAX_DECISIONS
    recent = first if whole else past - MAX_DECISIONS // 2
    older = np.linspace(recent, first + _PIECE, 0 if whole else MAX_DECISIONS // 2 // _PIECE)
    return [
        *((max(end - _PIECE, recent), end) for end in range(past, recent, -_PIECE)),
        *((end - _PIECE, end) for end in older.astype(int).tolist()),
    ]
