"""One thread's simulated visitors, and its record of what it sent."""

import random
from array import array
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from threading import Event
from time import monotonic

import numpy as np

from upperhand.client import Client, Decision, Problem, Unavailable, UpperhandError
from upperhand.client.errors import is_transient, unavailable
from upperhand.model.definition import RewardSettings
from upperhand.simulation.arms import Arm, reward_range

STAGES = 100  # a run's choices are kept in this many parts, for the plot
_REMEMBERED = 10_000  # users who may come back, for each thread
_CALL_SECONDS = 5
_RETRY_SECONDS = 0.1


@dataclass(frozen=True)
class LoadPlan:
    arms: Sequence[Arm]
    visitors: int
    policy: str = "ucb1"
    concurrency: int = 8
    batch: int = 1
    rate: float | None = None  # visitors a second; None for as fast as the service answers
    delay: float = 0.0  # seconds from a decision to its reward
    missing: float = 0.0  # share of rewards that are never sent
    returning: float = 0.0  # share of visitors who have been before
    patience: float = 30.0  # seconds that an outage may last
    seed: int = 0

    @property
    def names(self) -> list[str]:
        return [f"arm-{number}" for number in range(1, len(self.arms) + 1)]

    @property
    def reward(self) -> RewardSettings:
        return RewardSettings(*reward_range(self.arms))


class Visitors:
    """A failed call is repeated until it is answered, so the service's counts must be exact."""

    def __init__(
        self, client: Client, experiment: str, plan: LoadPlan, stop: Event, at: int
    ) -> None:
        self._client, self._experiment, self._plan, self._stop = client, experiment, plan, stop
        self._random, self._default = random.Random(f"{plan.seed}/{at}"), plan.reward.unrewarded
        rng, bounds = np.random.default_rng([plan.seed, at]), reward_range(plan.arms)
        self._payouts = {
            name: _payouts(arm, rng, bounds)
            for name, arm in zip(plan.names, plan.arms, strict=True)
        }
        self._known: list[tuple[int, str]] = []  # users and their decisions
        self._late: deque[tuple[float, str, float]] = deque()  # when, which decision, how much
        self.visits = self.returned = self.unstuck = self.errors = self.fallbacks = 0
        self.finished_at = 0.0
        self.pulls: Counter[tuple[int, str]] = Counter()  # by stage and arm
        self.rewards: Counter[str] = Counter()
        self.reward_sums: dict[str, float] = dict.fromkeys(plan.names, 0.0)
        self.select_seconds, self.reward_seconds = array("f"), array("f")

    def run(self, firsts: Iterator[int], started: float) -> None:
        """`firsts`, which the threads share, numbers the first visitor of each batch."""
        plan = self._plan
        for first in firsts:
            # At a set rate, latency runs from when the visitor was due, so a stall is not hidden.
            due = started + first / plan.rate if plan.rate else monotonic()
            self._idle_until(due)
            if self._stop.is_set():
                break
            self._visit(range(first, min(first + plan.batch, plan.visitors)), due)
            self._send_rewards(monotonic())
            self.finished_at = monotonic()
        if self._late:
            self._idle_until(self._late[-1][0])
            self._send_rewards(float("inf"))

    def _idle_until(self, due: float) -> None:
        while (now := monotonic()) < due:
            if self._stop.wait(min(due, self._late[0][0] if self._late else due) - now):
                return
            self._send_rewards(monotonic())

    def _visit(self, numbers: range, due: float) -> None:
        plan, chance, known = self._plan, self._random.random, self._known
        users = [
            self._random.choice(known) if known and chance() < plan.returning else (number, None)
            for number in numbers
        ]
        decisions = self._decide([user for user, _ in users])
        self.select_seconds.append(monotonic() - due)
        rewarded_at = monotonic() + plan.delay
        for number, (user, earlier), decision in zip(numbers, users, decisions, strict=True):
            arm, decision_id = decision.arm, decision.decision_id
            if decision_id is None:  # someone has paused or pinned the experiment
                continue
            if earlier:
                self.returned += 1
                self.unstuck += decision_id != earlier
                continue
            self.pulls[number * STAGES // plan.visitors, arm] += 1
            if plan.returning:
                known.append((user, decision_id))
            # As on a real site, an outcome that is worth only the default goes unreported.
            if (payout := next(self._payouts[arm])) != self._default and chance() >= plan.missing:
                self._late.append((rewarded_at, decision_id, payout))
                self.rewards[arm] += 1
                self.reward_sums[arm] += payout
        if len(known) > 2 * _REMEMBERED:
            del known[:-_REMEMBERED]
        self.visits += len(numbers)

    def _decide(self, users: list[int]) -> list[Decision]:
        for _ in self._attempts():
            try:
                answers = self._select(users)
            except Unavailable:
                self.errors += len(users)
                continue
            decisions = [each for each in answers if isinstance(each, Decision)]
            fallbacks = sum(each.reason == "fallback" for each in decisions)
            self.fallbacks += fallbacks
            if not self._count_problems(answers) and not fallbacks:
                break
        return decisions

    def _select(self, users: list[int]) -> Sequence[Decision | Problem]:
        if self._plan.batch == 1:
            return [self._client.select(self._experiment, users[0], timeout=_CALL_SECONDS)]
        requests = [{"experiment": self._experiment, "user_id": user} for user in users]
        return self._client.select_batch(requests, timeout=_CALL_SECONDS)

    def _send_rewards(self, until: float) -> None:
        late = self._late
        while late and late[0][0] <= until:
            requests: list[dict[str, object]] = []
            while late and late[0][0] <= until and len(requests) < self._plan.batch:
                _, decision_id, payout = late.popleft()
                requests.append({"decision_id": decision_id, "reward": payout})
            started = monotonic()
            if self._plan.batch == 1:
                result = self._client.reward(decision_id, payout, timeout=_CALL_SECONDS)
                self.errors += result in ("queued", "refused")  # the client sends it again
            else:
                self._reward_all(requests)
            self.reward_seconds.append(monotonic() - started)

    def _reward_all(self, requests: list[dict[str, object]]) -> None:
        for _ in self._attempts():
            try:
                results = self._client.reward_batch(requests, timeout=_CALL_SECONDS)
            except Unavailable:
                self.errors += len(requests)
                continue
            self.errors += len(problems := [x for x in results if isinstance(x, Problem)])
            if not any(map(is_transient, problems)):
                return

    def _count_problems(self, answers: Sequence[Decision | Problem]) -> int:
        problems = [each for each in answers if isinstance(each, Problem)]
        for each in problems:
            if not is_transient(each):
                raise UpperhandError(each)
        self.errors += len(problems)
        return len(problems)

    def _attempts(self) -> Iterator[None]:
        """Never ends, except by raising."""
        give_up = monotonic() + self._plan.patience
        yield
        while monotonic() < give_up and not self._stop.wait(_RETRY_SECONDS):
            yield
        raise unavailable(f"The service did not recover within {self._plan.patience:g} s.")


def _payouts(arm: Arm, rng: np.random.Generator, bounds: tuple[float, float]) -> Iterator[float]:
    while True:
        yield from arm.draw(rng, 128).clip(*bounds).tolist()
