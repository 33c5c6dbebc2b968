"""Assembles `/results` for a catalog, which has no winner: its best items, and its lift."""

import numpy as np

from upperhand.analysis import confidence
from upperhand.analysis.catalog_lift import by_group, lift
from upperhand.analysis.outcome import Outcome
from upperhand.analysis.scale import Scale
from upperhand.model.catalog_evidence import CatalogEvidence
from upperhand.model.definition import Metric
from upperhand.model.evidence import GAIN, PULLS, REWARDS, Floats, Ints, Loss, Pool
from upperhand.model.experiment import Experiment
from upperhand.model.results import (
    ArmResult,
    CatalogMetric,
    CatalogResult,
    HoldoutResult,
    Results,
    RisingItem,
    Tally,
    Verdict,
)

_BEST, _RISING = 50, 10  # items listed
_RISE = 3  # standard errors by which an item's pulls must have grown
_NOBODY = Tally(0, 0, None)  # a catalog keeps no arm for a returning user


def catalog_results(experiment: Experiment, catalog: CatalogEvidence) -> Results:
    reward, table = Outcome.of(experiment.definition.reward), by_group(catalog, 0)
    policy, held = table.sum(axis=(1, 2))
    holdout = None
    if experiment.definition.holdout or held[PULLS]:
        holdout = HoldoutResult(
            pulls=int(held[PULLS]),
            rewards=int(held[REWARDS]),
            reward_sum=reward.total(held),
            mean=reward.mean(held),
            lift=lift(table, reward.reach),
            returning=_NOBODY,
        )
    return Results(
        experiment=experiment.name,
        state=experiment.state,
        control="",
        winner=None,
        provisional_winner=None,
        leader=None,
        verdict=_verdict(catalog, policy, holdout),
        total_pulls=int(policy[PULLS]),
        settled_pulls=0,
        mean=reward.mean(policy),
        reward_sum=reward.total(policy),
        binary=reward.is_binary(policy),
        gain=None,
        arms=_best(catalog, reward, policy),
        periods=[],
        segments=[],
        holdout=holdout,
        metrics=[],
        tripped=[],
        personalisation=None,
        history=experiment.history,
        catalog=_overview(experiment, catalog),
    )


def _best(catalog: CatalogEvidence, reward: Outcome, policy: Floats) -> list[ArmResult]:
    shown = np.flatnonzero(catalog.item_counts[:, PULLS])
    best = shown[np.argsort(-catalog.rates[shown], kind="stable")[:_BEST]]
    if not len(best):
        return []
    moments = reward.moments(catalog.item_counts)
    scale = Scale.of(moments[:, best], reward.reach)
    means = (reward.default + confidence.means(moments[:, best], scale)).T.tolist()
    recent = _pulls(catalog, catalog.latest) / max(len(catalog.latest), 1)
    return [
        ArmResult(
            name=catalog.names[item],
            status="enabled",
            pulls=int(counts[PULLS]),
            rewards=int(counts[REWARDS]),
            reward_sum=reward.total(counts),
            mean=mean,
            interval=(low, high),
            difference=None,
            beaten=False,
            chance_best=None,
            expected_loss=None,
            share=float(counts[PULLS] / max(policy[PULLS], counts[PULLS])),
            recent_share=float(recent[item]),
            pending=0,
            refused_late=0,
            refused_out_of_range=0,
            capped=0,
            repeated=0,
            returning=_NOBODY,
        )
        for item, counts, (mean, low, high) in zip(
            best, catalog.item_counts[best], means, strict=True
        )
    ]


def _overview(experiment: Experiment, catalog: CatalogEvidence) -> CatalogResult:
    pulls = catalog.item_counts[:, PULLS]
    busiest_first = np.cumsum(np.sort(pulls)[::-1])
    ids = {metric.event: number for number, metric in enumerate(experiment.metrics, 1)}
    return CatalogResult(
        items=len(pulls),
        shown=int(np.count_nonzero(pulls)),
        rewarded=int(np.count_nonzero(catalog.item_counts[:, GAIN])),
        half_of_pulls=int(busiest_first.searchsorted(pulls.sum() / 2)) + bool(pulls.any()),
        seen=catalog.seen,
        rising=_rising(catalog, Outcome.of(experiment.definition.reward)),
        metrics=[_metric(catalog, ids[m.event], m) for m in experiment.definition.listed_metrics],
        refused_late=_lost(catalog, Loss.LATE),
        refused_out_of_range=_lost(catalog, Loss.OUT_OF_RANGE),
    )


def _rising(catalog: CatalogEvidence, reward: Outcome) -> list[RisingItem]:
    half = len(catalog.latest) // 2
    earlier, recent = _pulls(catalog, catalog.latest[:half]), _pulls(catalog, catalog.latest[half:])
    growth = recent - earlier
    risen = (growth > _RISE * np.sqrt(recent + earlier)) & (catalog.item_counts[:, GAIN] > 0)
    items = np.flatnonzero(risen)
    return [
        RisingItem(
            name=catalog.names[item],
            recent_share=float(recent[item] / (len(catalog.latest) - half)),
            earlier_share=float(earlier[item] / half),
            pulls=int(catalog.item_counts[item, PULLS]),
            mean=reward.mean(catalog.item_counts[item]),
        )
        for item in items[np.argsort(-growth[items], kind="stable")[:_RISING]].tolist()
    ]


def _metric(catalog: CatalogEvidence, number: int, metric: Metric) -> CatalogMetric:
    table, outcome = by_group(catalog, number), Outcome.of(metric)
    policy, held = table.sum(axis=(1, 2))
    found = lift(table, outcome.reach)
    return CatalogMetric(metric.event, outcome.mean(policy), outcome.mean(held), found)


def _verdict(catalog: CatalogEvidence, policy: Floats, holdout: HoldoutResult | None) -> Verdict:
    advice = []
    if lost := _lost(catalog, Loss.LATE):
        advice.append(f"Rewards refused as late: {lost:,}. Raise `reward.window_seconds`.")
    if lost := _lost(catalog, Loss.OUT_OF_RANGE):
        advice.append(f"Rewards refused as out of range: {lost:,}. Widen the `reward` range.")
    if not catalog.names:
        advice.append("Add items with PATCH /experiments/{name}/arms, or `upperhand arms`.")
    if not policy[PULLS]:
        return Verdict("no_data", "The catalog has made no recommendation yet.", advice)
    if holdout is None:
        summary = "The catalog is learning. Without a holdout, nothing measures what that earns."
        advice.append("Set `holdout` to about 0.05, to compare it with a random order.")
    elif holdout.lift and holdout.lift.low > 0:
        summary = "The recommendations earn more than a random order."
    elif holdout.lift and holdout.lift.high < 0:
        summary = "The recommendations earn less than a random order."
        advice.append("Check that every outcome is reported with the right decision.")
    else:
        summary = "It is too early to say whether the recommendations beat a random order."
    return Verdict("catalog", summary, advice)


def _pulls(catalog: CatalogEvidence, decisions: Ints) -> Ints:
    return np.bincount(decisions[decisions >= 0], minlength=len(catalog.names))


def _lost(catalog: CatalogEvidence, cause: Loss) -> int:
    cells = (catalog.pool == len(Pool) + cause) & (catalog.metric == 0)
    return int(catalog.counts[cells, REWARDS].sum())
