"""Turns a call into an order for scripts/traffic.lua, which holds whatever needs the counts."""

import zlib
from random import random

import msgspec
from msgspec import UNSET, Struct
from msgspec.structs import replace

from upperhand.model.calls import MAX_RANK, Call, Rank, Reason, Reward, Select
from upperhand.model.errors import Problem, problem, quoted
from upperhand.store.compiled import Compiled


class Command(Struct, omit_defaults=True, gc=False):
    """Arms and segments go by id. A field at its default is nil in Lua."""

    step: str = "select"
    eligible: list[int] | None = None  # None for all enabled arms
    audience: int = 0  # names that set in the counts
    segment: int = 0
    user: str | None = None
    digest: bytes | None = None  # of the user
    held: bool = False  # in the holdout
    control: int = 0  # for a held user, if it can be shown
    reason: Reason | None = None  # with `arms`: the answer, where nothing is to be decided
    arms: list[int] | None = None
    count: int = 0
    request: bytes | None = None  # digests of the request id and of the whole call
    body: bytes | None = None
    number: int | None = None  # with `arm` and `nonce`: what a decision id held
    arm: int = 0
    nonce: int | None = None
    reward: float | None = None  # None if out of range
    age: int = 0  # of a reward by user, in milliseconds
    problem: Problem | None = None  # the answer, once the version is known to be the latest


def command_for(compiled: Compiled, call: Call, browser: bool) -> Command:
    if browser and (forbidden := _forbidden_to_browsers(compiled, call)):
        return _refusal("forbidden", forbidden)
    if isinstance(call, Reward):
        order = _reward(compiled, call)
    else:
        order = _select(compiled, call) if isinstance(call, Select) else _rank(compiled, call)
    if call.request_id is not None:
        kind = "\n"
        if isinstance(call, Reward):  # it may share its id with a select, and ages between tries
            kind, call = "\r", replace(call, age_seconds=0.0)
        order.request = compiled.digest(f"{kind}{call.request_id}".encode())
        order.body = compiled.digest(msgspec.json.encode(call))[:6]
    return order


def stand_ins(compiled: Compiled, eligible: list[int] | None, count: int = 1) -> list[int]:
    """What is shown when no policy decides: the pin, else the control, then declared order."""
    arms = eligible or compiled.plan.arms
    first = next((arm for arm in (compiled.pinned, compiled.control) if arm in arms), arms[0])
    return [first, *(arm for arm in arms[:count] if arm != first)][:count]


def _select(compiled: Compiled, call: Select) -> Command:
    if isinstance(call.preview, str):
        if call.preview not in compiled.listed:
            detail = f"`preview` is {quoted(call.preview)}; it must be true or one of the arms."
            return _refusal("unknown_arm", detail)
        return Command("show", reason="preview", arms=[compiled.listed[call.preview]])
    order = _aimed(compiled, call)
    if order.problem:
        return order
    if call.user_id is not None:
        order.user = str(call.user_id)
        order.digest = compiled.digest(order.user.encode())
    if share := compiled.definition.holdout:
        order.held = (int.from_bytes(order.digest) / 2**72 if order.digest else random()) < share
    if reason := compiled.halted:
        order.step, order.reason = "show", reason
        if call.preview:  # nobody saw this, so it diverts nobody
            order.digest = None
    elif call.preview:
        order.step = "preview"
    elif order.held:
        order.reason = "holdout"
        order.control = (
            compiled.control if compiled.control in (order.eligible or compiled.plan.arms) else 0
        )
    else:
        return order
    order.arms = stand_ins(compiled, order.eligible)
    return order


def _rank(compiled: Compiled, call: Rank) -> Command:
    order = _aimed(compiled, call)
    if order.problem:
        return order
    order.step, order.count = "rank", min(call.count, len(order.eligible or compiled.plan.arms))
    if order.count > MAX_RANK:
        return _refusal("invalid_request", f"`count` may rank {MAX_RANK} arms. Ask for fewer.")
    if reason := compiled.halted:
        order.step, order.reason = "show", reason
        order.arms = stand_ins(compiled, order.eligible, order.count)
    return order


def _aimed(compiled: Compiled, call: Select | Rank) -> Command:
    """An order with the call's segment and eligible arms."""
    order = Command()
    if call.segment is not None:
        order.segment = compiled.segments.get(str(call.segment), 0)
    if call.eligible is not None:
        names = set(call.eligible)
        arms = [arm for name, arm in compiled.enabled.items() if name in names]
        if not arms:
            detail = "`eligible` names no enabled arm of this experiment. List at least one."
            return _refusal("no_arm_available", detail)
        if len(arms) < len(compiled.enabled):
            order.eligible = arms
            order.audience = 2 + zlib.crc32(msgspec.json.encode(arms)) % (2**24 - 2)
    return order


def _reward(compiled: Compiled, call: Reward) -> Command:
    order, settings, value = Command("reward"), compiled.definition.reward, call.reward
    if value is UNSET or isinstance(value, bool):
        if (settings.min, settings.max) != (0, 1):
            detail = f"`reward` must be a number from {settings.min} to {settings.max}."
            return _refusal("invalid_request", detail)
        value = float(value is not False)
    if settings.min <= value <= settings.max:
        order.reward = value
    else:
        order.problem = problem(
            "reward_out_of_range",
            f"`reward` is {value:g}; it must be from {settings.min} to {settings.max}. "
            "Clamp it, or widen the experiment's `reward` range.",
        )
    if isinstance(call.decision_id, str):
        order.number, order.arm, order.nonce = compiled.read_id(call.decision_id)
    else:
        order.digest = compiled.digest(str(call.user_id).encode())
        order.age = int(call.age_seconds * 1000)
    return order


def _forbidden_to_browsers(compiled: Compiled, call: Call) -> str | None:
    if not compiled.definition.browser:
        return 'The browser key needs `"browser": true` in the experiment\'s definition.'
    if isinstance(call, Reward) and call.decision_id is UNSET:
        return "The browser key rewards only by `decision_id`."
    preview = call.preview if isinstance(call, Select) else None
    if isinstance(preview, str) and preview not in compiled.enabled:
        return "The browser key can `preview` only enabled arms."
    return None


def _refusal(code: str, detail: str) -> Command:
    return Command("refuse", problem=problem(code, detail))
