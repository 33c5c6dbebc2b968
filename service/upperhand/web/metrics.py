"""Prometheus metrics, summed over workers. Labels come from fixed sets, never from callers."""

import os
from collections import Counter as Frequencies
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_type_hints

from gevent.monkey import get_original
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, values
from prometheus_client.multiprocess import MultiProcessCollector

from upperhand.model.calls import Answer, Credits, Decision, Ranking, Reason, Receipt
from upperhand.model.errors import STATUS, Problem
from upperhand.model.ids import PLACEHOLDERS

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

# A series takes its storage when it is first used, which must be after `share`.
_OWN = CollectorRegistry()
_DECISIONS = Counter("upperhand_decisions", "Arms served, by reason", ["reason"], registry=_OWN)
_REWARDS = Counter("upperhand_rewards", "Rewards taken, by result", ["result"], registry=_OWN)
_REFUSALS = Counter("upperhand_refusals", "Calls refused, by code", ["code"], registry=_OWN)
_LATENCY = Histogram(
    "upperhand_request_seconds",
    "Time to answer a request",
    ["route"],
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5),
    registry=_OWN,
)
_decisions, _rewards = cache(_DECISIONS.labels), cache(_REWARDS.labels)
_refusals, _latency = cache(_REFUSALS.labels), cache(_LATENCY.labels)


@cache
def _fallbacks() -> Counter:
    return Counter("upperhand_fallbacks", "Arms served without Redis", registry=_OWN)


@cache
def _placeholders() -> Counter:
    meaning = 'Calls served as anonymous, because their user id was such as "undefined"'
    return Counter("upperhand_placeholder_ids", meaning, registry=_OWN)


def share(folder: Path) -> None:
    """Sum this process's metrics with those of every other that is given `folder`."""
    folder.mkdir(0o700, exist_ok=True)
    os.environ[FOLDER_VARIABLE] = str(folder)
    # What the lock guards never yields, and gevent's would cost more than the counting.
    values.Lock = get_original("threading", "Lock")  # type: ignore[attr-defined]
    values.ValueClass = values.get_value_class()  # the library chose when it was imported


def start_at_zero(routes: Iterable[str]) -> None:
    """Prometheus takes a series' first value for its start, and would miss the first increase."""
    for reason in get_args(Reason):
        _decisions(reason)
    for result in get_args(get_type_hints(Receipt)["result"]):
        _rewards(result)
    for code in STATUS:
        _refusals(code)
    for route in routes:
        _latency(route)
    _fallbacks()
    _placeholders()


def count(answer: Answer, times: int = 1) -> None:
    if isinstance(answer, Ranking):
        if answer.results:
            count(answer.results[0], len(answer.results))
    elif isinstance(answer, Decision):
        _decisions(answer.reason).inc(times)
        if answer.reason == "fallback":
            _fallbacks().inc(times)
    elif isinstance(answer, Receipt):
        _rewards(answer.result).inc(times)
    else:
        _refusals(answer.code).inc(times)


def count_all(answers: Sequence[Answer]) -> None:
    """Each kind of answer at once, since an increment costs more than a decision."""
    flat: Sequence[Any] = answers
    if Ranking in map(type, answers):
        flat = [a for each in answers for a in (each.results if type(each) is Ranking else (each,))]
    kinds = [
        a.reason if type(a) is Decision else a.result if type(a) is Receipt else a.code
        for a in flat
    ]
    for kind, times in Frequencies(kinds).items():
        count(flat[kinds.index(kind)], times)


def count_tracked(answers: Sequence[Credits | Problem]) -> None:
    """Once for each experiment that an outcome reached."""
    times: dict[str, int] = {}  # a Counter would cost a single call more than its counting
    for each in answers:
        for word in each.results.values() if isinstance(each, Credits) else [each.code]:
            times[word] = times.get(word, 0) + 1
    for word, total in times.items():
        (_refusals if word in STATUS else _rewards)(word).inc(total)


def count_placeholders(calls: Iterable[object]) -> None:
    for call in calls:
        if getattr(call, "user_id", None) in PLACEHOLDERS:
            _placeholders().inc()


def observe(route: str, seconds: float) -> None:
    _latency(route).observe(seconds)


def exposition() -> bytes:
    if FOLDER_VARIABLE not in os.environ:
        return generate_latest(_OWN)
    registry = CollectorRegistry()
    MultiProcessCollector(registry)
    return generate_latest(registry)
