"""How large rewards run. The declared range alone may be far too loose to tell."""

from dataclasses import dataclass, replace

import numpy as np

from upperhand.analysis.arrays import ratio
from upperhand.analysis.outcome import Reach
from upperhand.model.evidence import Floats

_JACKPOT = 10  # a reward this many times the usual may exist without having been seen

# A side with no rewards is allowed 1.5 unseen jackpots, and half as many once it has shown 20.
# That is what kept "rare large rewards" in benchmarks/winner.py under 5% false winners.
_UNSEEN_JACKPOTS, _HALVED_AT = 1.5, 20


@dataclass(frozen=True)
class Scale:
    reach: Reach
    usual: float  # the size of the reward that a unit of gain typically comes from
    unseen: float  # how much larger a rare one could be
    slack: float  # how much more variance than they show the range leaves room for
    variance: float  # of one decision's gain, over all sides
    seen: Floats  # by side: how many rewards, counted by their weight, it has shown
    sizes: Floats  # by side: its own usual reward, with its sign; 0 if it has shown none

    @classmethod
    def of(cls, moments: Floats, reach: Reach) -> "Scale":
        """For 0-or-1 rewards, `usual`, `unseen` and `slack` are always 1, 0 and 0."""
        (pulls, gain, squares), (low, high) = moments, reach
        furthest, moved = max(high, -low), np.abs(gain).sum()
        # Gains of both signs cancel in `moved`; no one gain exceeds the root of the squares.
        largest = min(furthest, np.sqrt(squares.max()))
        usual = (min(largest, squares.sum() / moved) if moved else largest) or furthest
        unseen = min(furthest, _JACKPOT * usual) - usual
        slack = ratio((low + high) * gain - squares - low * high * pulls, pulls).max()
        mean, mean_square = moments[1:].sum(axis=1) / max(pulls.sum(), 1)
        variance = max(mean_square - mean**2, 0)
        sizes = np.sign(gain) * np.minimum(ratio(squares, np.abs(gain)), largest)
        return cls(reach, usual, unseen, max(slack, 0), variance, ratio(gain**2, squares), sizes)

    def against(self, side: int) -> "Scale":
        """For comparisons with `side`: a pair has shown only as much as its thinner half.

        `sizes` become how much larger each side's rewards run than this one's.
        """
        larger = (self.sizes - self.sizes[side]) * (self.sizes * self.sizes[side] != 0)
        return replace(self, seen=np.minimum(self.seen, self.seen[side]), sizes=larger)

    @property
    def hidden(self) -> Floats:
        """By side: variance to allow because it may pay rarely and richly."""
        return self.unseen**2 * _UNSEEN_JACKPOTS / (1 + self.seen / _HALVED_AT)
