"""The arithmetic of `training.py`: the most probable weights, and the priors that suit the data."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from upperhand.policies.arrays import Floats, Ints

_ROUNDS, _STEPS = 5, 6  # of fitting the priors, and of descent in each
_SEEN_VARIANCE = 0.1  # of the log of how much a slot is seen, about the usual
_LEVEL_VARIANCE = 1.0  # of a stretch of time
_INTERCEPT_VARIANCE = 25.0  # so wide that no feature is asked to stand in for it
_FIRST_VARIANCE = 0.1  # of a weight, before its group has been heard
_SHARED_VARIANCE = 0.5
_PLAUSIBLE_SHARE = 0.2  # tuned, as is the next, on the worlds of benchmarks/catalog_worlds.py
_TAIL = 0.3  # degrees of freedom of a weight's prior: most are near 0, and a few are large
_LARGEST_EFFECT = 30.0  # keeps a trial step from overflowing


class Design(NamedTuple):
    visitors: Floats  # by ranking and context column
    items: Floats  # by item and item column
    # By decision:
    ranking_of: Ints
    item_of: Ints
    positions: Ints
    stretches: Ints
    events: Floats
    weights: Floats
    # By column. The columns of one feature are a group.
    visitor_groups: Ints
    item_groups: Ints
    has_appeal: Ints  # false where the intercept or an item's quality says it already
    # By context column and item column. Cells with the same number above 0 share a further weight.
    ties: Ints


class _Likelihood:
    """The parameters are one vector: slots, stretches, ties, then appeal above the affinities."""

    def __init__(self, design: Design, usually_seen: Floats, prior_events: float) -> None:
        self.design, self._prior = design, prior_events
        self._visitors = np.pad(design.visitors, ((0, 0), (1, 0)), constant_values=1)
        self._ties = np.pad(design.ties, ((1, 0), (0, 0)))
        self._cuts = np.cumsum(
            [len(usually_seen), design.stretches.max() + 1, self._ties.max() + 1]
        )
        self.size = self._cuts[-1] + self._ties.size
        self._shown = np.ascontiguousarray(design.items[design.item_of].T)
        self._starts = np.flatnonzero(np.diff(design.ranking_of, prepend=-1))
        self._item_events = np.bincount(design.item_of, design.events)
        exposure = design.weights * usually_seen[design.positions]
        self._base = exposure * design.events.sum() / exposure.sum()
        self._expected = self._base

    def split(self, vector: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        slots, levels, shared, own = np.split(vector, self._cuts)
        return slots, levels, shared, own.reshape(self._ties.shape)

    def weights(self, vector: Floats) -> Floats:
        _, _, shared, own = self.split(vector)
        return (own + shared[self._ties] * (self._ties > 0)).astype(np.float32)

    def loss(self, vector: Floats) -> tuple[float, Floats]:
        """The negative log likelihood, and its gradient."""
        design, (slots, levels, _, _) = self.design, self.split(vector)
        tastes = (self.weights(vector).T @ self._visitors.T).take(design.ranking_of, axis=1)
        effects = np.einsum("cn,cn->n", tastes, self._shown)
        effects = effects + slots[design.positions] + levels[design.stretches]
        rates = self._base * np.exp(np.minimum(effects, _LARGEST_EFFECT))
        evidence = self._prior + np.bincount(design.item_of, rates)
        events = self._prior + self._item_events
        self._expected = rates * (events / evidence)[design.item_of]
        loss = events @ np.log(evidence) - design.events @ effects
        return loss, self._sums(self._expected - design.events, self._visitors, self._shown)

    def curvature(self) -> Floats:
        """The diagonal of the Hessian, where the loss was last taken."""
        vector = self._sums(self._expected, self._visitors**2, self._shown**2)
        # However often an item is shown, it is one example of its features.
        expected = np.bincount(self.design.item_of, self._expected)
        worth = self._prior * expected / (self._prior + expected)
        self.split(vector)[-1][0] = worth @ self.design.items**2
        return vector

    def _sums(self, values: Floats, visitors: Floats, shown: Floats) -> Floats:
        by_ranking = np.add.reduceat(shown * values.astype(np.float32), self._starts, axis=1)
        slots = np.bincount(self.design.positions, values, self._cuts[0])
        levels = np.bincount(self.design.stretches, values)
        cells = (by_ranking @ visitors).T
        shared = np.bincount(self._ties.ravel(), (cells * (self._ties > 0)).ravel())
        return np.concatenate([slots, levels, shared, cells.ravel()])


def fit_weights(
    design: Design, usually_seen: Floats, prior_events: float
) -> tuple[Floats, Floats, Floats, Floats]:
    """How much each slot is seen, each column's appeal, the affinity weights, all variances."""
    likelihood = _Likelihood(design, usually_seen, prior_events)
    visitor_groups = np.concatenate([[0], design.visitor_groups + 1])
    groups = visitor_groups[:, None] * (design.item_groups.max() + 1) + design.item_groups
    sizes = np.bincount(groups.ravel())
    variances = np.full(likelihood.size, _SHARED_VARIANCE)
    of_slots, of_levels, _, of_weights = likelihood.split(variances)
    of_slots[:], of_levels[:], of_weights[:] = _SEEN_VARIANCE, _LEVEL_VARIANCE, _FIRST_VARIANCE
    vector: Floats = np.zeros(len(variances))
    for _ in range(_ROUNDS):
        of_weights[0] *= design.has_appeal
        of_weights[0, 0] = _INTERCEPT_VARIANCE
        vector = _descend(likelihood, vector, np.maximum(variances, 1e-9))
        weights, curvature = (likelihood.split(v)[-1] for v in (vector, likelihood.curvature()))
        # MacKay's update: a group's variance is its squared weights over how many the data fix.
        fixed = curvature * of_weights / (1 + curvature * of_weights)
        squares = np.bincount(groups.ravel(), (weights**2).ravel()) + _FIRST_VARIANCE / sizes
        typical = (squares / (np.bincount(groups.ravel(), fixed.ravel()) + 1))[groups]
        of_weights[:] = (_TAIL * typical + weights**2) / (_TAIL + fixed)
    slots = likelihood.split(vector)[0]
    seen = usually_seen * np.exp(slots - slots[0])
    # A weight that has met few visitors is in doubt by some part of its group's largest.
    largest = np.zeros(len(sizes))
    np.maximum.at(largest, groups, weights**2)
    unknown = 1 / (curvature + 1 / np.maximum(_PLAUSIBLE_SHARE * largest[groups], typical))
    weights = likelihood.weights(vector)
    return seen, weights[0], weights[1:], unknown.astype(np.float32)


