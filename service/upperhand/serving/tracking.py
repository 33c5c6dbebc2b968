"""Sends an outcome to every experiment that names its event."""

from collections.abc import Callable, Sequence

from msgspec import UNSET

from upperhand.model.calls import Answer, Credits, Receipt, Track, Tracked
from upperhand.model.errors import Problem
from upperhand.serving.dispatcher import Dispatcher
from upperhand.serving.replies import NO_DECISION_THEN
from upperhand.store.store import Store

# The user holds no open decision there, or the experiment has just been changed or deleted.
_NOT_CONCERNED = ("unknown_decision", "decision_expired", "unknown_experiment")


def track(
    store: Store,
    dispatcher: Dispatcher,
    outcomes: Sequence[Track | Problem],
    reaches: Callable[[str], bool],
) -> list[Credits | Problem]:
    """An answer for each outcome, in order. Raises `Unavailable`."""
    listeners = store.listeners.by_event()
    calls: list[Tracked] = []
    origins: list[int] = []
    for at, outcome in enumerate(outcomes):
        if isinstance(outcome, Track):
            for name in filter(reaches, listeners.get(outcome.event, ())):
                calls.append(_for_experiment(outcome, name))
                origins.append(at)
    answers = [each if isinstance(each, Problem) else Credits({}) for each in outcomes]
    for at, call, answer in zip(origins, calls, dispatcher.serve(calls), strict=True):
        credits = answers[at]
        if isinstance(answer, Problem) and answer.status >= 500:
            answers[at] = answer  # the caller sends it again, and the others say `duplicate`
        elif isinstance(credits, Credits) and (result := _result(answer)):
            credits.results[str(call.experiment)] = result
    return answers


def _for_experiment(outcome: Track, name: str) -> Tracked:
    return Tracked(
        experiment=name,
        user_id=outcome.user_id,
        event=outcome.event,
        reward=UNSET if outcome.value is None else outcome.value,
        event_id=outcome.event_id,
        age_seconds=outcome.age_seconds,
    )


def _result(answer: Answer) -> str | None:
    if isinstance(answer, Problem):
        return None if answer.code in _NOT_CONCERNED else answer.code
    assert isinstance(answer, Receipt)
    return None if answer is NO_DECISION_THEN else answer.result
