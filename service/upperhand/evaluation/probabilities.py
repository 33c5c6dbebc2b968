"""Checks that a log's probabilities can support an estimate, or supplies a fixed split's."""

from dataclasses import replace

import numpy as np

from upperhand.evaluation.log import Log

EXPLORE = 'Serve with a floor, such as "floor": 0.1, and evaluate --since then.'
_STRETCHES = 10  # of the log, among which a fixed split's shares must be alike
_SURE = 4.0  # standard errors, which luck gives about once in 30,000


def with_logged_probabilities(log: Log) -> Log:
    if log.conditional:  # expiry may have taken the top of the first ranking
        log = log.take(np.arange(np.argmax(log.position <= 1), len(log)))
    missing = int(np.isnan(log.probability).sum())
    if missing == len(log):
        fault = (
            "The log has no probabilities. Name their column with --columns probability=COLUMN, "
            "or give --fixed-split if it is a plain A/B test whose shares never changed. "
            "An experiment logs them under `auto`."
        )
    elif missing:
        fault = (
            f"{missing:,} of {len(log):,} rows {'has' if missing == 1 else 'have'} no probability. "
            "Fill them in, or give --since the time from which they were logged."
        )
    elif (log.probability == 1).all():
        fault = f"Every probability is 1, so no other choice ever had a chance. {EXPLORE}"
    else:
        return log
    return replace(log, fault=fault)


def with_fixed_split(log: Log, timed: bool) -> Log:
    """Each arm's probability is its share of the rows in that position."""
    size = len(log.arms)
    shares = np.bincount(log.arm) / len(log)
    expected_changes = (len(log) - 1) * (1 - float(shares @ shares))
    if not timed and np.count_nonzero(np.diff(log.arm)) < min(expected_changes / 4, 2 * size):
        log = log.take(np.random.default_rng(0).permutation(len(log)))  # it was sorted by arm
    cell = log.position * size + log.arm
    probability = np.bincount(cell)[cell] / np.bincount(log.position)[log.position]
    fault = None
    if _shares_move(log):
        fault = (
            "The arms' shares change along the log, so the split was not fixed. Give each row's "
            "probability, or only the rows from after the last change."
        )
        if not timed:
            fault += " If the rows are merely out of order, give --columns time=COLUMN."
    return replace(log, probability=probability, conditional=False, fault=fault)


def _shares_move(log: Log) -> bool:
    """Pearson's test on each user's first row."""
    arms = log.arm[np.sort(np.unique(log.user, return_index=True)[1])]
    counts = np.zeros((_STRETCHES, len(log.arms)))
    np.add.at(counts, (np.arange(len(arms)) * _STRETCHES // len(arms), arms), 1)
    counts = counts[:, counts.sum(axis=0) >= 2 * _STRETCHES]
    if (freedom := (_STRETCHES - 1) * (counts.shape[1] - 1)) <= 0:
        return False
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return surprising(((counts - expected) ** 2 / np.maximum(expected, 1e-9)).sum(), freedom)


def surprising(statistic: float, freedom: int) -> bool:
    """Whether a chi-square is too large for luck, by Wilson and Hilferty's approximation."""
    spread = 2 / (9 * freedom)
    return bool((statistic / freedom) ** (1 / 3) > 1 - spread + _SURE * spread**0.5)
