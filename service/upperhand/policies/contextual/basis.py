"""The inputs of the regression: a constant, the encoded features, and their likeness to landmarks.

Landmarks are typical visitors, found by k-means. A weighted sum of Gaussian bumps around them can
follow any smooth effect (the Nyström method; Williams and Seeger, 2001). Distances are stretched
along the features that have mattered so far (as in Radhakrishnan and others, 2024), so that
useless features do not drown the useful ones.
"""

import numpy as np
from msgspec import Struct

from upperhand.policies.arrays import Floats

_SHARPNESS = 0.8  # two visitors at the usual distance have a likeness of exp(-2 × this)
_KMEANS_ROUNDS = 2
_SMALLEST_EIGENVALUE = 1e-4  # float32 cannot follow the directions below it


class Landmarks(Struct):
    stretch: Floats  # by column
    centres: Floats  # by column and landmark, stretched

    def likeness(self, encoded: Floats) -> Floats:
        """By row and landmark, from 0 to 1."""
        points = encoded * self.stretch
        likeness: Floats = (2 * points) @ self.centres
        likeness -= np.einsum("cl,cl->l", self.centres, self.centres)
        likeness -= np.einsum("nc,nc->n", points, points)[:, None]
        np.maximum(likeness, -30, out=likeness)  # smaller results are subnormal, which is slow
        np.exp(likeness, out=likeness)
        return likeness


class Basis:
    """The linear inputs have a variance of 1 in all, and so have the non-linear ones."""

    def __init__(
        self, sample: Floats, relevance: Floats, landmarks: int, random: np.random.Generator
    ) -> None:
        spread = float((sample.var(axis=0) * relevance).sum())
        stretch = np.sqrt(relevance * _SHARPNESS / (spread or 1)).astype(np.float32)
        centres = _kmeans(sample * stretch, landmarks if spread else 0, random)
        self.landmarks = Landmarks(stretch, np.ascontiguousarray(centres.T))
        self.scale = np.float32(1 / np.sqrt(float(sample.var(axis=0).sum()) or 1))

        # Whitening makes the prior that of a Gaussian process. Turning to principal axes then
        # sorts the inputs from broad effects to fine ones, for the prior to weigh in bands.
        strengths, axes = np.linalg.eigh(self.landmarks.likeness(centres / stretch).astype(float))
        kept = strengths > _SMALLEST_EIGENVALUE
        whitening = (axes[:, kept] / np.sqrt(strengths[kept])).astype(np.float32)
        likeness = self.landmarks.likeness(sample)
        self._mean_likeness = likeness.mean(axis=0)
        white = (likeness - self._mean_likeness) @ whitening
        variances, axes = np.linalg.eigh((white.T @ white).astype(float) / len(white))
        rotation = whitening @ axes[:, ::-1] / np.sqrt(variances.sum() + 1e-9)
        self._rotation = rotation.astype(np.float32)
        self.linear, self.nonlinear = sample.shape[1], rotation.shape[1]

    def inputs(self, encoded: Floats) -> Floats:
        bumps = (self.landmarks.likeness(encoded) - self._mean_likeness) @ self._rotation
        return np.hstack([np.ones((len(encoded), 1), np.float32), encoded * self.scale, bumps])

    def unfold(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """Weights by input, as an intercept and weights on encoded columns and on likenesses."""
        on_likeness = self._rotation @ weights[1 + self.linear :]
        intercept = weights[0] - self._mean_likeness @ on_likeness
        return intercept, weights[1 : 1 + self.linear] * self.scale, on_likeness

    def steepness(self, weights: Floats, sample: Floats) -> Floats:
        """By column, the mean squared slope of the functions that `weights` give, summed."""
        _, on_columns, on_likeness = self.unfold(weights)
        stretch, centres = self.landmarks.stretch, self.landmarks.centres
        likeness, points = self.landmarks.likeness(sample), sample * stretch
        total = np.zeros(self.linear)
        for linear, heights in zip(on_columns.T, on_likeness.T, strict=True):
            bumps = likeness * heights
            slopes = 2 * (bumps @ centres.T - bumps.sum(axis=1)[:, None] * points) * stretch
            total += np.square(slopes + linear).mean(axis=0)
        return total


def _kmeans(points: Floats, count: int, random: np.random.Generator) -> Floats:
    if not count:
        return points[:0]
    distinct = np.unique(points, axis=0)
    centres: Floats = distinct[random.permutation(len(distinct))[:count]]
    for _ in range(_KMEANS_ROUNDS):
        nearest = (np.square(centres).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
        sums = centres.copy()  # a centre counts as a point of its own, so none is left empty
        np.add.at(sums, nearest, points)
        sizes = 1 + np.bincount(nearest, minlength=len(centres))
        centres = (sums / sizes[:, None]).astype(np.float32)
    return centres
