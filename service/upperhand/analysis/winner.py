"""The winner rule: one arm must be proven better than every other arm in contention."""

from dataclasses import dataclass

import numpy as np

from upperhand.analysis import confidence, pairs
from upperhand.analysis.arrays import ratio
from upperhand.analysis.comparer import Comparer
from upperhand.analysis.contrast import Contrast, combine
from upperhand.analysis.scale import Scale
from upperhand.analysis.strata import SEGMENT_SHIFT
from upperhand.model.evidence import Floats, Ints

_CHALLENGES = 4  # how many arms are tried as leader; the first nearly always is
_WORTH_TESTING = 2  # standard errors: no smaller lead can be a proof


@dataclass(frozen=True)
class Race:
    """The leading arm against its rivals. Arms are the comparer's columns."""

    leader: int
    rivals: Ints
    contrast: Contrast
    proof: Floats  # by arm: the log e-value that the leader is better
    needed: float
    scale: Scale
    segment_winners: dict[int, int]  # by segment id

    @property
    def unbeaten(self) -> Ints:
        """The rivals still standing, the hardest to beat first."""
        rivals = self.rivals[np.argsort(self.proof[self.rivals], kind="stable")]
        return rivals[self.proof[rivals] < self.needed]

    @property
    def won(self) -> bool:
        return len(self.rivals) > 0 and len(self.unbeaten) == 0

    @property
    def segments_differ(self) -> bool:
        """Whether each arm is proven not to be the best somewhere."""
        return len({*self.segment_winners.values(), *[self.leader] * self.won}) > 1


def race(comparer: Comparer, runners: Ints, *, settled: bool) -> Race:
    """Only one of `runners` can lead. The last one left must beat all that were ever served."""
    overall = Scale.of(comparer.moments[settled].sum(axis=1), comparer.reward.reach)
    standing = comparer.standing[settled].sum(axis=0)
    tried = [int(runners[np.argmax(standing[runners])])]
    while True:
        leader, scale = tried[-1], overall.against(tried[-1])
        contrast = combine(comparer.comparison(leader, settled=settled), comparer.groups, scale)
        z = np.where(runners == leader, 0, contrast.z[runners])
        challenger = int(runners[np.argmin(z)])
        if z.min() >= 0 or challenger in tried or len(tried) == _CHALLENGES:
            break
        tried.append(challenger)

    served = 1 + np.flatnonzero(comparer.moments[False][0].sum(axis=0)[1:])
    field = runners if len(runners) > 1 else served
    # A false winner must beat the truly best arm: one test an arm, at ALPHA / arms each. Stopped
    # arms count too, or dropping the unlucky ones would flatter the rest. Where there are
    # segments, half of ALPHA is theirs.
    segments = len(comparer.experiment.segments)
    needed = np.log(len(comparer.experiment.arms) * (2 if segments else 1) / confidence.ALPHA)
    winners = {}
    if segments and len(runners) > 1:
        winners = _segment_winners(comparer, runners, needed + np.log(segments + 1), settled)
    proof = confidence.proof(contrast, scale)
    return Race(leader, field[field != leader], contrast, proof, needed, scale, winners)


def _segment_winners(
    comparer: Comparer, runners: Ints, needed: float, settled: bool
) -> dict[int, int]:
    """An arm that could never be served in a segment is no rival there."""
    segments, starts, index = np.unique(
        comparer.groups >> SEGMENT_SHIFT, return_index=True, return_inverse=True
    )
    moments = np.add.reduceat(comparer.moments[settled], starts, axis=1)
    standing = np.add.reduceat(comparer.standing[settled], starts)
    leaders = runners[np.where(moments[0] > 0, standing, -np.inf)[:, runners].argmax(axis=1)]
    comparison = comparer.comparison(leaders[index], settled=settled)
    totals = np.add.reduceat(comparison, starts, axis=1)[..., runners]
    rivals = (runners != leaders[:, None]) & (totals[pairs.EXPOSURE] > 0)
    behind = ratio(totals[pairs.LEAD], np.sqrt(totals[pairs.POOLED])) > _WORTH_TESTING
    winners = {}
    for at in np.flatnonzero(rivals.any(axis=1) & (behind | ~rivals).all(axis=1)):
        scale = Scale.of(moments[:, at], comparer.reward.reach).against(leaders[at])
        contrast = combine(comparison[:, index == at], comparer.groups[index == at], scale)
        if (confidence.proof(contrast, scale)[runners[rivals[at]]] >= needed).all():
            winners[int(segments[at])] = int(leaders[at])
    return winners
