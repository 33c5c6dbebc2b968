"""The client, and its calls that ask which arms to show."""

from collections.abc import Iterable, Mapping
from typing import Any

from upperhand.client.admin import Administration
from upperhand.client.base import SLOW_SECONDS
from upperhand.client.bodies import Decision, Id, given, in_parts, new_id
from upperhand.client.errors import UpperhandError, log_problem
from upperhand.client.reporting import Reporting
from upperhand.model.calls import Answers, Segment
from upperhand.model.errors import Problem

_RANKINGS_AT_ONCE = 100  # which fit one request even with long lists to exclude


_Ranking = Answers[Decision]


class Client(Reporting, Administration):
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
        arms = _listed(eligible)
        fields = given(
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
            log_problem(f"Showing the default of {experiment!r}", error.problem)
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
        arms = _listed(eligible)
        fields = given(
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
            log_problem(f"Showing the default of {experiment!r}", error.problem)
        allowed = None if arms is None else set(arms)
        unseen = (arm for arm in _listed(default) or () if arm not in (excluded or ()))
        shown = [arm for arm in unseen if allowed is None or arm in allowed][:count]
        payloads = default_payloads or {}
        return [
            Decision(experiment, arm, payloads.get(arm), None, "fallback", at)
            for at, arm in enumerate(shown, 1)
        ]

    def select_batch(
        self, requests: Iterable[Mapping[str, Any]], *, timeout: float = SLOW_SECONDS
    ) -> list[Decision | Problem]:
        """A decision or a problem for each `/select` body, in order. An outage raises."""
        link, parts = self._link, in_parts([*map(_repeatable, requests)])
        return [x for part in parts for x in link.batch("/select/batch", part, Decision, timeout)]

    def rank_batch(
        self, requests: Iterable[Mapping[str, Any]], *, timeout: float = SLOW_SECONDS
    ) -> list[list[Decision] | Problem]:
        """A ranking or a problem for each `/rank` body, in order. An outage raises."""
        link, parts = self._link, in_parts([*map(_repeatable, requests)], _RANKINGS_AT_ONCE)
        answers = (x for part in parts for x in link.batch("/rank/batch", part, _Ranking, timeout))
        return [each if isinstance(each, Problem) else each.results for each in answers]


def _listed(names: Iterable[str] | None) -> list[str] | None:
    """One name alone would otherwise be taken for its letters."""
    return None if names is None else [names] if isinstance(names, str) else list(names)


def _repeatable(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """A select or rank that counts once, however often it is sent."""
    if fields.get("request_id") is not None or fields.get("preview"):
        return fields
    return {**fields, "request_id": new_id()}  # a user id is not enough: it may not be sticky
