"""Draws a ranking without replacement from a mixture of sources, with exact probabilities."""

import numpy as np

from upperhand.policies.arrays import Floats, Ints


class WeightedDraw:
    """Each row that is left comes next with a chance in proportion to its weight.

    Sorting by weight over an exponential variate makes all the draws at once (Efraimidis and
    Spirakis, 2006). They stay exact when another source takes a row in between.
    """

    def __init__(self, rows: Ints, weights: Floats, count: int, rng: np.random.Generator) -> None:
        keys = weights / rng.standard_exponential(len(weights))
        first = np.argpartition(keys, -count)[-count:] if len(keys) > count else keys.argsort()
        first = first[keys[first].argsort()[::-1]]
        self._next: dict[int, float] = dict(
            zip(rows[first].tolist(), weights[first].tolist(), strict=True)
        )
        weights[first] = 0
        self._rows, self._others, self._others_sum = rows, weights, float(weights.sum())

    @property
    def left(self) -> float:
        return self._others_sum + sum(self._next.values())

    def draw(self) -> int:
        return next(iter(self._next))

    def take(self, row: int) -> float:
        """Leave the row out from now on. Returns the chance that it had."""
        left = self.left
        if (weight := self._next.pop(row, None)) is None:
            here = self._rows == row
            weight, self._others[here] = float(self._others[here].sum()), 0
            self._others_sum = float(self._others.sum())
        return weight / left if weight else 0.0


class EvenDraw:
    """Every row that is left is as likely. `gone` holds those of `rows` that are left out."""

    def __init__(self, rows: Ints, gone: set[int], rng: np.random.Generator) -> None:
        self._rows, self._gone, self._rng = rows, gone, rng

    @property
    def left(self) -> int:
        return len(self._rows) - len(self._gone)

    def draw(self) -> int:
        if 2 * len(self._gone) > len(self._rows):  # most tries would miss
            self._rows, self._gone = np.setdiff1d(self._rows, [*self._gone]), set()
        while (row := int(self._rows[self._rng.integers(len(self._rows))])) in self._gone:
            pass
        return row

    def take(self, row: int) -> float:
        chance = 1 / self.left
        self._gone.add(row)
        return chance


class TrialDraw:
    """One draw by weight among a few rows."""

    def __init__(self, rows: Ints, weights: Floats, rng: np.random.Generator) -> None:
        self._weights: dict[int, float] = dict(zip(rows.tolist(), weights.tolist(), strict=True))
        self._rng = rng

    def leave_out(self, rows: list[int]) -> None:
        for row in rows:
            self._weights.pop(row, None)

    @property
    def left(self) -> float:
        return sum(self._weights.values())

    def draw(self) -> int:
        chances = np.array([*self._weights.values()]) / self.left
        return [*self._weights][self._rng.choice(len(chances), p=chances)]

    def take(self, row: int) -> float:
        return self._weights.get(row, 0.0) / self.left


def mix(
    count: int,
    main: WeightedDraw | EvenDraw,
    trial: tuple[TrialDraw, float] | None,
    floor: tuple[EvenDraw, float] | None,
    rng: np.random.Generator,
) -> tuple[list[int], list[float]]:
    """The rows, and the probability of each given those above it.

    `floor` has its share of every slot, and `trial` its share of what is left of the last.
    """
    rows: list[int] = []
    probabilities = []
    even, even_share = floor or (None, 0.0)
    for slot, coin in enumerate(rng.random(count).tolist(), 1):
        new, new_share = None, 0.0
        if trial and slot == count:
            trial[0].leave_out(rows)
            if trial[0].left:
                new, new_share = trial[0], trial[1] * (1 - even_share)
        source = even if coin < even_share else new if coin < even_share + new_share else main
        assert source
        rows.append(row := source.draw())
        probability = (1 - even_share - new_share) * main.take(row)
        probability += even_share * even.take(row) if even else 0
        probability += new_share * new.take(row) if new else 0
        probabilities.append(probability)
    return rows, probabilities