def _descend(likelihood: _Likelihood, vector: Floats, variances: Floats) -> Floats:
    """A few steps of L-BFGS (Nocedal and Wright, algorithm 7.4), scaled by the curvature."""

    def objective(at: Floats) -> tuple[float, Floats]:
        loss, gradient = likelihood.loss(at)
        return loss + float(at @ (at / variances)) / 2, gradient + at / variances

    loss, gradient = objective(vector)
    scale = 1 / (likelihood.curvature() + 1 / variances)
    history: list[tuple[Floats, Floats]] = []
    for _ in range(_STEPS):
        step = -_solved(gradient, scale, history)
        found = _shortened(objective, vector, step, loss)
        if found is None:
            break
        step, loss, new_gradient = found
        if step @ (new_gradient - gradient) > 0:
            history.append((step, new_gradient - gradient))
        vector, gradient = vector + step, new_gradient
    return vector


def _solved(gradient: Floats, scale: Floats, history: list[tuple[Floats, Floats]]) -> Floats:
    shares = []
    for step, change in reversed(history):
        shares.append(step @ gradient / (step @ change))
        gradient = gradient - shares[-1] * change
    direction = scale * gradient
    if history:
        step, change = history[-1]
        direction *= step @ change / (change @ (scale * change))
    for (step, change), share in zip(history, reversed(shares), strict=True):
        direction += (share - change @ direction / (step @ change)) * step
    return direction


def _shortened(
    objective: Callable[[Floats], tuple[float, Floats]], vector: Floats, step: Floats, loss: float
) -> tuple[Floats, float, Floats] | None:
    """The step, cut until it lowers the loss, with the new loss and gradient."""
    for share in (1, 0.3, 0.1, 0.01):
        new_loss, gradient = objective(vector + share * step)
        if new_loss < loss:
            return share * step, new_loss, gradient
    return None
