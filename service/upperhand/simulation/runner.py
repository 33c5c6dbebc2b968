"""Plays policies in worlds, on all cores. A seed gives the same result on any number of them."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from upperhand.policies.arrays import Floats
from upperhand.simulation.arms import SimulationError, check_range
from upperhand.simulation.engine import FASTEST, Engine
from upperhand.simulation.outcome import Curves, Outcome
from upperhand.simulation.progress import Meter, Progress
from upperhand.simulation.setups import Setup, parse_setup
from upperhand.simulation.world import World

Range = tuple[float, float]

MAX_RUNS = 1_000_000
_BINS = 250
_JOB_STEPS = 500_000  # short runs share a job, which repays its set-up


class _Job(NamedTuple):
    setup: Setup
    world: World
    bounds: Range
    runs: int
    seed: tuple[int, int]
    bins: int


class _Played(NamedTuple):
    runs: Floats  # a row a run, in the order of Outcome's arrays
    sums: list[Floats]  # by bin: regret, reward, and pulls of each arm


def simulate(
    world: World,
    policies: Sequence[str],
    *,
    runs: int = 100,
    seed: int = 0,
    reward_range: Range | None = None,
    progress: Progress | None = None,
    workers: int | None = None,
    dialect: str = FASTEST,
    **settings: float,
) -> list[Outcome]:
    """One outcome a policy. `settings` are `floor` and `half_life`, for all of them."""
    check_range("runs", runs, 1, MAX_RUNS)
    low, high = bounds = reward_range or world.bounds
    if not -1e15 <= low < high <= 1e15:
        raise SimulationError(
            f"the reward range must run from low to high, not {low:g} to {high:g}"
        )
    size, bins = max(1, min(_JOB_STEPS // world.steps, -(-runs // 4))), min(_BINS, world.steps)
    setups = [parse_setup(policy, **settings) for policy in policies]
    plans = [
        [
            _Job(s, world, bounds, min(size, runs - at), (seed, at), bins)
            for at in range(0, runs, size)
        ]
        for s in setups
    ]
    return _Pool(plans, progress, dialect).outcomes(workers, _edges(world.steps, bins))


def simulate_each(
    worlds: Sequence[World],
    policies: Sequence[str],
    *,
    seed: int = 0,
    progress: Progress | None = None,
    **settings: float,
) -> list[Outcome]:
    """One outcome a policy, from one run in each world."""
    if not worlds:
        raise SimulationError("there is nothing to simulate")
    setups = [parse_setup(policy, **settings) for policy in policies]
    plans = [
        [_Job(s, w, w.bounds, 1, (seed, at), 1) for at, w in enumerate(worlds)] for s in setups
    ]
    return _Pool(plans, progress, FASTEST).outcomes(None, None)


def _edges(steps: int, bins: int) -> list[int]:
    return [steps * i // bins for i in range(bins + 1)]


def _describe(world: World, bins: int, timed: bool) -> dict[str, Any]:
    """The world as run.lua reads it. A piece is steps within one stretch and one bin."""
    numbers = {arm: number for number, arm in enumerate(world.models, 1)}
    starts, edges = [stretch.start for stretch in world.stretches], _edges(world.steps, bins)
    cuts = sorted({*starts, *edges, *range(0, world.steps, 100_000)})
    in_stretch, in_bin = (np.searchsorted(at, cuts, "right").tolist() for at in (starts, edges))
    stretches = [
        {
            "candidates": stretch.candidates,
            "by_segment": [
                {"means": [arm.mean for arm in arms], "models": [numbers[arm] for arm in arms]}
                for arms in stretch.by_segment
            ],
        }
        for stretch in world.stretches
    ]
    return {
        "stretches": stretches,
        "pieces": [[in_stretch[i], a + 1, b, in_bin[i]] for i, (a, b) in enumerate(pairwise(cuts))],
        "segments": len(world.by_segment),
        "slots": list(world.slots) or False,
        "steps": world.steps,
        "delayed": world.lateness.mean > 0,
        "waves": list(world.waves) or False,
        "sampled": world.sampled or False,
        "timed": timed,
        "eligible": world.eligible,
        "bins": bins,
    }


def _stream(engine: Engine, draw: Callable[[int], Floats], largest: int) -> Callable[[bool], Any]:
    block: Floats = np.empty(largest // 32)

    def refill(by_address: bool) -> tuple[object, int]:
        nonlocal block  # kept alive here while Lua reads it
        block = draw(min(4 * block.size, largest))
        numbers = block.ctypes.data if by_address else engine.lua.table_from(block.tolist())
        return numbers, block.size

    return refill


class _Pool:
    """Threads suffice, since Lua runs without the GIL."""

    def __init__(self, plans: list[list[_Job]], progress: Progress | None, dialect: str) -> None:
        self._plans, self._dialect = plans, dialect
        steps = sum(job.runs * job.world.steps for jobs in plans for job in jobs)
        self._meter = Meter(steps, progress)
        self._lock, self._local, self._stopped = threading.Lock(), threading.local(), False
        if any(job.seed[0] < 0 for jobs in plans for job in jobs):
            raise SimulationError("the seed must be 0 or more")

    def outcomes(self, workers: int | None, edges: list[int] | None) -> list[Outcome]:
        with ThreadPoolExecutor(workers or os.cpu_count()) as threads:
            try:
                return [
                    _outcome(jobs[0].setup.label, threads.map(self._play, jobs), edges)
                    for jobs in self._plans
                ]
            finally:
                self._stopped = True  # so that Ctrl-C need not wait for a long run
                threads.shutdown(cancel_futures=True)

    def _pause(self, steps: int) -> None:
        if self._stopped:
            raise CancelledError
        with self._lock:
            self._meter.advance(steps)

    def _play(self, job: _Job) -> _Played:
        world, local = job.world, self._local
        if getattr(local, "setup", None) is not job.setup:  # LuaJIT's traces suit one policy
            local.setup, local.engine = job.setup, Engine(self._dialect)
            local.start = local.engine.load("simulation.run")
        engine, rng = local.engine, np.random.default_rng(job.seed)

        def payouts(number: int, size: int) -> Floats:
            return world.models[number].draw(rng, size).clip(*job.bounds)

        draws: list[Callable[[int], Floats]] = [
            partial(payouts, n) for n in range(len(world.models))
        ]
        draws += [partial(world.lateness.draw, rng), rng.random]
        largest = max(32, min(16384, 2**22 // len(draws)))
        game = local.start(
            engine.table(job.setup.rules(world, *job.bounds)),
            engine.table(_describe(world, job.bins, job.setup.settings.times)),
            engine.lua.table_from([_stream(engine, draw, largest) for draw in draws]),
        )
        runs = np.array([(world.steps, *game.run(self._pause)) for _ in range(job.runs)], float)
        sums = [game.regrets, game.rewards, game.pulls]
        played = _Played(runs, [np.fromiter(each.values(), float) for each in sums])
        del game, sums
        if job.bins > 1 or len(draws) > 50:  # Lua cannot see how much memory numpy's blocks take
            engine.lua.gccollect()
        return played


def _outcome(label: str, parts: Iterable[_Played], edges: list[int] | None) -> Outcome:
    rows: list[Floats] = []
    sums: list[Any] = [0, 0, 0]
    for part in parts:
        rows.append(part.runs)
        if edges:
            sums = [total + more for total, more in zip(sums, part.sums, strict=True)]
    runs, curves = np.concatenate(rows), None
    if edges:
        regret, reward, pulls = (total / len(runs) for total in sums)
        widths = np.diff(edges)
        shares = pulls.reshape(len(widths), -1) / widths[:, None]
        curves = Curves(np.array(edges[1:], float), reward / widths, regret.cumsum(), shares)
    steps, regrets, rewards, even, best, wrong = runs.T
    return Outcome(label, steps, regrets, rewards, even, best, wrong, curves)
