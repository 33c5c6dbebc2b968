"""The recommender alone, against worlds whose truth is known."""

import random
from collections import Counter

import numpy as np
import pytest

from upperhand.model.filters import passes
from upperhand.policies.catalog.affinity import MEAN
from upperhand.policies.catalog.encoding import Encoding
from upperhand.policies.catalog.items import Item, Items
from upperhand.policies.catalog.recommender import Query, Recommender
from upperhand.policies.catalog.sampling import EvenDraw, TrialDraw, WeightedDraw, mix
from upperhand.policies.catalog.training import Known, Sample, train
from upperhand.simulation.catalog import play_catalog
from upperhand.simulation.catalog_world import CatalogWorld


def recommender_of(features):
    recommender = Recommender(items := Items(), np.random.default_rng(0))
    items.put([Item(number, str(number), each) for number, each in enumerate(features, 1)])
    return recommender


def ranked(recommender, query, context=None, now=0):
    recommender.refresh(now)
    slots = recommender.rank(query, recommender.tastes([context or {}])[0])
    return recommender.items.ids[slots.rows].tolist()


def trained(recommender, contexts, rate_of, seen=(1,)):
    """Fits a model to a random order. `rate_of` takes a context and an item's id."""
    rng, items = np.random.default_rng(1), recommender.items
    shown = rng.integers(1, len(items) + 1, (len(contexts), len(seen)))
    rates = np.array(
        [[rate_of(c, item) for item in row] for c, row in zip(contexts, shown, strict=True)]
    )
    gains = (rng.random(shown.shape) < rates * seen).astype(float)
    rankings, positions = np.indices(shown.shape).reshape(2, -1)
    sample = Sample(shown.ravel(), positions, gains.ravel(), rankings, contexts.__getitem__)
    recommender.model = train(sample, Known(items.index, items.row_of_id), rng)
    return recommender.model


def test_filters_match_what_a_plain_scan_does_as_items_come_and_go():
    rng, items, live = random.Random(0), Items(), {}
    values = ["a", "b", 1, 1.5, True, None, ["a", "c"], [0.1] * 20, 1e300, "1"]
    for step in range(300):
        changed = rng.sample(range(1, 200), 20)
        put = {item: {name: rng.choice(values) for name in "xy"} for item in changed[:12]}
        items.remove(changed[12:])
        items.put([Item(item, str(item), features) for item, features in put.items()])
        live = {item: each for item, each in live.items() if item not in changed} | put
        wanted = {name: rng.sample(["a", "c", "1", "1.5", "true"], 2) for name in "xy"[: step % 3]}
        clauses = {name: set(any_of) for name, any_of in wanted.items()}
        expected = {item for item, features in live.items() if passes(features, clauses)}
        assert set(items.ids[items.matching(wanted)].tolist()) == expected
        assert step % 3 or items.names_in_order() == sorted(map(str, live))
    assert len(items.ids) < 250, "rows are used again"


def test_each_ranking_comes_as_often_as_its_logged_probabilities_say():
    rng, counts, logged = np.random.default_rng(0), Counter(), {}
    for _ in range(6000):
        main = WeightedDraw(np.array([0, 1, 2]), np.array([6.0, 3.0, 1.0]), 2, rng)
        trial = TrialDraw(np.array([1, 2]), np.array([1.0, 3.0]), rng)
        rows, chances = mix(2, main, (trial, 0.3), (EvenDraw(np.arange(5), {4}, rng), 0.2), rng)
        counts[tuple(rows)] += 1
        assert logged.setdefault(tuple(rows), np.prod(chances)) == pytest.approx(np.prod(chances))
    assert (len(logged), sum(logged.values())) == (12, pytest.approx(1))
    assert all(abs(counts[rows] - 6000 * p) < 4 * (6000 * p) ** 0.5 for rows, p in logged.items())


def test_a_ranking_is_full_whatever_is_excluded_and_finds_rare_items():
    recommender = recommender_of([{"rare": number % 400 == 0} for number in range(4800)])
    assert len(ranked(recommender, Query(20, {"rare": ["true"]}))) == 12
    best = recommender.items.ids[recommender.best(Query(1), recommender.tastes([{}])[0])].tolist()
    ranking = ranked(recommender, Query(100, exclude=[*map(str, best[:1000])]))
    assert len(set(ranking) - set(best[:1000])) == 100


def test_a_new_item_is_tried_soon_beside_proven_ones():
    recommender = recommender_of([{}] * 3000)
    records = recommender.items.records
    records["pulls"][:3000] = records["exposure"][:3000] = 1000
    for name in ("gain", "squares", "faded_gain"):
        records[name][:3000] = np.where(np.arange(3000) < 20, 300, 20)
    recommender.items.put([Item(5000, "new", {})])
    shown = Counter(item for _ in range(200) for item in ranked(recommender, Query(5)))
    assert 3 <= shown.pop(5000) <= 40
    assert max(shown) <= 20


