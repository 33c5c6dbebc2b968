"""Turns the decision log into the rows that users see."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from msgspec import UNSET

from upperhand.model.errors import Refusal
from upperhand.model.evidence import Pool
from upperhand.model.experiment import Experiment
from upperhand.model.features import Features
from upperhand.model.reports import LoggedDecision
from upperhand.store import contexts, layout
from upperhand.store.binary import integers
from upperhand.store.catalog.rows import names_of
from upperhand.store.compiled import Compiled
from upperhand.store.experiments import Experiments, View
from upperhand.store.log import LogPage, read_log
from upperhand.store.redis.backend import Backend

SHOWN = layout.USER_ID + layout.EVENTS + layout.CONTEXT  # the kinds of attachment in a row
_LATEST, _LATEST_AT_ONCE, _LATEST_BYTES = 3000, 200, 2**22

Word = Literal["policy", "holdout", "returning"]
_REASON_AND_POOL: dict[int, tuple[Word, Word]] = {
    Pool.POLICY: ("policy", "policy"),
    Pool.HOLDOUT: ("holdout", "holdout"),
    Pool.RETURNING: ("returning", "returning"),
    Pool.HOLDOUT_RETURNING: ("holdout", "returning"),
}
_COLUMNS = ["arm", "segment", "position", "pool", "probability", "nonce", "reward"]


def decisions(
    backend: Backend, experiments: Experiments, name: str
) -> Iterator[list[LoggedDecision]]:
    """Pages of the decisions kept now, oldest first. Fails before the first if it can."""
    return _pages(backend, experiments, *experiments.whole_view(name))


def latest(backend: Backend, experiments: Experiments, name: str) -> list[LoggedDecision]:
    """The newest decisions that fit a small budget, in no order."""
    experiment, view = experiments.whole_view(name)
    compiled, head = view.compiled, view.head
    rows = Rows(backend, experiment, compiled, view.kept_from)
    found: list[LoggedDecision] = []
    size = 0
    for past in range(head.next, max(head.first, head.next - _LATEST), -_LATEST_AT_ONCE):
        first = max(past - _LATEST_AT_ONCE, head.first)
        for page in read_log(backend, compiled, first, past, SHOWN):
            found += rows.of(page)
            size += sum(map(len, page.attached[layout.CONTEXT].values()))
        if size > _LATEST_BYTES:
            break
    return found


def _pages(
    backend: Backend, experiments: Experiments, experiment: Experiment, view: View
) -> Iterator[list[LoggedDecision]]:
    compiled, head = view.compiled, view.head
    rows = Rows(backend, experiment, compiled, view.kept_from)
    yield from map(rows.of, read_log(backend, compiled, head.first, head.next, SHOWN))
    after = experiments.view(compiled.name)
    if (after.head.base, after.compiled.state.salt) != (head.base, experiment.salt):
        raise Refusal("conflict", "The experiment was reset during the export, which is not whole.")


class Rows:
    """Takes pages in order, since a ranking's slots share what is attached to the first."""

    def __init__(
        self, backend: Backend, experiment: Experiment, compiled: Compiled, kept_from: float = 0
    ) -> None:
        self._backend, self._compiled, self._kept_from = backend, compiled, kept_from
        self._arms, self._segments = ["", *experiment.arms], [None, *experiment.segments]
        self._metrics = dict(enumerate(experiment.metrics, 1))
        self._user: str | None = None
        self._context: Features = {}
        self._shapes: contexts.Shapes = {}

    def of(self, page: LogPage) -> list[LoggedDecision]:
        times, users = integers(page.records["time"]), page.attached[layout.USER_ID]
        stamps = np.datetime_as_string(times.astype("datetime64[ms]"), timezone="UTC").tolist()
        records = zip(times.tolist(), stamps, page.records[_COLUMNS].tolist(), strict=True)
        stored = page.attached[layout.CONTEXT]
        contexts.read_shapes(self._backend, self._compiled.key, stored.values(), self._shapes)
        is_catalog, rows = self._compiled.definition.catalog, []
        arms = self._item_names(page) if is_catalog else self._arms
        for number, (time, stamp, record) in enumerate(records, page.first):
            arm, segment, position, pool, probability, nonce, reward = record
            if position <= 1:
                self._user = users[number].decode() if number in users else None
                self._context = contexts.unpack(stored.get(number, b""), self._shapes)
            if time < self._kept_from:
                continue
            reason, pool_name = _REASON_AND_POOL[pool]
            rows.append(
                LoggedDecision(
                    decision_id=self._compiled.decision_id(arm, number, nonce),
                    time=stamp,
                    arm=arms[arm],
                    user_id=self._user,
                    segment=None if is_catalog else self._segments[segment],
                    position=position or None,
                    reason=reason,
                    probability=probability if probability == probability else None,
                    reward=reward if reward == reward else None,
                    pool=pool_name,
                    context=self._context or UNSET,
                )
            )
            if self._metrics:
                rows[-1].metrics = self._totals(page.attached[layout.EVENTS].get(number, b""))
        return rows

    def _item_names(self, page: LogPage) -> dict[int, str]:
        """An item is freed once its decisions expire, which they may have since they were read."""
        ids = np.unique(page.records["arm"]).tolist()
        return dict.fromkeys(ids, "") | names_of(self._backend, self._compiled.key, ids)

    def _totals(self, events: bytes) -> dict[str, float]:
        sums: dict[int, float] = {}
        for metric, _, value in layout.EVENT.struct.iter_unpack(events):
            sums[metric] = sums.get(metric, 0) + value
        return {
            metric.event: float(min(max(sums[number], metric.min), metric.max))
            for number, metric in self._metrics.items()
            if number in sums
        }
