"""Logs from simulated worlds whose truth is known."""

from typing import NamedTuple

import numpy as np

from upperhand.evaluation import Log
from upperhand.evaluation.log import Contexts

ARMS = ["a", "b", "c"]


class Logged(NamedTuple):
    log: Log
    truth: dict[str, float]  # by the name that an evaluation gives each policy


def draw(rng, chances):
    """One arm a row, and the chance that it had."""
    arm = (chances.cumsum(axis=1) < rng.random((len(chances), 1))).sum(axis=1)
    return arm, chances[np.arange(len(arm)), arm]


def favouring(favourite, floor=0.3):
    return floor / 3 + (1 - floor) * (favourite[:, None] == np.arange(3))


def _single(rng, rates, chances, truth, amounts=1.0, **more):
    arm, probability = draw(rng, chances)
    reward = amounts * (rng.random(len(arm)) < rates[np.arange(len(arm)), arm])
    named = {f"always {name}": value for name, value in zip(ARMS, truth, strict=True)}
    log = Log.of(ARMS, arm, reward, probability, **more)
    return Logged(log, {"uniform": float(np.mean(truth)), **named})


def context(rng, rows):
    """Loyal visitors convert far more, and mostly get arm a, which is the worst."""
    loyal, age = rng.random(rows) < 0.4, rng.uniform(18, 70, rows)
    own = np.array([0, 0.04, 0.08])
    rates = (0.02 + 0.6 * loyal + 0.2 * (age - 18) / 52)[:, None] + own
    people = zip(loyal.tolist(), age.tolist(), strict=True)
    contexts = Contexts({"loyal": each, "age": years} for each, years in people)
    chances = favouring(np.where(loyal, 0, 1 + (age > 40)))
    return _single(rng, rates, chances, 0.02 + 0.24 + 0.1 + own, contexts=contexts)


def drift(rng, rows):
    """All rates rise to three times their start, while the favourite moves from c to a."""
    done = np.arange(rows) / rows
    rates = (1 + 2 * done)[:, None] * np.array([0.04, 0.06, 0.09])
    return _single(rng, rates, favouring(2 - (3 * done).astype(int)), rates.mean(axis=0))


def revenue(rng, rows):
    """A few percent buy, for lognormal amounts with a mean of 50."""
    rates, amounts = np.array([0.03, 0.04, 0.05]), 50 * rng.lognormal(-0.5, 1, rows)
    chances = favouring(np.zeros(rows, int))
    return _single(rng, np.tile(rates, (rows, 1)), chances, 50 * rates, amounts)


def rankings(rng, rows):
    """Two slots of three, with probabilities as Upperhand logs them: given the slot above."""
    rates, seen, pages = np.array([0.3, 0.2, 0.1]), np.array([1, 0.5]), rows // 2
    top, top_chance = draw(rng, favouring(np.zeros(pages, int), 0.5))
    left = 1.0 * (np.arange(3) != top[:, None])
    second, chance = draw(rng, left / 4 + (np.arange(3) == left.argmax(axis=1)[:, None]) / 2)
    arm, position = np.column_stack([top, second]).ravel(), np.tile([1, 2], pages)
    reward = 1.0 * (rng.random(2 * pages) < rates[arm] * seen[position - 1])
    probability = np.column_stack([top_chance, chance]).ravel()
    log = Log.of(ARMS, arm, reward, probability, position=position, conditional=True)
    first = (rates * seen[0] + (rates.sum() - rates) / 2 * seen[1]) / 2
    named = {f"always {name}": value for name, value in zip(ARMS, first, strict=True)}
    return Logged(log, {"uniform": rates.mean() * seen.mean(), **named})


def returning(rng, rows):
    """Each user keeps one arm for ten visits, and has a habit of their own."""
    users = rows // 10
    habit, rates = 2 * rng.beta(0.5, 0.5, users), np.array([0.2, 0.3, 0.4])
    user = rng.integers(users, size=rows)
    arm = rng.integers(3, size=users)[user]
    reward = 1.0 * (rng.random(rows) < rates[arm] * habit[user])
    log = Log.of(ARMS, arm, reward, np.full(rows, 1 / 3), user=user)
    named = {f"always {name}": value for name, value in zip(ARMS, rates, strict=True)}
    return Logged(log, {"uniform": rates.mean(), **named})


WORLDS = {world.__name__: world for world in (context, drift, rankings, revenue, returning)}
