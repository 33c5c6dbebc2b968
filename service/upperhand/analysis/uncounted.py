"""Checks a leader against rewards that the comparison leaves out."""

from dataclasses import dataclass

import numpy as np

from upperhand.analysis import tables
from upperhand.analysis.archive import Archive
from upperhand.analysis.arrays import places, ratio
from upperhand.analysis.comparer import Comparer
from upperhand.analysis.winner import Race
from upperhand.model.evidence import GAIN, REWARDS, SQUARES, Evidence, Floats, Ints, Loss, Pool

_CLEAR = 2  # standard errors
_NOTABLE = 1.5  # of those: the least that can bring a proven lead down to `_CLEAR`


@dataclass(frozen=True)
class Dropped:
    """Rewards that were not counted could put `rival` ahead. Most were lost to `cause`."""

    rival: int
    cause: Loss
    count: int


def dropped(evidence: Evidence, comparer: Comparer, race: Race) -> Dropped | None:
    """Losses that every arm suffers alike, such as retries, overturn nothing."""
    if not evidence.lost.any():
        return None
    lost = np.array([comparer.by_column(each) for each in evidence.lost])
    missed = ratio(lost[..., GAIN], comparer.moments[False][0].sum(axis=0))
    shifts = missed - missed[:, [race.leader]]
    shift, error = shifts.sum(axis=0), _error(race)
    overturns = (shift > _NOTABLE * error) & (race.contrast.gap - shift < _CLEAR * error)
    if not len(rivals := _met(race)[overturns[_met(race)]]):
        return None
    rival = int(rivals[np.argmax((shift - race.contrast.gap)[rivals])])
    cause = Loss(int(shifts[:, rival].argmax()))
    return Dropped(rival, cause, int(lost[cause, :, REWARDS].sum()))


def returning(evidence: Evidence, comparer: Comparer, whole: Archive, race: Race) -> int | None:
    """A rival whose returning users earned enough more to make up the leader's lead.

    An arm that was served early has had longer to see its users return. So the rival must be ahead
    both for each user, and for each second that a user has had in which to come back.
    """
    counts = comparer.by_column(evidence.totals[Pool.RETURNING])
    if not counts[:, SQUARES].any():
        return None
    users = comparer.moments[False][0].sum(axis=0)
    point, arm = whole.series[: tables.ARM + 1].astype(np.int64)
    waited = np.maximum(evidence.experiment.horizon(evidence.now) - whole.spans.mean(axis=0), 1)
    time = np.bincount(places(arm, comparer.arms), whole.series[2] * waited[point], len(users))

    rivals = _met(race)
    for exposure in (users, time * ratio(users.sum(), time.sum())):
        mean, variance = ratio(counts[:, GAIN], exposure), ratio(counts[:, SQUARES], exposure**2)
        shift, error = mean - mean[race.leader], np.sqrt(variance + variance[race.leader])
        rivals = rivals[(shift > np.maximum(race.contrast.gap, _CLEAR * error))[rivals]]
    return int(rivals[np.argmax(mean[rivals])]) if len(rivals) else None


def _met(race: Race) -> Ints:
    return race.rivals[race.contrast.weight[race.rivals] > 0]


def _error(race: Race) -> Floats:
    return ratio(np.sqrt(race.contrast.variance), race.contrast.weight)
