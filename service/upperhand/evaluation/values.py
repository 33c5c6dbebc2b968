"""Estimates each policy's mean reward on a log, or says why the log cannot."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from upperhand.evaluation import replay, targets
from upperhand.evaluation.estimator import Estimate, Sums, estimate
from upperhand.evaluation.log import EvaluationError, Log
from upperhand.evaluation.probabilities import EXPLORE
from upperhand.evaluation.report import Evaluation, Logged, PolicyValue
from upperhand.evaluation.reward_model import RewardModel
from upperhand.evaluation.targets import Target
from upperhand.model.errors import quoted
from upperhand.model.policy import Split, Uniform
from upperhand.model.text import plural
from upperhand.policies.arrays import Floats
from upperhand.simulation import SimulationError
from upperhand.simulation.progress import Meter, Progress
from upperhand.simulation.setups import Setup, parse_setup

MIN_EFFECTIVE_ROWS = 30  # below this the interval's own width is a guess
# The share of a policy's choices that may lack support. The interval then allows for any reward.
_MAX_UNSUPPORTED = 0.05
_MAX_WEIGHT_ERROR = 1 / 3  # weights that average this far from 1 are refused even without proof
_AT_ONCE = 6  # policies that share one pass of the reward model; each holds an array of rows
_CURVE_POINTS = 20
_ARMS_SHOWN = 20


class _Measured(NamedTuple):
    mean: Estimate
    lead: Estimate
    inverse_weighted: float
    curve: Floats


def evaluate(
    log: Log,
    policies: Sequence[str] = (),
    always: Sequence[str] = (),
    *,
    seed: int = 0,
    progress: Progress | None = None,
) -> Evaluation:
    """The value of each policy, written as for the simulator, and then of each arm in `always`."""
    try:
        setups = [parse_setup(policy) for policy in policies]
    except SimulationError as error:
        raise EvaluationError(str(error)) from None
    wanted: list[Setup | str] = [*setups, *always]
    values = [
        PolicyValue(each.label if isinstance(each, Setup) else f"always {each}", reason=log.fault)
        for each in wanted
    ]
    batches = range(0, 0 if log.fault else len(wanted), _AT_ONCE)
    passes = len(batches) + sum(
        replay.passes(log, each) for each in setups if _is_played(log, each)
    )
    meter = Meter(passes * len(log), progress)
    model = None
    for start in batches:
        supported = []
        for each, value in list(zip(wanted, values, strict=True))[start : start + _AT_ONCE]:
            try:
                plays = _targets(log, each, np.random.default_rng(seed), meter.advance)
                for target in plays:
                    _check_support(log, target.weights(log), value)
                supported.append((plays, value))
            except (EvaluationError, SimulationError) as error:
                value.reason = str(error)
        if supported:
            model = model or RewardModel(log, np.random.default_rng(seed))
            every = [target for plays, _ in supported for target in plays]
            predicted, *guesses = model.predict(every, meter.advance)
            for plays, value in supported:
                _combine([_measure(log, each, predicted, guesses.pop(0)) for each in plays], value)
    notes = list(log.notes)
    if always and log.conditional:
        notes.append("In a ranking, `always` puts that arm first and the others in a random order.")
    logged = Logged(float(log.reward.mean()), len(log), len(log.candidates))
    return Evaluation(logged, values, notes)


def _is_played(log: Log, setup: Setup) -> bool:
    """Whether its chances are found by playing it. In a ranking, a split's have no simple form."""
    return not isinstance(setup.policy, Uniform if log.conditional else Uniform | Split)


def _targets(
    log: Log, wanted: Setup | str, rng: np.random.Generator, advance: Callable[[int], None]
) -> Sequence[Target]:
    if isinstance(wanted, Setup):
        names, policy = [log.arms[arm] for arm in log.candidates], wanted.policy
        if isinstance(policy, Split) and policy.weights.keys() != set(names):
            # The order in which a log's arms first appear means nothing.
            example = "/".join(f"{name}:1" for name in names[:_ARMS_SHOWN])
            raise EvaluationError(f"Give each arm's weight by name, as in split:weights={example}")
        if _is_played(log, wanted):
            return replay.replay(log, wanted, rng, advance)
        weights = wanted.weights(len(names), names)
        return [
            targets.split(log, weights, wanted.settings.floor) if weights else targets.even(log)
        ]
    if wanted not in log.arms:
        shown = ", ".join(map(quoted, log.arms[:_ARMS_SHOWN]))
        shown += ", …" * (len(log.arms) > _ARMS_SHOWN)
        raise EvaluationError(f"The log never served {quoted(wanted)}. Its arms are {shown}.")
    return [targets.always(log, log.arms.index(wanted))]


def _check_support(log: Log, weights: Floats, value: PolicyValue) -> None:
    sums = Sums.of(weights, log.reward, units=log.units)
    value.effective_rows = min(round(sums.effective_rows, 1), value.effective_rows or len(log))
    if sums.unsupported > _MAX_UNSUPPORTED:
        raise EvaluationError(
            f"About {sums.unsupported:.0%} of its choices had no chance in the log, as when an arm "
            f"is no longer served, joins late or is not eligible. {EXPLORE}"
        )
    if sums.unsupported < -_MAX_UNSUPPORTED:
        raise EvaluationError(
            f"Its arms come up {weights.mean():.2f} times as often as their probabilities say. "
            "Each must be the chance that the row's arm had, and no row may be filtered out by it."
        )
    if sums.effective_rows < MIN_EFFECTIVE_ROWS:
        raise EvaluationError(
            f"The log is worth only {plural(sums.effective_rows, 'row')} of it, and "
            f"{MIN_EFFECTIVE_ROWS} are needed. Log more traffic, or raise the floor."
        )
    if abs(weights.mean() - 1) > _MAX_WEIGHT_ERROR:
        raise EvaluationError(
            f"Its weights average {weights.mean():.2f} and should average 1, so its choices were "
            "too rare in the log. Log more traffic, or raise the floor."
        )


def _measure(log: Log, target: Target, predicted: Floats, expected: Floats) -> _Measured:
    weights = target.weights(log)
    sums = Sums.of(weights, log.reward, predicted, expected, log.units)
    mean, lead = (estimate(sums, *log.seen_range, less_logged=less) for less in (False, True))
    ends = np.arange(1, _CURVE_POINTS + 1) * len(log) // _CURVE_POINTS - 1
    errors = np.cumsum(weights * (log.reward - predicted))[ends]
    curve = np.cumsum(expected)[ends] / (ends + 1) + errors / np.cumsum(weights)[ends].clip(1e-9)
    return _Measured(
        mean, lead, float(weights @ log.reward / len(log)), curve.clip(*log.seen_range)
    )


def _combine(plays: list[_Measured], value: PolicyValue) -> None:
    """A learning policy's plays lie on both sides of the truth, so its interval spans theirs."""
    means, leads, plain, curves = map(np.array, zip(*plays, strict=True))
    value.mean_reward, value.lead = float(means[:, 0].mean()), float(leads[:, 0].mean())
    value.interval = float(means.min()), float(means.max())
    value.lead_interval = float(leads.min()), float(leads.max())
    value.inverse_weighted, value.curve = float(plain.mean()), curves.mean(axis=0).tolist()
