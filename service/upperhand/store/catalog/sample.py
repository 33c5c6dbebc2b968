"""Reads a bounded sample of a catalog's log, for training and for the results."""

import numpy as np

from upperhand.model.features import Features
from upperhand.policies.catalog.training import MAX_DECISIONS, Sample
from upperhand.store import contexts, layout
from upperhand.store.binary import integers
from upperhand.store.experiments import View
from upperhand.store.log import read_log
from upperhand.store.redis.backend import Backend

_OLDER_RUNS = 10  # half of a sample is spread over the whole log, where late rewards have come
_HALF_LIVES = 3  # older decisions are left out


def read_sample(backend: Backend, view: View) -> Sample:
    compiled, head = view.compiled, view.head
    tables, stored = [layout.DECISION.array(b"")], []
    for first, past in _runs(head.first, head.next):
        pages = [*read_log(backend, compiled, first, past, layout.CONTEXT)]
        for page in pages:
            attached = page.attached[layout.CONTEXT]
            tops = page.first + np.flatnonzero(page.records["position"] <= 1)
            stored += [attached.get(number, b"") for number in tops.tolist()]
        records = np.concatenate([tables[0], *(page.records for page in pages)])
        tables.append(records[np.cumsum(records["position"] <= 1) > 0])  # whole rankings only
    records = np.concatenate(tables)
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


def _runs(first: int, past: int) -> list[tuple[int, int]]:
    if past - first <= MAX_DECISIONS:
        return [(first, past)]
    recent, length = past - MAX_DECISIONS // 2, MAX_DECISIONS // 2 // _OLDER_RUNS
    starts = np.linspace(first, recent - length, _OLDER_RUNS).astype(int).tolist()
    return [*((start, start + length) for start in starts), (recent, past)]
