"""One encoder, basis and regression, kept in step with the history until a newer fit takes over."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from msgspec import Struct, field

from upperhand.model.features import Features
from upperhand.policies.arrays import Floats, Ints
from upperhand.policies.contextual.basis import Basis
from upperhand.policies.contextual.history import History
from upperhand.policies.contextual.model import Model
from upperhand.policies.contextual.prior import Factors, Prior
from upperhand.policies.contextual.regression import DRAWS, Regression
from upperhand.policies.encoder import MAX_COLUMNS, fit_encoder
from upperhand.policies.positions import usually_seen

_SAMPLE = 2500  # rows from which the encoder and the landmarks are made
_SLOPE_SAMPLE, _SLOPE_ARMS = 400, 32
_ROWS_AT_ONCE = 2048
# Time, memory and the model's size grow with arms × inputs, so many arms get fewer inputs.
_WEIGHTS, _FEWEST_INPUTS, _MOST_INPUTS = 12_000, 24, 640
# Landmarks are added as fast as the rewards can make use of them.
_FIRST_LANDMARKS, _LANDMARKS_A_FREEDOM, _MOST_LANDMARKS = 64, 5, 448
_TUNING_STEPS = 2
# These three were tuned on the tables of docs/regret.md.
_LEAST_RELEVANCE, _RELEVANCE_POWER = 0.1, 0.8
_NEGLECT = 0.2  # the bonus grows with this times the log of how far an arm is below an even share
_RANDOM_SHARE = 0.005  # made at random, so that every arm's reward can be estimated afterwards
_TESTED_SHARE = 0.6  # of each effect, since a young fit overstates them
_TINY, _LARGEST = 1e-30, 1e5  # keep gains within float32 when later ones dwarf the first
_EFFECT = 0.25  # the variance of an effect worth finding, as a share of the square of the mean
_POSITIONS = 128  # all that a row of the history can name
_POSITION_PRIOR = 3  # events' worth of belief that slot p is seen 1 / sqrt(p) as often as the top


class Tuning(Struct):
    """What one fit hands to the next. It is stored too, so that a new trainer starts from it."""

    rows: int = 0  # how many the last fit began with
    factors: Factors = field(default_factory=Factors)
    relevance: dict[str, float] = {}
    landmarks: int = _FIRST_LANDMARKS
    visibility: list[float] = []  # by position
    delay: float = 0.0  # how old a decision must be before its lack of a reward counts
    evidence: float = 0.0  # the log of how much likelier the rewards are if features matter


class Fit:
    """Gains are regressed less their mean and in units of their spread."""

    def __init__(
        self,
        history: History,
        usable: Ints,
        unpack: Callable[[Any], Features],
        arms: Mapping[int, Features],
        tuning: Tuning,
        half_life: float,
        random: np.random.Generator,
    ) -> None:
        """`usable` are places in the history, whose gains must vary."""
        self.arms, self.size = dict(arms), len(usable)
        self.end = history.dropped + int(usable[-1]) + 1  # counted from the first row ever
        self._history, self._unpack, self._half_life = history, unpack, half_life
        self._ids = np.array(sorted(arms))
        self._absorbed, self._dropped = np.zeros(0), history.dropped  # by row: its gain, or NaN
        self._visibility = np.array(tuning.visibility or usually_seen(np.arange(_POSITIONS)))
        self._by_position = np.zeros((2, _POSITIONS))  # what was gained, and expected on top

        rows = history.rows[usable]
        self.time = float(rows["time"][-1])
        gains, seen = rows["gain"], self._visibility[rows["position"]]
        self._mean, self._unit = float(gains.sum() / seen.sum()), float(gains.std()) + _TINY
        # Where a share p of decisions convert this is about p × rows: the count of rare events.
        self.events = len(gains) / max(
            float(np.mean(((gains - gains.mean()) / self._unit) ** 4)), 1
        )

        # Half of the sample is the newest rows, where new features show first.
        older, newest = usable[: -_SAMPLE // 2], usable[-_SAMPLE // 2 :]
        picked = random.permutation([*random.permutation(older)[: _SAMPLE // 2], *newest])
        contexts = self._contexts(picked)
        self.kinds = feature_kinds(contexts)
        inputs = int(np.clip(_WEIGHTS // len(arms), _FEWEST_INPUTS, _MOST_INPUTS))
        self._encoder = fit_encoder(contexts, min(MAX_COLUMNS, 2 * inputs // 3))
        sample = self._encoder.encode(contexts)
        self._features = [column.feature for column in self._encoder.columns]
        relevance = np.array([tuning.relevance.get(name, 1.0) for name in self._features])
        landmarks = min(tuning.landmarks, inputs - len(relevance), len(sample) // 2)
        self._basis = basis = Basis(sample, relevance, landmarks, random)
        self._sample = sample[:_SLOPE_SAMPLE]
        self._sample_inputs = basis.inputs(self._sample)
        listed = [arms[arm] for arm in self._ids.tolist()]
        usual = self.events / len(gains)  # a guess: effects as large as the mean of rare events
        prior = Prior(tuning.factors, self._features, basis.nonlinear, listed, usual)
        self.regression = Regression(prior, len(arms), 1 + basis.linear + basis.nonlinear, random)

    def unabsorbed(self, ripe: int) -> Ints:
        """The places, among the first `ripe` or those absorbed, of rows with something new."""
        history = self._history
        kept = self._absorbed[history.dropped - self._dropped :]
        added = np.full(max(ripe - len(kept), 0), np.nan)
        self._absorbed, self._dropped = np.concatenate([kept, added]), history.dropped
        rows = history.rows[: len(self._absorbed)]
        places = np.flatnonzero((rows["gain"] != self._absorbed) & ~np.isnan(rows["gain"]))
        return places[np.isin(rows["arm"][places], self._ids)]

    def absorb(self, places: Ints) -> float:
        """Returns how far these rewards favour the fit, as it was, over arms' plain means."""
        parts = range(0, len(places), _ROWS_AT_ONCE)
        return sum(self._absorb(places[at : at + _ROWS_AT_ONCE]) for at in parts)

    def settle(self, tuning: Tuning) -> None:
        """Solve for the first time, and record in `tuning` what the next fit should know."""
        regression = self.regression
        regression.precondition()
        regression.solve()
        for _ in range(_TUNING_STEPS):
            regression.tune()
        tuning.factors = regression.prior.factors
        tuning.relevance = self._relevance()
        wanted = _FIRST_LANDMARKS + _LANDMARKS_A_FREEDOM * regression.prior.nonlinear_freedom
        tuning.landmarks = int(min(wanted, _MOST_LANDMARKS))
        self._by_position[:] = 0  # nothing could be expected before there were weights

    def visibility(self) -> list[float]:
        """How much each position is seen: its gain over what its arms would have gained on top."""
        gained, expected = np.abs(self._by_position)
        event = _POSITION_PRIOR * self._unit * np.sqrt(self.size / self.events)
        top = (gained[:2].sum() + event) / (expected[:2].sum() + event)
        seen = (gained / top + event * self._visibility) / (expected + event)
        seen[:2] = 1
        return [*np.clip(seen, 1e-3, 10).tolist()]

    def single_effect(self) -> float:
        variance = _EFFECT * self.events / self.size / float(self._basis.scale) ** 2
        return self.regression.single_effect(slice(1, 1 + self._basis.linear), variance)

    def model(self) -> Model:
        regression, arms = self.regression, len(self._ids)
        behind = np.maximum(regression.pulls.mean() / (regression.pulls + 1), 1)
        bonus = np.sqrt((1 + _NEGLECT * np.log(behind)) * regression.noise / DRAWS)
        weights = regression.weights.copy()
        weights[:, :, 1:] *= bonus[:, None, None]
        if not np.isfinite(weights).all():
            raise FloatingPointError("the fit did not converge")
        # The surer the model is that a random arm loses much, the less it tries one.
        means = self._sample_inputs @ weights[:, :, 0].T
        loss = float((means.max(axis=1) - means.mean(axis=1)).mean())
        spread = _RANDOM_SHARE * regression.noise / (regression.noise + (4 * loss) ** 2)
        errors = weights[:, :, 1:].transpose(1, 0, 2).reshape(-1, arms * DRAWS)
        return Model(
            arms=self._ids.tolist(),
            encoder=self._encoder.anonymous(),
            landmarks=self._basis.landmarks,
            mean_weights=np.vstack(self._basis.unfold(weights[:, :, 0].T)),
            error_weights=np.vstack(self._basis.unfold(errors)),
            spread=spread,
        )

    def _contexts(self, places: Ints) -> list[Features]:
        stored, unpack = self._history.contexts, self._unpack
        return [unpack(stored[place]) for place in places.tolist()]

    def _absorb(self, places: Ints) -> float:
        rows, regression = self._history.rows[places], self.regression
        inputs = self._basis.inputs(self._encoder.encode(self._contexts(places)))
        arms = np.searchsorted(self._ids, rows["arm"])
        # A pull in a slot that is seen half as often is half a pull, with twice the gain.
        seen = self._visibility[rows["position"]]
        weights = seen * self._freshness(rows["time"])
        before = self._absorbed[places]
        both = (np.stack([rows["gain"], before]) / seen - self._mean) / self._unit
        new, old = np.clip(both, -_LARGEST, _LARGEST)
        fresh = np.isnan(before)

        predicted, plain = regression.predict(inputs, arms), regression.plain_means[arms]
        effect = _TESTED_SHARE * (predicted - plain)
        evidence = float((seen * effect) @ np.where(fresh, new - plain - effect / 2, new - old))
        expected = np.where(fresh, self._mean + self._unit * predicted, 0)
        for sums, more in zip(
            self._by_position, (rows["gain"] - np.nan_to_num(before), expected), strict=True
        ):
            sums += np.bincount(rows["position"], more, _POSITIONS)

        regression.add(inputs[fresh], arms[fresh], new[fresh], weights[fresh])
        if (again := ~fresh).any():
            regression.correct(inputs[again], arms[again], old[again], new[again], weights[again])
        self._absorbed[places] = rows["gain"]
        return evidence

    def _freshness(self, times: Floats) -> Floats | float:
        """Rows newer than the fit count as 1, since another fit follows within a half-life."""
        if not self._half_life:
            return 1.0
        freshness: Floats = np.exp2(np.clip((times - self.time) / self._half_life, -30, 0))
        return freshness

    def _relevance(self) -> dict[str, float]:
        """By feature, how steeply the differences between arms change with it."""
        busiest = np.argsort(-self.regression.pulls)[:_SLOPE_ARMS]
        weights = self.regression.weights[busiest, :, 0]
        slopes = self._basis.steepness((weights - weights.mean(axis=0)).T, self._sample)
        names, feature_of = np.unique(self._features, return_inverse=True)
        variances = self._sample.var(axis=0) + 1e-9
        means = np.bincount(feature_of, slopes * variances) / np.bincount(feature_of, variances)
        relative = means * len(means) / (means.sum() + 1e-30)
        relevance = (relative + _LEAST_RELEVANCE) ** _RELEVANCE_POWER
        return dict(zip(names.tolist(), relevance.tolist(), strict=True))


def feature_kinds(contexts: list[Features]) -> set[tuple[str, type]]:
    return {(name, type(value)) for context in contexts for name, value in context.items()}
