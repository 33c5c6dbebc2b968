"""Plays policies on a table whose rows are visitors and whose labels are the right arms."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from upperhand.model.definition import MAX_ARMS
from upperhand.model.features import Features, check_features
from upperhand.model.policy import Contextual, Rules
from upperhand.model.text import plural
from upperhand.policies.arrays import Floats, Ints
from upperhand.simulation.arms import SimulationError
from upperhand.simulation.contextual_player import ContextualPlayer
from upperhand.simulation.outcome import Curves, Outcome
from upperhand.simulation.player import Choice, Player
from upperhand.simulation.progress import Meter, Progress
from upperhand.simulation.setups import parse_setup
from upperhand.tables import Table, TableError

ONE_PASS_ROWS = 20_000
MAX_STEPS = 5_000_000
_ROWS_KEPT = 200_000  # of a longer file, a random sample is kept
_BINS = 60  # few, since one run is noisy


class Visits(NamedTuple):
    """One run's visitors. Every policy meets the same ones, with the same luck."""

    contexts: list[Features]
    kinds: Ints  # each one's row in `rates`
    rates: Floats  # the chance of a reward, by kind of visitor and arm
    luck: Floats  # an arm pays if its chance is above this

    def rewards(self, steps: Ints, arms: Ints) -> Floats:
        """Arms are numbered from 1."""
        return (self.luck[steps] < self.rates[self.kinds[steps], arms - 1]).astype(float)

    def regrets(self, arms: Ints) -> Floats:
        regrets: Floats = self.rates.max(axis=1)[self.kinds] - self.rates[self.kinds, arms - 1]
        return regrets


@dataclass(frozen=True)
class Labelled:
    contexts: list[Features]
    labels: Ints  # places in `arms`
    arms: list[str]

    def visits(self, seed: int, rates: tuple[float, float] | None = None, steps: int = 0) -> Visits:
        """One shuffled pass, or `steps` draws with `rates` for a wrong and for the right arm."""
        random, size = np.random.default_rng(seed), len(self.contexts)
        rows = random.integers(size, size=steps) if rates else random.permutation(size)
        rows = rows if rates else rows[:ONE_PASS_ROWS]
        wrong, right = rates or (0.0, 1.0)
        by_label = np.where(np.eye(len(self.arms), dtype=bool), right, wrong)
        contexts = [self.contexts[row] for row in rows.tolist()]
        return Visits(contexts, self.labels[rows], by_label, random.random(len(rows)))


def read_labelled(path: str | Path, label: str | None = None) -> Labelled:
    """Every column but the label's is a feature."""
    try:
        with Table(path) as table:
            rows = _sampled(_labelled_rows(table, label))
    except TableError as error:
        raise SimulationError(str(error)) from None
    arms, labels = np.unique([name for name, _ in rows], return_inverse=True)
    if not 2 <= len(arms) <= MAX_ARMS:
        raise SimulationError(
            f"{path} has {plural(len(arms), 'different label')}, and each is an arm: "
            f"name a column that has from 2 to {MAX_ARMS:,} with --label"
        )
    return Labelled([context for _, context in rows], labels, arms.tolist())


def _labelled_rows(table: Table, label: str | None) -> Iterator[tuple[str, Features]]:
    try:
        labels = table.find(label or "label")
    except TableError as error:
        raise TableError(f"{error} Say which holds the right arm with --label COLUMN") from None
    labels.required = True
    others = [table.find(column.name) for column in table.others if column.place != labels.place]
    for row in table:
        context = {column.name: column.value(row) for column in others}
        try:
            check_features("context", context)
        except ValueError as error:
            raise table.error(str(error)) from None
        yield labels.label(row), context


def _sampled(rows: Iterator[tuple[str, Features]]) -> list[tuple[str, Features]]:
    """Reservoir sampling."""
    kept: list[tuple[str, Features]] = []
    random = np.random.default_rng(0)
    for count, row in enumerate(rows):
        if count < _ROWS_KEPT:
            kept.append(row)
        elif (place := random.integers(count + 1)) < _ROWS_KEPT:
            kept[place] = row
    return kept


