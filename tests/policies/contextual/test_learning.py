"""The trainer and its model, in small worlds whose truth is known."""

import numpy as np
import pytest

from upperhand.model.policy import Auto, Contextual, Rules
from upperhand.policies.arrays import from_bytes, to_bytes
from upperhand.policies.contextual import history
from upperhand.policies.contextual.model import BARRED, Model, choose
from upperhand.policies.contextual.trainer import Trainer
from upperhand.simulation.labelled import Visits, play

TWO = {1: {}, 2: {}}
PHONE_AND_DESK = [{"device": "phone"}, {"device": "desk"}]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def late_regret(random, contexts, best, arms=2, **options):
    """The share of wrong choices in the last third, where only the `best` arm pays, mostly."""
    rates = np.where(np.eye(arms, dtype=bool), 0.8, 0.1)
    visits = Visits(contexts, np.asarray(best, int), rates, random.random(len(best)))
    half_life = options.pop("half_life", 0)
    rules = Rules(Contextual(), 0, 1, 0, arms, half_life=half_life)
    regrets = visits.regrets(play(visits, rules, **options))
    return (regrets[-len(best) // 3 :] > 0).mean()


def logged(trainer, contexts, arms, gains, positions=0):
    rows = np.zeros(len(contexts), history.ROW)
    start = trainer.history.dropped + len(trainer.history.rows)
    rows["number"] = rows["time"] = np.arange(start, start + len(rows))
    rows["arm"], rows["gain"], rows["position"] = arms, gains, positions
    trainer.history.add(rows, contexts)
    return rows["number"]


def caught_up(trainer, arms=TWO, **options):
    """Returns the number of steps."""
    for step in range(1, 100):
        trainer.train(arms, 10**6, **options)
        if not trainer.busy:
            return step
    raise AssertionError("the trainer never rests")


def device_log(random, size):
    """Arm 1 suits phones, and arm 2 desks."""
    desk, arms = random.integers(2, size=(2, size))
    return [PHONE_AND_DESK[each] for each in desk], arms + 1, (desk == arms).astype(float)


def best_arms(trainer, contexts=PHONE_AND_DESK):
    model = trainer.model()
    return [model.arms[place] for place in model.scores(contexts).argmax(axis=1)]


def test_it_finds_a_curved_effect_among_useless_features_of_every_kind(random):
    cents = random.lognormal(8, 2, 1500).astype(int).tolist()
    contexts = [
        {
            "cents": price if n < 700 else str(price),
            "id": f"u{random.integers(10**6)}",
            "flag": bool(n % 2),
            "tags": random.choice(list("abcdef"), 2).tolist(),
            "age": None if n % 3 else random.normal(),
            "embedding": random.normal(size=8).tolist(),
        }
        for n, price in enumerate(cents)
    ]
    assert late_regret(random, contexts, [800 < price < 11_000 for price in cents]) < 0.15


def test_a_feature_that_comes_late_is_used(random):
    best = random.integers(2, size=1800)
    contexts = [{"tags": ["x", "yz"[kind]]} if n > 900 else {} for n, kind in enumerate(best)]
    assert late_regret(random, contexts, best) < 0.1


def test_late_rewards_are_not_taken_for_zeros(random):
    best = random.integers(3, size=1500)
    contexts = [{"kind": "abc"[kind]} for kind in best]
    assert late_regret(random, contexts, best, 3, delay=600) < 0.05


def test_a_half_life_follows_a_reversal(random):
    desk = random.integers(2, size=2400)
    contexts, best = [PHONE_AND_DESK[each] for each in desk], desk ^ (np.arange(2400) > 1400)
    assert late_regret(random, contexts, best, half_life=100) < 0.1
    assert late_regret(random, contexts, best) > 0.2


def test_an_arm_that_was_never_served_is_judged_by_its_features(random):
    trainer, arms = Trainer(seed=0), {arm: {"topic": "xyz"[arm % 3]} for arm in range(1, 31)}
    tastes, served = random.integers(3, size=600), random.integers(1, 22, size=600)
    gains = random.random(600) < np.where(served % 3 == tastes, 0.6, 0.05)
    logged(trainer, [{"likes": "abc"[each]} for each in tastes], served, gains)
    caught_up(trainer, arms)
    unserved = trainer.model().scores([{"likes": each} for each in "abc"])[:, 21:]
    for taste, scores in enumerate(unserved):
        assert {(22 + place) % 3 for place in np.argsort(-scores)[:3]} == {taste}


def test_with_useless_features_it_loses_about_what_auto_loses(random):
    lost = {Contextual(): 0, Auto(): 0}
    for seed in range(3):
        contexts = [
            dict(zip("abcdef", row, strict=True)) for row in random.random((3000, 6)).tolist()
        ]
        visits = Visits(contexts, np.zeros(3000, int), np.array([[0.3, 0.5]]), random.random(3000))
        for policy in lost:
            lost[policy] += visits.regrets(play(visits, Rules(policy, 0, 1, 0, 2), 0, seed)).sum()
    assert lost[Contextual()] < lost[Auto()] + 20


def test_an_arm_that_suits_only_a_minority_is_noticed_in_few_pulls(random):
    """Arm 2 is worse on the whole, so it has had 3% of the traffic."""
    trainer, size = Trainer(seed=0), 6000
    phone, arms = random.random(size) < 0.2, 1 + (random.random(size) < 0.03)
    contexts = [
        dict(zip("abcdef", noise, strict=True), **PHONE_AND_DESK[1 - is_phone])
        for noise, is_phone in zip(random.random((size, 6)).tolist(), phone.tolist(), strict=True)
    ]
    rates = np.where(arms == 1, 0.2, np.where(phone, 0.5, 0.08))
    logged(trainer, contexts, arms, random.random(size) < rates)
    caught_up(trainer)
    assert best_arms(trainer) == [2, 1]


def test_a_changed_total_replaces_the_old_one(random):
    trainer = Trainer(seed=0)
    contexts, arms, gains = device_log(random, 30)
    numbers = logged(trainer, contexts, arms, 40 * gains)
    caught_up(trainer)
    assert best_arms(trainer) == [1, 2]
    trainer.history.reward(numbers, 40 * (1 - gains), numbers.astype(float))
    caught_up(trainer)
    trainer.tuning.evidence = 50
    assert best_arms(trainer) == [2, 1]


@pytest.mark.parametrize("first", [1e-300, 1e-20, 1e15])
def test_the_size_of_the_first_reward_breaks_nothing(random, first):
    trainer = Trainer(seed=0)
    contexts, arms, gains = device_log(random, 300)
    gains = gains * max(first, 1)
    gains[:20] = 0
    gains[3] = first
    logged(trainer, contexts, arms, gains)
    caught_up(trainer)
    assert best_arms(trainer) == [1, 2]


def test_an_arm_is_not_blamed_for_its_low_slot(random):
    """Arm 2 is a little better, but is mostly second, which is seen a fifth as much."""
    trainer = Trainer(seed=0)
    for _ in range(20):
        first = 1 + (random.random(200) < 0.15)
        arms, positions = np.column_stack([first, 3 - first]).ravel(), np.tile([1, 2], 200)
        rates = np.where(arms == 2, 0.6, 0.5) * np.where(positions == 1, 1, 0.2)
        logged(trainer, [{}] * 400, arms, random.random(400) < rates, positions)
        caught_up(trainer)
    assert trainer.tuning.visibility[2] == pytest.approx(0.2, abs=0.04)
    trainer.tuning.evidence = 50
    assert best_arms(trainer, [{}]) == [2]


def test_a_long_log_is_learned_in_bounded_steps_and_memory(random, monkeypatch):
    monkeypatch.setattr(history, "MAX_ROWS", 3000)
    trainer = Trainer(seed=0)
    logged(trainer, *device_log(random, 20_000))
    assert 2500 < len(trainer.history.contexts) <= 3000
    assert caught_up(trainer, most_rows=500) > 15
    assert best_arms(trainer) == [1, 2]


def test_a_stored_model_scores_alike_and_holds_no_visitor_s_text(random):
    trainer = Trainer(seed=0)
    logged(trainer, *device_log(random, 25))
    caught_up(trainer)
    stored = to_bytes(trainer.model())
    assert b"phone" not in stored
    scores = from_bytes(stored, Model).scores(PHONE_AND_DESK)
    assert (scores == trainer.model().scores(PHONE_AND_DESK)).all()


def test_erasing_a_ranking_s_context_clears_all_its_slots_and_no_other():
    trainer = Trainer()
    logged(trainer, [b"ann", b"ann", b"bob", b"bob"], 1, 0, [1, 2, 1, 2])
    trainer.history.erase_contexts(np.array([0, 99]), b"")
    assert trainer.history.contexts == [b"", b"", b"bob", b"bob"]


def test_logged_probabilities_are_the_true_ones(random):
    scores = np.tile(np.array([1, 3, BARRED, 3, 2], np.float32), (40_000, 1))
    places, chances = choose(scores, 2, 0.4, random)
    pairs, first, counts = np.unique(places, axis=0, return_index=True, return_counts=True)
    assert len(pairs) == 12 and 2 not in pairs
    assert chances[first].prod(axis=1).sum() == pytest.approx(1)
    assert counts / len(places) == pytest.approx(chances[first].prod(axis=1), abs=0.007)
