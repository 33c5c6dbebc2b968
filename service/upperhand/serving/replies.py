"""Turns the replies of lua/serve.lua into answers, and answers when there is no reply."""

from typing import get_args

from upperhand.model.calls import Answer, Call, Decision, Rank, Ranking, Reason, Receipt, Reward
from upperhand.model.errors import Problem, problem
from upperhand.serving.command import Command, Sender
from upperhand.serving.commands import command_for, stand_ins
from upperhand.store import layout
from upperhand.store.compiled import Compiled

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
        "unknown_decision", "`user_id` has no decision here. Select with that `user_id` first."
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


def answer(compiled: Compiled, call: Call, command: Command, reply: bytes) -> Answer:
    word, _, tickets = reply.partition(b":")
    if not tickets:
        return command.problem if word == b"refused" and command.problem else _OUTCOMES[word]
    if isinstance(call, Rank):
        return _ranking(
            [_decision(compiled, _REASONS[word], *t) for t in _TICKET.iter_unpack(tickets)]
        )
    return _decision(compiled, _REASONS[word], *_TICKET.unpack(tickets))


def fallback(compiled: Compiled | None, call: Call, browser: bool, cause: Problem) -> Answer:
    """The safest arm that this worker knows of, or else `cause`."""
    if compiled is None or isinstance(call, Reward) or cause.status != 503:
        return cause
    command = command_for(compiled, call, Sender(browser, {}))
    if command.problem:
        return command.problem
    arms = stand_ins(compiled, command.eligible, command.count or 1)
    decisions = [_decision(compiled, "fallback", arm, 0, b"") for arm in arms]
    return _ranking(decisions) if isinstance(call, Rank) else decisions[0]


def _decision(compiled: Compiled, reason: Reason, arm: int, number: int, nonce: bytes) -> Decision:
    name, payload = compiled.arms[arm]
    decision_id = compiled.decision_id(arm, number, nonce) if number else None
    return Decision(compiled.name, name, payload, decision_id, reason)


def _ranking(decisions: list[Decision]) -> Ranking:
    for position, decision in enumerate(decisions, 1):
        decision.position = position
    return Ranking(decisions)
