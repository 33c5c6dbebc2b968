"""What a PATCH of arms, or the passing of time, makes of an experiment that lists its arms."""

from datetime import datetime

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from upperhand.model.arms import ArmChanges, ArmsChanged
from upperhand.model.changes import Usage, update
from upperhand.model.definition import MAX_ARMS, Arm, Definition
from upperhand.model.errors import Refusal
from upperhand.model.experiment import Experiment
from upperhand.model.policy import Split

_MOST_BYTES = 4 * 1024 * 1024  # of a definition, so that a PUT can always send it back


def changed(old: Experiment, changes: ArmChanges, usage: Usage, now: datetime) -> Experiment:
    """A new arm goes last, and one that is replaced keeps its place."""
    arms = {arm.name: arm for arm in old.definition.listed + changes.arms}
    for name in changes.remove:
        arms.pop(name, None)
    if not (kept := [arm for arm in arms.values() if not arm.has_expired(now)]):
        raise Refusal("no_arm_available", "That would leave no arm to serve. Put another with it.")
    if len(kept) > MAX_ARMS or len(msgspec.json.encode(kept)) > _MOST_BYTES:
        raise Refusal(
            "conflict",
            f"An experiment holds {MAX_ARMS:,} arms, of 4 MiB in all. Remove some, or create one "
            'with "catalog": true. Nothing has been changed.',
        )
    new = update(old, _with_arms(old.definition, kept), usage, now)
    if new is not old:
        new.history[-1].action = "arms"
    return new


def without_expired(definition: Definition, now: datetime) -> Definition:
    """So that a file that still lists an expired arm can be applied again and again."""
    kept = [arm for arm in definition.listed if not arm.has_expired(now)]
    if len(kept) == len(definition.arms):
        return definition
    if not kept:
        raise Refusal("no_arm_available", "Every arm's `expires_at` has passed. List another.")
    return _with_arms(definition, kept)


def count_changes(old: Definition, new: Definition) -> ArmsChanged:
    was, now = ({arm.name: arm for arm in each.listed} for each in (old, new))
    different = sum(arm != was[name] for name, arm in now.items() if name in was)
    return ArmsChanged(len(now), len(now.keys() - was), different, len(was.keys() - now))


def _with_arms(definition: Definition, arms: list[Arm]) -> Definition:
    names, policy = {arm.name for arm in arms}, definition.chosen_policy
    control = definition.control if definition.control in names else UNSET
    if isinstance(policy, Split):
        policy = Split({name: share for name, share in policy.weights.items() if name in names})
        if names == policy.weights.keys() and not any(policy.weights.values()):
            raise Refusal("no_arm_available", "That would leave only arms whose weight is 0.")
    try:
        return replace(definition, arms=[*arms], control=control, policy=policy)
    except ValueError as fault:
        raise Refusal("invalid_request", f"With these arms, {fault}.") from None
