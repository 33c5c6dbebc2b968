"""Says why no arm is proven yet, and what would help."""

import numpy as np

from upperhand.analysis.findings import Findings
from upperhand.analysis.winner import Race
from upperhand.model.evidence import PULLS, SQUARES, Floats, Ints, Pool
from upperhand.model.results import Verdict

_MORE = "Send more traffic."
_FEW = 100  # decisions, which are too few to suggest that any setting is wrong
_FLOOR = 0.1  # the one that is advised
_STARVED = 0.08  # of an even share; `_FLOOR` keeps every arm above it
_SET_FLOOR = f"Set `floor` to {_FLOOR}, so that every arm keeps getting some traffic."
_STARVES = f"This policy earns by starving arms that look worse, which proves little. {_SET_FLOOR}"
_LIKELY = 0.9  # beside a higher `chance_best`, "they may be equal" would read as a mistake
_PROMISING = 1.5  # standard errors: from a smaller gap, a forecast would mostly be noise


def undecided(found: Findings, recent: Floats) -> Verdict:
    race, totals = found.so_far, found.evidence.totals
    definition = found.evidence.experiment.definition
    unbeaten, pulls = race.unbeaten, found.comparer.by_column(totals[Pool.POLICY])[:, PULLS]

    if unserved := [arm for arm in (race.leader, *unbeaten) if not pulls[arm]]:
        summary = f"No winner yet: no visitor has been given {found.named(*unserved)}."
        check = "Send more traffic, and check that `eligible` does not always leave an arm out."
        return Verdict("not_compared", summary, [check if pulls.sum() > _FEW else _MORE])
    if not totals[Pool.POLICY, :, SQUARES].any():
        return _nothing_earned(found)
    if len(apart := unbeaten[race.contrast.weight[unbeaten] == 0]):
        return _not_compared(found, apart, pulls.sum())

    # The best guess distrusts a lead on little traffic, so it may prefer another arm.
    leader = found.leader or race.leader
    rivals = unbeaten if leader == race.leader else np.array([race.leader])
    ours, theirs = found.named(leader), found.named(*rivals)
    even = 1 / len(found.comparer.enabled)
    starved = (recent < _STARVED * even) & (pulls < pulls[race.leader] / 2)
    if leader == race.leader and starved[rivals].all() and definition.floor < _FLOOR:
        summary = (
            f"No winner yet: {ours} leads, but too little traffic goes to {theirs} to prove it."
        )
        return Verdict("starved", summary, [_STARVES])

    if found.personal_lift is not None:
        advice = ["Keep it running, and pin nothing: each arm may be the best for some visitors."]
    elif leader == race.leader and race.contrast.z[rivals[0]] >= _PROMISING:
        shares = np.maximum(recent, definition.floor * even + 1e-9)
        advice = [_forecast(race, pulls.sum(), shares)]
    elif found.guess and found.guess.chance_best[leader] > _LIKELY:
        advice = [f"{_MORE} {ours} is likely the best, but on too little to prove it."]
    else:
        pair = found.named(leader, rivals[0])
        advice = [f"{_MORE} The gap between {pair} is not yet clear, and they may be equal."]
    if definition.floor < _FLOOR and definition.chosen_policy.starves:
        advice.append(_STARVES)
    summary = f"No winner yet: {ours} is not proven better than {theirs}."
    return Verdict("undecided", summary, advice)


def _nothing_earned(found: Findings) -> Verdict:
    summary = "No winner yet: no decision has earned anything but the default reward."
    advice = "Check that /reward is called when a visitor converts."
    if found.evidence.totals[Pool.RETURNING, :, SQUARES].any():
        summary = "No winner yet: every reward came from returning users, who are not compared."
        advice = "Lengthen `reward.window_seconds` to cover the time that users take to convert."
    return Verdict("undecided", summary, [advice])


def _not_compared(found: Findings, apart: Ints, pulls: float) -> Verdict:
    race = found.so_far
    if not race.contrast.traffic[apart].any():
        advice = "No visitor could have been given either. Let some be eligible for both."
    elif pulls <= _FEW:
        advice = _MORE
    elif found.evidence.experiment.definition.floor < _FLOOR:
        advice = f"Arms are compared only within one period, segment and position. {_SET_FLOOR}"
    else:
        advice = (
            "Arms are compared only within a period. If traffic is thin, raise `period_seconds`."
        )
    leader, others = found.named(race.leader), found.named(*apart)
    summary = f"No winner yet: {leader} has never been served beside {others}."
    return Verdict("not_compared", summary, [advice])


def _forecast(race: Race, pulls: float, shares: Floats) -> str:
    """`shares` is what each arm can expect of the traffic to come."""
    rival = race.unbeaten[0]
    z, weight = race.contrast.z[rival], race.contrast.weight[rival]
    # The boundary lies near z² = 2 · (needed + 2), and z² grows in step with the weight. The weight
    # is taken to grow no faster than it has, and at least a tenth as fast.
    pace = 1 / (1 / shares[[race.leader, rival]]).sum()
    pace = np.clip(pace, weight / pulls / 10, weight / pulls)
    # Close to the boundary the forecast would say "none", so it is at least a quarter, or a period.
    more = max(weight * max(2 * (race.needed + 2) / z**2 - 1, 0.25) / pace, 500)
    return f"If the gap holds, roughly {float(f'{more:.1g}'):,.0f} more decisions should prove it."
