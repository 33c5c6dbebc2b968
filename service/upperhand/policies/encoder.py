"""Turns features of any kind into a row of numbers, with no schema.

`fit_encoder` looks at a sample and gives a column to whatever is common in it:

- A number is replaced by its rank in the sample, on a normal scale. Units and outliers vanish.
- A text, boolean or tag gets a column of 0 and 1. Rare ones, such as ids, get none.
- An embedding is reduced to its principal components.

Every column has mean 0 over the sample, and each feature has a variance of about 1 in all.
Whatever the encoder has no column for counts as missing.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, Literal
from zlib import crc32

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from upperhand.model.features import Features
from upperhand.policies.arrays import Floats

MAX_COLUMNS = 256
_MIN_SIGHTINGS = 3  # a value seen less often is taken for an id
_MIN_SPELLED = 20  # this many different texts such as "19.99" make a feature a number too
_COMPONENTS = 24  # of an embedding
_EMBEDDING_SAMPLE = 1000  # rows enough to find those components
_LARGEST = 1e30  # numbers are held to this, so that no difference or square overflows
_QUANTILES = (0.005, 0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95, 0.995)
_NORMAL_SCORES = np.array([NormalDist().inv_cdf(share) for share in _QUANTILES])


class Column(Struct, frozen=True, array_like=True):
    """`value` is the text or tag of a category. `present` marks a number that can be missing."""

    feature: str
    kind: Literal["number", "present", "category", "embedding"]
    value: str = ""


class Embedding(Struct):
    first_column: int
    mean: Floats
    components: Floats  # by coordinate and component


class Encoder(Struct):
    """The columns of numbers come first."""

    columns: list[Column]
    numbers: dict[str, int]
    categories: dict[str, dict[int, int]]  # by feature and the checksum of a value
    embeddings: dict[str, Embedding]
    # The rank of a number is a sum of ramps, one between each two neighbouring quantiles.
    ramp_starts: Floats
    ramp_widths: Floats
    ramp_slopes: Floats
    sometimes_missing: list[int]  # numbers, whose `present` columns follow the last number
    means: Floats

    def encode(self, rows: Sequence[Features]) -> Floats:
        """One row of float32 for each row of features."""
        count, width = len(self.numbers), len(self.columns)
        matrix = np.zeros((len(rows), width), np.float32)
        values = [math.nan] * (len(rows) * count)
        ones: list[int] = []
        numbers, categories = self.numbers, self.categories
        for at, row in enumerate(rows):
            for name, value in row.items():
                kind = type(value)
                if kind is float or kind is int:
                    if name in numbers:
                        values[at * count + numbers[name]] = value
                    continue
                if known := categories.get(name):
                    for text in (value,) if kind is str else _texts(value):
                        if (column := known.get(crc32(text.encode()))) is not None:
                            ones.append(at * width + column)
                if kind is str and name in numbers:
                    values[at * count + numbers[name]] = _spelled_number(value)
                elif kind is list and name in self.embeddings:
                    _embed(self.embeddings[name], value, matrix[at])
        if ones:
            matrix.put(ones, 1)
        matrix -= self.means
        if count:
            self._rank(np.array(values, float).reshape(len(rows), count), matrix)
        return matrix

    def anonymous(self) -> "Encoder":
        """A copy that encodes alike and holds no visitor's text, so that it can be stored."""
        return replace(self, columns=[replace(column, value="") for column in self.columns])

    def _rank(self, values: Floats, matrix: Floats) -> None:
        count, present = len(self.numbers), values == values
        climbed = np.minimum(np.maximum(values[:, None] - self.ramp_starts, 0), self.ramp_widths)
        ranks = np.einsum("nrc,rc->nc", climbed, self.ramp_slopes)
        matrix[:, :count] = np.where(present, matrix[:, :count] + ranks, 0)
        if flagged := self.sometimes_missing:
            matrix[:, count : count + len(flagged)] += present[:, flagged]


def fit_encoder(sample: Sequence[Features], max_columns: int = MAX_COLUMNS) -> Encoder:
    """A few thousand rows are sample enough. The commonest features get their columns first."""
    numbers, texts, vectors = _gather(sample)
    embeddings, columns = {}, []
    room = max_columns
    reduced = {}
    for name in sorted(vectors, key=lambda name: -len(vectors[name])):
        if room - _COMPONENTS >= max_columns // 2:  # half is kept for the other kinds
            reduced[name] = _principal_components(vectors[name])
            room -= reduced[name][1].shape[1]

    wanted: Counter[Column] = Counter()
    for name, values in numbers.items():
        if min(values) < max(values):
            wanted[Column(name, "number")] = len(values)
            wanted[Column(name, "present")] = min(len(values), len(sample) - len(values))
    for name, counts in texts.items():
        for text, count in counts.items():
            if _MIN_SIGHTINGS <= count < len(sample):
                wanted[Column(name, "category", text)] = count
    chosen = [column for column, count in wanted.most_common(room) if count >= _MIN_SIGHTINGS]
    for kind in ("number", "present", "category"):
        columns += [column for column in chosen if column.kind == kind]

    places = {c.feature: at for at, c in enumerate(columns) if c.kind == "number"}
    categories: dict[str, dict[int, int]] = {}
    for at, column in enumerate(columns):
        if column.kind == "category":
            categories.setdefault(column.feature, {})[crc32(column.value.encode())] = at
    for name, (mean, components) in reduced.items():
        embeddings[name] = Embedding(len(columns), mean, components)
        columns += [Column(name, "embedding")] * components.shape[1]

    ramps = np.zeros((3, len(_QUANTILES) - 1, len(places)))
    means = np.zeros(len(columns), np.float32)
    for at, column in enumerate(columns):
        if column.kind == "number":
            ramps[:, :, at], means[at] = _ramps(np.array(numbers[column.feature], float))
        elif column.kind == "present":
            means[at] = len(numbers[column.feature]) / len(sample)
        elif column.kind == "category":
            means[at] = wanted[column] / len(sample)
    flagged = [places[column.feature] for column in columns if column.kind == "present"]
    starts, widths, slopes = ramps
    return Encoder(columns, places, categories, embeddings, starts, widths, slopes, flagged, means)


