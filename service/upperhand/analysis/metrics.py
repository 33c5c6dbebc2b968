"""Named metrics, compared as the reward is, and the guardrails on them."""

from dataclasses import dataclass

import numpy as np

from upperhand.analysis import confidence
from upperhand.analysis.arrays import Flags
from upperhand.analysis.comparer import Comparer
from upperhand.analysis.contrast import combine
from upperhand.analysis.outcome import Outcome
from upperhand.analysis.scale import Scale
from upperhand.model.definition import Metric
from upperhand.model.evidence import Floats


@dataclass(frozen=True)
class Measured:
    """Arrays are by the comparer's column."""

    id: int
    metric: Metric
    outcome: Outcome
    moments: Floats
    scale: Scale
    differences: Floats  # estimate, low and high
    tripped: Flags  # proven worse than the control on a guardrail


def measure(comparer: Comparer) -> list[Measured]:
    """Over all periods, settled or not: a guardrail that waited a week would protect no one."""
    experiment, control = comparer.experiment, comparer.control
    listed = experiment.definition.listed_metrics
    ids = {known.event: number for number, known in enumerate(experiment.metrics, 1)}
    # One test for each guardrail and each arm but the control, and ALPHA for them all.
    tests = sum(bool(metric.guardrail) for metric in listed) * (len(experiment.arms) - 1)
    found = []
    for metric in listed:
        outcome = Outcome.of(metric)
        by_group, comparison = comparer.on_metric(ids[metric.event])
        moments = by_group.sum(axis=1)
        scale = Scale.of(moments, outcome.reach)
        paired = scale.against(control)
        contrast = combine(comparison, comparer.groups, paired)
        differences = confidence.interval(contrast.mirrored, paired)
        differences[:, control] = np.nan
        tripped = np.zeros(len(comparer.arms), bool)
        if metric.guardrail and tests:
            worse = contrast if metric.guardrail == "higher" else contrast.mirrored
            tripped = confidence.proof(worse, paired) >= np.log(tests / confidence.ALPHA)
            tripped[[0, control]] = False
        found.append(
            Measured(ids[metric.event], metric, outcome, moments, scale, differences, tripped)
        )
    return found
