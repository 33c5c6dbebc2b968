"""Turns a call into a command for lua/serve.lua: the rules that need no stored data are here."""

from random import getrandbits, random

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from upperhand.model.calls import MAX_RANK, Call, Rank, Reason, Reward, Select
from upperhand.model.catalog_evidence import group_of
from upperhand.model.errors import quoted
from upperhand.model.filters import clauses_of, passes
from upperhand.model.ids import PLACEHOLDERS
from upperhand.serving.command import NOTHING_LEFT, Command, Sender, identify, refusal
from upperhand.serving.outcomes import reward_command
from upperhand.store.compiled import Compiled


def command_for(compiled: Compiled, call: Call, sender: Sender) -> Command:
    if sender.browser and (forbidden := _forbidden_to_browsers(compiled, call)):
        return refusal("forbidden", forbidden)
    if isinstance(call, Reward):
        command = reward_command(compiled, call, sender)
    elif compiled.definition.catalog:
        command = _recommend(compiled, call, sender)
    elif isinstance(call, Select):
        command = _select(compiled, call, sender)
    else:
        command = _rank(compiled, call, sender)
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
        _identify(command, compiled, str(call.user_id), sender)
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


def _rank(compiled: Compiled, call: Rank, sender: Sender) -> Command:
    command = _targeted(compiled, call)
    if command.problem is NOTHING_LEFT:
        return Command("show", reason=_uncounted(compiled, call) or "policy", arms=[])
    if command.problem:
        return command
    command.step = "rank"
    command.count = min(call.count, len(command.eligible or compiled.candidates))
    if command.count > MAX_RANK:
        return _too_long()
    if reason := _uncounted(compiled, call):
        command.step, command.reason = "show", reason
    elif call.user_id is not None and call.user_id not in PLACEHOLDERS:
        _identify(command, compiled, str(call.user_id), sender)
    if reason or command.held:
        command.arms = stand_ins(compiled, command.eligible, command.count)
    return command


def _recommend(compiled: Compiled, call: Select | Rank, sender: Sender) -> Command:
    """recommending.py adds the items. In the counts, the segment is the visitor's group."""
    single = isinstance(call, Select)
    command = Command("recommend", count=call.count if isinstance(call, Rank) else 1, single=single)
    if command.count > MAX_RANK:
        return _too_long()
    if isinstance(call, Select) and call.defer:
        return refusal(
            "invalid_request", "A catalog keeps no arm for a user, so it cannot `defer`."
        )
    share, command.reason = compiled.definition.holdout, _uncounted(compiled, call)
    if call.user_id is not None and call.user_id not in PLACEHOLDERS:
        _identify(command, compiled, str(call.user_id), sender)
    elif share:
        command.held = random() < share
    command.segment = group_of(share, command.digest[-1] if command.digest else getrandbits(8))
    return command


def _too_long() -> Command:
    return refusal("invalid_request", f"`count` may rank {MAX_RANK} arms. Ask for fewer.")


def _uncounted(compiled: Compiled, call: Select | Rank) -> Reason | None:
    if isinstance(call.preview, str):
        return "preview"
    return compiled.halted or ("preview" if call.preview else None)


def _identify(command: Command, compiled: Compiled, user: str, sender: Sender) -> None:
    command.user, person = user, sender.people.get(user)
    identify(command, compiled, user, person.ids if person else None)


def _targeted(compiled: Compiled, call: Select | Rank) -> Command:
    """A command with the call's segment and eligible arms."""
    command = Command()
    if call.segment is not None:
        segment = call.segment
        spelled = segment if isinstance(segment, str) else msgspec.json.encode(segment).decode()
        command.segment = compiled.segments.get(spelled, 0)
    seats = compiled.enabled
    if call.eligible is not None:
        named = set(call.eligible)
        seats = {name: seat for name, seat in seats.items() if name in named}
        if not seats:
            detail = "`eligible` names no enabled arm of this experiment. List at least one."
            return refusal("no_arm_available", detail)
    if call.exclude or call.filter:
        seats = _narrowed(compiled, seats, call)
    if not seats or compiled.all_expired:
        return Command("refuse", problem=NOTHING_LEFT)
    if len(seats) < len(compiled.enabled):
        command.eligible, command.eligible_set = [*seats.values()], compiled.set_id(seats)
    return command


def _narrowed(compiled: Compiled, seats: dict[str, int], call: Select | Rank) -> dict[str, int]:
    excluded, arms = set(call.exclude or ()), compiled.definition.listed
    clauses = {feature: set(values) for feature, values in clauses_of(call.filter).items()}
    return {
        name: seat
        for name, seat in seats.items()
        if name not in excluded and passes(arms[seat - 1].features or {}, clauses)
    }


def _forbidden_to_browsers(compiled: Compiled, call: Call) -> str | None:
    if not compiled.definition.browser:
        return 'The browser key needs `"browser": true` in the experiment\'s definition.'
    if isinstance(call, Reward) and call.decision_id is UNSET:
        return "The browser key rewards only by `decision_id`."
    preview = call.preview if isinstance(call, Select) else None
    listed = not compiled.definition.catalog
    if isinstance(preview, str) and listed and preview not in compiled.enabled:
        return "The browser key can `preview` only enabled arms."
    return None
