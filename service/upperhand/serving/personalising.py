"""Adds to commands what their contexts call for: the stored form, and a model's choice."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np

from upperhand.model.calls import Rank, Select
from upperhand.model.features import Features
from upperhand.policies.contextual.model import BARRED, UNKNOWN, Model, choose, with_segment
from upperhand.serving.command import Command
from upperhand.store import contexts
from upperhand.store.compiled import Compiled
from upperhand.store.models import Models

log = logging.getLogger(__name__)

_DECIDING = {"select", "defer", "rank", "recommend"}

Deciding = Sequence[tuple[Command, Features | None]]


class Personaliser:
    def __init__(self, models: Models) -> None:
        self._models, self._random = models, np.random.default_rng()

    def complete(
        self, compiled: Compiled, choosing: Iterable[tuple[Command, Select | Rank]]
    ) -> list[bytes]:
        """Returns the values that the commands now point to, from 1: JSON cannot carry bytes."""
        deciding = [
            (command, call.context)
            for command, call in choosing
            if (call.context or compiled.has_model) and command.step in _DECIDING
        ]
        if compiled.has_model and (model := self._models.get(compiled)):
            try:
                _choose_arms(compiled, model, deciding, self._random)
            except Exception as error:  # its text could quote a context
                log.error("Scoring failed: %s", type(error), extra={"experiment": compiled.name})
        return _pack_contexts(deciding)


def _pack_contexts(deciding: Deciding) -> list[bytes]:
    values: list[bytes] = []
    shapes: dict[bytes, int] = {}
    for command, context in deciding:
        if context:
            shape, packed = contexts.pack(context)
            if shape not in shapes:
                values.append(shape)
                shapes[shape] = len(values)
            values.append(packed)
            command.shape, command.context = shapes[shape], len(values)
    return values


def _choose_arms(
    compiled: Compiled, model: Model, deciding: Deciding, random: np.random.Generator
) -> None:
    """The script still applies stickiness. It decides itself where no choice is given."""
    if not (deciding := [each for each in deciding if not each[0].held]):
        return
    commands = [command for command, _ in deciding]
    by_model = model.scores([with_segment(context or {}, c.segment) for c, context in deciding])
    scores = _by_seat(compiled, model, by_model)
    allowed = np.zeros(scores.shape[1] + 1, bool)
    for row, command in enumerate(commands):
        if seats := command.eligible or compiled.config.candidates:
            allowed[:] = False
            allowed[seats] = True
            scores[row, ~allowed[1:]] = BARRED
    usable = (scores.max(axis=1) > UNKNOWN).tolist()  # false for NaN too
    slots = max(max(command.count for command in commands), 1)
    spread = model.share_at_random(compiled.definition.floor)
    places, chances = choose(scores, slots, spread, random)
    arms = np.array(compiled.ids.arms)[places].tolist()
    for command, chosen, by_slot, sound in zip(
        commands, arms, chances.tolist(), usable, strict=True
    ):
        if sound:
            count = command.count or 1
            command.chosen, command.chances = chosen[:count], by_slot[:count]


def _by_seat(compiled: Compiled, model: Model, scores: np.ndarray) -> np.ndarray:
    """The arms may have changed since the model was made."""
    if model.arms == compiled.ids.arms:
        return scores
    places = {arm: place for place, arm in enumerate(model.arms)}
    padded = np.pad(scores, ((0, 0), (0, 1)), constant_values=UNKNOWN)
    return padded[:, [places.get(arm, -1) for arm in compiled.ids.arms]]
