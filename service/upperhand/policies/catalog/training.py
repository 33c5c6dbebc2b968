"""Fits the shared model to a sample of the log.

It is a Poisson regression in which each item has a quality of its own, drawn from a gamma
distribution and integrated out. So a topic gets no credit for one lucky article, and the top slot
none for holding the best items. Each pair of a context feature and an item feature learns how far
its weights may stray from 0, which silences features that say nothing.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from upperhand.model.features import Features
from upperhand.policies.arrays import Floats, Ints
from upperhand.policies.catalog.affinity import (
    USUALLY_SEEN,
    ItemColumn,
    Model,
    column_values,
    with_codes,
)
from upperhand.policies.catalog.index import (
    COORDINATES,
    VALUE_BITS,
    VALUE_MASK,
    FeatureIndex,
    token,
)
from upperhand.policies.catalog.quality import PRIOR_EVENTS
from upperhand.policies.catalog.regression import Design, fit_weights
from upperhand.policies.encoder import Encoder, fit_encoder

MAX_DECISIONS = 200_000  # in a sample
FIRST_FIT = 500  # decisions
GROWTH = 1.15  # the model is fitted again once the decisions have grown by this factor
_KEPT_DECISIONS = 40_000  # from rankings with a gain, and as many from those without
_CONTEXT_COLUMNS, _FEATURE_COLUMNS, _OWN_COLUMNS = 96, 64, 24
_OWN_SHARE = 0.01  # of the decisions, that an item needs to get a column of its own
_SMALL_CATALOG = 100  # in a larger one, such columns would take the credit from the features
_MIN_ITEMS = 2  # a value that fewer items have is a name, not a feature
_ENCODER_SAMPLE = 3000  # contexts
_KNOTS = np.linspace(0.02, 0.98, 7)  # quantiles of a number; outliers beyond them count as them
_STRETCHES = 8  # of time, each with its own level: the latest rewards have yet to come
_UPSIDE_QUANTILE = 0.99  # of visitors: a topic that one in a hundred loves is a niche


class Sample(NamedTuple):
    """Decisions, oldest first. Those of a ranking are together."""

    items: Ints
    positions: Ints  # from 0
    gains: Floats
    rankings: Ints  # the ranking of each decision, rising from 0
    context_of: Callable[[int], Features]  # by ranking


class Known(NamedTuple):
    """The items as they were when training began."""

    features: FeatureIndex
    row_of_id: dict[int, int]


def train(sample: Sample, known: Known, rng: np.random.Generator, personal: bool = True) -> Model:
    """Without `personal`, only the positions are learned."""
    rows = np.array([known.row_of_id.get(item, -1) for item in sample.items.tolist()], np.intp)
    gains = np.maximum(sample.gains, 0)
    kept, weights = _thinned(sample.rankings, gains, rows >= 0, rng)
    if not gains[kept].any():
        return Model.untrained()
    rankings, ranking_of = np.unique(sample.rankings[kept], return_inverse=True)
    shown, item_of = np.unique(rows[kept], return_inverse=True)
    ids = np.zeros(len(shown), int)
    ids[item_of] = sample.items[kept]

    contexts = [with_codes(sample.context_of(at)) for at in rankings.tolist()] if personal else []
    encoder = fit_encoder(contexts[:: 1 + len(contexts) // _ENCODER_SAMPLE], _CONTEXT_COLUMNS)
    visitors = encoder.encode(contexts) if encoder.columns else np.zeros((len(rankings), 0))
    pulls = np.bincount(item_of, weights).astype(float)
    columns = _feature_columns(known.features, shown, pulls) if personal else []
    if encoder.columns and (not columns or len(known.row_of_id) <= _SMALL_CATALOG):
        popular = np.argsort(-pulls)[:_OWN_COLUMNS]
        popular = popular[pulls[popular] >= _OWN_SHARE * pulls.sum()]
        columns += [ItemColumn(item=item) for item in ids[popular].tolist()]

    features = [column.feature for column in encoder.columns]
    event = np.square(gains).sum() / gains.sum()  # the gain that is as much evidence as one click
    design = Design(
        visitors=visitors.astype(np.float32),
        items=_matrix(columns, known, shown),
        ranking_of=ranking_of,
        item_of=item_of,
        positions=sample.positions[kept],
        stretches=np.arange(len(kept)) * _STRETCHES // len(kept),
        events=gains[kept] / event * weights,
        weights=weights,
        visitor_groups=_groups(features),
        item_groups=_groups([-1, *(-2 if c.item else c.token >> VALUE_BITS for c in columns)]),
        has_appeal=np.array([False, *(not column.item for column in columns)]),
        ties=_ties(encoder, columns),
    )
    seen, appeal, affinity, variances = fit_weights(design, USUALLY_SEEN, PRIOR_EVENTS)
    upside = np.quantile(visitors[-_ENCODER_SAMPLE:] @ affinity, _UPSIDE_QUANTILE, axis=0)
    stored = encoder.anonymous() if features else None
    return Model(seen, columns, appeal, stored, affinity, variances, upside)


def _thinned(
    rankings: Ints, gains: Floats, usable: NDArray[np.bool_], rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """The decisions to fit, and how many each stands for. Rare gains are all kept."""
    gained = (np.bincount(rankings, gains) > 0).astype(np.intp)
    decisions = np.bincount(gained[rankings[usable]], minlength=2)
    chances = (_KEPT_DECISIONS / np.maximum(decisions, _KEPT_DECISIONS))[gained]
    kept = np.flatnonzero((rng.random(len(chances)) < chances)[rankings] & usable)
    return kept, 1 / chances[rankings[kept]]


def _feature_columns(index: FeatureIndex, shown: Ints, pulls: Floats) -> list[ItemColumn]:
    """The tokens that were shown most."""
    entries = index.entries_of(shown)
    tokens, starts, items = np.unique(entries.tokens, return_index=True, return_counts=True)
    if not len(tokens):
        return []
    views = np.add.reduceat(pulls[shown.searchsorted(entries.rows)], starts)
    columns: list[ItemColumn] = []
    common = np.flatnonzero(items >= _MIN_ITEMS)
    for at in common[np.argsort(-views[common])].tolist():
        found = int(tokens[at])
        if found & VALUE_MASK >= COORDINATES:
            columns += [ItemColumn(found)] * bool(items[at] < len(shown))
        else:
            numbers = entries.numbers[starts[at] : starts[at] + items[at]]
            knots = np.unique(np.quantile(numbers, _KNOTS, method="nearest")).tolist()
            columns += [ItemColumn(found, knots=knots)] * (len(knots) > 1)
        if len(columns) == _FEATURE_COLUMNS:
            break
    return columns


def _matrix(columns: list[ItemColumn], known: Known, shown: Ints) -> Floats:
    matrix = np.zeros((len(shown), 1 + len(columns)), np.float32)
    matrix[:, 0] = 1
    values = column_values(columns, known.features, known.row_of_id)
    for at, (rows, numbers) in enumerate(values, 1):
        _, here, there = np.intersect1d(shown, rows, assume_unique=True, return_indices=True)
        matrix[here, at] = numbers[there]
    return matrix


def _ties(encoder: Encoder, columns: list[ItemColumn]) -> Ints:
    """Where a visitor and an item have the same value, as in "likes": "sport" and "topic": "sport".

    Such cells of two features share a weight, so what holds for sport is soon expected of the arts.
    """
    ties = np.zeros((len(encoder.columns), 1 + len(columns)), np.intp)
    values = np.array([0, *(column.token & VALUE_MASK for column in columns)])
    pairs: dict[tuple[str, int], int] = {}
    for at, visitor in enumerate(encoder.columns):
        if visitor.kind == "category":
            for same in np.flatnonzero(values == token("", visitor.value) & VALUE_MASK).tolist():
                pair = visitor.feature, columns[same - 1].token >> VALUE_BITS
                ties[at, same] = pairs.setdefault(pair, len(pairs) + 1)
    return ties


def _groups(labels: Sequence[object]) -> Ints:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.intp)
