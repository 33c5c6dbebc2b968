"""Looks after a catalog: removes expired items, frees removed ones, and trains the model."""

from time import monotonic

import numpy as np

from upperhand.policies.catalog.training import FIRST_FIT, GROWTH, MAX_DECISIONS, Known, train
from upperhand.store.catalog.catalogs import ACTIVE_SECONDS
from upperhand.store.catalog.replica import Counters
from upperhand.store.catalog.sample import read_sample
from upperhand.store.experiments import View
from upperhand.store.store import Store
from upperhand.threads import aside

_STEPS = 50  # of a few milliseconds each, before the next catalog has its turn
_ACTIVE_WAIT = 0.25
_REST = 9  # times as long as training took, so that it takes a tenth of one worker
_LONGEST_REST = 30


def visit(store: Store, name: str) -> float | None:
    """An idle catalog waits for its next upkeep, which wakes this job."""
    view = store.experiments.view(name)
    if not view.compiled.definition.catalog:
        return None
    store.catalogs.remove_expired(name)
    more = all(store.catalogs.free_some(view.compiled) for _ in range(_STEPS))
    if _has_news(view, store.catalogs.replica(name).counters):
        started = monotonic()
        _train(store, view)
        maturity = min(view.head.decisions / MAX_DECISIONS, 1)  # the first fits are worth the most
        return min(_REST * maturity * (monotonic() - started), _LONGEST_REST)
    active = view.head.now - view.head.last_at < 2 * ACTIVE_SECONDS * 1000
    return 0 if more else _ACTIVE_WAIT if active else None


def _has_news(view: View, counters: Counters) -> bool:
    head = view.head
    if view.compiled.definition.chosen_policy.name == "uniform":
        return False
    if not head.outcomes or head.decisions < FIRST_FIT:
        return False
    # A sample holds this share of all the decisions, and about as much of the outcomes.
    enough = (GROWTH - 1) * min(MAX_DECISIONS / head.decisions, 1)
    return (
        head.decisions - counters.trained_on > enough * counters.trained_on
        or head.outcomes - counters.trained_outcomes > enough * counters.trained_outcomes
    )


def _train(store: Store, view: View) -> None:
    sample, replica = read_sample(store.backend, view), store.catalogs.current(view.compiled.name)
    with replica.lock:
        known = Known(replica.items.index.snapshot(), replica.items.row_of_id.copy())
    personal = view.compiled.definition.chosen_policy.name == "contextual"
    store.catalogs.publish(view, aside(train, sample, known, np.random.default_rng(), personal))
