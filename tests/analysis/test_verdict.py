"""A verdict's words agree with the figures beside it."""

import re
from collections import Counter

import numpy as np
import pytest

from tests.analysis.build import Cell, define, evidence
from upperhand.analysis.results import results


def uneven_experiment(chance):
    """Traffic as a bandit leaves it: a few arms have most, and not always the best."""
    arms = int(chance.choice([2, 3, 5, 200]))
    rates = 0.05 * chance.lognormal(0, chance.choice([0.1, 0.5]), arms)
    pulls = np.ceil(chance.choice([30, 300, 3000]) * chance.lognormal(0, 2, arms)).astype(int)
    counts = zip(pulls, chance.binomial(pulls, rates), strict=True)
    cells = [Cell(0, arm, *each) for arm, each in enumerate(counts, 1)]
    return results(evidence(define([str(arm) for arm in range(arms)], policy="auto"), cells))


def test_the_words_never_contradict_the_figures():
    chance, said = np.random.default_rng(1), Counter()
    for _ in range(120):
        found = uneven_experiment(chance)
        verdict, arms = found.verdict, {arm.name: arm for arm in found.arms}
        if verdict.code in ("winner", "starved", "undecided") and "“" in verdict.summary:
            assert re.search("“(.*?)”", verdict.summary)[1] == found.leader
        if "equal" in (advice := verdict.advice[0]):
            one, other = re.findall("“(.*?)”", advice)
            assert one == found.leader
            assert arms[one].chance_best <= 0.9
            assert not arms[other].beaten
        if "likely the best" in advice:
            assert arms[found.leader].chance_best > 0.9
        said.update(word for word in ("equal", "likely", "roughly", "starving") if word in advice)
    assert len(said) == 4, "each kind of advice came up"


@pytest.mark.parametrize(
    "cells", [[Cell(0, 1, 1, 1)], [Cell(0, 2, 1, 1)], [Cell(0, 1, 1, 1), Cell(1, 2, 1, 0)]]
)
def test_after_the_first_visitors_only_more_traffic_is_advised(cells):
    assert results(evidence(define(), cells)).verdict.advice == ["Send more traffic."]
