"""Drives a catalog with the visitors of a catalog world, then checks the service's counts."""

import secrets
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from upperhand.client import Client, Decision, Problem, UpperhandError
from upperhand.loadtest.driver import Latency, latency, remove
from upperhand.model.arms import MAX_AT_ONCE
from upperhand.simulation.catalog import CatalogRun
from upperhand.simulation.catalog_world import CatalogWorld, Inventory

_SPAN = 2000  # pages between reports of progress


class CatalogReport(Struct):
    """Shares are of the clicks that the best ranking for each visitor would expect."""

    experiment: str
    kept: bool
    policy: str
    items: int
    pages: int
    seconds: float
    pages_per_second: float
    rank_ms: Latency | None
    fallbacks: int
    share_of_best: float
    random_share_of_best: float
    late_gain_over_fixed: float
    counts_match: bool
    differences: list[str]


class _Sent(NamedTuple):
    pulls: int
    rewards: int
    fallbacks: int
    seconds: float


class CatalogLoad:
    def __init__(self, client: Client, world: CatalogWorld, seed: int = 0) -> None:
        self._client, self._world, self._inventory = client, world, Inventory(world, seed)
        self._name, self._seed = f"load-{secrets.token_hex(6)}", seed
        self._kinds = np.random.default_rng([seed, 2]).integers(
            self._inventory.kinds, size=world.pages
        )
        self._clicks = np.zeros((4, world.pages))
        self.run = CatalogRun(*self._clicks)

    def drive(
        self,
        policy: str,
        concurrency: int,
        batch: int,
        progress: Callable[[int], None],
        warn: Callable[[str], None],
        keep: bool = False,
    ) -> CatalogReport:
        world, name, sent = self._world, self._name, list[_Sent]()
        self._client.put(name, catalog=True, policy=policy)
        threads = ThreadPoolExecutor(concurrency)
        try:
            self._change(range(0), self._inventory.live)
            turns = range(0, world.pages, world.replace_every or world.pages)
            starts, started = sorted({*turns, *range(0, world.pages, _SPAN)}), monotonic()
            for start, end in zip(starts, [*starts[1:], world.pages], strict=True):
                self._change(*self._inventory.turn_over(start))
                batches = (range(at, min(at + batch, end)) for at in range(start, end, batch))
                sent += threads.map(self._visit, batches)
                progress(end)
            report = self._report(policy, sent, monotonic() - started)
            keep = report.kept = keep or not report.counts_match  # it is the evidence
        finally:
            threads.shutdown(cancel_futures=True)
            if not keep:
                remove(self._client, name, warn)
        return report

    def _change(self, gone: range, new: range) -> None:
        for at in range(0, max(len(gone), len(new)), MAX_AT_ONCE):
            some = slice(at, at + MAX_AT_ONCE)
            put = [
                {"name": str(item), "features": self._inventory.features(item)}
                for item in new[some]
            ]
            self._client.change_arms(self._name, put=put, remove=map(str, gone[some]))

    def _visit(self, pages: range) -> _Sent:
        inventory, luck = self._inventory, np.random.default_rng([self._seed, 4, pages.start])
        call = {"experiment": self._name, "count": len(inventory.seen)}
        started = monotonic()
        rankings = self._rank(
            [call | {"context": inventory.context(k)} for k in self._kinds[pages]]
        )
        seconds, clicked, pulls, fallbacks = monotonic() - started, [], 0, 0
        for page, ranking in zip(pages, rankings, strict=True):
            kind, counted = self._kinds[page], [each for each in ranking if each.decision_id]
            chances = inventory.chances(kind, [int(each.arm) for each in counted])
            self._clicks[:, page] = chances.sum(), *inventory.baselines(kind)
            clicked += [counted[at] for at in np.flatnonzero(luck.random(len(counted)) < chances)]
            pulls, fallbacks = pulls + len(counted), fallbacks + (not counted)
        results = self._client.reward_batch({"decision_id": each.decision_id} for each in clicked)
        return _Sent(pulls, results.count("counted"), fallbacks, seconds)

    def _rank(self, calls: list[dict[str, Any]]) -> Iterable[list[Decision]]:
        if len(calls) == 1:
            return [self._client.rank(**calls[0], timeout=30)]
        rankings = self._client.rank_batch(calls)
        if problem := next((each for each in rankings if isinstance(each, Problem)), None):
            raise UpperhandError(problem)
        return [each for each in rankings if isinstance(each, list)]

    def _report(self, policy: str, sent: list[_Sent], seconds: float) -> CatalogReport:
        pulls, rewards, fallbacks, _ = map(sum, zip(*sent, strict=True))
        results, run = self._client.results(self._name), self.run
        counts = [("pulls", pulls, results.total_pulls), ("clicks", rewards, results.reward_sum)]
        differences = [
            f"{what}: sent {ours:,}, the service has {theirs:,.0f}"
            for what, ours, theirs in counts
            if ours != theirs
        ]
        return CatalogReport(
            experiment=self._name,
            kept=False,
            policy=policy,
            items=self._world.items,
            pages=self._world.pages,
            seconds=seconds,
            pages_per_second=self._world.pages / seconds,
            rank_ms=latency([[each.seconds for each in sent]]),
            fallbacks=fallbacks,
            share_of_best=run.share_of_best,
            random_share_of_best=float(run.random.sum() / run.best.sum()),
            late_gain_over_fixed=run.late_gain_over_fixed,
            counts_match=not differences,
            differences=differences,
        )
