"""Serves selects, ranks and rewards. One call, a batch and merged callers are the same code."""

import os
from collections.abc import Iterable, Sequence
from itertools import chain
from random import getrandbits
from typing import Any

import msgspec

from upperhand.model.calls import Answer, Call, Reward
from upperhand.model.errors import Problem, Refusal, problem
from upperhand.serving.batcher import Batcher, Submission
from upperhand.serving.personalising import Personaliser
from upperhand.serving.replies import IGNORED, UNKNOWN_DECISION, fallback
from upperhand.serving.slice import BUDGET, Slice
from upperhand.store import layout
from upperhand.store.compiled import DECISION_ID
from upperhand.store.copies import Unreadable
from upperhand.store.redis.backend import Script, Unavailable
from upperhand.store.store import Store

_ROUND_BUDGET = 20 * BUDGET
_OPENING = 150  # of any experiment, in the unit of `BUDGET`
# Experiments with more arms than this queue apart, so that the others never wait behind them.
# So do catalogs.
_MANY_ARMS = 64


class Dispatcher:
    def __init__(self, store: Store) -> None:
        self._store, self._backend, self._experiments = store, store.backend, store.experiments
        self._aliases, self._personaliser = store.aliases, Personaliser(store.models)
        self._batchers: dict[tuple[str, bool, bool], Batcher] = {}

    def serve(self, calls: Sequence[Call | Problem], *, browser: bool = False) -> list[Answer]:
        """An answer for each call, in order. A problem among the calls is its own answer."""
        names = [getattr(call, "experiment", None) or _experiment_of(call) for call in calls]
        if calls and names[0] and names.count(names[0]) == len(calls):
            submission = Submission(names[0], calls, browser)  # type: ignore[arg-type]
            return self._finish(submission, self._submit(submission))
        answers = [_without_experiment(call) for call in calls]
        places: dict[str, list[int]] = {}
        for at, name in enumerate(names):
            if name:
                places.setdefault(name, []).append(at)
        submissions = [
            Submission(name, [calls[at] for at in ats], browser)  # type: ignore[misc]
            for name, ats in places.items()
        ]
        batchers = [self._submit(submission) for submission in submissions]
        for submission, batcher, ats in zip(submissions, batchers, places.values(), strict=True):
            for at, result in zip(ats, self._finish(submission, batcher), strict=True):
                answers[at] = result
        return answers

    def close(self) -> None:
        for batcher in self._batchers.values():
            batcher.close()

    def _submit(self, submission: Submission) -> Batcher:
        compiled = self._experiments.known.get(submission.name)
        heavy = compiled is not None and len(compiled.listed) > _MANY_ARMS
        catalog = compiled is not None and compiled.config.catalog
        name = (self._backend.shard(layout.key(submission.name)), heavy, catalog)
        if (batcher := self._batchers.get(name)) is None:
            started = Batcher(self._round, self._probe)
            if (batcher := self._batchers.setdefault(name, started)) is not started:
                started.close()
        batcher.submit(submission)
        return batcher

    def _finish(self, submission: Submission, batcher: Batcher) -> list[Answer]:
        batcher.wait(submission)
        if not submission.failure:
            return submission.answers
        answers, failure = submission.answers[:], submission.failure
        rest = submission.calls[len(answers) :]
        return answers + [
            fallback(self._store, submission.name, call, submission.browser, failure)
            for call in rest
        ]

    def _probe(self, name: str) -> None:
        self._backend.call("EXISTS", layout.key(name))

    def _round(self, submissions: list[Submission]) -> Unavailable | None:
        """One round trip. Jobs that it leaves unfinished come again."""
        slices: dict[str, Slice] = {}
        unread, cost = set(), 0
        for submission in submissions:
            if cost > _ROUND_BUDGET:
                break
            if submission.name not in slices:
                if (compiled := self._experiments.known.get(submission.name)) is None:
                    unread.add(submission.name)
                    continue
                slices[submission.name] = Slice(compiled)
            cost += slices[submission.name].take(submission)

        refusals = self._catch_up(slices)
        refusals |= self._prepare(slices)
        for (name, each), reply in zip(slices.items(), self._send(slices.values()), strict=True):
            if isinstance(reply, list):
                try:
                    each.deliver(self._store, reply)
                except Unavailable as unavailable:
                    refusals[name] = unavailable
            elif not reply:
                unread.add(name)
            elif isinstance(reply, Unavailable):
                refusals[name] = reply
            else:
                refusals[name] = self._backend.script_failed(f"in {name}: {reply!r}")
        if unread:
            loaded = self._experiments.load_all(unread)
            refusals |= {name: each for name, each in loaded.items() if isinstance(each, Refusal)}
        if not refusals:
            return None
        for submission in submissions:
            if submission.name in refusals:
                submission.failure = _for_callers(refusals[submission.name])
        return next((each for each in refusals.values() if isinstance(each, Unavailable)), None)

    def _catch_up(self, slices: dict[str, Slice]) -> dict[str, Refusal]:
        """Removes the slices that are not ready, and returns why for those that failed."""
        refusals = {}
        for name, each in list(slices.items()):
            try:
                if each.catch_up(self._store):
                    continue
            except Refusal as refusal:
                refusals[name] = refusal
            del slices[name]
        return refusals

    def _prepare(self, slices: dict[str, Slice]) -> dict[str, Refusal]:
        """Makes the commands. Removes and returns the slices whose users cannot be looked up."""
        users = {name: each.users() for name, each in slices.items() if each.compiled.state.aliased}
        people, refusals = {}, dict[str, Refusal]()
        if users:
            try:
                people = self._aliases.people(set(chain.from_iterable(users.values())))
            except Unavailable as unavailable:
                refusals = {name: unavailable for name, some in users.items() if some}
        for name in refusals:
            del slices[name]
        for each in slices.values():
            each.prepare(people, self._personaliser)
        return refusals

    def _send(self, slices: Iterable[Slice]) -> list[Any]:
        """Each slice's reply. Small slices share a script call, unless keys must stay apart."""
        groups: list[list[Slice]] = []
        room, apart = 0, self._backend.is_cluster
        for each in slices:
            if apart or (room := room - each.cost - _OPENING) < 0:
                groups.append([])
                room = BUDGET - each.cost
            groups[-1].append(each)
        replies = self._backend.run_all([_script(group) for group in groups])
        return [
            reply
            for group, some in zip(groups, replies, strict=True)
            for reply in (some if isinstance(some, list) else [some] * len(group))
        ]


def _experiment_of(call: Call | Problem) -> str | None:
    decision_id = getattr(call, "decision_id", None)
    found = DECISION_ID.fullmatch(decision_id) if decision_id else None
    return found[1] if found else None


def _without_experiment(call: Call | Problem) -> Answer:
    """The answer to a call if it names no experiment."""
    if isinstance(call, Problem):
        return call
    return IGNORED if isinstance(call, Reward) and call.decision_id is None else UNKNOWN_DECISION


def _for_callers(refusal: Refusal) -> Problem:
    """Data from a later release is an outage: selects fall back, and clients keep their rewards."""
    cause = refusal.problem
    return problem("unavailable", cause.detail) if isinstance(refusal, Unreadable) else cause


def _script(slices: list[Slice]) -> Script:
    keys, work, values, decisions = [], [], [], 0
    for each in slices:
        compiled = each.compiled
        keys.append(compiled.key)
        version = compiled.version.decode()
        work.append((version, compiled.config_json, each.commands, len(each.values)))
        values += each.values
        decisions += each.nonces
    arguments = (getrandbits(31), os.urandom(6 * decisions), msgspec.json.encode(work), *values)
    return Script("serving.lua.serve", keys, arguments)
