"""Plays a learning policy through every row of a log.

The log holds the reward of one arm a row, and the policy often wants another. Skipping those rows
would show how it does on a fraction of the traffic, so it is taught with stand-ins. They only
teach: what its choices earned is estimated afterwards, as for any other policy.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from upperhand.evaluation.contextual import personalise
from upperhand.evaluation.log import EvaluationError, Log
from upperhand.evaluation.stand_ins import Hindsight, Recent, StandIns
from upperhand.evaluation.targets import Played
from upperhand.model.policy import Contextual
from upperhand.policies.arrays import Ints
from upperhand.simulation import Bernoulli, Player, World
from upperhand.simulation.setups import Setup

_MAX_RUNS, _STEPS = 2, 100_000  # a short log is played more than once, as luck matters more there
_REPORT_ROWS = 8192


def passes(log: Log, setup: Setup) -> int:
    """How many times `replay` goes through the rows."""
    return 2 * _runs(log) + isinstance(setup.policy, Contextual)


def _runs(log: Log) -> int:
    return min(max(_STEPS // len(log), 1), _MAX_RUNS)


def replay(
    log: Log, setup: Setup, rng: np.random.Generator, advance: Callable[[int], None]
) -> list[Played]:
    """The policy's choices when it learns less than it would have, and when it learns more."""
    if isinstance(setup.policy, Contextual) and not log.contexts:
        raise EvaluationError("The log has no context. Name its columns with --context COLUMN,...")
    shape = [Bernoulli(0)] * len(log.candidates)
    segments = [shape] * max(int(log.segment.max()) - 1, 0)
    low, high = log.declared_range or (min(log.seen_range[0], 0), log.seen_range[1])
    names = [log.arms[arm] for arm in log.candidates]
    rules = setup.rules(World(shape, len(log), segments=segments), low, high, names)
    log = replace(
        log, reward=log.reward.clip(low, high), segment=log.segment * (rules.segments > 0)
    )

    def run(source: type[StandIns]) -> Ints:
        player = Player(rules, int(rng.integers(2**31)))
        return _play(log, player, source(log, rng), rules.default, advance)

    runs = range(_runs(log))
    plays = [Played(np.array([run(source) for _ in runs])) for source in (Recent, Hindsight)]
    if isinstance(setup.policy, Contextual):
        personalise(log, rules, plays, rng, advance)
    return plays


def _play(
    log: Log,
    player: Player,
    stand_ins: StandIns,
    default: float | None,
    advance: Callable[[int], None],
) -> Ints:
    chosen = np.empty(len(log), np.int32)
    chosen_at, position_at, segment_at = chosen.data, log.position.data, log.segment.data
    ends = np.flatnonzero(np.diff(log.page, append=-1)) + 1
    arms, slots, start, reported = log.candidates, int(log.position.max()), 0, 0
    for step, end in enumerate(ends.data):
        segment = segment_at[start]
        if count := position_at[end - 1] if log.conditional else slots:
            choices = player.rank(count, segment=segment, now=step)
            for row in range(start, end):
                chosen_at[row] = arms[choices[min(position_at[row] or 1, len(choices)) - 1].arm - 1]
        else:
            choices = [player.choose(segment=segment, now=step)]
            chosen_at[start] = arms[choices[0].arm - 1]
        for choice in choices:
            reward = stand_ins.take(arms[choice.arm - 1], choice.position, segment, end)
            if reward != default:  # as clients do that report only conversions
                player.learn(choice, reward)
        start = end
        if end - reported >= _REPORT_ROWS:
            advance(end - reported)
            reported = end
    advance(start - reported)
    return chosen
