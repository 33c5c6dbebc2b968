"""The service's decision step, played one call at a time without Redis."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any, NamedTuple

from upperhand.model.policy import Rules
from upperhand.simulation.engine import FASTEST, Engine


class Choice(NamedTuple):
    arm: int  # from 1, in declared order
    probability: float | None
    segment: int
    position: int  # 0 from `choose`; from 1 in a ranking
    time: float


class Player:
    """One experiment's learner. Arms and segments are numbered from 1; times are in seconds.

    A call without `now` comes a microsecond after the one before.
    """

    def __init__(
        self,
        rules: Rules,
        seed: int = 0,
        *,
        random: Callable[[], float] | None = None,
        dialect: str = FASTEST,
    ) -> None:
        self._engine = Engine(dialect)
        self._open = self._engine.load("policies.learner").open
        self._memory = self._engine.load("simulation.memory")()
        self._random = random or Random(seed).random
        self._now = 0.0
        self.update(rules)

    def update(self, rules: Rules) -> None:
        """Change the rules and keep the counts, as a PUT does."""
        self._learner = self._open(self._engine.table(rules), self._memory, self._random)
        self._every_arm = self._engine.table(list(range(1, rules.arms + 1)))

    def choose(
        self, *, eligible: Sequence[int] | None = None, segment: int = 0, now: float | None = None
    ) -> Choice:
        now = self._tick(now)
        arm, probability = self._call("choose", self._candidates(eligible), segment, now)
        return Choice(arm, probability, segment, 0, now)

    def rank(
        self,
        count: int,
        *,
        eligible: Sequence[int] | None = None,
        segment: int = 0,
        now: float | None = None,
    ) -> list[Choice]:
        now = self._tick(now)
        arms, chances = self._call("rank", self._candidates(eligible), count, segment, now)
        return [Choice(arms[at], chances[at], segment, at, now) for at in range(1, len(arms) + 1)]

    def count(
        self, arm: int, *, segment: int = 0, position: int = 0, now: float | None = None
    ) -> Choice:
        """Count a pull that was chosen elsewhere."""
        now = self._tick(now)
        self._call("count", arm, segment, position, now)
        return Choice(arm, None, segment, position, now)

    def learn(
        self,
        choice: Choice,
        reward: float,
        *,
        now: float | None = None,
        previous: float | None = None,
    ) -> None:
        """Report a choice's total reward. To change it, give the `previous` total too."""
        arrived = choice.time if now is None else now
        self._call(
            "learn",
            choice.arm,
            choice.segment,
            choice.position,
            choice.time,
            reward,
            arrived,
            previous,
        )

    def scores(self, *, now: float | None = None) -> dict[int, float]:
        """Each pulled arm's UCB1 index; empty under another policy."""
        return dict(self._call("scores", self._every_arm, self._tick(now)))

    def _call(self, method: str, *arguments: object) -> Any:
        return self._learner[method](self._learner, *arguments)

    def _tick(self, now: float | None) -> float:
        self._now = self._now + 1e-6 if now is None else now
        return self._now

    def _candidates(self, eligible: Sequence[int] | None) -> object:
        return self._every_arm if eligible is None else self._engine.table(list(eligible))
