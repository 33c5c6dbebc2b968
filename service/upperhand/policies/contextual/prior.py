"""How large the weights are likely to be, before the rewards are seen. It tunes itself.

A weight's variance, in units of the noise's, is the product of three factors:

- its kind's: the constant, a linear input or a non-linear one;
- its group's: one feature's columns, or one band of non-linear inputs;
- its direction's across the arms. One direction is what all arms have in common, a few more follow
  the arms' features, and the rest have a factor of 1.

Each factor is tuned as in MacKay's evidence framework (1992): it grows when the weights that it
covers come out larger from the real rewards than from rewards simulated under the prior itself.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from upperhand.model.features import Features
from upperhand.policies.arrays import Floats, Ints
from upperhand.policies.encoder import fit_encoder

CONSTANT, LINEAR, NONLINEAR = range(3)
_ARM_COLUMNS, _ARM_DIRECTIONS = 128, 32
_FIRST_BAND = 4  # non-linear inputs in the first band; each later band has twice as many
# How many weights' worth of evidence holds a factor to its starting value.
_FIRMNESS, _GROUP_FIRMNESS = 0.3, 2.0
# One feature that matters among many that do not must escape that hold. It does once its weights
# are this many times the simulated ones, in square.
_STANDS_OUT, _MOST_GROUP = 2.0, 1e4
# These limits keep the equations well enough conditioned for float32.
_KIND_LIMITS, _COMMON_LIMITS, _SHARING_LIMITS = (1e-6, 30.0), (0.02, 100.0), (0.01, 50.0)
_ANY_LEVEL = 1000.0  # the common constant is the overall mean, of which nothing is assumed


class Factors(Struct):
    """What tuning has found. It carries over from one basis to the next."""

    kinds: list[float] = []
    features: dict[str, float] = {}
    bands: list[float] = []
    common: float = 1.0
    sharing: tuple[float, float] = (1.0, 1.0)  # through arms' features: of constants, of the rest


def arm_directions(arms: Sequence[Features]) -> tuple[Floats, Floats]:
    """Orthonormal directions by arm, the common one first, and the variance along the others."""
    # Each arm is given twice, so that a value which only two arms share gets a column.
    encoded = fit_encoder([*arms, *arms], _ARM_COLUMNS).encode(arms).astype(float)
    axes, strengths, _ = np.linalg.svd(encoded - encoded.mean(axis=0), full_matrices=False)
    kept = np.flatnonzero(strengths[:_ARM_DIRECTIONS] > 1e-3)
    variances = np.square(strengths[kept])
    common = np.full((len(arms), 1), len(arms) ** -0.5)
    directions = np.hstack([common, axes[:, kept]]).astype(np.float32)
    return directions, variances * len(arms) / (variances.sum() or 1)


class Prior:
    """Acts on weights by arm, input and column. Column 0 is real, and the others simulated."""

    def __init__(
        self,
        factors: Factors,
        features: Sequence[str],
        nonlinear: int,
        arms: Sequence[Features],
        usual: float,
    ) -> None:
        """`features` names each linear input's feature. Each kind starts at `usual`."""
        self._names = [*dict.fromkeys(features)]
        bands = np.log2(1 + np.arange(nonlinear) / _FIRST_BAND).astype(int)
        of_features = [1 + self._names.index(feature) for feature in features]
        self._group_of = np.array([0, *of_features, *(1 + len(self._names) + bands)])
        self._kind_of = np.repeat([CONSTANT, LINEAR, NONLINEAR], [1, len(features), nonlinear])
        self._directions, self._arm_variances = arm_directions(arms)
        self._usual, self._common = usual, factors.common
        self._kinds = np.array(factors.kinds or [usual] * 3)
        self._sharing = np.array(factors.sharing)
        known = [1.0, *(factors.features.get(name, 1.0) for name in self._names), *factors.bands]
        self._groups = np.array(known + [1.0] * (self._group_of.max() + 1 - len(known)))
        self.nonlinear_freedom = 0.0  # how many non-linear weights an arm's rewards pin down
        self._multiply_factors()

    @property
    def factors(self) -> Factors:
        groups, count = self._groups[1:].tolist(), len(self._names)
        features = dict(zip(self._names, groups, strict=False))
        sharing = float(self._sharing[0]), float(self._sharing[1])
        return Factors(self._kinds.tolist(), features, groups[count:], self._common, sharing)

    @property
    def constant_variance(self) -> float:
        return float(self._variances[0])

    def times(self, weights: Floats, power: float) -> Floats:
        """The prior's covariance, raised to `power`, times the weights."""
        along = self._along(weights) * (self._by_direction**power - 1)[:, :, None]
        changed = weights + np.tensordot(self._directions, along, 1)
        scaled: Floats = changed * (self._variances**power)[:, None]
        return scaled

    def precision_diagonal(self) -> Floats:
        """By arm and input."""
        extra = np.square(self._directions) @ (1 / self._by_direction - 1)
        diagonal: Floats = np.maximum(1 + extra, 0) / self._variances
        return diagonal

    def tune(self, fitted: Floats) -> None:
        """One step towards the factors that explain the real fit best."""
        standard = self.times(fitted, -0.5)
        sizes = _real_and_simulated(np.square(standard).sum(axis=0))
        along = _real_and_simulated(np.square(self._along(standard)))
        sizes[:, 0] -= along[:, 0, 0]  # the overall mean says nothing of the arms' differences
        self.nonlinear_freedom = float(sizes[1, self._kind_of == NONLINEAR].sum()) / len(fitted)

        kinds = _step(self._kinds, _sums(self._kind_of, sizes, 3), self._usual, _FIRMNESS)
        kinds = np.clip(kinds, *_KIND_LIMITS)
        explained = (kinds / self._kinds)[self._kind_of]  # so that no gap is closed twice
        sizes[1] *= explained
        along[1] *= explained
        by_group = _sums(self._group_of, sizes, len(self._groups))
        stepped = _step(self._groups, by_group, 1, _GROUP_FIRMNESS)
        standing_out = self._groups * by_group[0] / (_STANDS_OUT * by_group[1] + 1e-30)
        self._kinds, self._groups = (
            kinds,
            np.minimum(np.maximum(stepped, standing_out), _MOST_GROUP),
        )
        self._groups[0] = 1

        common = _step(np.array(self._common), along[:, 0, 1:].sum(axis=1), 1, _FIRMNESS)
        self._common = float(np.clip(common, *_COMMON_LIMITS))
        shared = _sums(np.minimum(self._kind_of, 1), along[:, 1:].sum(axis=1), 2)
        self._sharing = np.clip(_step(self._sharing, shared, 1, _FIRMNESS), *_SHARING_LIMITS)
        self._multiply_factors()

    def _along(self, weights: Floats) -> Floats:
        return np.tensordot(self._directions.T, weights, 1)

    def _multiply_factors(self) -> None:
        variances = self._kinds[self._kind_of] * self._groups[self._group_of]
        common = np.where(self._kind_of == CONSTANT, _ANY_LEVEL, self._common)
        shared = 1 + np.outer(self._arm_variances, self._sharing[np.minimum(self._kind_of, 1)])
        self._variances = variances.astype(np.float32)
        self._by_direction = np.vstack([common, shared]).astype(np.float32)


def _real_and_simulated(columns: Floats) -> Floats:
    return np.stack([columns[..., 0], columns[..., 1:].mean(axis=-1)]).astype(float)


def _sums(labels: Ints, sizes: Floats, count: int) -> Floats:
    return np.stack([np.bincount(labels, each, count) for each in sizes])


def _step(factor: Floats, sizes: Floats, start: float, firmness: float) -> Floats:
    real, simulated = sizes
    stepped: Floats = (factor * real + firmness * start) / (simulated + firmness)
    return stepped
