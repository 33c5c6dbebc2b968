"""Turns a call into a command for lua/serve.lua: the rules that need no stored data are here."""

from random import random

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from upperhand.model.calls import MAX_RANK, Call, Rank, Reward, Select
from upperhand.model.errors import quoted
from upperhand.model.ids import PLACEHOLDERS
from upperhand.serving.command import Command, Sender, identify, refusal
from upperhand.serving.outcomes import reward_command
from upperhand.store.compiled import Compiled


def command_for(compiled: Compiled, call: Call, sender: Sender) -> Command:
    if sender.browser and (forbidden := _forbidden_to_browsers(compiled, call)):
        return refusal("forbidden", forbidden)
    if isinstance(call, Reward):
        command = reward_command(compiled, call, sender)
    elif isinstance(call, Select):
        command = _select(compiled, call, sender)
    else:
        command = _rank(compiled, call)
    if call.request_id is not None and call.request_id not in PLACEHOLDERS:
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


def _select(compiled: Compiled, call: Select, sender: Sender) -> Command:
    if isinstance(call.preview, str):
        if call.preview not in compiled.listed:
            detail = f"`preview` is {quoted(call.preview)}; it must be true or one of the arms."
            return refusal("unknown_arm", detail)
        return Command("show", reason="preview", arms=[compiled.listed[call.preview]])
    command = _targeted(compiled, call)
    if command.problem:
        return command
    if call.user_id is not None and call.user_id not in PLACEHOLDERS:
        command.user = user = str(call.user_id)
        person = sender.people.get(user)
        identify(command, compiled, user, person.ids if person else None)
    elif share := compiled.definition.holdout:
        command.held = random() < share
    if reason := compiled.halted or ("deferred" if call.defer and not command.user else None):
        command.step, command.reason = "show", reason
        if call.preview or call.defer:  # nobody saw this, so it diverts nobody
            command.digest = None
    elif call.preview:
        command.step = "preview"
    elif command.held:
        command.step, command.reason = "defer" if call.defer else "select", "holdout"
        if compiled.control_seat in (command.eligible or compiled.candidates):
            command.control = compiled.arm_in(compiled.control_seat)
    elif call.defer:
        command.step = "defer"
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
        return refusal("invalid_request", f"`count` may rank {MAX_RANK} arms. Ask for fewer.")
    if reason := compiled.halted:
        command.step, command.reason = "show", reason
        command.arms = stand_ins(compiled, command.eligible, command.count)
    return command


def _targeted(compiled: Compiled, call: Select | Rank) -> Command:
    """A command with the call's segment and eligible arms."""
    command = Command()
    if call.segment is not None:
        segment = call.segment
        spelled = segment if isinstance(segment, str) else msgspec.json.encode(segment).decode()
        command.segment = compiled.segments.get(spelled, 0)
    if call.eligible is not None:
        named = set(call.eligible)
        seats = {name: seat for name, seat in compiled.enabled.items() if name in named}
        if not seats:
            detail = "`eligible` names no enabled arm of this experiment. List at least one."
            return refusal("no_arm_available", detail)
        if len(seats) < len(compiled.enabled):
            command.eligible, command.eligible_set = [*seats.values()], compiled.set_id(seats)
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
