"""The calls that report outcomes and aliases. What cannot be sent now waits in the outbox."""

from collections.abc import Iterable, Mapping
from time import monotonic
from typing import Any, Literal, SupportsFloat, TypeVar

from msgspec import UNSET, UnsetType

from upperhand.client.base import SLOW_SECONDS, BaseClient
from upperhand.client.bodies import Decision, Id, encode, given, in_parts, new_id
from upperhand.client.errors import Unavailable, UpperhandError, invalid, log_problem
from upperhand.client.outbox import ALIAS, EXIT_SECONDS, REWARD, TRACK, Report
from upperhand.model.calls import Credits, Receipt
from upperhand.model.errors import Problem
from upperhand.model.users import Linked

T = TypeVar("T")
Unsent = Literal["queued", "refused"]
Result = Literal["counted", "duplicate", "ignored"] | Unsent

_REPORT_BYTES = 3000  # so that a full batch is never too large


class Reporting(BaseClient):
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
        fields |= given(arm=arm, event=event, event_id=event_id, age_seconds=age_seconds)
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
        fields = given(value=value, event_id=event_id, age_seconds=age_seconds)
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

    def reward_batch(
        self, requests: Iterable[Mapping[str, Any]], *, timeout: float = SLOW_SECONDS
    ) -> list[str | Problem]:
        """A result or a problem for each `/reward` body, in order. An outage raises."""
        parts = in_parts([*map(_reward, requests)])
        answers = [each for part in parts for each in self._link.report(part, Receipt, timeout)]
        return [each if isinstance(each, Problem) else each.result for each in answers]

    def track_batch(
        self, requests: Iterable[Mapping[str, Any]], *, timeout: float = SLOW_SECONDS
    ) -> list[dict[str, str] | Problem]:
        """The results or a problem for each `/track` body, in order. An outage raises."""
        parts = in_parts([*map(_tracked, requests)])
        answers = [each for part in parts for each in self._link.report(part, Credits, timeout)]
        return [each if isinstance(each, Problem) else each.results for each in answers]

    @property
    def pending_rewards(self) -> int:
        """How many queued rewards, outcomes and aliases the service has not answered yet."""
        return self._link.outbox.pending

    def flush(self, timeout: float = EXIT_SECONDS) -> bool:
        """Wait for queued rewards to be sent. False if some are still waiting."""
        return self._link.outbox.flush(timeout)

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
            log_problem("Holding rewards to send later", error.problem)
        except UpperhandError as error:
            log_problem(sent.refused, error.problem, by_user=by_user)
            return "refused"
        return "queued" if link.outbox.add(sent) else "refused"


def _reward(body: Mapping[str, Any]) -> Report:
    fields = _plain_numbers(dict(body))
    if "decision_id" not in fields:
        fields.setdefault("request_id", new_id())
    return Report(REWARD, fields, monotonic())


def _tracked(body: Mapping[str, Any]) -> Report:
    return Report(TRACK, _plain_numbers(dict(body)), monotonic())


def _plain_numbers(fields: dict[str, Any]) -> dict[str, Any]:
    for name in ("reward", "value", "age_seconds"):
        if hasattr(fields.get(name), "dtype"):  # numpy's numbers are not Python's
            fields[name] = fields[name].item()
    return fields
