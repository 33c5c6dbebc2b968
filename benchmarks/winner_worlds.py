"""Simulated experiments, played by the service's own policies and polled after every period."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from msgspec import Struct

from tests.analysis.build import define, from_columns
from upperhand.analysis import archive
from upperhand.analysis.bounds import ALPHA
from upperhand.analysis.winner import Judge
from upperhand.model.policy import Rules
from upperhand.simulation.engine import Engine


class World(Struct, frozen=True):
    """Arm a converts at `rates[a]` and then pays `prices[a]`. Times are counted in visitors."""

    rates: tuple[float, ...]
    prices: tuple[float, ...]
    visitors: int = 20_000
    max: float = 1
    skew: float = 0  # prices are multiplied by a log-normal with this sigma
    change: float = 1  # all rates are multiplied by this ...
    change_within: int = 4000  # ... from a random visitor among the first so many
    cycle: int = 0  # ... or for half of every so many visitors
    delay: int = 0  # the last arm's rewards arrive this late
    batch: int = 1  # rewards reach the policy only every so many visitors
    slots: tuple[float, ...] = ()  # each ranked position's chance of being seen
    restricted: float = 0  # this share converts a third as often, and may not see the last arm
    late_start: int = 0  # as do all these first visitors


def alike(arms, rate=0.05, price=1.0, **traits):
    return World((rate,) * arms, (price,) * arms, **traits)


def jackpot(arms):
    """Equal means: the last arm pays ten times as much, a tenth as often."""
    others = arms - 1
    return World((0.1,) * others + (0.01,), (10.0,) * others + (100.0,), max=100)


NO_BEST_ARM = {
    "Steady 5%": alike,
    "5% triples": lambda arms: alike(arms, change=3),
    "15% falls to a third": lambda arms: alike(arms, 0.15, change=1 / 3),
    "30% triples": lambda arms: alike(arms, 0.3, change=3, change_within=1500),
    "90% falls to a third": lambda arms: alike(arms, 0.9, change=1 / 3, change_within=1500),
    "30% triples at the start": lambda arms: alike(arms, 0.3, change=3, change_within=500),
    "5% and 15% by turns": lambda arms: alike(arms, change=3, cycle=3100),
    "One arm converts late": lambda arms: alike(arms, delay=5000),
    "Rewards in batches": lambda arms: alike(arms, batch=1000),
    "Skewed revenue": lambda arms: alike(arms, price=20.0, skew=1.5, max=10_000),
    "Rare large rewards": jackpot,
    "Ranked": lambda arms: alike(arms, 0.1, slots=(1, 0.5, 0.25), visitors=7000),
    "One arm has better visitors": lambda arms: alike(arms, 0.15, restricted=0.5),
    "One arm starts late": lambda arms: alike(arms, 0.15, late_start=5000),
}
# Sharp swings inside nearly every period: the known limit of comparing within periods.
SWINGS = {"30% and 90% by turns": lambda arms: alike(arms, 0.3, change=3, cycle=1300)}


@cache
def _lua():
    engine = Engine()
    play = engine.lua.execute(Path(__file__).with_name("winner.lua").read_text("utf-8"))
    return engine, engine.load("policies.learner").open, engine.load("simulation.memory"), play


class Run:
    """One experiment from start to finish."""

    def __init__(self, world: World, policy: str, seed: int, floor: float = 0.0):
        arms = len(world.rates)
        self.experiment = define(
            [str(arm) for arm in range(arms)], policy=policy, floor=floor, reward={"max": world.max}
        )
        engine, learner, shelves, play = _lua()
        rules = Rules(self.experiment.definition.chosen_policy, 0, world.max, 0, arms, floor=floor)
        engine.lua.globals().math.randomseed(seed)
        random = engine.lua.globals().math.random
        cells = play(learner(engine.table(rules), shelves(), random), engine.table(world))
        self._cells = np.fromiter(cells.values(), float).reshape(-1, 8)
        self.periods = int(self._cells[-1, 0]) + 1

    def evidence(self, periods: int):
        """What is known once this many periods have settled."""
        cells = self._cells[self._cells[:, 0] < periods]
        period, position, audience, arm = cells[:, :4].T.astype(np.int64)
        columns = {"period": period, "position": position, "eligible": audience, "arm": arm}
        columns["slice"] = columns["pool"] = columns["segment"] = np.zeros_like(arm)
        return from_columns(self.experiment, columns, cells[:, 4:])

    def winner(self, periods: int) -> int | None:
        judge = Judge(self.evidence(periods), archive.load(b"", self.experiment))
        race = judge.race(settled=True)
        return race.leader if race.won else None

    def winners(self) -> Iterator[int]:
        """The winner at each look that names one."""
        return (arm for look in self.close_looks() if (arm := self.winner(look)) is not None)

    def close_looks(self) -> list[int]:
        """The looks that could name a winner: the rule's log e-value never exceeds z² / 2."""
        cells, arms = self._cells, len(self.experiment.arms)
        keys, stratum = np.unique(cells[:, :3] @ [1e6, 1e3, 1], return_inverse=True)
        counts = np.zeros((3, len(keys), arms))
        counts[:, stratum, cells[:, 3].astype(int) - 1] = cells[:, [4, 6, 7]].T
        a, b = counts[..., :, None], counts[..., None, :]
        n, gain, squares = a + b
        n = np.maximum(n, 1)
        lead = (b[0] * a[1] - a[0] * b[1]) / n
        variance = a[0] * b[0] / n * (squares - gain**2 / n) / np.maximum(n - 1, 1)
        ends = np.flatnonzero(np.diff(keys // 1e6, append=np.inf))
        lead, variance = lead.cumsum(axis=0)[ends], variance.cumsum(axis=0)[ends]
        close = (lead > 0) & (lead**2 >= 2 * np.log(arms / ALPHA) * variance)
        return (1 + np.flatnonzero((close.sum(axis=2) == arms - 1).any(axis=1))).tolist()
