"""Decides what the evidence shows: the winner, the leader, and whatever stands in their way."""

from dataclasses import dataclass

import numpy as np

from upperhand.analysis import archive, confidence, uncounted
from upperhand.analysis.archive import Archive
from upperhand.analysis.comparer import Comparer
from upperhand.analysis.folding import described
from upperhand.analysis.guess import Guess, guess
from upperhand.analysis.metrics import Measured, measure
from upperhand.analysis.winner import Race, race
from upperhand.model.evidence import Evidence, Floats, Ints


@dataclass(frozen=True)
class Findings:
    """Arms are the comparer's columns."""

    evidence: Evidence
    comparer: Comparer
    whole: Archive  # whose tables cover every period
    settled_periods: int
    metrics: list[Measured]
    runners: Ints  # the arms that may win: enabled, and within every guardrail
    settled: Race
    so_far: Race
    guess: Guess | None
    dropped: uncounted.Dropped | None
    returning_rival: int | None  # never 0, which is no one arm
    personal_lift: Floats | None  # the policy's mean less the leading arm's: estimate, low, high

    @property
    def personalising_pays(self) -> bool:
        return self.personal_lift is not None and self.personal_lift[1] > 0

    def winner(self, *, settled: bool) -> int | None:
        """The arm to serve to everyone, if one is proven and nothing speaks against it."""
        found = self.settled if settled else self.so_far
        objection = self.dropped or self.returning_rival or self.personalising_pays
        proven = found.won and not found.segments_differ and len(self.runners)
        return found.leader if proven and not objection else None

    @property
    def leader(self) -> int | None:
        if not self.guess:
            return None
        proven = [each.leader for each in (self.settled, self.so_far) if each.won]
        return proven[0] if proven else self.guess.leader

    def named(self, *arms: int) -> str:
        """The arms as a verdict writes them."""
        names = [f"“{self.comparer.names[arm]}”" for arm in arms[:2]]
        if len(arms) > 2:
            return f"{names[0]} and {len(arms) - 1} other arms"
        return " and ".join(names)


def examine(evidence: Evidence) -> Findings:
    experiment, periods = evidence.experiment, evidence.periods
    folded = archive.load(evidence.archive, experiment)
    whole = described(folded, periods, experiment)
    # The open period is as good as settled while its last decision's window is closed.
    closed = np.maximum.accumulate(periods.end) < experiment.horizon(evidence.now)
    split = int(max(periods.settled, closed.sum()))
    comparer = Comparer(experiment, folded, periods, split)

    metrics, runners = measure(comparer), comparer.enabled
    for each in metrics:
        runners = runners[~each.tripped[runners]]
    racing = runners if len(runners) else comparer.enabled
    so_far = race(comparer, racing, settled=False)
    settled = race(comparer, racing, settled=True) if comparer.strata[False] else so_far
    judged = settled if settled.won else so_far
    lift = None
    if so_far.contrast.weight[so_far.leader] > 0:
        lift = confidence.interval(so_far.contrast.mirrored, so_far.scale)[:, so_far.leader]
    return Findings(
        evidence=evidence,
        comparer=comparer,
        whole=whole,
        settled_periods=folded.periods + split,
        metrics=metrics,
        runners=runners,
        settled=settled,
        so_far=so_far,
        guess=guess(comparer, runners, so_far.leader),
        dropped=uncounted.dropped(evidence, comparer, judged),
        returning_rival=uncounted.returning(evidence, comparer, whole, judged),
        personal_lift=lift,
    )
