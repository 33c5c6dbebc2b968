"""Bayesian linear regression for all arms at once, on sums that grow a row at a time.

The prior ties the arms together, which makes one large system of equations. Conjugate gradients
solve it, with each arm's own block as the preconditioner and the last answer as the start. Beside
the real rewards, the same system is solved for pure noise: each such answer is a draw of the fit's
error (Papandreou and Yuille, 2010), and their spread is the fit's uncertainty.
"""

from collections.abc import Iterator

import numpy as np

from upperhand.policies.arrays import Floats, Ints
from upperhand.policies.contextual.prior import Prior

DRAWS = 31  # enough to know an uncertainty to about 13%
_MOST_ITERATIONS = 25
_TOLERANCE = 0.02  # an arm's squared error of solving, in units of its uncertainty
_JITTER = 1e-5  # added to the sums' diagonal, since float32 rounds them by about 1e-7
# Rewards that the features fix exactly would make the fit certain of itself too soon.
_LEAST_NOISE = 0.15  # as a share of the rewards' variance


class Regression:
    """`weights` is by arm, input and column: the fit in column 0, then draws of its error."""

    def __init__(self, prior: Prior, arms: int, inputs: int, random: np.random.Generator) -> None:
        self.prior, self._random = prior, random
        self.weights: Floats = np.zeros((arms, inputs, 1 + DRAWS), np.float32)
        self.rows, self.squares, self.noise = 0, 0.0, 1.0  # `noise` is a variance
        self._gram = np.zeros((arms, inputs, inputs), np.float32)
        self._moments = np.zeros_like(self.weights)
        self._prior_draws = random.standard_normal(self.weights.shape, np.float32)
        self._prior_draws[:, :, 0] = 0
        self._inverses = self._gram

    @property
    def pulls(self) -> Floats:
        """By arm, weighted."""
        return self._gram[:, 0, 0]

    @property
    def plain_means(self) -> Floats:
        """What each arm would be thought to earn if features were ignored."""
        means: Floats = self._moments[:, 0, 0] / (self.pulls + 1 / self.prior.constant_variance)
        return means

    def single_effect(self, inputs: slice, variance: float) -> float:
        """The log of the Bayes factor for "one of these inputs moves one arm's reward", against
        "none does". Such an effect is taken to have this variance."""
        pulls, sums = self.pulls[:, None].astype(float) + 1e-9, self._gram[:, 0, inputs]
        spreads = np.einsum("aii->ai", self._gram)[:, inputs] - np.square(sums) / pulls
        products = self._moments[:, inputs, 0] - sums * self._moments[:, :1, 0] / pulls
        gain = 1 + variance * np.maximum(spreads, 0)
        factors = (
            variance * np.square(products) / gain * self.rows / self.squares - np.log(gain)
        ) / 2
        return float(np.logaddexp.reduce(factors, axis=None) - np.log(max(factors.size, 1)))

    def add(self, inputs: Floats, arms: Ints, targets: Floats, weights: Floats) -> None:
        roots = np.sqrt(weights).astype(np.float32)[:, None]
        columns = self._random.standard_normal((len(arms), 1 + DRAWS), np.float32)
        columns[:, 0] = targets * roots[:, 0]
        for arm, rows in _by_arm(arms):
            own = inputs[rows] * roots[rows]
            self._gram[arm] += own.T @ own.copy()  # numpy's symmetric product is slow on few rows
            self._moments[arm] += own.T @ columns[rows]
        self.rows += len(arms)
        self.squares += float(weights @ np.square(targets))

    def correct(
        self, inputs: Floats, arms: Ints, old: Floats, new: Floats, weights: Floats
    ) -> None:
        """Change the targets of rows that were added."""
        changes = (weights * (new - old)).astype(np.float32)
        for arm, rows in _by_arm(arms):
            self._moments[arm, :, 0] += changes[rows] @ inputs[rows]
        self.squares += float(weights @ (np.square(new) - np.square(old)))

    def predict(self, inputs: Floats, arms: Ints) -> Floats:
        predictions: Floats = np.einsum("ni,ni->n", inputs, self.weights[:, :, 0][arms])
        return predictions

    def precondition(self) -> None:
        """The costly step. It serves until the sums or the prior have changed severalfold."""
        blocks = self._gram.copy()
        diagonals = np.einsum("aii->ai", blocks)
        diagonals += _JITTER * diagonals + self.prior.precision_diagonal()
        self._inverses = np.linalg.inv(blocks)

    def solve(self) -> None:
        jitter = _JITTER * np.einsum("aii->ai", self._gram)[:, :, None]

        def times(weights: Floats) -> Floats:
            product: Floats = self._gram @ weights + jitter * weights
            return product + self.prior.times(weights, -1)

        residual = self._moments + self.prior.times(self._prior_draws, -0.5) - times(self.weights)
        direction, last_size = np.zeros_like(residual), np.ones(1 + DRAWS, np.float32)
        for iteration in range(_MOST_ITERATIONS):
            step = self._inverses @ residual
            size = _dot(residual, step)
            if iteration and max(size[0] / self.noise, size[1:].mean()) < _TOLERANCE * len(step):
                break
            direction = step + direction * (size / last_size)
            pushed = times(direction)
            length = size / _dot(direction, pushed)
            self.weights += direction * length
            residual -= pushed * length
            last_size = size
        explained = float((self._moments[:, :, 0].astype(float) * self.weights[:, :, 0]).sum())
        left = max(self.squares - explained, _LEAST_NOISE * self.squares, 1e-9)
        self.noise = left / max(self.rows, 1)

    def tune(self) -> None:
        # A simulated world's true weights are minus the prior's draw; its fit is those plus error.
        fitted = self.weights - self.prior.times(self._prior_draws, 0.5)
        fitted[:, :, 0] /= np.sqrt(self.noise)
        self.prior.tune(fitted)
        self.solve()


def _dot(left: Floats, right: Floats) -> Floats:
    products: Floats = np.einsum("aic,aic->c", left, right) + np.float32(1e-20)
    return products


def _by_arm(arms: Ints) -> Iterator[tuple[int, Ints]]:
    order = np.argsort(arms, kind="stable")
    present, starts = np.unique(arms[order], return_index=True)
    return zip(present.tolist(), np.split(order, starts[1:]), strict=False)
