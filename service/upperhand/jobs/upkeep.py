"""Folds settled periods, and frees what has expired."""

from contextlib import suppress

from upperhand.analysis.folding import fold
from upperhand.store import counts
from upperhand.store.cells import Moved
from upperhand.store.index import LONGEST_WAIT
from upperhand.store.redis.backend import Unavailable
from upperhand.store.store import Store
from upperhand.threads import aside

_STEPS = 50  # of a few milliseconds each, before the next experiment has its turn
_SHORTEST_WAIT, _ACTIVE_WAIT = 0.25, 60  # seconds


def visit(store: Store, name: str) -> float:
    """Reading the experiment also finishes its migration, if it needs one."""
    folded_some = _fold_some(store, name)
    with suppress(Unavailable):
        store.aliases.mark(name)  # in case its creation was cut short, or it was restored
    compiled, head, *_ = store.experiments.view(name)
    if not compiled.has_model:
        store.models.remove(compiled)
    definition = compiled.definition
    kept = round(definition.kept_seconds * 1000)
    sweep = (compiled.version, kept, max(kept, compiled.config.sticky))
    more = all(store.backend.run("sweep", [compiled.key], *sweep) for _ in range(_STEPS))
    if definition.catalog:
        store.catalogs.wake(name)
    if (until_expiry := compiled.expires_at - store.backend.now()) <= 0:
        store.arms.expire(compiled)
    if folded_some or more:
        return 0
    longest = _ACTIVE_WAIT if head.now - head.last_at < LONGEST_WAIT * 1000 else LONGEST_WAIT
    return max(_SHORTEST_WAIT, min(definition.reward.window_seconds / 4, longest, until_expiry))


def _fold_some(store: Store, name: str) -> bool:
    experiment, view = store.experiments.whole_view(name)
    compiled, folded = view.compiled, view.head.folded
    try:
        periods = counts.foldable(store.backend, view)
    except Moved:
        return True
    if not periods:
        return False
    archive = store.backend.call("HGET", compiled.key, "archive") or b""
    archive = aside(fold, archive, periods, experiment)
    span = folded, folded + periods.settled
    store.backend.run("fold", [compiled.key], compiled.version, *span, archive)
    return True
