"""Guesses each arm's reward in each row, from its time, position, segment and context.

It is ridge regression for all arms together, then for each arm about that. The log is cut in two
halves, and each is guessed by a fit to the other, so that no row explains itself.
"""

from collections.abc import Callable, Sequence

import numpy as np

from upperhand.evaluation.log import Log
from upperhand.evaluation.targets import Fixed, Target
from upperhand.policies.arrays import Floats, Ints
from upperhand.policies.encoder import fit_encoder

_SAMPLE = 40_000  # rows to fit on; more would narrow an interval very little
_ENCODER_SAMPLE = 4000
_CONTEXT_COLUMNS = 128
_CHUNK = 8192
_TIME_KNOTS = 6
_LEVELS = 30  # positions and segments with a column of their own
_INTERCEPT = 10.0  # a large constant column, so that the penalty hardly shrinks a mean
_PENALTIES = np.array([1.0, 10, 100, 1000, 10_000, 1e12])  # the last is as good as no model


class RewardModel:
    def __init__(self, log: Log, rng: np.random.Generator) -> None:
        self._log = log
        self._half = rng.integers(2, size=log.units.max() + 1, dtype=np.int8)[log.units]
        sample = rng.permutation(len(log))[:_SAMPLE]
        self._encoder = None
        if log.contexts:
            contexts = log.contexts.take(log.context[sample[:_ENCODER_SAMPLE]])
            self._encoder = fit_encoder(contexts, _CONTEXT_COLUMNS)
        parts = np.array_split(sample, -(-len(sample) // _CHUNK))
        features = np.concatenate([self._features(rows) for rows in parts])
        self._mean = log.reward.mean()
        left, half = log.reward[sample] - self._mean, self._half[sample]
        shared = _ridge(features, left, half, [np.arange(len(sample))])
        left -= np.einsum("nc,nc->n", features, shared[half, 0])
        arms = log.arm[sample]
        by_arm = np.split(
            np.argsort(arms), np.bincount(arms, minlength=len(log.arms)).cumsum()[:-1]
        )
        # By half, arm and column.
        self._coefficients = shared + _ridge(features, left, half, by_arm)

    def predict(self, targets: Sequence[Target], advance: Callable[[int], None]) -> Floats:
        """The reward of each row's logged arm, then of each target's choice for it."""
        log, coefficients = self._log, self._coefficients
        mixes = [
            np.array([each.top @ coefficients, each.shares @ coefficients])
            if isinstance(each, Fixed)
            else coefficients
            for each in targets
        ]
        found = np.empty((len(targets) + 1, len(log)))
        for start in range(0, len(log), _CHUNK):
            rows = np.arange(start, min(start + _CHUNK, len(log)))
            half, lower = self._half[rows], (log.position[rows] > 1).astype(int)
            features = self._features(rows)
            found[0, rows] = np.einsum("nc,nc->n", features, coefficients[half, log.arm[rows]])
            for at, (target, mix) in enumerate(zip(targets, mixes, strict=True), 1):
                if isinstance(target, Fixed):
                    chosen = mix[lower, half]
                else:
                    chosen = np.mean([mix[half, run[rows]] for run in target.arms], axis=0)
                found[at, rows] = np.einsum("nc,nc->n", features, chosen)
            advance(len(rows))
        found += self._mean
        return found

    def _features(self, rows: Ints) -> Floats:
        log = self._log
        knots = rows[:, None] * (_TIME_KNOTS - 1) / len(log) - np.arange(_TIME_KNOTS)
        parts = [np.full((len(rows), 1), _INTERCEPT), np.maximum(1 - np.abs(knots), 0)]
        for levels in (log.position, log.segment):
            parts.append(1.0 * (levels[rows, None] == np.arange(1, min(levels.max(), _LEVELS) + 1)))
        if self._encoder and log.contexts:
            parts.append(self._encoder.encode(log.contexts.take(log.context[rows])))
        return np.hstack(parts)


def _ridge(features: Floats, rewards: Floats, half: Ints, groups: Sequence[Ints]) -> Floats:
    """Coefficients by half, group and column, under the penalty that predicts the halves best."""
    fits = np.zeros((2, len(groups), features.shape[1], len(_PENALTIES)), np.float32)
    errors = np.zeros(len(_PENALTIES))
    for at, rows in enumerate(groups):
        for guessed in (0, 1):
            fitted, held_out = rows[half[rows] != guessed], rows[half[rows] == guessed]
            if len(fitted) >= 10:  # fewer say nothing, and a catalog has many such arms
                x = features[fitted]
                sizes, axes = np.linalg.eigh(x.T @ x)
                along = axes.T @ (x.T @ rewards[fitted])
                fits[guessed, at] = axes @ (along[:, None] / (sizes[:, None] + _PENALTIES))
                guesses = features[held_out] @ fits[guessed, at]
                errors += ((guesses - rewards[held_out, None]) ** 2).sum(axis=0)
    return fits[..., errors.argmin()].astype(float)
