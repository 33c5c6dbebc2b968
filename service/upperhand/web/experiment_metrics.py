"""Metrics by experiment. They are read from Redis when scraped, so they cost a call nothing."""

from collections.abc import Callable, Iterator

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from upperhand.model.errors import Refusal
from upperhand.store.experiments import View
from upperhand.store.store import Store

MAX_EXPERIMENTS = 1000  # bounds the series that Prometheus must keep


def exposition(store: Store, reaches: Callable[[str], bool]) -> bytes:
    """Empty while Redis cannot serve, when the service's own metrics matter most."""
    try:
        views = store.experiments.views(reaches)
    except Refusal:
        return b""
    views.sort(key=lambda view: view.head.last_at)
    return generate_latest(_Collector(views[-MAX_EXPERIMENTS:]))


class _Collector:
    def __init__(self, views: list[View]) -> None:
        self._views = views

    def collect(self) -> Iterator[Metric]:
        name, labels = "upperhand_experiment_{}".format, ["experiment"]
        decisions = CounterMetricFamily(name("decisions"), "Decisions counted", labels=labels)
        rewards = CounterMetricFamily(name("rewards"), "Rewards counted", labels=labels)
        running = GaugeMetricFamily(name("running"), "1 while the policy decides", labels=labels)
        for compiled, head, *_ in self._views:
            decisions.add_metric([compiled.name], head.decisions)
            rewards.add_metric([compiled.name], head.rewards)
            running.add_metric([compiled.name], compiled.state.state == "running")
        yield from (decisions, rewards, running)
