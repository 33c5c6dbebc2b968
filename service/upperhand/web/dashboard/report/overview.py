"""What every part of an experiment's page must agree on: the leader, colours and precision."""

import re
from collections.abc import Sequence
from itertools import takewhile
from math import inf
from statistics import median

from upperhand.model.experiment import Experiment
from upperhand.model.results import FOLLOWED, ArmResult, ArmSlice, MetricArm, Results
from upperhand.model.text import duration, plural

_NAMES_AN_ARM = ("winner", "provisional", "starved", "undecided")
_SHORT_NAME = 28  # characters that fit a legend at a phone's width


class Overview:
    def __init__(self, experiment: Experiment, results: Results) -> None:
        self.experiment, self.results = experiment, results
        self.arms = {arm.name: arm for arm in results.arms}
        reward = experiment.definition.reward
        self.rate = (reward.min, reward.max) == (0, 1)  # so that means read as percentages
        # So that rewards read as conversions.
        self.binary = self.rate and results.binary and not reward.sampled
        self.leader = results.leader
        self.tripped = {trip.arm for trip in results.tripped}
        self.margin = self.margin_of(results.arms)

        named = (results.winner, self.leader, experiment.pinned, results.control)
        self.prominent = [name for name in dict.fromkeys(named) if name and name in self.arms]
        busiest = [arm.name for arm in sorted(results.arms, key=lambda arm: -arm.pulls)]
        followed = [*dict.fromkeys(self.prominent + busiest)][:FOLLOWED]
        self.followed = [name for name in self.arms if name in followed]
        self.labels = short_labels(self.followed)

    @staticmethod
    def margin_of(arms: Sequence[ArmResult | ArmSlice | MetricArm]) -> float:
        """One precision for a whole table: what a typical interval can bear."""
        widths = [arm.interval[1] - arm.interval[0] for arm in arms if arm.interval]
        largest = max((abs(arm.mean or 0) for arm in arms), default=0) or inf
        return min(median(widths or [0]) / 2, largest)

    def is_rate(self, event: str) -> bool:
        metrics = self.experiment.definition.listed_metrics
        return any((each.event, each.min, each.max) == (event, 0, 1) for each in metrics)

    def color(self, arm: str) -> int:
        """The number of the arm's color in the style sheet; 0 is gray."""
        return self.followed.index(arm) + 1 if arm in self.labels else 0

    @property
    def best(self) -> str | None:
        """The arm to answer "what is best?" with, unless the verdict has reason to name none."""
        if self.results.verdict.code in _NAMES_AN_ARM and not self.differs_by_visitor:
            return self.results.winner or self.leader
        return None

    @property
    def differs_by_visitor(self) -> bool:
        code = self.results.verdict.code
        unnamed_lead = code == "provisional" and not self.results.provisional_winner
        return unnamed_lead or code in ("segments_differ", "personalised")

    @property
    def may_stop(self) -> bool:
        """Whether pinning the winner is what to do now."""
        results = self.results
        challenged = results.provisional_winner not in (None, results.winner)
        settled = results.verdict.code == "winner" and not (challenged or results.personalisation)
        return settled and results.winner != self.experiment.pinned

    @property
    def finishes(self) -> list[str]:
        """The conditions under which it will finish by itself."""
        if not (finish := self.experiment.armed_finish):
            return []
        conditions = (
            finish.on_winner and "once a winner is proven",
            finish.after_decisions and f"at {plural(finish.after_decisions, 'decision')}",
            finish.after_seconds and f"{duration(finish.after_seconds)} after its start",
        )
        return [each for each in conditions if each]

    @property
    def served_while_stopped(self) -> str:
        """The pin if it can be served, else the control, else the first arm that can."""
        enabled = self.experiment.enabled
        wanted = (self.experiment.pinned, self.experiment.control)
        return next((name for name in wanted if name and name in enabled), enabled[0])


def short_labels(names: list[str]) -> dict[str, str]:
    """Shortens long names to the part that tells each from the one most like it."""
    labels = {}
    for name in names:
        others = (_shared_start(name, other) for other in names if other != name)
        shared = max(others, key=len, default="")
        start = 0
        if len(name) > _SHORT_NAME and len(shared) > _SHORT_NAME // 2:
            word = re.sub(r"[^\W_]{1,10}$", "", shared)  # back to the start of the word
            start = min(len(word), len(name) - _SHORT_NAME // 2)
        cut = name[start : start + _SHORT_NAME]
        labels[name] = "…" * (start > 0) + cut + "…" * (start + _SHORT_NAME < len(name))
    taken = [*labels.values()]
    return {name: label if taken.count(label) == 1 else name for name, label in labels.items()}


def _shared_start(one: str, other: str) -> str:
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
    return "".join(letter for letter, _ in pairs)
