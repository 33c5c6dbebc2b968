"""The worlds of the winner study: some written out, and others generated from a seed."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace


class Kind(Struct, frozen=True):
    """A kind of visitor. On arm a they convert at `rates[a]`, and then pay `prices[a]`."""

    rates: tuple[float, ...]
    prices: tuple[float, ...]
    share: float = 1
    eligible: tuple[float, ...] = ()  # each arm's chance of being on their list; else all are


class World(Struct, frozen=True):
    """Times are counted in visitors. The first arm is the control."""

    kinds: tuple[Kind, ...]
    visitors: int = 20_000
    segmented: bool = False  # whether the experiment is told each visitor's kind
    max: float = 1
    skew: float = 0  # prices are multiplied by a log-normal with this sigma
    orders: float = 0  # a buyer orders this often on average, and a fifth of orders are refunded
    change: float = 1  # all rates are multiplied by this ...
    change_within: int = 4000  # ... from a random visitor among the first so many
    cycle: int = 0  # ... or for half of every so many visitors
    delay: int = 0  # the last arm's rewards arrive this late
    batch: int = 1  # rewards reach the policy only every so many visitors
    slots: tuple[float, ...] = ()  # each ranked position's chance of being seen
    late_start: int = 0  # these first visitors convert a third as often, without the last arm
    neighbour: float = 0  # another experiment's second arm multiplies all rates by this
    holdout: float = 0
    floor: float = 0

    @property
    def arms(self):
        return len(self.kinds[0].rates)


def kind(rates, price=1.0, **traits):
    return Kind(tuple(map(float, rates)), (price,) * len(rates), **traits)


def plain(rates, price=1.0, **traits):
    return World((kind(rates, price),), **traits)


def alike(arms, rate=0.05, **traits):
    return plain((rate,) * arms, **traits)


def jackpot(arms):
    """Equal means: the last arm pays ten times as much, a tenth as often."""
    others = arms - 1
    return World((Kind((0.1,) * others + (0.01,), (10.0,) * others + (100.0,)),), max=100)


def better_visitors(arms):
    poorer = kind((0.05,) * arms, eligible=(1,) * (arms - 1) + (0,))
    return World((kind((0.15,) * arms), poorer))


NO_BEST_ARM = {
    "Steady 5%": alike,
    "5% triples": lambda arms: alike(arms, change=3),
    "15% falls to a third": lambda arms: alike(arms, 0.15, change=1 / 3),
    "30% triples": lambda arms: alike(arms, 0.3, change=3, change_within=1500),
    "90% falls to a third": lambda arms: alike(arms, 0.9, change=1 / 3, change_within=1500),
    "30% triples at the start": lambda arms: alike(arms, 0.3, change=3, change_within=500),
    "5% and 15% by turns": lambda arms: alike(arms, change=3, cycle=3100),
    "30% and 90% by turns": lambda arms: alike(arms, 0.3, change=3, cycle=1300),
    "One arm converts late": lambda arms: alike(arms, delay=5000),
    "Rewards in batches": lambda arms: alike(arms, batch=1000),
    "Skewed revenue": lambda arms: alike(arms, price=20.0, skew=1.5, max=10_000),
    "Rare large rewards": jackpot,
    "Ranked": lambda arms: alike(arms, 0.1, slots=(1, 0.5, 0.25), visitors=7000),
    "One arm has better visitors": better_visitors,
    "One arm starts late": lambda arms: alike(arms, 0.15, late_start=5000),
    "A neighbour doubles the rate": lambda arms: alike(arms, neighbour=2),
}

TWO_SEGMENTS = World((kind((0.05, 0.1)), kind((0.4, 0.1))), 60_000, segmented=True)


def _segments(world, chance):
    """Each segment has its own level and its own best arm. Half the time, two arms tie overall."""
    shares = chance.dirichlet([3] * chance.integers(2, 5))
    rates = chance.uniform(0.04, 0.2, (len(shares), 1)) * chance.uniform(
        0.3, 1.5, (len(shares), world.arms)
    )
    if chance.random() < 0.5:
        means = shares @ rates
        rates[:, means.argmax()] *= np.sort(means)[-2] / means.max()
    kinds = [kind(row, share=float(share)) for row, share in zip(rates, shares, strict=True)]
    return replace(world, kinds=tuple(kinds), segmented=True)


def _lists(world, chance):
    """Each kind of visitor has its own list of arms. Their tastes differ, as segments' do."""
    if len(world.kinds) == 1:
        world = replace(_segments(world, chance), segmented=False)
    lists = np.ones((len(world.kinds), world.arms))
    for row in lists[1:]:
        row[chance.integers(world.arms)] = 0
    return _with_lists(world, lists)


def _random_lists(world, chance):
    """Nearly every visitor has another list. Better visitors get longer lists, or other arms."""
    arms = int(chance.integers(8, 13))
    rates = np.full(arms, 0.06)
    rates[chance.integers(arms)] *= chance.choice([1, 1.5])
    lists = np.array([[0.8] * arms, [0.35] * arms])
    if chance.random() < 0.5:
        lists = np.sort(chance.uniform(0.2, 0.9, (2, arms)))
        lists[1] = lists[1, ::-1]
    return _with_lists(replace(world, kinds=(kind(3 * rates), kind(rates)), segmented=False), lists)


def _with_lists(world, lists):
    kinds = zip(world.kinds, lists.tolist(), strict=True)
    return replace(world, kinds=tuple(replace(each, eligible=tuple(row)) for each, row in kinds))


def _drift(world, chance):
    cycle = int(np.exp(chance.uniform(np.log(200), np.log(8000)))) * int(chance.integers(2))
    return replace(world, change=float(chance.choice([1 / 3, 3])), cycle=cycle, change_within=8000)


def _delay(world, chance):
    late = int(chance.integers(200, 4000))
    return replace(world, **{str(chance.choice(["delay", "batch"])): late})


def _revenue(world, chance):
    kinds = tuple(replace(each, prices=(20.0,) * world.arms) for each in world.kinds)
    return replace(world, kinds=kinds, skew=float(chance.uniform(0.5, 1.5)), max=10_000)


def _ranking(world, chance):
    slots = (1, 0.5, 0.25)[: chance.integers(2, 4)]
    return replace(world, slots=slots, visitors=world.visitors // len(slots), holdout=0)


FEATURES = {
    "Segments with unlike effects": _segments,
    "Lists tied to the visitor": _lists,
    "A list for each visitor": _random_lists,
    "Drift": _drift,
    "Delay": _delay,
    "Skewed revenue": _revenue,
    "Ranking": _ranking,
    "A late arm": lambda world, chance: replace(world, late_start=int(chance.integers(500, 4000))),
    "A neighbouring experiment": lambda world, chance: replace(world, neighbour=2),
}


def generated(feature, seed):
    """A world with `feature`, and with each of the others one time in four."""
    chance = np.random.default_rng(seed)
    arms, rate = int(chance.integers(2, 5)), chance.uniform(0.03, 0.2)
    gaps = chance.choice([0, 0, -0.5, -0.1], arms)  # the best arms often tie, or nearly
    floor = float(chance.choice([0, 0.1]))
    world = plain(rate * (1 + gaps), holdout=0.1, floor=floor)
    for name, add in FEATURES.items():
        often = 0.25 * (name != "A list for each visitor")  # it replaces the kinds of visitor
        if name == feature or chance.random() < often:
            world = add(world, chance)
    return world