def _gather(
    sample: Sequence[Features],
) -> tuple[dict[str, list[float]], dict[str, Counter[str]], dict[str, list[list[float]]]]:
    """Each feature's numbers, texts and embeddings. One whose type changes is in several."""
    numbers: dict[str, list[float]] = defaultdict(list)
    texts: dict[str, Counter[str]] = defaultdict(Counter)
    vectors: dict[str, list[list[float]]] = defaultdict(list)
    for row in sample:
        for name, value in row.items():
            kind = type(value)
            if kind is float or kind is int:
                if value == value:
                    numbers[name].append(value)
            elif kind is list and value and type(value[0]) is not str:
                vectors[name].append(value)
            else:
                for text in _texts(value):
                    texts[name][text] += 1
    for name, counts in texts.items():
        spelled = [(_spelled_number(text), count) for text, count in counts.items()]
        spelled = [(number, count) for number, count in spelled if number == number]
        if name in numbers or len(spelled) >= _MIN_SPELLED:
            numbers[name] += [number for number, count in spelled for _ in range(count)]
    return numbers, texts, vectors


def _texts(value: Any) -> Sequence[str]:
    """The categories that a value belongs to."""
    if type(value) is str:
        return (value,)
    if type(value) is bool:
        return ("true",) if value else ("false",)
    if type(value) is list and value and type(value[0]) is str:
        return [*dict.fromkeys(value)]
    return ()


def _spelled_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _ramps(values: Floats) -> tuple[Floats, float]:
    """The starts, widths and slopes that give these values a variance of 1, and their mean then."""
    values = np.clip(values, -_LARGEST, _LARGEST)
    quantiles = np.quantile(values, _QUANTILES, method="nearest")
    if quantiles[0] == quantiles[-1]:  # nearly constant: the few others are all there is to tell
        quantiles[[0, -1]] = values.min(), values.max()
    knots, knot_of = np.unique(quantiles, return_inverse=True)
    scores = np.bincount(knot_of, _NORMAL_SCORES) / np.bincount(knot_of)
    ranks = np.interp(values, knots, scores - scores[0])
    spread = float(ranks.std()) or 1.0
    ramps = np.zeros((3, len(_QUANTILES) - 1))
    widths = np.maximum(np.diff(knots), 1 / _LARGEST)
    ramps[:, : len(widths)] = knots[:-1], widths, np.diff(scores) / widths / spread
    return ramps, float(ranks.mean()) / spread


def _principal_components(vectors: list[list[float]]) -> tuple[Floats, Floats]:
    """The mean, and the axes of most variance, of those vectors that have the usual length."""
    length = Counter(map(len, vectors)).most_common(1)[0][0]
    usual = [vector for vector in vectors if len(vector) == length][-_EMBEDDING_SAMPLE:]
    points = np.clip(np.array(usual, float), -_LARGEST, _LARGEST)
    mean = points.mean(axis=0)
    points -= mean
    # A randomised SVD (Halko, Martinsson and Tropp, 2011), as a full one would take seconds.
    probes = np.random.default_rng(0).standard_normal((length, 2 * _COMPONENTS))
    span = np.linalg.qr(points @ (points.T @ (points @ probes))).Q
    _, strengths, axes = np.linalg.svd(span.T @ points, full_matrices=False)
    kept = np.flatnonzero(strengths[:_COMPONENTS] > max(strengths[0] * 1e-6, 1 / _LARGEST))
    spread = math.sqrt(float(np.square(strengths[kept]).sum()) / len(points)) or 1.0
    return mean, (axes[kept].T / spread).astype(np.float32)


def _embed(embedding: Embedding, vector: list[Any], row: Floats) -> None:
    if len(vector) == len(embedding.mean) and type(vector[0]) is not str:
        centred = np.clip(np.array(vector, float), -_LARGEST, _LARGEST) - embedding.mean
        first, count = embedding.first_column, embedding.components.shape[1]
        # No outlier may weigh more than the most extreme of numbers does.
        row[first : first + count] = np.clip(centred @ embedding.components, -3, 3)
