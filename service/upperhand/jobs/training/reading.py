"""Follows one experiment's log and rewards for its trainer."""

import math

from upperhand.jobs.training.updates import Update
from upperhand.policies.contextual.history import MAX_BYTES, MAX_ROWS
from upperhand.store import contexts, layout
from upperhand.store.compiled import Compiled
from upperhand.store.log import LogPage, read_log
from upperhand.store.models import News
from upperhand.store.store import Store

_ROWS_AT_ONCE, _BYTES_AT_ONCE = 8192, 2**21
_FROM_THE_END = -1  # no revision has this number, so the script answers with the next one's


class Reader:
    """A new reader starts from the log alone, so nothing is lost with an old one."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._meaning: object = None  # what the numbers that were read depend on
        self._next_revision, self._next_decision = _FROM_THE_END, 0
        self._shapes: contexts.Shapes = {}
        self._context_size, self._whole = 1.0, False
        self.behind = False
        self.refused = False  # whether the last model came too late to be stored

    def read(self, compiled: Compiled) -> Update | None:
        """None if the experiment has changed, or another worker trains it."""
        definition, models = compiled.definition, self._store.models
        silence = math.nan if definition.reward.sampled else 0.0
        meaning = compiled.state.salt, definition.reward.default
        if meaning != self._meaning:
            self._next_revision = _FROM_THE_END
        if not (news := models.news(compiled, self._next_revision)):
            return None
        tuning = None
        if news.revisions is None:
            tuning, self._meaning = models.tuning(compiled), meaning
            self._shapes, self._next_decision, self._whole = {}, 0, False
            self._read(compiled, max(news.first, news.next - layout.CHUNK), news.next)
        pages = self._new_pages(compiled, news)
        stored = [each for page in pages for each in page.attached[layout.CONTEXT].values()]
        known = set(self._shapes)
        contexts.read_shapes(self._store.backend, compiled.key, stored, self._shapes)
        self._next_revision = news.next_revision
        listed = zip(compiled.ids.arms, definition.listed, strict=True)
        return Update(
            tuning=tuning,
            arms={number: arm.features or {} for number, arm in listed},
            default=definition.reward.unrewarded,
            silence=silence,
            half_life=(definition.half_life_seconds or 0) * 1000,
            now=news.now,
            first=news.first,
            pages=pages,
            shapes={each: self._shapes[each] for each in self._shapes.keys() - known},
            revisions=news.revisions or b"",
            whole=self._whole,
            refused=self.refused,
        )

    def _new_pages(self, compiled: Compiled, news: News) -> list[LogPage]:
        """Where decisions come faster than they can be learned, the older are passed over."""
        kept = min(MAX_ROWS, int(MAX_BYTES / self._context_size))
        start = max(self._next_decision, news.first, news.next - kept)
        past = min(
            news.next, start + min(_ROWS_AT_ONCE, 1 + int(_BYTES_AT_ONCE / self._context_size))
        )
        self._whole |= past == news.next or 0 < self._next_decision < start
        self._next_decision, self.behind = past, past < news.next
        return self._read(compiled, start, past)

    def _read(self, compiled: Compiled, start: int, past: int) -> list[LogPage]:
        if start >= past:
            return []
        pages = [*read_log(self._store.backend, compiled, start, past, layout.CONTEXT)]
        sizes = [len(each) for page in pages for each in page.attached[layout.CONTEXT].values()]
        self._context_size = max(sum(sizes) / max(past - start, len(sizes)), 1)
        return pages
