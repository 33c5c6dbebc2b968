"""Turns a call into a command for lua/serve.lua: the rules that need no stored data are here."""

from random import random

import msgspec
from msgspec import UNSET, Struct
from msgspec.structs import replace

from upperhand.model.calls import MAX_RANK, Call, Rank, Reason, Reward, Select
from upperhand.model.errors import Problem, problem, quoted
from upperhand.store.compiled import Compiled


class Command(Struct, omit_defaults=True, gc=False):
    """Arms and segments go by id, but for `eligible`. A field at its default is nil in Lua."""

    step: str = "select"
    eligible: list[int] | None = None  # seats; None for all enabled arms
    eligible_set: int = 0  # the id of that set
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
    reward: float | None = None
    age: int = 0  # of a reward by user, in milliseconds
    problem: Problem | None = None  # the answer, if the script replies "refused"


def command_for(compiled: Compiled, call: Call, browser: bool) -> Command:
    if browser and (forbidden := _forbidden_to_browsers(compiled, call)):
        return _refusal("forbidden", forbidden)
    if isinstance(call, Reward):
        command = _reward(compiled, call)
    else:
        command = _select(compiled, call) if isinstance(call, Select) else _rank(compiled, call)
    if call.request_id is not None:
        kind = "\n"
        if isinstance(call, Reward):  # it may share its id with a select, and ages between tries
            kind, call = "\r", replace(call, age_seconds=0.0)
        command.request = compiled.digest(f"{kind}{call.request_id}".encode())
        command.body = compiled.digest(msgspec.json.encode(call))[:6]
    return command


def stand_ins(compiled: Compiled, eligible: list[int] | None, count: int = 1) -> list[int]:
    """The arms shown when no policy decides: the pin, else the control, then declared order."""
    seats = eligible or compiled.candidates
    preferred = (compiled.pinned_seat, compiled.control_seat)
    first = next((seat for seat in preferred if seat in seats), seats[0])
    shown = [first, *(seat for seat in seats[:count] if seat != first)][:count]
    return [compiled.arm_in(seat) for seat in shown]


def _select(compiled: Compiled, call: Select) -> Command:
    if isinstance(call.preview, str):
        if call.preview not in compiled.listed:
            detail = f"`preview` is {quoted(call.preview)}; it must be true or one of the arms."
            return _refusal("unknown_arm", detail)
        return Command("show", reason="preview", arms=[compiled.listed[call.preview]])
    command = _targeted(compiled, call)
    if command.problem:
        return command
    if call.user_id is not None:
        command.user = str(call.user_id)
        command.digest = compiled.digest(command.user.encode())
    if share := compiled.definition.holdout:
        draw = int.from_bytes(command.digest) / 2**72 if command.digest else random()
        command.held = draw < share
    if reason := compiled.halted:
        command.step, command.reason = "show", reason
        if call.preview:  # nobody saw this, so it diverts nobody
            command.digest = None
    elif call.preview:
        command.step = "preview"
    elif command.held:
        command.reason = "holdout"
        if compiled.control_seat in (command.eligible or compiled.candidates):
            command.control = compiled.arm_in(compiled.control_seat)
    else:
        return command
    command.arms = stand_ins(compiled, command.eligible)
    return command


def _rank(compiled: Compiled, call: Rank) -> Command:
    command = _targeted(compiled, call)
    if command.problem:
        return command
    command.step = "rank"
    command.count = min(call.count, len(command.eligible or compiled.candidates))
    if command.count > MAX_RANK:
        return _refusal("invalid_request", f"`count` may rank {MAX_RANK} arms. Ask for fewer.")
    if reason := compiled.halted:
        command.step, command.reason = "show", reason
        command.arms = stand_ins(compiled, command.eligible, command.count)
    return command


def _targeted(compiled: Compiled, call: Select | Rank) -> Command:
    """A command with the call's segment and eligible arms."""
    command = Command()
    if call.segment is not None:
        command.segment = compiled.segments.get(str(call.segment), 0)
    if call.eligible is not None:
        named = set(call.eligible)
        seats = {name: seat for name, seat in compiled.enabled.items() if name in named}
        if not seats:
            detail = "`eligible` names no enabled arm of this experiment. List at least one."
            return _refusal("no_arm_available", detail)
        if len(seats) < len(compiled.enabled):
            command.eligible, command.eligible_set = [*seats.values()], compiled.set_id(seats)
    return command


def _reward(compiled: Compiled, call: Reward) -> Command:
    command, settings, value = Command("reward"), compiled.definition.reward, call.reward
    if value is UNSET or isinstance(value, bool):
        if (settings.min, settings.max) != (0, 1):
            detail = f"`reward` must be a number from {settings.min} to {settings.max}."
            return _refusal("invalid_request", detail)
        value = float(value is not False)
    command.reward = value
    if not settings.min <= value <= settings.max:
        command.problem = problem(
            "reward_out_of_range",
            f"`reward` is {value:g}; it must be from {settings.min} to {settings.max}. "
            "Clamp it, or widen the experiment's `reward` range.",
        )
    if isinstance(call.decision_id, str):
        command.number, command.arm, command.nonce = compiled.read_id(call.decision_id)
    else:
        command.digest = compiled.digest(str(call.user_id).encode())
        command.age = int(call.age_seconds * 1000)
    return command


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
