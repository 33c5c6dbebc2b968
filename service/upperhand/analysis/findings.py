"""Decides what the evidence shows: the winner, the leader, and whatever stands in their way."""

from dataclasses import dataclass

import numpy as np

from upperhand.analysis import archive, confidence, uncounted
from upperhand.analysis.archive import Archive
from upperhand.analysis.comparer import Comparer
from upperhand.analysis.folding import described
from upperhand.analysis.guess import Guess, guess
from upperhand.analysis.winner import Race, race
from upperhand.model.evidence import Evidence, Floats


@dataclass(frozen=True)
class Findings:
    """Arms are the comparer's columns."""

    evidence: Evidence
    comparer: Comparer
    whole: Archive  # whose tables cover every period
    settled_periods: int
    settled: Race
    so_far: Race
    guess: Guess | None
    dropped: uncounted.Dropped | None
    returning_rival: int | None
    personal_lift: Floats | None  # the policy's mean less the leading arm's: estimate, low, high

    @property
    def personalising_pays(self) -> bool:
        return self.personal_lift is not None and self.personal_lift[1] > 0

    def winner(self, *, settled: bool) -> int | None:
        """The arm to serve to everyone, if one is proven and nothing speaks against it."""
        found = self.settled if settled else self.so_far
        objection = self.dropped or self.returning_rival or self.personalising_pays
        return found.leader if found.won and not (objection or found.segments_differ) else None

    @property
    def leader(self) -> int | None:
        proven = [each.leader for each in (self.settled, self.so_far) if each.won]
        return proven[0] if proven else self.guess.leader if self.guess else None


def examine(evidence: Evidence) -> Findings:
    experiment, periods = evidence.experiment, evidence.periods
    folded = archive.load(evidence.archive, experiment)
    whole = described(folded, periods, experiment)
    # The open period is as good as settled while its last decision's window is closed.
    closed = np.maximum.accumulate(periods.end) < experiment.horizon(evidence.now)
    split = int(max(periods.settled, closed.sum()))
    comparer = Comparer(experiment, folded, periods, split)

    runners = comparer.enabled
    so_far = race(comparer, runners, settled=False)
    settled = race(comparer, runners, settled=True) if comparer.strata[False] else so_far
    judged = settled if settled.won else so_far
    pulls = comparer.moments[False][0].sum(axis=0)
    lift = None
    if so_far.contrast.weight[so_far.leader] > 0:
        lift = confidence.interval(so_far.contrast.mirrored, so_far.scale)[:, so_far.leader]
    return Findings(
        evidence=evidence,
        comparer=comparer,
        whole=whole,
        settled_periods=folded.periods + split,
        settled=settled,
        so_far=so_far,
        guess=guess(so_far, runners, pulls) if pulls[runners].any() else None,
        dropped=uncounted.dropped(evidence, comparer, judged),
        returning_rival=uncounted.returning(evidence, comparer, whole, judged),
        personal_lift=lift,
    )
