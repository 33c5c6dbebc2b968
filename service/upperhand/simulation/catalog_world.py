"""A catalog whose true rates are known: items in topics, and visitors who each like one topic."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from upperhand.model.arms import MAX_ITEMS
from upperhand.model.calls import MAX_RANK
from upperhand.model.features import Features
from upperhand.policies.arrays import Floats, Ints
from upperhand.simulation.arms import SimulationError, check_range

_MAX_PAGES = 2_000_000  # a run keeps every page in memory


@dataclass(frozen=True)
class CatalogWorld:
    """A page is one visitor's ranking. An item's rate is `rate` × lognormal(0, `spread`)."""

    items: int = 2000
    pages: int = 40_000
    topics: int = 10  # with 0, there is no context and there are no features
    named: bool = True  # the context names the liked topic, or else a group that is told by number
    slots: Sequence[float] = (1, 0.8, 0.6, 0.5, 0.4)  # how often each is seen
    rate: float = 0.02
    spread: float = 0.5
    liking: float = 4.0  # multiplies the rates in the visitor's topic
    replace_every: int | None = None  # pages
    replace_share: float = 0.1  # of the items, the oldest first
    delay: int = 0  # a reward misses this many later pages

    def __post_init__(self) -> None:
        for name, value, low, high in [
            ("the number of items", self.items, 1, MAX_ITEMS),
            ("steps", self.pages, 1, _MAX_PAGES),
            ("the number of topics", self.topics, 0, 100),
            ("the number of slots", len(self.slots), 1, min(self.items, MAX_RANK)),
            *(("a slot's share of views", seen, 0, 1) for seen in self.slots),
            ("the steps between replacements", self.replace_every, 1, _MAX_PAGES),
            ("the share that is replaced", self.replace_share, 0, 1),
            ("delay", self.delay, 0, _MAX_PAGES),
        ]:
            check_range(name, value, low, high)
        if list(self.slots) != sorted(self.slots, reverse=True) or not self.slots[0]:
            raise SimulationError("list the slots from the most seen to the least")


class Inventory:
    """One run's items. They are numbered from 1 as they arrive, and named for their numbers."""

    def __init__(self, world: CatalogWorld, seed: int) -> None:
        self.world, self._rng = world, np.random.default_rng([seed, 1])
        self.seen = np.array(world.slots, float)
        self.kinds = max(world.topics, 1)  # of visitor
        self.live = range(1, 1)
        self._topics: Ints = np.zeros(0, int)
        self._rates: Floats = np.zeros((self.kinds, 0))  # by kind and live item
        self._replace(0, world.items)

    def turn_over(self, page: int) -> tuple[range, range]:
        """The items that go before this page, counted from 0, and those that come."""
        world, before = self.world, self.live
        if page and world.replace_every and page % world.replace_every == 0:
            count = round(world.replace_share * world.items)
            self._replace(count, count)
        return range(before.start, self.live.start), range(before.stop, self.live.stop)

    def features(self, item: int) -> Features:
        topic = self._topics[item - self.live.start]
        return {"topic": f"topic-{topic}"} if self.world.topics else {}

    def context(self, kind: int) -> Features:
        likes = f"topic-{kind}" if self.world.named else f"group-{kind}"
        return {"likes": likes} if self.world.topics else {}

    def chances(self, kind: int, items: Sequence[int]) -> Floats:
        """Of a click on each slot of a ranking."""
        rates = self._rates[kind, [item - self.live.start for item in items]]
        chances: Floats = rates * self.seen[: len(items)]
        return chances

    def baselines(self, kind: int) -> tuple[float, float, float]:
        """The clicks that the best ranking, the best fixed list and a random one would expect."""
        return self._best[kind], self._fixed[kind], self._random[kind]

    def _replace(self, gone: int, new: int) -> None:
        world, slots = self.world, len(self.seen)
        topics = self._rng.integers(self.kinds, size=new)
        liked = (np.arange(self.kinds)[:, None] == topics) & bool(world.topics)
        rates = world.rate * self._rng.lognormal(0, world.spread, new)
        rates = np.minimum(rates * np.where(liked, world.liking, 1), 1)
        self._topics = np.concatenate([self._topics[gone:], topics])
        self._rates = np.concatenate([self._rates[:, gone:], rates], axis=1)
        self.live = range(self.live.start + gone, self.live.stop + new)
        # The clicks that a page earns each kind of visitor, under three ways to fill it.
        self._best = -np.sort(-self._rates)[:, :slots] @ self.seen
        self._fixed = self._rates[:, np.argsort(-self._rates.mean(axis=0))[:slots]] @ self.seen
        self._random = self._rates.mean(axis=1) * self.seen.sum()
