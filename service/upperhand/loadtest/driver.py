"""Drives a running service with simulated visitors, then checks its counts against theirs."""

import math
import secrets
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from threading import Event
from time import monotonic

import numpy as np
from msgspec import Struct

from upperhand.client import Client, UpperhandError
from upperhand.loadtest.visitors import STAGES, LoadPlan, Visitors
from upperhand.model.reports import Stats
from upperhand.model.text import plural
from upperhand.policies.arrays import Floats


class Latency(Struct):
    """Of whole requests, so of a batch where there are batches."""

    requests: int
    p50: float
    p90: float
    p99: float
    max: float

    def __str__(self) -> str:
        return (
            f"{plural(self.requests, 'request')}; p50 {self.p50:.1f} ms, p90 {self.p90:.1f}, "
            f"p99 {self.p99:.1f}, max {self.max:.1f}"
        )


class ArmLoad(Struct):
    """What was sent."""

    name: str
    true_mean: float
    pulls: int
    rewards: int
    reward_sum: float


class LoadReport(Struct):
    """`regret` is over first visits. `differences` lists where the service's counts disagree."""

    experiment: str
    kept: bool
    policy: str
    visitors: int
    returning: int
    seconds: float
    visitors_per_second: float
    select_ms: Latency | None
    reward_ms: Latency | None
    errors: int
    fallbacks: int
    regret: float
    even_split_regret: float
    arms: list[ArmLoad]
    counts_match: bool
    differences: list[str]


def run(
    client: Client,
    plan: LoadPlan,
    progress: Callable[[int], None],
    warn: Callable[[str], None],
    *,
    keep: bool = False,
) -> tuple[LoadReport, Floats]:
    """The report, and the pulls by stage and arm. Ctrl-C ends the run early, and still checks."""
    name = f"load-{secrets.token_hex(6)}"
    client.put(name, arms=plan.names, policy=plan.policy, reward=plan.reward)
    try:
        crowd, seconds = _drive(client, name, plan, progress)
        client.flush(plan.patience)
        pulls = _pulls(plan, crowd)
        report = _report(name, plan, crowd, seconds, pulls, client.stats(name))
        keep = report.kept = keep or not report.counts_match  # it is the evidence
    finally:
        if not keep:
            remove(client, name, warn)
    return report, pulls


def gaps(plan: LoadPlan) -> Floats:
    """What a pull of each arm loses against the best."""
    means = np.array([arm.mean for arm in plan.arms])
    return np.asarray(means.max() - means)


def remove(client: Client, name: str, warn: Callable[[str], None]) -> None:
    try:
        client.delete(name)
    except UpperhandError as error:
        if error.status != 404:
            warn(f"The run's experiment is left behind. Erase it with `upperhand delete {name}`.")


def _drive(
    client: Client, name: str, plan: LoadPlan, progress: Callable[[int], None]
) -> tuple[list[Visitors], float]:
    stop, starts = Event(), range(0, plan.visitors, plan.batch)
    crowd = [
        Visitors(client, name, plan, stop, at) for at in range(plan.concurrency)[: len(starts)]
    ]
    firsts, started = iter(starts), monotonic()
    with ThreadPoolExecutor(len(crowd)) as pool:
        try:
            runs = [pool.submit(each.run, firsts, started) for each in crowd]
            with suppress(KeyboardInterrupt):
                while True:
                    done, running = wait(runs, 0.25, FIRST_EXCEPTION)
                    progress(sum(each.visits for each in crowd))
                    for each_run in done:
                        each_run.result()
                    if not running:
                        break
        finally:
            stop.set()
    for each_run in runs:
        each_run.result()
    return crowd, max(max(each.finished_at for each in crowd) - started, 1e-6)


def _pulls(plan: LoadPlan, crowd: Sequence[Visitors]) -> Floats:
    pulls = np.zeros((STAGES, len(plan.arms)))
    columns = {name: at for at, name in enumerate(plan.names)}
    for each in crowd:
        for (stage, arm), count in each.pulls.items():
            pulls[stage, columns[arm]] += count
    return pulls


def _report(
    name: str,
    plan: LoadPlan,
    crowd: Sequence[Visitors],
    seconds: float,
    pulls: Floats,
    stats: Stats,
) -> LoadReport:
    totals, visitors = pulls.sum(axis=0), sum(each.visits for each in crowd)
    arms = [
        ArmLoad(
            name=arm,
            true_mean=model.mean,
            pulls=int(count),
            rewards=sum(each.rewards[arm] for each in crowd),
            reward_sum=math.fsum(each.reward_sums[arm] for each in crowd),
        )
        for arm, model, count in zip(plan.names, plan.arms, totals, strict=True)
    ]
    differences = [*_differences(arms, stats, max(-plan.reward.min, plan.reward.max))]
    if unstuck := sum(each.unstuck for each in crowd):
        who = plural(unstuck, "returning visitor")
        differences.append(f"{who} did not get their first decision")
    return LoadReport(
        experiment=name,
        kept=False,
        policy=plan.policy,
        visitors=visitors,
        returning=sum(each.returned for each in crowd),
        seconds=seconds,
        visitors_per_second=visitors / seconds,
        select_ms=latency([each.select_seconds for each in crowd]),
        reward_ms=latency([each.reward_seconds for each in crowd]),
        errors=sum(each.errors for each in crowd),
        fallbacks=sum(each.fallbacks for each in crowd),
        regret=float(totals @ gaps(plan)),
        even_split_regret=float(totals.sum() * gaps(plan).mean()),
        arms=arms,
        counts_match=not differences,
        differences=differences,
    )


def _differences(sent: Sequence[ArmLoad], stats: Stats, largest: float) -> Iterator[str]:
    counted = {arm.name: arm for arm in stats.arms}
    for arm in sent:
        # Sums taken in another order differ in their last digits.
        for field, slack in (("pulls", 0), ("rewards", 0), ("reward_sum", 1e-10 * largest)):
            ours, theirs = getattr(arm, field), getattr(counted.get(arm.name), field, 0)
            if abs(ours - theirs) > slack * arm.rewards:
                yield f"{arm.name} {field}: sent {ours:,}, the service has {theirs:,}"
    if (pulls := sum(arm.pulls for arm in sent)) != stats.total_pulls:
        yield f"total pulls: sent {pulls:,}, the service has {stats.total_pulls:,}"


def latency(parts: Sequence[Sequence[float]]) -> Latency | None:
    if not (seconds := np.concatenate([np.asarray(part) for part in parts])).size:
        return None
    figures = np.percentile(seconds, [50, 90, 99, 100]).tolist()
    return Latency(seconds.size, *(round(1000 * figure, 3) for figure in figures))
