"""Plays a world with the service's own policies, and knows the truth about what happened."""

from functools import cache, cached_property
from pathlib import Path
from typing import get_args

import numpy as np
from msgspec import json

from tests.analysis.build import define, from_columns
from upperhand.analysis.arrays import grouped, ratio, sums
from upperhand.model.evidence import ArmSets, Pool
from upperhand.model.policy import Policy
from upperhand.model.rules import rules_of
from upperhand.simulation.engine import Engine

# These visitors have no context. winner_contexts.py has `contextual` on some who do.
POLICIES = [each.__struct_config__.tag for each in get_args(Policy)]


@cache
def _lua():
    engine = Engine("luajit21")
    play = engine.lua.execute(Path(__file__).with_name("winner.lua").read_text("utf-8"))
    modules = ("store.lua.records.period_rule", "policies.learner", "simulation.memory")
    return engine, play, *map(engine.load, modules)


def _draw_visitors(world, chance):
    """Each one's kind, odds of converting, list as bits, holdout, and whether the arms changed."""
    count, arms = world.visitors, world.arms
    shares = np.cumsum([each.share for each in world.kinds])
    kind, at = np.searchsorted(shares, chance.random(count) * shares[-1]), np.arange(count)
    start, early = chance.integers(world.change_within), at < world.late_start
    changed = (at + start) % world.cycle * 2 < world.cycle if world.cycle else at > start
    odds = np.where(changed, world.change, 1) / np.where(early, 3, 1)
    enabled = 2 ** (arms - early) - 1
    lists = enabled
    if any(each.eligible for each in world.kinds):
        chances = np.array([each.eligible or (1,) * arms for each in world.kinds])
        lists = (chance.random((count, arms)) < chances[kind]) @ 2 ** np.arange(arms) & enabled
        lists = np.where(lists > 0, lists, 1)
    held = chance.random(count) < world.holdout
    reopened = (at == 0) | (at == world.late_start)
    return np.column_stack([kind + 1, odds, lists, held, reopened]), enabled


@cache
def _experiment(arms, segments, policy, floor, holdout, most):
    names = [str(arm) for arm in range(arms)]
    if policy == "split":  # uneven, or it would be `uniform`
        policy = {"name": policy, "weights": dict.fromkeys(names, 1) | {"0": 4}}
    settings = {"policy": policy, "floor": floor, "holdout": holdout, "reward": {"max": most}}
    return define(names, segments=[str(each) for each in range(segments)], **settings)


