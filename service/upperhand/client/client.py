"""The calls that pages make."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from time import monotonic
from typing import Any, Literal, Self, SupportsFloat, TypeVar
from uuid import UUID

from msgspec import UNSET, UnsetType

from upperhand.client.admin import SLOW_SECONDS, Administration
from upperhand.client.errors import Unavailable, UpperhandError, report
from upperhand.client.link import encode, invalid
from upperhand.client.outbox import ALIAS, EXIT_SECONDS, REWARD, TRACK, Report
from upperhand.model import calls
from upperhand.model.calls import MAX_BATCH, Answers, Credits, Receipt, Segment
from upperhand.model.errors import Problem
from upperhand.model.users import Linked

T = TypeVar("T")
Id = str | int | UUID
Unsent = Literal["queued", "refused"]
Result = Literal["counted", "duplicate", "ignored"] | Unsent

_RANKINGS_AT_ONCE = 100  # which fit one request even with long lists to exclude
_REPORT_BYTES = 3000  # so that a full batch is never too large


class Decision(calls.Decision):
    """The arm to show, with its payload as a plain Python value."""

    payload: Any
    position: int | None = None  # type: ignore[assignment]  # from 1, in a ranking


_Ranking = Answers[Decision]


class Client(Administration):
    """Make one and share it: it is safe across threads and forks."""

    def select(
        self,
        experiment: str,
        user_id: Id | None = None,
        *,
        default: str | None = None,
        default_payload: Any = None,
        eligible: Iterable[str] | None = None,
        segment: Segment = None,
        context: Mapping[str, Any] | None = None,
        exclude: Iterable[str] | None = None,
        filter: Mapping[str, Any] | None = None,
        preview: bool | str | None = None,
        defer: bool = False,
        request_id: Id | None = None,
        timeout: float | None = None,
    ) -> Decision:
        """The arm to show. With `default`, any failure is logged and gives that arm instead."""
        arms = None if eligible is None else list(eligible)
        fields = _given(
            experiment=experiment,
            user_id=user_id,
            eligible=arms,
            segment=segment,
            context=context,
            exclude=(excluded := _listed(exclude)),
            filter=filter,
            preview=preview,
            defer=defer or None,
            request_id=request_id,
        )
        try:
            return self._link.call("/select", _repeatable(fields), Decision, self._limit(timeout))
        except UpperhandError as error:
            if default is None:
                raise
            report(f"Showing the default of {experiment!r}", error.problem)
        allowed = [arm for arm in arms or () if arm not in (excluded or ())]
        if allowed and default not in allowed:
            return Decision(experiment, allowed[0], None, None, "fallback")
        return Decision(experiment, default, default_payload, None, "fallback")

    def rank(
        self,
        experiment: str,
        count: int,
        *,
        user_id: Id | None = None,
        default: Iterable[str] | None = None,
        default_payloads: Mapping[str, Any] | None = None,
        eligible: Iterable[str] | None = None,
        segment: Segment = None,
        context: Mapping[str, Any] | None = None,
        exclude: Iterable[str] | None = None,
        filter: Mapping[str, Any] | None = None,
        preview: bool = False,
        request_id: Id | None = None,
        timeout: float | None = None,
    ) -> list[Decision]:
        """Up to `count` arms, best first. With `default`, any failure gives those arms instead."""
        arms = None if eligible is None else list(eligible)
        fields = _given(
            experiment=experiment,
            count=count,
            eligible=arms,
            segment=segment,
            context=context,
            exclude=(excluded := _listed(exclude)),
            filter=filter,
            user_id=user_id,
            preview=preview or None,
            request_id=request_id,
        )
        try:
            seconds = self._limit(timeout)
            return self._link.call("/rank", _repeatable(fields), _Ranking, seconds).results
        except UpperhandError as error:
            if default is None:
                raise
            report(f"Showing the default of {experiment!r}", error.problem)
        allowed = None if arms is None else set(arms)
        unseen = (arm for arm in default if arm not in (excluded or ()))
        shown = [arm for arm in unseen if allowed is None or arm in allowed][:count]
        payloads = default_payloads or {}
        return [
            Decision(experiment, arm, payloads.get(arm), None, "fallback", at)
            for at, arm in enumerate(shown, 1)
        ]

    def reward(
        self,
        decision: Decision | str | UnsetType | None = UNSET,
        reward: SupportsFloat | UnsetType = UNSET,
        *,
        experiment: str | None = None,
        user_id: Id | None = None,
        arm: str | None = None,
        event: str | None = None,
        event_id: Id | None = None,
        age_seconds: float | None = None,
        background: bool = False,
        timeout: float | None = None,
    ) -> Result:
        """Report the outcome of a decision, or of a user's latest one in `experiment`.

        Each distinct `event_id` adds to the decision's total, and `event` names a metric.
        By user, `arm` names the slot of a ranking.
        A reward that cannot be sent now is queued, as is any with `background`. A refused one is
        logged. Neither raises.
        """
        if isinstance(decision, str) and user_id is not None and experiment is None:
            experiment = decision  # written as a select is
            decision = UNSET
        if (decision is UNSET) == (experiment is None):
            raise TypeError("Give a decision, or `experiment` and `user_id`.")
        target = decision.decision_id if isinstance(decision, Decision) else decision
        if (target if experiment is None else user_id) is None:
            return "ignored"
        fields = {"experiment": experiment, "user_id": user_id}
        fields = fields if target is UNSET else {"decision_id": target}
        fields |= _given(arm=arm, event=event, event_id=event_id, age_seconds=age_seconds)
        outcome = _reward(fields if reward is UNSET else {**fields, "reward": reward})
        receipt = self._report(outcome, Receipt, background, timeout)
        return receipt if isinstance(receipt, str) else receipt.result

    def track(
        self,
        user_id: Id,
        event: str,
        value: SupportsFloat | None = None,
        *,
        event_id: Id | None = None,
        age_seconds: float | None = None,
        background: bool = False,
        timeout: float | None = None,
    ) -> dict[str, str] | Unsent:
        """Report a user's outcome to every experiment that names `event`, as `reward` would.

        It gives the result in each experiment where the user holds an open decision.
        """
        fields = _given(value=value, event_id=event_id, age_seconds=age_seconds)
        outcome = _tracked({"user_id": user_id, "event": event, **fields})
        credits = self._report(outcome, Credits, background, timeout)
        return credits if isinstance(credits, str) else credits.results

    def alias(
        self, user_id: Id, alias: Id, *, background: bool = False, timeout: float | None = None
    ) -> Literal["linked", "duplicate"] | Unsent:
        """Say that `alias`, a guest's id, is the same person as `user_id`. It never raises."""
        link = Report(ALIAS, {"user_id": user_id, "alias": alias}, monotonic())
        linked = self._report(link, Linked, background, timeout)
        return linked if isinstance(linked, str) else linked.result

    def select_batch(
        self, requests: Iterable[Mapping[str, Any]], *, timeout: float = SLOW_SECONDS
    ) -> list[Decision | Problem]:
        """A decision or a problem for each `/select` body, in order. An outage raises."""
        link, parts = self._link, _in_parts([*map(_repeatable, requests)])
        return [x for part in parts for x in link.batch("/select/batch", part, Decision, timeout)]

    def rank_batch(
        self, requests: Iterable[Mapping[str, Any]], *, timeout: float = SLOW_SECONDS
    ) -> list[list[Decision] | Problem]:
        """A ranking or a problem for each `/rank` body, in order. An outage raises."""
        link, parts = self._link, _in_parts([*map(_repeatable, requests)], _RANKINGS_AT_ONCE)
        answers = (x for part in parts for x in link.batch("/rank/batch", part, _Ranking, timeout))
        return [each if isinstance(each, Problem) else each.results for each in answers]

    def reward_batch(
        self, requests: Iterable[Mapping[str, Any]], *, timeout: float = SLOW_SECONDS
    ) -> list[str | Problem]:
        """A result or a problem for each `/reward` body, in order. An outage raises."""
        parts = _in_parts([*map(_reward, requests)])
        answers = [each for part in parts for each in self._link.report(part, Receipt, timeout)]
        return [each if isinstance(each, Problem) else each.result for each in answers]

    def track_batch(
        self, requests: Iterable[Mapping[str, Any]], *, timeout: float = SLOW_SECONDS
    ) -> list[dict[str, str] | Problem]:
        """The results or a problem for each `/track` body, in order. An outage raises."""
        parts = _in_parts([*map(_tracked, requests)])
        answers = [each for part in parts for each in self._link.report(part, Credits, timeout)]
        return [each if isinstance(each, Problem) else each.results for each in answers]

    @property
    def pending_rewards(self) -> int:
        """How many queued rewards, outcomes and aliases the service has not answered yet."""
        return self._link.outbox.pending

    def flush(self, timeout: float = EXIT_SECONDS) -> bool:
        """Wait for queued rewards to be sent. False if some are still waiting."""
        return self._link.outbox.flush(timeout)

    def close(self, timeout: float = EXIT_SECONDS) -> None:
        """Flush, give up on what is left, and hang up. Python's exit does this too."""
        self._link.outbox.close(timeout)
        self._link.breaker.close()
        self._link.transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _report(
        self, sent: Report, kind: type[T], background: bool, timeout: float | None
    ) -> T | Unsent:
        link, by_user = self._link, "user_id" in sent.fields
        try:
            if len(encode(sent.fields)) > _REPORT_BYTES:
                raise invalid("An id or event name is too long to be one.")
            # Until a queued alias has arrived, the service may not know who this user is.
            if not background and not (by_user and link.outbox.holds_aliases):
                return link.call(sent.path, sent.as_of_now(), kind, self._limit(timeout))
        except Unavailable as error:
            report("Holding rewards to send later", error.problem)
        except UpperhandError as error:
            report(sent.refused, error.problem, by_user=by_user)
            return "refused"
        return "queued" if link.outbox.add(sent) else "refused"

    def _limit(self, timeout: float | None) -> float:
        return self.timeout if timeout is None else timeout


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _listed(names: Iterable[str] | None) -> list[str] | None:
    """One name alone would otherwise be taken for its letters."""
    return None if names is None else [names] if isinstance(names, str) else list(names)


def _repeatable(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """A select or rank that counts once, however often it is sent."""
    if fields.get("request_id") is not None or fields.get("preview"):
        return fields
    return {**fields, "request_id": _new_id()}  # a user id is not enough: it may not be sticky


def _reward(given: Mapping[str, Any]) -> Report:
    fields = _plain_numbers(dict(given))
    if "decision_id" not in fields:
        fields.setdefault("request_id", _new_id())
    return Report(REWARD, fields, monotonic())


def _tracked(given: Mapping[str, Any]) -> Report:
    return Report(TRACK, _plain_numbers(dict(given)), monotonic())


def _plain_numbers(fields: dict[str, Any]) -> dict[str, Any]:
    for name in ("reward", "value", "age_seconds"):
        if hasattr(fields.get(name), "dtype"):  # numpy's numbers are not Python's
            fields[name] = fields[name].item()
    return fields


def _new_id() -> str:
    return os.urandom(12).hex()


def _in_parts(items: Sequence[T], size: int = MAX_BATCH) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
