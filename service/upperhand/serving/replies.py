"""Turns the replies of lua/serve.lua into answers, and answers when there is no reply."""

from collections.abc import Iterable, Mapping
from typing import get_args

from msgspec import Raw
from msgspec.structs import replace

from upperhand.model.calls import Answer, Call, Decision, Rank, Ranking, Reason, Receipt, Reward
from upperhand.model.errors import Problem, problem
from upperhand.serving.command import NOTHING_LEFT, Command, Sender
from upperhand.serving.commands import command_for, stand_ins
from upperhand.serving.recommending import fallback_items
from upperhand.store import layout
from upperhand.store.compiled import Compiled
from upperhand.store.experiments import moment
from upperhand.store.store import Store

IGNORED = Receipt("ignored")
NO_DECISION_THEN = Receipt("ignored")  # the outcome came before the user's decisions
UNKNOWN_DECISION = problem(
    "unknown_decision", "`decision_id` names no decision. Send it exactly as /select gave it."
)

_TICKET = layout.TICKET.struct
_REASONS: dict[bytes, Reason] = {reason.encode(): reason for reason in get_args(Reason)}
_OUTCOMES: dict[bytes, Receipt | Problem] = {
    b"counted": Receipt("counted"),
    b"duplicate": Receipt("duplicate"),
    b"ignored": IGNORED,
    b"no_decision_then": NO_DECISION_THEN,
    b"too_many_events": problem(
        "conflict", "The decision has 1,000 events already. Send sums, or use a shorter window."
    ),
    b"unknown_decision": UNKNOWN_DECISION,
    b"unknown_user": problem(
        "unknown_decision",
        "`user_id` has no decision here. Select with that `user_id` first or, "
        "for a slot of a ranking, also give `arm`.",
    ),
    b"unknown_slot": problem(
        "unknown_decision", "`arm` is not among the latest that this `user_id` was served."
    ),
    b"before_reset": problem(
        "decision_expired", "The decision was made before a reset, so it takes no reward."
    ),
    b"late": problem(
        "decision_expired",
        "The decision's reward window has closed. Raise `reward.window_seconds` to wait longer.",
    ),
    b"request_id_reused": problem(
        "request_id_reused", "`request_id` was just used with another body. Send a new one."
    ),
}


Arms = Mapping[int, tuple[str, Raw]]  # names and payloads, by id


def arms_in(replies: Iterable[bytes]) -> set[int]:
    tickets = b"".join([reply.partition(b":")[2] for reply in replies])
    return {arm for arm, _, _ in _TICKET.iter_unpack(tickets)}


def answer(compiled: Compiled, arms: Arms, call: Call, command: Command, reply: bytes) -> Answer:
    if outcome := _OUTCOMES.get(reply):
        return outcome
    if reply == b"refused" and command.problem:
        return command.problem
    decisions = decisions_in(compiled, arms, reply)
    if type(call) is Rank:
        return _ranking(decisions)
    return decisions[0] if decisions else NOTHING_LEFT


def decisions_in(compiled: Compiled, arms: Arms, reply: bytes) -> list[Decision]:
    """An item may be missing from `arms` if nothing was counted, and it has just been removed."""
    word, _, tickets = reply.partition(b":")
    name, reason, id_of = compiled.name, _REASONS[word], compiled.decision_id
    decisions = []
    for arm, number, nonce in _TICKET.iter_unpack(tickets):
        if found := arms.get(arm):
            decision_id = id_of(arm, number, nonce) if number else None
            decisions.append(Decision(name, found[0], found[1], decision_id, reason))
    return decisions


def fallback(store: Store, name: str, call: Call, browser: bool, cause: Problem) -> Answer:
    """The safest arms that this worker knows of, or else `cause`."""
    compiled = store.experiments.known.get(name)
    if compiled is None or isinstance(call, Reward) or cause.status != 503:
        return cause
    if compiled.expires_at <= (now := store.backend.now()):
        expired = [
            arm.name for arm in compiled.definition.listed if arm.has_expired(moment(now * 1000))
        ]
        call = replace(call, exclude=expired + (call.exclude or []))
    command = command_for(compiled, call, Sender(browser, {}))
    if command.problem:
        return command.problem
    if compiled.definition.catalog:
        arms = fallback_items(compiled, store.catalogs.replica(name), command, call, now)
        if not arms:  # there may be some that this worker has not heard of
            return cause
    elif command.arms == []:
        arms = []
    else:
        arms = [
            compiled.arms[arm] for arm in stand_ins(compiled, command.eligible, command.count or 1)
        ]
    decisions = [Decision(name, *arm, None, "fallback") for arm in arms]
    return _ranking(decisions) if isinstance(call, Rank) else decisions[0]


def _ranking(decisions: list[Decision]) -> Ranking:
    for position, decision in enumerate(decisions, 1):
        decision.position = position
    return Ranking(decisions)