def test_items_that_only_lose_are_ranked_by_how_little():
    recommender = recommender_of([{}] * 3)
    records = recommender.items.records
    records["pulls"][:3] = records["exposure"][:3] = 1000
    records["squares"][:3] = [100, 10, 50]
    records["gain"][:3] = records["faded_gain"][:3] = [-100, -10, -50]
    assert ranked(recommender, Query(3)) == [2, 3, 1]


def test_under_a_half_life_old_success_gives_way_to_new():
    recommender = recommender_of([{}] * 3)
    records = recommender.items.records
    records["pulls"][:3] = records["exposure"][:3] = 5000
    for name in ("gain", "squares", "faded_gain"):
        records[name][:3] = [600, 500, 100]
    records["at"][1:3] = 1000
    recommender.refresh(1000)
    taste = recommender.tastes([{}])[0]
    assert recommender.best(Query(3), taste)[0] == 0
    recommender.half_life = 50
    recommender.refresh(1001)
    assert recommender.best(Query(3), taste)[0] == 1


def test_the_model_finds_slots_appeal_and_affinity_and_ignores_noise():
    rng = random.Random(0)
    features = [
        {"topic": n % 3, "price": rng.lognormvariate(5, 2), "id": str(n)} for n in range(600)
    ]
    contexts = [{"likes": rng.randrange(3), "noise": rng.random()} for _ in range(8000)]

    def rate_of(context, item):
        own = features[item - 1]
        return (
            0.03 * (3 if own["topic"] == context["likes"] else 1) * (2 if own["price"] < 150 else 1)
        )

    recommender = recommender_of(features)
    model = trained(recommender, contexts, rate_of, seen=(1, 0.3, 0.9))
    assert model.seen[:3] == pytest.approx([1, 0.3, 0.9], abs=0.1)
    quiet, loud = model.tastes([{"likes": 1, "noise": each} for each in (0, 1)])[:, MEAN]
    assert np.abs(quiet - loud).max() < 0.3

    fresh = [{"topic": topic, "price": price} for topic in (0, 1) for price in (1e5, 1)]
    recommender.items.put([Item(1000 + n, f"new{n}", each) for n, each in enumerate(fresh)])
    recommender.refresh(0)
    query = Query(4, eligible=[f"new{n}" for n in range(4)])
    order = recommender.best(query, model.tastes([{"likes": 1}])[0])
    assert (order[0], order[-1]) == tuple(recommender.items.rows_of([1003, 1000]))


def test_without_features_a_small_catalog_is_still_personal():
    contexts = [{"likes": f"k{number % 4}"} for number in range(6000)]
    recommender = recommender_of([{}] * 8)
    trained(recommender, contexts, lambda c, item: 0.3 if c["likes"] == f"k{item - 1}" else 0.05)
    for kind in range(4):
        tops = Counter(ranked(recommender, Query(1), contexts[kind])[0] for _ in range(20))
        assert tops.most_common(1)[0][0] == kind + 1


@pytest.mark.parametrize("replace_every", [None, 1000])
def test_it_beats_the_best_fixed_list(replace_every):
    world = CatalogWorld(items=300, pages=5000, topics=4, rate=0.04, replace_every=replace_every)
    run = play_catalog(world)
    assert run.share_of_best > 0.62
    assert run.late_gain_over_fixed > 1.2


def test_encoding_only_the_changed_items_gives_what_encoding_all_does():
    rng = random.Random(0)

    def features():
        return {"topic": rng.choice("abc"), "words": rng.random()} if rng.random() < 0.9 else {}

    recommender = recommender_of([features() for _ in range(40)])
    contexts = [{"likes": n % 2} for n in range(2000)]
    model = trained(recommender, contexts, lambda c, item: 0.5 if item % 2 == c["likes"] else 0.1)
    assert {bool(column.item) for column in model.columns} == {True, False}
    encoding = Encoding(items := recommender.items, model)
    for step in range(50):
        changed = rng.sample(range(1, 100), 40 if step % 10 == 9 else 4)
        items.remove(changed[:2])
        items.put([Item(item, str(item), features()) for item in changed[2:]])
        encoding.update()
        afresh, live = Encoding(items, model), items.matching({})
        assert (encoding.columns(live) == afresh.columns(live)).all()
        assert (encoding.priors[live] == afresh.priors[live]).all()
        assert (encoding.niches[live] == afresh.niches[live]).all()
