"""Logged decisions, as arrays with a row for each."""

import os
import weakref
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from tempfile import TemporaryFile
from typing import Any, Self

import msgspec
import numpy as np

from upperhand.model.features import Features
from upperhand.policies.arrays import Floats, Ints


class EvaluationError(ValueError):
    """Input that cannot be evaluated. The message names the cause and the mend."""


class Contexts:
    """Each row's context. They are kept in a temporary file, since a million would fill memory."""

    def __init__(self, contexts: Iterable[Features] = ()) -> None:
        self._file, self._ends = TemporaryFile(), array("q", [0])  # noqa: SIM115
        self._encode = msgspec.json.Encoder().encode
        weakref.finalize(self, self._file.close)
        for context in contexts:
            self.append(context)

    def append(self, context: Features) -> None:
        self._ends.append(self._ends[-1] + self._file.write(self._encode(context)))

    def stored(self, numbers: Ints) -> list[bytes]:
        """These rows' contexts as JSON."""
        self._file.flush()
        file, ends = self._file.fileno(), self._ends
        return [os.pread(file, ends[at + 1] - ends[at], ends[at]) for at in numbers.tolist()]

    def take(self, numbers: Ints) -> list[Features]:
        contexts: list[Features] = msgspec.json.decode(b"[%s]" % b",".join(self.stored(numbers)))
        return contexts


@dataclass(frozen=True)
class Log:
    """Rows are in the order in which they were decided. Arms are numbered from 0, as in `arms`."""

    arms: list[str]
    arm: Ints
    reward: Floats
    probability: Floats  # NaN where none was logged
    position: Ints  # from 1 in a ranking, else 0
    segment: Ints  # from 1, or 0
    user: Ints  # rows of one user share a number
    context: Ints  # the row's number in `contexts`
    contexts: Contexts | None = None
    # Whether a slot's probability is given the slots above it, as in Upperhand's own export.
    conditional: bool = False
    retired: frozenset[int] = frozenset()  # arms that no policy may choose any more
    declared_range: tuple[float, float] | None = None
    fault: str | None = None  # why its probabilities support no estimate at all
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, arms: list[str], arm: Ints, reward: Floats, probability: Floats, **more: Any
    ) -> Self:
        """A log of single decisions for different users, unless `more` says otherwise."""
        zeros, numbers = np.zeros(len(arm), np.int32), np.arange(len(arm), dtype=np.int32)
        usual = {"position": zeros, "segment": zeros, "user": numbers, "context": numbers}
        more = usual | more
        return cls(arms, arm, reward, probability, **more)

    def __len__(self) -> int:
        return len(self.arm)

    def take(self, rows: Ints) -> Self:
        names = ("arm", "reward", "probability", "position", "segment", "user", "context")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    @cached_property
    def candidates(self) -> list[int]:
        return [arm for arm in range(len(self.arms)) if arm not in self.retired]

    @cached_property
    def page(self) -> Ints:
        """The rows of one ranking share a number. A single decision has its own."""
        slots = int(self.position.max())
        if self.conditional:
            return np.cumsum(self.position <= 1) - 1
        if slots and np.mean(self.position[1:] == self.position[:-1] % slots + 1) > 0.75:
            return np.cumsum(np.diff(self.position, prepend=slots) <= 0) - 1
        return np.arange(len(self)) // max(slots, 1)  # sampled slots, whose pages are not known

    @cached_property
    def units(self) -> Ints:
        """Rows that are not independent share a number: one user's, or else one page's."""
        return self.user if self.user.max() + 1 < len(self) else self.page

    @cached_property
    def seen_range(self) -> tuple[float, float]:
        low, high = float(self.reward.min()), float(self.reward.max())
        return (low, high) if low < high else self.declared_range or (min(low, 0), max(high, 1))
