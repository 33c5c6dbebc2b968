"""What the simulated visitors are like, and how they change."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from upperhand.model.calls import MAX_RANK
from upperhand.model.definition import MAX_ARMS, MAX_SEGMENTS
from upperhand.simulation.arms import Arm, SimulationError, check_range, parse_arms, reward_range
from upperhand.simulation.delays import Delay, parse_delay

MAX_STEPS = 10**9
_RAMP_STRETCHES = 50
_CYCLE_STRETCHES = 12
_MAX_CELLS = 2_000_000  # stretches × segments × arms, which are all held in memory


class Stretch(NamedTuple):
    """Steps during which nothing changes. They run from `start` + 1 to the next start."""

    start: int
    by_segment: list[list[Arm]]
    candidates: list[int]


@dataclass(frozen=True)
class World:
    """A step is one visitor. Arms are text, as in "bernoulli:0.3,0.5", or `Arm` objects."""

    arms: str | Sequence[Arm]
    steps: int = 10_000
    delay: int | str = 0  # a reward misses this many later steps, or as in "exponential:500"
    drift: float = 1.0  # all means are multiplied by this by the end
    drift_at: int | None = None  # at once after this step, rather than steadily
    rotate: int | None = None  # every so many steps, each arm takes on the next one's payouts
    late: Mapping[int, int] = field(default_factory=dict)  # arm (from 1): steps before it joins
    eligible: float = 1.0  # the chance that an arm may be shown to a visitor
    segments: Sequence[str | Sequence[Arm]] = ()  # the arms in further segments, all of one size
    slots: Sequence[float] = ()  # rank into slots that are seen this often
    waves: Sequence[int] = ()  # rewards come only between waves of these sizes; the last repeats
    sampled: float | None = None  # the share of decisions that get a reward; the rest say nothing
    cycle: int | None = None  # means swing up to `drift` times their size and back, this often

    def __post_init__(self) -> None:
        size = len(self.by_segment[0])
        for name, value, low, high in [
            ("the number of arms", size, 1, MAX_ARMS),
            ("steps", self.steps, 1, MAX_STEPS),
            ("delay", self.lateness.mean, 0, MAX_STEPS),
            ("the sampled share", self.sampled, 0.0001, 1),
            ("the steps in a cycle", self.cycle, _CYCLE_STRETCHES, MAX_STEPS),
            *(("a wave's size", size, 1, MAX_STEPS) for size in self.waves),
            ("drift", self.drift, 0, 1e6),
            ("the step of the drift", self.drift_at, 0, self.steps - 1),
            ("the steps between rotations", self.rotate, 1, MAX_STEPS),
            ("the eligible share", self.eligible, 0.001, 1),
            ("the number of segments", len(self.by_segment), 1, MAX_SEGMENTS),
            ("the number of slots", len(self.slots), 0, min(size, MAX_RANK)),
            *(("a slot's share of views", seen, 0, 1) for seen in self.slots),
            *(("a late arm's number", arm, 1, size) for arm in self.late),
            *(("a late arm's step", step, 0, self.steps - 1) for step in self.late.values()),
        ]:
            check_range(name, value, low, high)
        if any(len(arms) != size for arms in self.by_segment):
            raise SimulationError(f"every segment needs as many arms as the first, {size}")
        if sum(step > 0 for step in self.late.values()) == size:
            raise SimulationError("at least one arm must be there from the start")
        if list(self.slots) != sorted(self.slots, reverse=True):
            raise SimulationError("list the slots from the most seen to the least")
        if self.drift_at is not None and self.drift == 1:
            raise SimulationError("a step for the drift needs a drift other than 1")
        if self.cycle and (self.drift == 1 or self.drift_at is not None):
            raise SimulationError("a cycle needs a drift other than 1, without a step")
        changes = self.steps // (self.rotate or self.steps) + len(self.late)
        changes += _CYCLE_STRETCHES * self.steps // self.cycle if self.cycle else 0
        changes += _RAMP_STRETCHES * (self.drift != 1)
        if changes * (size + 20) * len(self.by_segment) > _MAX_CELLS:
            raise SimulationError("too many changes for so many arms and segments: make fewer")

    @cached_property
    def by_segment(self) -> list[Sequence[Arm]]:
        listed = [self.arms, *self.segments]
        return [parse_arms(arms) if isinstance(arms, str) else arms for arms in listed]

    @cached_property
    def lateness(self) -> Delay:
        return parse_delay(self.delay)

    @cached_property
    def stretches(self) -> list[Stretch]:
        starts = {0, *self.late.values(), *range(0, self.steps, self.rotate or self.steps)}
        if self.drift_at is not None:
            starts.add(self.drift_at)
        elif self.cycle:
            parts = range(-(-self.steps * _CYCLE_STRETCHES // self.cycle))
            starts.update(self.cycle * i // _CYCLE_STRETCHES for i in parts)
        elif self.drift != 1:
            starts.update(self.steps * i // _RAMP_STRETCHES for i in range(_RAMP_STRETCHES))
        last = max(starts)
        return [self._stretch(start, last) for start in sorted(starts)]

    @cached_property
    def models(self) -> list[Arm]:
        """Every different arm that is ever played."""
        segments = (arms for stretch in self.stretches for arms in stretch.by_segment)
        return list(dict.fromkeys(arm for arms in segments for arm in arms))

    @property
    def bounds(self) -> tuple[float, float]:
        """A range that holds nearly all payouts, and the 0 that an unseen slot pays."""
        low, high = reward_range(self.models)
        return (min(low, 0), max(high, 0)) if self.slots else (low, high)

    def _stretch(self, start: int, last_start: int) -> Stretch:
        done = start / max(last_start, 1) if self.drift_at is None else start >= self.drift_at
        if self.cycle:
            done = math.sin(math.pi * (start % self.cycle) / self.cycle) ** 2
        factor, turns = 1 + (self.drift - 1) * done, start // (self.rotate or self.steps)
        size = len(self.by_segment[0])
        try:
            by_segment = [
                [arms[(i + turns) % size].scaled(factor) for i in range(size)]
                for arms in self.by_segment
            ]
        except SimulationError as error:
            raise SimulationError(f"after a drift of {self.drift:g}, {error}") from None
        present = [arm for arm in range(1, size + 1) if self.late.get(arm, 0) <= start]
        return Stretch(start, by_segment, present)
