"""Turns what was read from Redis into a model to publish. It runs in the training process."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from upperhand.model.features import Features
from upperhand.policies.arrays import from_bytes, to_bytes
from upperhand.policies.contextual.fit import Tuning
from upperhand.policies.contextual.history import ROW
from upperhand.policies.contextual.model import with_segment
from upperhand.policies.contextual.trainer import Trainer
from upperhand.store import contexts, layout
from upperhand.store.binary import integers
from upperhand.store.log import LogPage
from upperhand.store.models import Publication

_ROWS_A_STEP = 8192  # about a tenth of a second, so that a new fit holds back no reward
_LATELY, _YOUNG = 1000, 0.1  # young: a tenth of all decisions came in the last second
_SEGMENT_SIZE = 4  # bytes before each context in the history


class Update(NamedTuple):
    """What is new in one experiment. Times are in milliseconds."""

    tuning: bytes | None  # given to start afresh, and empty if none was stored
    arms: dict[int, Features]
    default: float
    silence: float  # the gain of a decision without a reward: 0, or NaN if it says nothing
    half_life: float
    now: float
    first: int  # earlier decisions have expired
    pages: Sequence[LogPage]
    shapes: contexts.Shapes
    revisions: bytes
    whole: bool  # whether the log has been read to its end at least once
    refused: bool  # whether the last publication was not stored


class Progress(NamedTuple):
    publication: Publication | None
    busy: bool
    young: bool = False  # whether a moment's traffic still adds much to what is known


class LogTrainer:
    """One experiment's `Trainer`, fed with its log as that is stored."""

    def __init__(self, tuning: bytes) -> None:
        self._shapes: contexts.Shapes = {}
        self._trainer = Trainer(self._unpack, from_bytes(tuning, Tuning) if tuning else None)
        self._ranking_context = b""
        self._published: int | None = None  # the edition of the stored model

    def learn(self, update: Update) -> Progress:
        trainer = self._trainer
        self._shapes |= update.shapes
        trainer.history.forget_before(update.first)
        if update.pages:
            rows, stored = zip(*(self._rows(page, update) for page in update.pages), strict=True)
            trainer.history.add(np.concatenate(rows), [each for page in stored for each in page])
        self._revise(layout.REVISION.array(update.revisions), update.default)
        if not update.whole:
            return Progress(None, True)
        changed = trainer.train(update.arms, update.now, update.half_life, _ROWS_A_STEP)
        if update.refused and trainer.edition:
            changed, self._published = True, None
        times = trainer.history.rows["time"]
        lately = len(times) - np.searchsorted(times, update.now - _LATELY)
        young = bool(lately > _YOUNG * len(times))
        return Progress(self._publication() if changed else None, trainer.busy, young)

    def _publication(self) -> Publication:
        trainer = self._trainer
        model, tuning = trainer.model(), to_bytes(trainer.tuning)
        published, self._published = self._published, trainer.edition if model else None
        if not model:
            return Publication(b"", b"", tuning)
        if published == trainer.edition:
            return Publication(None, model.means(), tuning)
        return Publication(to_bytes(model), b"", tuning)

    def _rows(self, page: LogPage, update: Update) -> tuple[np.ndarray, list[bytes]]:
        """The policy's own decisions. The holdout and returning users teach it nothing."""
        records, attached = page.records, page.attached[layout.CONTEXT]
        rows = np.zeros(len(records), ROW)
        rows["number"] = np.arange(page.first, page.first + len(rows))
        rows["time"], rows["arm"] = integers(records["time"]), records["arm"]
        rows["position"] = records["position"]
        rows["gain"] = np.nan_to_num(records["reward"] - update.default, nan=update.silence)
        wanted, stored = records["pool"] == layout.POLICY, []
        for number, (position, segment) in zip(
            rows["number"][wanted].tolist(),
            records[["position", "segment"]][wanted].tolist(),
            strict=True,
        ):
            if position <= 1:
                self._ranking_context = segment.to_bytes(_SEGMENT_SIZE) + attached.get(number, b"")
            stored.append(self._ranking_context)
        return rows[wanted], stored

    def _revise(self, revisions: np.ndarray, default: float) -> None:
        numbers, erased = integers(revisions["number"]), np.isnan(revisions["reward"])
        times, gains = integers(revisions["time"]).astype(float), revisions["reward"] - default
        self._trainer.history.reward(numbers[~erased], gains[~erased], times[~erased])
        self._trainer.history.erase_contexts(numbers[erased], b"")

    def _unpack(self, stored: bytes) -> Features:
        context = contexts.unpack(stored[_SEGMENT_SIZE:], self._shapes)
        return with_segment(context, int.from_bytes(stored[:_SEGMENT_SIZE]))
