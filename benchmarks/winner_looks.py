"""Reads a run's results after every period, and holds them against the truth."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from upperhand.analysis import pairs
from upperhand.analysis.archive import EMPTY
from upperhand.analysis.comparer import Comparer
from upperhand.analysis.confidence import ALPHA
from upperhand.analysis.contrast import combine
from upperhand.analysis.findings import examine
from upperhand.analysis.results import results
from upperhand.analysis.scale import Scale
from upperhand.analysis.strata import SEGMENT_SHIFT


class Errors(NamedTuple):
    wrong_arm: bool
    difference: bool
    gain: bool
    lift: bool


def claims(run, look):
    """The (arm, kind of visitor) of each winner that is named. The overall one has no kind."""
    found = examine(run.evidence(look))
    named = {(arm - 1, segment - 1) for segment, arm in found.settled.segment_winners.items()}
    return named | ({(found.settled.leader - 1, None)} if found.settled.won else set())


def by_look(experiment, periods):
    """A function from an anchor, and a kind of visitor or None, to its contrast at every look.

    The contrast has looks × sides columns. It allows for nothing but chance, so its z is never less
    than the service's, and no log e-value exceeds z² / 2.
    """
    looks = len(periods.start)
    comparer = Comparer(experiment, EMPTY, periods, looks)
    groups, sides = comparer.groups, len(comparer.arms)
    apart = [replace(s, group=s.period * len(groups) + s.group) for s in comparer.strata[True]]
    nothing = np.zeros(looks * sides)
    bare = Scale(comparer.reward.reach, 1e-9, 0, 0, 1e99, nothing, nothing)

    @cache
    def comparison(anchor):
        anchors = np.full(looks * len(groups), anchor + 1)
        fields = sum(pairs.compare(each, anchors, bare.reach) for each in apart)
        fields = fields.reshape(-1, looks, len(groups), sides).cumsum(axis=1)
        return fields.swapaxes(1, 2).reshape(-1, len(groups), looks * sides)

    def contrast(anchor, kind=None):
        own = slice(None) if kind is None else groups >> SEGMENT_SHIFT == kind + 1
        return combine(comparison(anchor)[:, own], groups[own], bare)

    return contrast


def close_looks(run, arms):
    """The looks at which one of `arms`, as (arm, kind), could be named. Skipping the rest saves
    most of the study's time, and misses nothing."""
    contrasts = by_look(run.experiment, run.evidence(run.looks).periods)

    def beaten(contrast, kind):
        """Looks × arms."""
        ahead = contrast.z > np.sqrt(2 * np.log(run.world.arms / ALPHA))
        return (ahead | (contrast.traffic == 0) & (kind is not None)).reshape(run.looks, -1)[:, 1:]

    # An arm must beat the control too, and one comparison tells which ever do.
    kinds = {kind for _, kind in arms}
    hopeful = {kind: beaten(contrasts(0, kind).mirrored, kind).any(axis=0) for kind in kinds}
    close = np.zeros(run.looks, bool)
    for arm, kind in arms:
        if arm == 0 or hopeful[kind][arm]:
            close |= np.delete(beaten(contrasts(arm, kind), kind), arm, axis=1).all(axis=1)
    return (1 + np.flatnonzero(close)).tolist()


def candidates(run):
    kinds = [None, *range(len(run.world.kinds) * run.world.segmented)]
    return {(arm, kind) for arm in range(run.world.arms) for kind in kinds}


def ever_names(run, arms):
    return bool(arms) and any(claims(run, look) & arms for look in close_looks(run, arms))


def errors(run, look):
    """Whether a wrong arm is named at any look, and which intervals miss at this one."""
    wrong = {claim for claim in candidates(run) if not run.is_best(*claim)}
    found, (differences, gain, lift) = results(run.evidence(look)), run.truth(look)
    return Errors(
        wrong_arm=ever_names(run, wrong),
        difference=any(map(misses, [arm.difference for arm in found.arms], differences)),
        gain=misses(found.gain, gain),
        lift=misses(found.holdout and found.holdout.lift, lift),
    )


def misses(estimate, truth):
    return bool(estimate) and not estimate.low - 1e-9 <= truth <= estimate.high + 1e-9
