"""Assembles the body of `/results`."""

import numpy as np

from upperhand.analysis import breakdowns, confidence, tables
from upperhand.analysis.arrays import places
from upperhand.analysis.catalog import catalog_results
from upperhand.analysis.contrast import combine
from upperhand.analysis.findings import Findings, examine
from upperhand.analysis.gain import gain
from upperhand.analysis.metrics import Measured
from upperhand.analysis.outcome import Outcome
from upperhand.analysis.scale import Scale
from upperhand.analysis.verdict import verdict
from upperhand.model.evidence import PULLS, REWARDS, Evidence, Floats, Loss, Pool
from upperhand.model.results import (
    ArmResult,
    Estimate,
    HoldoutResult,
    MetricArm,
    MetricResult,
    Personalisation,
    Results,
    Tally,
    Trip,
)

_RECENT = 1000  # decisions, rounded up to whole periods


def results(evidence: Evidence) -> Results:
    if evidence.catalog:
        return catalog_results(evidence.experiment, evidence.catalog)
    found, experiment = examine(evidence), evidence.experiment
    comparer, reward = found.comparer, found.comparer.reward
    scale = Scale.of(comparer.moments[False].sum(axis=1), reward.reach)
    recent, counts = _recent_shares(found), evidence.totals[Pool.POLICY].sum(axis=0)
    overall = _tally(counts, reward)

    def name(arm: int | None) -> str | None:
        return None if arm is None else comparer.names[arm]

    personalisation = None
    if found.personal_lift is not None:
        lift = Estimate(*found.personal_lift.tolist())
        personalisation = Personalisation(comparer.names[found.so_far.leader], lift)
    return Results(
        experiment=experiment.name,
        state=experiment.state,
        control=experiment.control,
        winner=name(found.winner(settled=True)),
        provisional_winner=name(found.winner(settled=False)),
        leader=name(found.leader),
        verdict=verdict(found, recent),
        total_pulls=overall.pulls,
        settled_pulls=_settled_pulls(found),
        mean=overall.mean,
        reward_sum=reward.total(counts),
        binary=reward.is_binary(counts),
        gain=_estimate(gain(comparer, scale, evidence.totals[Pool.POLICY])),
        arms=_arms(found, scale, recent),
        periods=breakdowns.periods(found, scale),
        segments=breakdowns.segments(found, scale),
        holdout=_holdout(found),
        metrics=[_metric(found, each) for each in found.metrics],
        tripped=[
            Trip(comparer.names[arm], each.metric.event, each.metric.disable)
            for each in found.metrics
            for arm in np.flatnonzero(each.tripped)
        ],
        personalisation=personalisation,
        history=experiment.history,
    )


def _settled_pulls(found: Findings) -> int:
    comparer, periods = found.comparer, found.evidence.periods
    if not comparer.reward.sampled:
        return int(comparer.moments[True][0].sum())
    still_open = periods.period >= found.settled_periods - comparer.archive.periods
    later = periods.counts[still_open & (periods.pool == Pool.POLICY), PULLS].sum()
    return int(found.evidence.totals[Pool.POLICY, :, PULLS].sum() - later)


def _arms(found: Findings, scale: Scale, recent: Floats) -> list[ArmResult]:
    evidence, comparer, reward = found.evidence, found.comparer, found.comparer.reward
    listed, enabled = evidence.experiment.definition.names, set(evidence.experiment.enabled)
    status = {name: "enabled" if name in enabled else "disabled" for name in listed}
    counts = comparer.by_column(evidence.totals[Pool.POLICY])
    moments, total = reward.moments(counts), max(counts[:, PULLS].sum(), 1)
    means = (reward.default + confidence.means(moments, scale)).T.tolist()
    control = comparer.comparison(comparer.control, settled=False)
    scale = scale.against(comparer.control)
    differences = confidence.interval(combine(control, comparer.groups, scale).mirrored, scale)
    differences[:, comparer.control] = np.nan
    beaten, guess = found.settled.proof >= found.settled.needed, found.guess

    def row(name: str) -> ArmResult:
        arm = comparer.column[name]
        at, (mean, low, high) = comparer.arms[arm] - 1, means[arm]
        contends = guess and not np.isnan(guess.chance_best[arm])
        return ArmResult(
            name=name,
            status=status.get(name, "left_out"),  # type: ignore[arg-type]
            pulls=int(counts[arm, PULLS]),
            rewards=int(counts[arm, REWARDS]),
            reward_sum=reward.total(counts[arm]),
            mean=mean if moments[0, arm] else None,
            interval=(low, high) if moments[0, arm] else None,
            difference=_estimate(differences[:, arm]),
            beaten=bool(beaten[arm]) and arm != found.settled.leader,
            chance_best=float(guess.chance_best[arm]) if guess and contends else None,
            expected_loss=float(guess.expected_loss[arm]) if guess and contends else None,
            share=float(counts[arm, PULLS] / total),
            recent_share=float(recent[arm]),
            pending=int(evidence.pending[at]),
            refused_late=int(evidence.lost[Loss.LATE, at, REWARDS]),
            refused_out_of_range=int(evidence.lost[Loss.OUT_OF_RANGE, at, REWARDS]),
            capped=int(evidence.lost[Loss.CAPPED, at, REWARDS]),
            repeated=int(evidence.lost[Loss.REPEATED, at, REWARDS]),
            returning=_tally(evidence.totals[Pool.RETURNING, at], reward),
        )

    return [row(name) for name in _shown(found)]


