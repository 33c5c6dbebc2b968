"""Plays the service's recommender on a catalog world, without Redis."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass

import numpy as np

from upperhand.policies.arrays import Floats
from upperhand.policies.catalog.items import Item, Items
from upperhand.policies.catalog.recommender import Query, Recommender
from upperhand.policies.catalog.training import (
    FIRST_FIT,
    GROWTH,
    MAX_DECISIONS,
    Known,
    Sample,
    train,
)
from upperhand.simulation.catalog_world import CatalogWorld, Inventory

_PAGE_SECONDS = 0.001


@dataclass(frozen=True)
class CatalogRun:
    """Expected clicks, page by page."""

    earned: Floats
    best: Floats  # the best ranking for each visitor
    fixed: Floats  # the best one list for all visitors
    random: Floats

    @property
    def share_of_best(self) -> float:
        return float(self.earned.sum() / self.best.sum())

    @property
    def late_gain_over_fixed(self) -> float:
        """In the last quarter, as a multiple."""
        start = 3 * len(self.earned) // 4
        return float(self.earned[start:].sum() / self.fixed[start:].sum())

    def summary(self) -> dict[str, float]:
        return {
            "regret": float((self.best - self.earned).sum()),
            "mean_reward": float(self.earned.mean()),
            "share_of_best": self.share_of_best,
            "late_gain_over_fixed": self.late_gain_over_fixed,
        }


def mean_run(runs: Iterable[CatalogRun]) -> CatalogRun:
    total, count = np.zeros(1), 0
    for run in runs:
        total, count = total + np.array(astuple(run)), count + 1
    return CatalogRun(*total / count)


def play_catalog(
    world: CatalogWorld,
    policy: str = "contextual",
    seed: int = 0,
    floor: float = 0.0,
    progress: Callable[[int], None] = lambda pages: None,
) -> CatalogRun:
    """`policy` is contextual, auto or uniform, as in a catalog's definition."""
    inventory, items = Inventory(world, seed), Items()
    luck, rng = np.random.default_rng([seed, 2]), np.random.default_rng([seed, 3])
    recommender, query = Recommender(items, rng), Query(len(world.slots))
    recommender.floor = floor
    kinds = luck.integers(inventory.kinds, size=world.pages).tolist()
    contexts = [inventory.context(kind) for kind in range(inventory.kinds)]
    tastes = recommender.tastes(contexts)
    shown = np.zeros((world.pages, query.count), np.uint32)
    gains = np.zeros(shown.shape, np.float32)
    clicks = np.zeros((4, world.pages))
    pending: deque[tuple[int, int]] = deque()
    next_fit = max(FIRST_FIT // query.count, 10)

    for page, kind in enumerate(kinds):
        if page % 1000 == 999:
            progress(page)
        gone, new = inventory.turn_over(page) if page else ((), inventory.live)
        if new:
            items.remove(gone)
            items.put([Item(item, str(item), inventory.features(item)) for item in new])
        if page >= next_fit and policy != "uniform":
            first = max(page - MAX_DECISIONS // query.count, 0)
            rankings, positions = np.indices((page - first, query.count)).reshape(2, -1)
            logged = [contexts[kind] for kind in kinds[first:page]]
            decisions = shown[first:page].ravel(), positions, gains[first:page].ravel(), rankings
            known = Known(items.index, items.row_of_id)
            sample = Sample(*decisions, logged.__getitem__)
            recommender.model = train(sample, known, rng, policy == "contextual")
            tastes = recommender.tastes(contexts)
            next_fit = page + round((page - first) * (GROWTH - 1))

        recommender.refresh(page * _PAGE_SECONDS)
        even = policy == "uniform"
        slots = recommender.shuffle(query) if even else recommender.rank(query, tastes[kind])
        shown[page] = items.ids[slots.rows]
        _add(items, slots.rows, pulls=1, exposure=slots.exposures)
        chances = inventory.chances(kind, shown[page].tolist())
        clicks[:, page] = chances.sum(), *inventory.baselines(kind)
        clicked = np.flatnonzero(luck.random(query.count) < chances).tolist()
        pending += [(page, slot) for slot in clicked]
        while pending and pending[0][0] + world.delay <= page:
            gains[decision := pending.popleft()] = 1
            if (row := items.row_of_id.get(int(shown[decision]))) is not None:
                _add(items, [row], rewards=1, gain=1, squares=1, faded_gain=1)
    return CatalogRun(*clicks)


def _add(items: Items, rows: list[int], **amounts: float | list[float]) -> None:
    """What the service's script does to the items' records."""
    for name, amount in amounts.items():
        items.records[name][rows] += amount
    items.updates += len(rows)
