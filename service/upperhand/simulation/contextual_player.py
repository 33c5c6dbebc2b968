"""The `contextual` policy as the service runs it, with no Redis: trainer, model and fallback."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from upperhand.model.features import Features
from upperhand.model.policy import Rules
from upperhand.policies.arrays import Floats, Ints
from upperhand.policies.contextual.history import ROW
from upperhand.policies.contextual.model import Model, choose
from upperhand.policies.contextual.trainer import Trainer
from upperhand.simulation.player import Choice, Player

_BLOCK_SHARE = 0.02


class Choices(NamedTuple):
    numbers: Ints  # decisions are numbered from 0, and a number is also the decision's time
    arms: Ints  # from 1
    probabilities: Floats


class ContextualPlayer:
    """Choose for `block` visitors, report the rewards that have come, `train`, and repeat."""

    def __init__(
        self, rules: Rules, seed: int = 0, features: Sequence[Features] | None = None
    ) -> None:
        """`features` are the arms', in order."""
        self._rules, self._fallback = rules, Player(rules, seed)
        self._arms = dict(enumerate(features or [{}] * rules.arms, 1))
        self._trainer, self._random = Trainer(seed=seed), np.random.default_rng(seed)
        self.model: Model | None = None
        self.decisions = 0

    @property
    def block(self) -> int:
        """The service trains several times a second. Here time is in steps, so growth decides."""
        return max(2, int(self.decisions * _BLOCK_SHARE))

    def choose(self, contexts: Sequence[Features]) -> Choices:
        if not self.model:
            steps = range(self.decisions, self.decisions + len(contexts))
            made = [self._fallback.choose(now=step) for step in steps]
            arms = np.array([choice.arm for choice in made])
            chances = np.array([choice.probability for choice in made], float)
            return Choices(self._log(contexts, arms), arms, chances)
        spread = self.model.share_at_random(self._rules.floor)
        places, chances = choose(self.model.scores(contexts), 1, spread, self._random)
        arms = np.array(self.model.arms)[places[:, 0]]
        return Choices(self.count(contexts, arms), arms, chances[:, 0])

    def count(self, contexts: Sequence[Features], arms: Ints) -> Ints:
        """Counts pulls that were chosen elsewhere, and returns their numbers."""
        for step, arm in enumerate(arms.tolist(), self.decisions):
            self._fallback.count(arm, now=step)
        return self._log(contexts, arms)

    def learn(self, numbers: Ints, arms: Ints, rewards: Floats, delay: int = 0) -> None:
        """Reports rewards, each at most once, which came `delay` steps after their decisions."""
        gains = rewards - self._rules.default
        told = gains != 0
        self._trainer.history.reward(numbers[told], gains[told], numbers[told] + float(delay))
        for number, arm, reward in zip(
            numbers[told].tolist(), arms[told].tolist(), rewards[told].tolist(), strict=True
        ):
            self._fallback.learn(Choice(arm, None, 0, 0, number), reward, now=self.decisions)

    def train(self) -> None:
        while self._trainer.train(self._arms, self.decisions - 1, self._rules.half_life):
            self.model = self._trainer.model()
            if not self._trainer.busy:
                break

    def _log(self, contexts: Sequence[Features], arms: Ints) -> Ints:
        numbers = np.arange(self.decisions, self.decisions + len(arms))
        rows = np.zeros(len(arms), ROW)
        rows["number"], rows["time"], rows["arm"] = numbers, numbers, arms
        self._trainer.history.add(rows, contexts)
        self.decisions += len(arms)
        return numbers
