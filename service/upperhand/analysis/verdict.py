"""Says in plain words where an experiment stands, and what would help."""

import numpy as np

from upperhand.analysis import confidence
from upperhand.analysis.findings import Findings
from upperhand.analysis.uncounted import Dropped
from upperhand.analysis.undecided import undecided
from upperhand.analysis.winner import Race
from upperhand.model.evidence import PULLS, REWARDS, SQUARES, Floats, Loss, Pool
from upperhand.model.results import Verdict
from upperhand.model.text import duration, plural

_LOSSES = {
    Loss.LATE: ("refused as late", "If they should count, lengthen `reward.window_seconds`."),
    Loss.OUT_OF_RANGE: (
        "refused as out of range",
        "If they are real, widen `reward.min` and `reward.max`.",
    ),
    Loss.CAPPED: (
        "capped to the range",
        "If a decision can earn that much, widen `reward.min` and `reward.max`.",
    ),
    Loss.REPEATED: (
        "dropped as repeats",
        "If they are separate outcomes, such as a second order, send each with an `event_id`.",
    ),
}
_MOVED_ON = 1 / 4  # of the busiest arm's recent traffic: a winner with less has lost favour
_SEGMENTS_NAMED = 4


def verdict(found: Findings, recent: Floats) -> Verdict:
    """`recent` is each arm's share of the latest decisions."""
    experiment, settled, so_far = found.evidence.experiment, found.settled, found.so_far
    if not len(found.runners):
        summary = "No winner: every arm that is served has tripped a guardrail."
        result = Verdict("guardrail", summary, ["Enable the control again, or add another arm."])
    elif found.dropped:
        result = _dropped(found, found.dropped)
    elif found.returning_rival:
        result = _returning(found, found.returning_rival)
    elif found.personalising_pays:
        best = found.named(so_far.leader)
        summary = f"Personalising earns more than {best}, the best single arm."
        result = Verdict("personalised", summary, ["Keep it running: a pin would lose reward."])
    elif settled.segments_differ:
        result = _segments_differ(found)
    elif settled.won:
        result = _won(found, recent)
    elif not found.evidence.totals[Pool.POLICY, :, PULLS].any():
        advice = "Call /select for each visitor, and /reward when one converts."
        if experiment.definition.holdout == 1:
            advice = "`holdout` is 1, so every user gets the control. Lower it."
        result = Verdict("no_data", "No decisions to compare yet.", [advice])
    elif so_far.won or so_far.segments_differ:
        result = _provisional(found)
    elif len(found.runners) == 1 and any(each.tripped.any() for each in found.metrics):
        summary = f"No winner: only {found.named(so_far.leader)} is within the guardrails."
        result = Verdict("guardrail", summary, ["Keep it, or add another arm to test."])
    elif len(experiment.enabled) == 1:
        summary = f"Only {found.named(so_far.leader)} is served, so nothing can be compared."
        result = Verdict("one_arm", summary, ["Add or enable another arm."])
    else:
        result = undecided(found, recent)
    if experiment.finished and result.code in ("undecided", "starved", "not_compared"):
        result.advice = []  # it asks for more traffic, and none will come
    result.advice += _cautions(found, result)
    return result


def _won(found: Findings, recent: Floats) -> Verdict:
    race, so_far, experiment = found.settled, found.so_far, found.evidence.experiment
    name = found.named(race.leader)
    beaten = found.named(*race.rivals) if len(race.rivals) < 3 else "every other arm in the running"
    if so_far.won and so_far.leader != race.leader:
        newer = found.named(so_far.leader)
        advice = f"{newer} is ahead once open reward windows are counted. Let them close first."
    elif so_far.segments_differ:
        advice = "Segments differ once open reward windows are counted. Let them close first."
    elif experiment.definition.half_life_seconds and recent[race.leader] < recent.max() * _MOVED_ON:
        newer = found.named(1 + int(recent[1:].argmax()))
        advice = f"That is over all time. Lately the policy prefers {newer}: reset to test anew."
    elif experiment.pinned == found.comparer.names[race.leader]:
        advice = f"Everyone gets {name} now. You may build it in."
    elif found.personal_lift is not None:
        advice = "Keep it running: the policy may find visitors for whom another arm is better."
    else:
        advice = f"You may stop: pin {name}, or build it in."
    result = Verdict("winner", f"{name} wins: it earns more than {beaten}.", [advice])
    against = confidence.proof(race.contrast.mirrored, race.scale) >= race.needed
    against[[0, *found.comparer.enabled]] = False
    if len(better := np.flatnonzero(against)):
        result.advice.append(f"{found.named(*better)}, no longer served, did better still.")
    return result