class Run:
    """One experiment from start to finish. Arms and kinds of visitor are counted from 0."""

    def __init__(self, world, policy, seed):
        self.world, chance = world, np.random.default_rng(seed)
        segments, width = len(world.kinds) * world.segmented, max(len(world.slots), 1)
        self.experiment = _experiment(
            world.arms, segments, policy, world.floor, world.holdout, world.max
        )
        visitors, enabled = _draw_visitors(world, chance)
        luck = np.ones((world.visitors * width, 2))
        luck[:, 0] = chance.random(len(luck))
        if world.skew:
            luck[:, 1] = chance.lognormal(0, world.skew, len(luck))
        if world.orders:
            kept = chance.binomial(chance.geometric(1 / world.orders, len(luck)), 0.8)
            luck[:, 1] *= kept / (0.8 * world.orders)
        decisions = np.zeros((len(luck), 6))

        engine, play, rule, learner, memory = _lua()
        engine.lua.globals().math.randomseed(int(seed))

        def learn(arms, segments):
            settings = policy, world.floor, world.holdout, world.max
            rules = rules_of(_experiment(arms, segments, *settings).definition)
            return learner.open(engine.table(rules), memory(), engine.lua.globals().math.random)

        addresses = engine.table([each.ctypes.data for each in (visitors, luck, decisions)])
        neighbour = learn(2, 0) if world.neighbour else None
        described = engine.table(json.decode(json.encode(world)))  # lupa cannot share tuples
        ours = self._learner(engine, learn(world.arms, segments), visitors, luck, seed)
        play(rule, ours, neighbour, described, addresses)

        made = np.flatnonzero(decisions[:, 0])
        arm, self.reward, self.odds, period, slices, self.chance = decisions[made].T
        self.arm, self.period, self.slice = (x.astype(np.int64) for x in (arm - 1, period, slices))
        visitor = made // width
        self.position = made % width + 1 if world.slots else 0 * made
        self.kind, self.list, self.held = visitors[visitor][:, [0, 2, 3]].astype(np.int64).T
        self.kind, self.enabled = self.kind - 1, enabled[visitor]
        self.is_weighted = self.experiment.definition.chosen_policy.personalises
        self.slice *= not self.is_weighted  # a weighted period has none
        self.looks = int(self.period[-1]) + 1

    def _learner(self, engine, learner, visitors, luck, seed):
        return learner

    @cached_property
    def _cells(self):
        segment = (self.kind + 1) * self.world.segmented
        keys = (self.period, self.slice, self.held, segment, self.position, self.list, self.arm)
        rows, cell = grouped(*keys)
        terms = [np.ones(len(cell)), self.reward > 0, self.reward, self.reward**2]
        if self.is_weighted:
            w = ratio((self.held == 0) * (self.position <= 1), self.chance)
            gain, paid = self.reward, self.reward > 0
            terms += [w, w**2, w * gain, w**2 * gain, (w * gain) ** 2, w * paid, w**2 * paid]
        enabled = self.enabled[np.searchsorted(self.period, np.arange(self.looks))]
        masks, index = np.unique(np.append(enabled, self.list[rows]), return_inverse=True)
        columns = {
            "period": self.period[rows],
            "slice": self.slice[rows],
            "pool": np.where(self.held[rows], Pool.HOLDOUT, Pool.POLICY),
            "segment": segment[rows],
            "position": self.position[rows],
            "eligible": 1 + index[self.looks :],
            "arm": self.arm[rows] + 1,
        }
        sets = ArmSets(len(masks), 1 + np.arange(len(masks)), 0 * masks, masks << 1)
        return columns, sums(cell, terms, len(rows)).T, sets, 1 + index[: self.looks]

    def evidence(self, look):
        """What is known once this many periods have settled."""
        columns, counts, sets, enabled = self._cells
        stop = np.searchsorted(columns["period"], look)
        columns = {name: column[:stop] for name, column in columns.items()}
        plain, weighted = counts[:stop, :4], counts[:stop, 4:] if self.is_weighted else None
        return from_columns(
            self.experiment, columns, plain, sets=sets, enabled=enabled[:look], weighted=weighted
        )

    @cached_property
    def values(self):
        """Kinds × arms: the mean reward, at odds of 1."""
        amounts = [np.multiply(each.rates, each.prices) for each in self.world.kinds]
        return np.array(amounts) * np.exp(self.world.skew**2 / 2)

    def is_best(self, arm, kind=None):
        """Whether `arm` beats each other arm among the visitors who may get both."""
        kinds = self.world.kinds
        shares = np.array([each.share * (kind in (None, at)) for at, each in enumerate(kinds)])
        chances = np.array([each.eligible or (1,) * self.world.arms for each in kinds])
        both = shares[:, None] * chances * chances[:, [arm]]
        leads = (both * (self.values[:, [arm]] - self.values)).sum(axis=0)
        rivals = (np.arange(self.world.arms) != arm) & (both.any(axis=0) | (kind is None))
        return bool((leads[rivals] > 1e-9).all())

    def truth(self, look):
        """Each arm's difference, the gain and the lift, on the decisions of the first periods."""
        seen = (self.period < look) & (self.held == 0) & (self.list & 1 > 0)
        gaps = self.values - self.values[:, :1]
        kind, odds, lists = self.kind[seen], self.odds[seen], self.list[seen]
        differences = []
        for arm in range(self.world.arms):
            shared = lists >> arm & 1
            differences.append(gaps[kind, arm] @ (odds * shared) / max(shared.sum(), 1))
        gain = gaps[kind, self.arm[seen]] @ odds
        return np.array(differences), gain, gain / max(seen.sum(), 1)
