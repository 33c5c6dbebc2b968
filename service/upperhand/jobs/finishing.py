"""Finishes experiments, acts on their guardrails, and deletes those whose time is up."""

from dataclasses import dataclass
from math import inf
from time import monotonic

from upperhand.analysis.results import results
from upperhand.jobs import webhooks
from upperhand.model import supervision
from upperhand.model.experiment import Experiment
from upperhand.model.finish import Condition
from upperhand.store import counts
from upperhand.store.experiments import Head, View, moment
from upperhand.store.store import Store

# Seconds. A condition is met within the poll, or within the lease if its worker has just died.
_POLL, LEASE = 2.0, 3.0
_SECOND_LOOK = 60  # seconds; unsettled data can hold back a winner, and then let it through
_REST = 10  # a guardrail's analysis waits this many times as long as the last one took
_REMEMBERED = 10_000  # experiments; forgetting one costs only another analysis


@dataclass(frozen=True)
class _Look:
    """What an analysis saw, so that none is repeated while it would find the same."""

    version: bytes
    settled: int
    traffic: tuple[int, int]
    again_at: float


class Finishing:
    def __init__(self, store: Store, *, notify: bool) -> None:
        self._store, self._notify = store, notify
        self._looks: dict[str, _Look] = {}

    def visit(self, name: str) -> float | None:
        view = self._store.experiments.view(name)
        state, head = view.compiled.state, view.head
        if state.notices:
            return self._hand_over(view)
        to_delete = state.delete_at.timestamp() - head.now / 1000 if state.delete_at else inf
        if to_delete <= 0:
            self._store.experiments.delete(name, view.compiled.version)
            return 0
        finish, settled, metrics = state.armed_finish, 0, state.definition.listed_metrics
        condition: Condition | None = None
        # Complaints may still come in after a pin, and be about the pinned arm.
        takes_outcomes = state.state == "running" or head.last_at >= view.compiled.horizon(head.now)
        guarded = takes_outcomes and any(metric.guardrail for metric in metrics)
        waits = [to_delete, _POLL if guarded else inf]
        if finish and finish.after_decisions:
            condition = "after_decisions" if head.decisions >= finish.after_decisions else None
            waits.append(_POLL)
        if finish and finish.after_seconds:
            waits.append(state.started_at.timestamp() + finish.after_seconds - head.now / 1000)
            condition = condition or ("after_seconds" if waits[-1] <= 0 else None)
        if finish and finish.on_winner:
            settled, to_next = counts.closed_periods(self._store.backend, view)
            waits.append(min(max(to_next, _POLL), _SECOND_LOOK if settled else inf))
        if (condition or guarded or settled) and self._look(view, condition, settled, guarded):
            return 0
        wait = min(waits)
        return None if wait == inf else wait if wait > 0 else _POLL

    def _look(self, view: View, condition: Condition | None, settled: int, guarded: bool) -> bool:
        """Analyses the experiment unless that would find nothing new. True if it acted."""
        compiled, started = view.compiled, monotonic()
        name, traffic = compiled.name, (view.head.decisions, view.head.outcomes)
        last = self._looks.get(name)
        same = last and (last.version, last.settled) == (compiled.version, settled)
        if last and same and not condition and (last.traffic == traffic or started < last.again_at):
            return False
        seen, found = self._store.analyse(name, lambda each: (each.experiment, results(each)))
        if len(self._looks) >= _REMEMBERED:
            self._looks.clear()
        rest = _REST * (monotonic() - started) if guarded else _SECOND_LOOK
        self._looks[name] = _Look(compiled.version, settled, traffic, started + rest)

        def edit(old: Experiment, head: Head) -> Experiment:
            if not old.history[-1] == seen.history[-1] == compiled.state.history[-1]:
                return old  # it has changed, so it is due again already
            return supervision.supervised(old, found, condition, moment(head.now), self._notify)

        return edit(seen, view.head) is not seen and bool(
            self._store.experiments.change(name, edit)
        )

    def _hand_over(self, view: View) -> float:
        """Notices are stored with the change that they report, so that no crash can lose one."""
        notices = view.compiled.state.notices
        webhooks.enqueue(self._store.index, notices)
        self._store.experiments.change(
            view.compiled.name, lambda old, _: supervision.without_notices(old, notices)
        )
        return 0
