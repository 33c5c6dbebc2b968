"""The most recent decisions, as many as a bound on memory allows."""

from collections import deque
from collections.abc import Sequence, Sized

import numpy as np

from upperhand.policies.arrays import Floats, Ints

MAX_ROWS = 250_000
MAX_BYTES = 128 * 2**20  # of stored contexts
_DELAYS_KEPT = 200

# `gain` is the reward less the default. It is NaN where a decision without a reward says nothing.
ROW = np.dtype(
    [("number", "i8"), ("time", "f8"), ("arm", "i8"), ("position", "i1"), ("gain", "f8")]
)


class History:
    """`rows` and `contexts` are in order of decision number. Contexts are in any stored form."""

    def __init__(self) -> None:
        self.rows = np.zeros(0, ROW)
        self.contexts: list[Sized] = []
        self.dropped = 0  # how many rows came before the first that is kept
        self._delays: deque[float] = deque(maxlen=_DELAYS_KEPT)
        self._bytes = 0

    def add(self, rows: np.ndarray, contexts: Sequence[Sized]) -> None:
        # Joining plain bytes is many times faster than joining records.
        self.rows = np.concatenate([self.rows.view(np.uint8), rows.view(np.uint8)]).view(ROW)
        self.contexts += contexts
        self._bytes += sum(map(len, contexts))
        while len(self.rows) > MAX_ROWS or self._bytes > MAX_BYTES:
            self._drop(1 + len(self.rows) // 20)

    def reward(self, numbers: Ints, gains: Floats, times: Floats) -> None:
        """Decisions' new totals, and when they came. Decisions that are not kept are ignored."""
        places, found = self._find(numbers)
        self.rows["gain"][places] = gains[found]
        delays = times[found] - self.rows["time"][places]
        self._delays.extend(delays[gains[found] != 0].tolist())

    def erase_contexts(self, numbers: Ints, blank: Sized) -> None:
        """A ranking goes by the number of its first slot."""
        positions = self.rows["position"]
        for first in self._find(numbers)[0].tolist():
            past = first + 1
            while past < len(positions) and positions[past] > 1:
                past += 1
            self._bytes += (past - first) * (len(blank) - len(self.contexts[first]))
            self.contexts[first:past] = [blank] * (past - first)

    def forget_before(self, number: int) -> None:
        self._drop(int(np.searchsorted(self.rows["number"], number)))

    def usual_delay(self) -> float | None:
        """The time by which a quarter of the rewards have come."""
        return sorted(self._delays)[len(self._delays) // 4] if self._delays else None

    def _find(self, numbers: Ints) -> tuple[Ints, np.ndarray]:
        kept = self.rows["number"]
        places = np.searchsorted(kept, numbers)
        found = places < len(kept)
        found[found] = kept[places[found]] == numbers[found]
        return places[found], found

    def _drop(self, count: int) -> None:
        self._bytes -= sum(map(len, self.contexts[:count]))
        del self.contexts[:count]
        self.rows = self.rows[count:]
        self.dropped += count
