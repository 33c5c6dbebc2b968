"""What a worker needs to choose arms: it scores a group of contexts at once."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from upperhand.model.features import Features
from upperhand.policies.arrays import Floats, Ints
from upperhand.policies.contextual.basis import Landmarks
from upperhand.policies.encoder import Encoder

BARRED = -np.inf  # the score of an arm that may not be chosen
UNKNOWN = -(2.0**100)  # the score of an arm that the model has not met yet
_SEGMENT = "\0segment"  # a name that no application would choose
_ROWS_AT_ONCE = 256  # so that the products stay in the processor's cache


class Model(Struct):
    """Weights are by input: the constant, each encoded column, then each landmark."""

    arms: list[int]  # ids
    encoder: Encoder
    landmarks: Landmarks
    mean_weights: Floats  # by input and arm
    error_weights: Floats  # by input, and by arm and draw of the mean's error
    spread: float  # the share of decisions to make evenly at random

    def scores(self, contexts: Sequence[Features]) -> Floats:
        """Upper confidence bounds, by context and arm."""
        scores = np.empty((len(contexts), len(self.arms)), np.float32)
        for start in range(0, len(contexts), _ROWS_AT_ONCE):
            encoded = self.encoder.encode(contexts[start : start + _ROWS_AT_ONCE])
            constant = np.ones((len(encoded), 1), np.float32)
            inputs = np.concatenate([constant, encoded, self.landmarks.likeness(encoded)], axis=1)
            errors = (inputs @ self.error_weights).reshape(len(encoded), len(self.arms), -1)
            bonus = np.sqrt(np.einsum("nad,nad->na", errors, errors))
            scores[start : start + _ROWS_AT_ONCE] = inputs @ self.mean_weights + bonus
        return scores

    def means(self) -> bytes:
        return self.mean_weights.tobytes()

    def with_means(self, means: bytes) -> "Model":
        """Takes the `means` of a later model of the same edition."""
        weights = np.frombuffer(means, np.float32).reshape(self.mean_weights.shape)
        return replace(self, mean_weights=weights)

    def share_at_random(self, floor: float) -> float:
        return floor + (1 - floor) * self.spread


def with_segment(context: Features, segment: int) -> Features:
    """A declared segment is one more feature."""
    return {**context, _SEGMENT: f"#{segment}"} if segment else context


def probabilities(scores: Floats, spread: float) -> Floats:
    """Each arm's chance of the first slot, by row. Arms that tie for the top share it."""
    allowed, top = scores > BARRED, scores == scores.max(axis=1, keepdims=True)
    evenly = allowed / np.maximum(allowed.sum(axis=1, keepdims=True), 1)
    chances: Floats = spread * evenly + (1 - spread) * top / top.sum(axis=1, keepdims=True)
    return chances


def choose(
    scores: Floats, slots: int, spread: float, random: np.random.Generator
) -> tuple[Ints, Floats]:
    """By row and slot, the arm's place in `scores`, and its chance given the slots above it.

    `scores` is used up. A row's slots past its number of allowed arms mean nothing.
    """
    rows = np.arange(len(scores))
    places, chances = np.empty((len(rows), slots), int), np.empty((len(rows), slots))
    for slot in range(slots):
        by_arm = probabilities(scores, spread)
        ends = by_arm.cumsum(axis=1)
        place = (ends > random.random((len(rows), 1)) * ends[:, -1:]).argmax(axis=1)
        places[:, slot], chances[:, slot] = place, by_arm[rows, place]
        scores[rows, place] = BARRED
    return places, np.minimum(chances, 1)