def simulate_labelled(
    table: Labelled,
    policies: Sequence[str],
    *,
    rates: tuple[float, float] | None = None,
    steps: int = 100_000,
    runs: int = 1,
    delay: int = 0,
    seed: int = 0,
    progress: Progress | None = None,
    **settings: float,
) -> list[Outcome]:
    """One outcome a policy. `settings` are `floor` and `half_life`, for all of them."""
    if rates and not 0 <= rates[0] < rates[1] <= 1:
        raise SimulationError("give the wrong arms' rate, then the right arm's higher one: 2%,8%")
    steps = steps if rates else min(len(table.contexts), ONE_PASS_ROWS)
    if not (runs >= 1 and 1 <= steps <= MAX_STEPS):
        raise SimulationError(f"give at least 1 run, of 1 to {MAX_STEPS:,} steps")
    if seed < 0 or delay < 0:
        raise SimulationError("the seed and the delay must be 0 or more")
    setups = [parse_setup(policy, **settings) for policy in policies]
    advance = Meter(steps * runs * len(setups), progress).advance
    outcomes = []
    for setup in setups:
        floor, half_life = setup.settings.floor, setup.settings.half_life
        rules = Rules(setup.policy, 0, 1, 0, len(table.arms), floor=floor, half_life=half_life)
        rules = replace(rules, weights=setup.weights(rules.arms, table.arms))
        summaries = []
        for run in range(seed, seed + runs):
            visits = table.visits(run, rates, steps)
            summaries.append(_summary(visits, play(visits, rules, delay, run, advance)))
        outcomes.append(_outcome(setup.label, summaries))
    return outcomes


def play(
    visits: Visits,
    rules: Rules,
    delay: int = 0,
    seed: int = 0,
    advance: Callable[[int], None] = lambda steps: None,
    features: Sequence[Features] | None = None,
) -> Ints:
    """The arm, from 1, that each visitor gets. A reward misses `delay` selects."""
    if not isinstance(rules.policy, Contextual):
        return _play_blind(visits, Player(rules, seed), delay, advance)
    player = ContextualPlayer(rules, seed, features)
    arms, reported = np.zeros(len(visits.contexts), int), 0
    while (start := player.decisions) < len(arms):
        choices = player.choose(visits.contexts[start : start + player.block])
        arms[choices.numbers] = choices.arms
        due = np.arange(reported, player.decisions - delay)
        player.learn(due, arms[due], visits.rewards(due, arms[due]), delay)
        reported += len(due)
        if player.decisions < len(arms):
            player.train()
        advance(player.decisions - start)
    return arms


def _play_blind(visits: Visits, player: Player, delay: int, advance: Callable[[int], None]) -> Ints:
    rates, kinds, luck = visits.rates.tolist(), visits.kinds.tolist(), visits.luck.tolist()
    arms: list[int] = []
    for step in range(len(kinds)):
        arms.append(player.choose(now=step).arm)
        if (due := step - delay) >= 0 and luck[due] < rates[kinds[due]][arms[due] - 1]:
            player.learn(Choice(arms[due], None, 0, 0, due), 1, now=step)
        if step % 1000 == 999:
            advance(1000)
    advance(len(arms) % 1000)
    return np.array(arms)


def _summary(visits: Visits, arms: Ints) -> tuple[list[float], Floats]:
    """One run's totals, in the order of Outcome's arrays; and by bin, regret, reward and pulls."""
    steps, count = np.arange(len(arms)), visits.rates.shape[1]
    regrets, rewards = visits.regrets(arms), visits.rewards(steps, arms)
    even = (visits.rates.max(axis=1) - visits.rates.mean(axis=1))[visits.kinds].sum()
    wrong = np.bincount(arms, regrets > 0).max()
    bins = steps * min(_BINS, len(arms)) // len(arms)
    pulls = np.bincount(bins * count + arms - 1, minlength=(bins[-1] + 1) * count)
    by_bin = [np.bincount(bins, regrets), np.bincount(bins, rewards), pulls.reshape(-1, count)]
    totals = [len(arms), regrets.sum(), rewards.sum(), even, (regrets == 0).sum(), wrong]
    return totals, np.column_stack(by_bin)


def _outcome(label: str, summaries: list[tuple[list[float], Floats]]) -> Outcome:
    by_bin = np.mean([each for _, each in summaries], axis=0)
    widths = by_bin[:, 2:].sum(axis=1)
    shares = by_bin[:, 2:] / widths[:, None]
    curves = Curves(widths.cumsum(), by_bin[:, 1] / widths, by_bin[:, 0].cumsum(), shares)
    lengths, regrets, rewards, even, best, wrong = np.array([each for each, _ in summaries]).T
    return Outcome(label, lengths, regrets, rewards, even, best, wrong, curves)
