"""From a definition to the rules that the decision step runs under."""

from msgspec import UNSET
from msgspec.structs import replace

from upperhand.model.definition import Definition, Prior
from upperhand.model.policy import Rules, Split


def rules_of(definition: Definition) -> Rules:
    reward, policy, arms = definition.reward, definition.chosen_policy, definition.listed
    waits = bool(definition.finish and definition.finish.on_winner)
    rules = Rules(
        policy=policy,
        min=reward.min,
        max=reward.max,
        default=reward.unrewarded,
        arms=len(arms),
        segments=len(definition.segments),
        floor=definition.floor,
        half_life=definition.half_life_seconds or 0.0,
        sampled=reward.sampled or UNSET,
        seeks_winner=(waits and policy.starves and not policy.personalises) or UNSET,
    )
    if isinstance(policy, Split):
        weights = [policy.weights[arm.name] for arm in arms]
        return replace(rules, policy=Split(), weights=weights)
    priors = [arm.prior or Prior(0, 0) for arm in arms]
    if not any(prior.pulls for prior in priors):
        return rules
    gains = [prior.reward_sum - rules.default * prior.pulls for prior in priors]
    return replace(rules, prior_pulls=[prior.pulls for prior in priors], prior_gains=gains)