def _segments_differ(found: Findings) -> Verdict:
    race = found.settled
    advice = ["Keep it running, or build each segment's winner in: one arm for all loses reward."]
    if race.won:
        advice.append(f"If everyone must get one arm, {found.named(race.leader)} earns most.")
    return Verdict("segments_differ", f"Segments differ: {_by_segment(found, race)}.", advice)


def _by_segment(found: Findings, race: Race) -> str:
    """One segment for each arm that wins anywhere."""
    names = ["visitors in no segment", *(f"“{s}”" for s in found.evidence.experiment.segments)]
    places = {arm: f"for {names[at]}" for at, arm in reversed(race.segment_winners.items())}
    if race.won:
        places.setdefault(race.leader, "overall")
    parts = [f"{found.named(arm)} is best {where}" for arm, where in sorted(places.items())]
    return ", and ".join(parts[:_SEGMENTS_NAMED])


def _provisional(found: Findings) -> Verdict:
    race, window = found.so_far, found.evidence.experiment.definition.reward.window_seconds
    summary = f"{found.named(race.leader)} is clearly ahead, but rewards can still arrive."
    advice = [
        f"Wait for the reward window ({duration(window)}) to close: an arm that converts sooner "
        "is not a better arm.",
        "If rewards never take that long, shorten `reward.window_seconds`.",
    ]
    if race.segments_differ:
        summary = f"So far {_by_segment(found, race)}, but rewards can still arrive."
        advice.insert(0, "Keep it running: segments differ, so one arm for all would lose reward.")
    return Verdict("provisional", summary, advice)


def _dropped(found: Findings, dropped: Dropped) -> Verdict:
    what, remedy = _LOSSES[dropped.cause]
    were, them = ("was", "it") if dropped.count == 1 else ("were", "them")
    return Verdict(
        "rewards_dropped",
        f"No winner: {plural(dropped.count, 'reward')} {were} {what}, and with {them} "
        f"{found.named(dropped.rival)} could be ahead.",
        [remedy, "Then reset the experiment, since what was dropped cannot be counted now."],
    )


def _returning(found: Findings, rival: int) -> Verdict:
    return Verdict(
        "returning_differ",
        "No winner: the comparison covers each user's first reward window, and after it "
        f"{found.named(rival)} earned clearly more from returning users.",
        ["Lengthen `reward.window_seconds` to cover the time that users take to convert."],
    )


def _cautions(found: Findings, result: Verdict) -> list[str]:
    evidence, notes = found.evidence, []
    for each in found.metrics:
        if len(tripped := np.flatnonzero(each.tripped)):
            arms, event = found.named(*tripped), each.metric.event
            notes.append(f"{arms} cannot win: proven worse than the control on “{event}”.")
    state, ending = evidence.experiment.state, evidence.experiment.finished
    if ending and not ending.proven and not found.settled.won:
        notes.insert(0, "It finished on its leader, unproven. Resume it to go on testing.")
    elif state != "running" and not ending and not found.settled.won:
        notes.append(f"The experiment is {state}, so it makes no new decisions. Resume it.")
    if evidence.totals[Pool.RETURNING, :, SQUARES].any() and result.code != "returning_differ":
        notes.append(
            "This covers each user's first reward window. Returning users are tallied apart."
        )
    for cause in () if found.dropped else (Loss.LATE, Loss.OUT_OF_RANGE):
        if count := evidence.lost[cause, :, REWARDS].sum():
            what, remedy = _LOSSES[cause]
            notes.append(f"Rewards {what}: {count:,.0f}. {remedy}")
    return notes
