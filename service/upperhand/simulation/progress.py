"""Counts the work done, for a caller who shows progress."""

from collections.abc import Callable
from dataclasses import dataclass

Progress = Callable[[int, int], None]  # told how much is done, and how much there is in all


@dataclass
class Meter:
    total: int
    progress: Progress | None
    done: int = 0

    def advance(self, more: int) -> None:
        self.done += more
        if self.progress:
            self.progress(min(self.done, self.total), self.total)
