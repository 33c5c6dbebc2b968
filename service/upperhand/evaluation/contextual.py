"""Plays the `contextual` policy through a log.

Its trainer can learn from any arm's rows, so it needs no stand-ins. Trained on the rows so far, it
knows less than it would have from its own choices. Trained on all, it has seen the answers.
"""

from collections.abc import Callable

import msgspec
import numpy as np

from upperhand.evaluation.log import Log
from upperhand.evaluation.targets import Played
from upperhand.model.policy import Rules
from upperhand.policies.arrays import Ints
from upperhand.policies.contextual.history import ROW
from upperhand.policies.contextual.model import Model, choose
from upperhand.policies.contextual.trainer import Trainer

_FIRST_BLOCK, _GROWTH = 16, 0.05  # it trains again whenever the rows have grown by this share
_AT_ONCE = 8192  # rows whose contexts are in memory together


def personalise(
    log: Log,
    rules: Rules,
    plays: list[Played],
    rng: np.random.Generator,
    advance: Callable[[int], None],
) -> None:
    """Changes the two plays of its fallback wherever it would have had a model to serve."""
    assert log.contexts
    past_only, with_hindsight = plays
    trainer = Trainer(msgspec.json.decode, seed=int(rng.integers(2**31)))
    arms: dict[int, dict[str, object]] = {arm: {} for arm in log.candidates}
    low = rules.min if rules.default is None else rules.default
    model, start = None, 0
    while start < len(log):
        end = start + min(max(_FIRST_BLOCK, int(start * _GROWTH)), _AT_ONCE)
        end = int(np.searchsorted(log.page, log.page[min(end, len(log)) - 1], "right"))
        rows = np.arange(start, end)
        _serve(log, model, rules, past_only, rows, rng)
        records = np.zeros(len(rows), ROW)
        records["number"], records["time"], records["arm"] = rows, log.page[rows], log.arm[rows]
        records["position"], records["gain"] = (
            log.position[rows].clip(0, 127),
            log.reward[rows] - low,
        )
        trainer.history.add(records, log.contexts.stored(log.context[rows]))
        if trainer.train(arms, float(log.page[end - 1]), rules.half_life):
            model = trainer.model()
        if rules.half_life:  # the last model will have forgotten these rows
            _serve(log, model, rules, with_hindsight, rows, rng)
        advance(len(rows))
        start = end
    if not rules.half_life:
        cuts = np.searchsorted(log.page, log.page[_AT_ONCE::_AT_ONCE])
        for rows in np.split(np.arange(len(log)), cuts):
            _serve(log, model, rules, with_hindsight, rows, rng)


def _serve(
    log: Log, model: Model | None, rules: Rules, play: Played, rows: Ints, rng: np.random.Generator
) -> None:
    if not model or not log.contexts:
        return
    pages = log.page[rows] if log.conditional else rows
    _, first, page = np.unique(pages, return_index=True, return_inverse=True)
    scores = model.scores(log.contexts.take(log.context[rows[first]]))
    slot = log.position[rows].clip(1, len(model.arms)) - 1
    for run in play.arms:
        places, _ = choose(scores.copy(), slot.max() + 1, model.share_at_random(rules.floor), rng)
        run[rows] = np.array(model.arms)[places[page, slot]]
