"""Turns a reward into a command: the rules that need no stored data."""

from msgspec import UNSET

from upperhand.model.calls import MAX_VALUE, Reward, Tracked
from upperhand.model.definition import Metric, RewardSettings
from upperhand.model.errors import problem, quoted
from upperhand.serving.command import Command, Range, RewardCommand, Sender, identify, refusal
from upperhand.store.compiled import Compiled


def reward_command(compiled: Compiled, call: Reward, sender: Sender) -> Command:
    command = RewardCommand()
    command.age, command.tracked = int(call.age_seconds * 1000), type(call) is Tracked
    settings: RewardSettings | Metric = compiled.definition.reward
    if call.event is not None and call.event != settings.event:
        if call.event not in compiled.metrics:
            return _unknown_event(compiled, call.event)
        command.metric, settings = compiled.metrics[call.event]
        command.range = Range(settings.min, settings.max, settings.unrewarded)

    value = call.reward
    if value is UNSET or isinstance(value, bool):
        # An amount has no obvious value, but a metric may be a plain count.
        if (settings.min, settings.max) != (0, 1) and not command.metric:
            detail = f"`reward` must be a number from {settings.min} to {settings.max}."
            if not command.tracked:
                return refusal("invalid_request", detail)
            # /track names only the experiments in which the user has a decision.
            command.problem, value = problem("invalid_request", detail), settings.unrewarded
        else:
            value = float(value is not False)
    command.value = value
    if call.event_id is not None:
        command.event = int.from_bytes(compiled.digest(f"\t{call.event_id}".encode())[:6]) or 1
    if not settings.min <= value <= settings.max and not _may_be_capped(command, settings, value):
        command.problem = problem(
            "reward_out_of_range",
            f"`reward` is {value:g}; it must be from {settings.min} to {settings.max}. "
            "Clamp it, or widen the experiment's `reward` range.",
        )

    if isinstance(call.decision_id, str):
        command.number, command.arm, command.nonce = compiled.read_id(call.decision_id)
    else:
        user = str(call.user_id)
        person = sender.people.get(user)
        identify(command, compiled, user, person.ids_at(user, call.age_seconds) if person else None)
        if call.arm is not None and compiled.definition.catalog:
            command.item = call.arm
        elif call.arm is not None:
            command.arm = compiled.listed.get(call.arm) or _left_out(compiled, call.arm)
            if not command.arm:
                return refusal("unknown_arm", f"`arm` is {quoted(call.arm)}, which is not an arm.")
    return command


def _left_out(compiled: Compiled, name: str) -> int:
    return next((arm for arm, (known, _) in compiled.arms.items() if known == name), 0)


def _may_be_capped(command: Command, settings: RewardSettings | Metric, value: float) -> bool:
    """An event is only part of a total, and /track cannot know each experiment's range."""
    return abs(value) <= MAX_VALUE and bool(
        command.event or (command.tracked and value > settings.max)
    )


def _unknown_event(compiled: Compiled, event: str) -> Command:
    known = ", ".join(map(quoted, compiled.definition.events))
    mend = f"Use one of {known}" if known else "Name it in `reward.event` or `metrics`"
    detail = f"`event` is {quoted(event)}, which this experiment does not name. {mend}."
    return refusal("invalid_request", detail)
