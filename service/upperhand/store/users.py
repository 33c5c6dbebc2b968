"""Finds and erases one person in every experiment."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from upperhand.model.errors import Refusal
from upperhand.model.users import Assignment, Erased, UserDecision, UserRecord
from upperhand.store import export, layout
from upperhand.store.aliases import Aliases
from upperhand.store.compiled import Compiled
from upperhand.store.copies import AT_ONCE
from upperhand.store.experiments import ATTEMPTS, Experiments, contended, moment
from upperhand.store.index import Index
from upperhand.store.log import read_log
from upperhand.store.redis.backend import Backend, Script

ERASURE = "erasure"  # the job that finishes an erasure whose worker was interrupted
_HEAD_START = 5  # seconds that the worker has before that

Arguments = Callable[[Compiled], Sequence[Any]]


class Users:
    def __init__(
        self, backend: Backend, index: Index, experiments: Experiments, aliases: Aliases
    ) -> None:
        self._backend, self._index = backend, index
        self._experiments, self._aliases = experiments, aliases

    def lookup(self, user: str) -> UserRecord:
        ids = self._aliases.ids_of(user)
        record = UserRecord(ids[0], ids[1:], [], [])
        for each in ids:
            for compiled, reply in self._in_each_experiment("lookup", partial(_place, each, 0)):
                if any(reply):
                    self._describe(record, compiled.name, each, reply)
        record.decisions.sort(key=lambda decision: decision.time)
        return record

    def erase(self, user: str) -> Erased:
        """The aliases go last, so that a second attempt still finds every id."""
        self._index.schedule(ERASURE, user, _HEAD_START)
        self._index.announce(f".{ERASURE}")
        ids, cleared = self._aliases.ids_of(user), 0

        def digests(compiled: Compiled) -> list[bytes]:
            return [compiled.user_digest(each) for each in ids]

        for compiled, (count, done) in self._in_each_experiment("erase", digests):
            cleared += count
            while not done:
                count, done = self._run("erase", compiled.name, digests) or (0, True)
                cleared += count
        self._aliases.forget(user)
        self._index.schedule(ERASURE, user, None)
        return Erased(len(ids), cleared)

    def _describe(self, record: UserRecord, name: str, user: str, reply: list[int]) -> None:
        experiment, view = self._experiments.whole_view(name)
        compiled, (arm, since, more, *spans) = view.compiled, reply
        if arm:
            record.arms.append(Assignment(name, user, experiment.arms[arm - 1], moment(since)))
        while more:
            going_on = self._run("lookup", name, partial(_place, user, more))
            _, _, more, *further = going_on or (0, 0, 0)
            spans += further
        rows = export.Rows(self._backend, experiment, compiled)
        for first, past in zip(spans[-2::-2], spans[::-2], strict=True):
            for page in read_log(self._backend, compiled, first, past, export.SHOWN):
                record.decisions += [UserDecision.of(name, row) for row in rows.of(page)]

    def _in_each_experiment(
        self, script: str, arguments: Arguments
    ) -> Iterator[tuple[Compiled, Any]]:
        known = self._experiments.known
        names = sorted({*self._experiments.names(), *known})
        for start in range(0, len(names), AT_ONCE):
            some = names[start : start + AT_ONCE]
            self._experiments.load_all([name for name in some if name not in known])
            copies = [compiled for name in some if (compiled := known.get(name))]
            scripts = [_script(script, compiled, arguments) for compiled in copies]
            replies = Backend.checked(self._backend.run_all(scripts))
            found = {each.name: reply for each, reply in zip(copies, replies, strict=True)}
            for name in some:
                if reply := found.get(name) or self._run(script, name, arguments):
                    yield known[name], reply

    def _run(self, script: str, name: str, arguments: Arguments) -> Any:
        """On the latest version. None if the experiment is gone."""
        for _ in range(ATTEMPTS):
            try:
                compiled = self._experiments.load(name)
            except Refusal as refusal:
                if refusal.problem.code == "unknown_experiment":
                    return None
                raise
            (reply,) = Backend.checked(
                self._backend.run_all([_script(script, compiled, arguments)])
            )
            if reply:
                return reply
        raise contended()


def _place(user: str, start: int, compiled: Compiled) -> list[Any]:
    """The arguments of lua/lookup.lua."""
    return [compiled.user_digest(user), start]


def _script(script: str, compiled: Compiled, arguments: Arguments) -> Script:
    return Script(script, [layout.key(compiled.name)], [compiled.version, *arguments(compiled)])