def _shown(found: Findings) -> list[str]:
    """The listed arms in order, then those left out."""
    return [
        *dict.fromkeys([*found.evidence.experiment.definition.names, *found.comparer.names[1:]])
    ]


def _metric(found: Findings, measured: Measured) -> MetricResult:
    comparer, outcome, (pulls, gain, _) = found.comparer, measured.outcome, measured.moments
    counts = np.zeros((len(comparer.arms), 4))
    if measured.id in found.evidence.metric_totals:
        counts = comparer.by_column(found.evidence.metric_totals[measured.id][Pool.POLICY])
    means = (outcome.default + confidence.means(measured.moments, measured.scale)).T.tolist()

    def row(name: str) -> MetricArm:
        arm = comparer.column[name]
        mean, low, high = means[arm]
        return MetricArm(
            name=name,
            pulls=int(pulls[arm]),
            rewards=int(counts[arm, REWARDS]),
            reward_sum=outcome.total(counts[arm]),
            mean=mean if pulls[arm] else None,
            interval=(low, high) if pulls[arm] else None,
            difference=_estimate(measured.differences[:, arm]),
            tripped=bool(measured.tripped[arm]),
        )

    mean = float(outcome.default + gain.sum() / pulls.sum()) if pulls.any() else None
    metric = measured.metric
    return MetricResult(metric.event, metric.guardrail, mean, [row(name) for name in _shown(found)])


def _holdout(found: Findings) -> HoldoutResult | None:
    pools, reward = found.evidence.totals.sum(axis=1), found.comparer.reward
    if not (found.evidence.experiment.definition.holdout or pools[Pool.HOLDOUT, PULLS]):
        return None
    scale = Scale.of(reward.moments(pools[[Pool.HOLDOUT, Pool.POLICY]]), reward.reach).against(1)
    contrast = combine(found.whole.holdout, np.zeros(1, np.int64), scale)
    held = _tally(pools[Pool.HOLDOUT], reward)
    return HoldoutResult(
        pulls=held.pulls,
        rewards=held.rewards,
        reward_sum=reward.total(pools[Pool.HOLDOUT]),
        mean=held.mean,
        lift=_estimate(confidence.interval(contrast, scale)[:, 0]),
        returning=_tally(pools[Pool.HOLDOUT_RETURNING], reward),
    )


def _recent_shares(found: Findings) -> Floats:
    """By column."""
    periods, arms = found.evidence.periods, found.comparer.arms
    policy = periods.pool == Pool.POLICY
    time, arm, pulls = periods.period, periods.arm, periods.counts[:, PULLS] * policy
    if pulls.sum() < _RECENT and found.evidence.archive:
        time, arm = found.whole.series[:2].astype(np.int64)
        pulls = found.whole.series[tables.MOMENTS][0]
    from_the_end = np.cumsum(np.bincount(time, pulls)[::-1])
    first = np.searchsorted(time, len(from_the_end) - 1 - np.searchsorted(from_the_end, _RECENT))
    latest = np.bincount(places(arm[first:], arms), pulls[first:], len(arms))
    shares: Floats = latest / max(latest.sum(), 1)
    return shares


def _tally(counts: Floats, outcome: Outcome) -> Tally:
    return Tally(int(counts[PULLS]), int(counts[REWARDS]), outcome.mean(counts))


def _estimate(values: Floats) -> Estimate | None:
    return None if np.isnan(values[0]) else Estimate(*(values + 0.0).tolist())  # no −0.0
