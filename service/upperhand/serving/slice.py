"""One experiment's part of a round trip: its calls, their commands, and then their answers."""

import math
from bisect import bisect
from itertools import accumulate

from upperhand.model.calls import MAX_RANK, Answer, Call, Rank, Reward, Select
from upperhand.serving.batcher import Submission
from upperhand.serving.command import Command, Sender
from upperhand.serving.commands import command_for
from upperhand.serving.personalising import Personaliser
from upperhand.serving.recommending import recommend
from upperhand.serving.replies import Arms, answer, arms_in, decisions_in
from upperhand.store.aliases import Person
from upperhand.store.catalog.catalogs import ACTIVE_SECONDS
from upperhand.store.catalog.replica import Replica
from upperhand.store.compiled import Compiled
from upperhand.store.store import Store

# Redis runs one script at a time, so a call stops at a few milliseconds' work, counted in arms
# scored.
BUDGET = 10_000
_OVERHEAD = 30  # of any decision, in the same unit
# Of a select among all of very many arms. Most policies then rescore only the highest, and under
# the others the script stops short.
_SHORTLISTED = 160
_CATCHING_UP = 0.25  # seconds that a round may spend on a catalog's changes


class Slice:
    __slots__ = ("calls", "commands", "compiled", "cost", "nonces", "parts", "replica", "values")

    def __init__(self, compiled: Compiled) -> None:
        self.compiled, self.cost, self.nonces = compiled, 0, 0
        self.calls: list[Call] = []
        self.parts: list[tuple[Submission, list[Call]]] = []  # the same calls, by their sender
        self.commands: list[Command] = []  # one for each call, or for each run of bare selects
        self.values: list[bytes] = []
        self.replica: Replica | None = None  # of a catalog that is asked for items

    def take(self, submission: Submission) -> int:
        """Add as many of the submission's calls as fit. Returns their cost."""
        start, each = len(submission.answers), len(self.compiled.listed) + _OVERHEAD
        if (room := BUDGET - self.cost) <= 0:
            return 0
        if each > _SHORTLISTED:
            ahead = submission.calls[start : start + 1 + room // _SHORTLISTED]
            each = _SHORTLISTED if all(map(_is_among_all, ahead)) else each
        calls = submission.calls[start : start + 1 + room // each]
        decisions = len(calls)
        if type(calls[0]) is Rank:  # a submission's calls are of one kind
            totals = [*accumulate(min(getattr(call, "count", 1), MAX_RANK) for call in calls)]
            calls = calls[: 1 + bisect(totals, room // each)]
            decisions = totals[len(calls) - 1]
        self.parts.append((submission, calls))
        self.calls += calls
        self.cost += decisions * each
        self.nonces += decisions
        return decisions * each

    def catch_up(self, store: Store) -> bool:
        """Reads what the calls depend on. False if they must come again in the next round."""
        compiled = self.compiled
        if compiled.definition.catalog:
            if all(isinstance(call, Reward) for call in self.calls):
                return True
            self.replica = store.catalogs.replica(compiled.name)
            return self.replica.follow(_CATCHING_UP)
        if compiled.expires_at < math.inf and compiled.expires_at <= store.backend.now():
            store.arms.expire(compiled)
            return False
        unnamed = len(compiled.arms) < compiled.ids.arms_ever
        if unnamed and any(getattr(call, "arm", None) for call in self.calls):
            store.experiments.read_names(compiled)  # a reward may name an arm that is left out
        return True

    def users(self) -> list[str]:
        ids = (getattr(call, "user_id", None) for call in self.calls)
        return [each for each in ids if isinstance(each, str)]

    def prepare(self, people: dict[str, Person], personaliser: Personaliser) -> None:
        compiled, commands = self.compiled, self.commands
        bare = None if compiled.all_expired else compiled.bare_select
        choosing: list[tuple[Command, Select | Rank]] = []
        for submission, calls in self.parts:
            if submission.browser or calls[0] != bare or calls.count(calls[0]) < len(calls):
                sender = Sender(submission.browser, people)
                made = [command_for(compiled, call, sender) for call in calls]
                commands += made
                if not isinstance(calls[0], Reward):
                    choosing += zip(made, calls, strict=True)  # type: ignore[arg-type]
            elif commands and commands[-1].step == "selects":
                commands[-1].count += len(calls)
            else:
                commands.append(Command("selects", count=len(calls)))
        if self.replica:
            recommend(compiled, self.replica, [c for c in choosing if c[0].step == "recommend"])
        if choosing:
            self.values = personaliser.complete(compiled, choosing)

    def deliver(self, store: Store, replies: list[bytes]) -> None:
        """Calls past the last reply did not run, and come again in the next round."""
        compiled, arms = self.compiled, self._arms(store, replies)
        answers: list[Answer] = []
        for command, reply in zip(self.commands, replies, strict=False):
            if command.step == "selects":
                answers += decisions_in(compiled, arms, reply)
            else:
                answers.append(answer(compiled, arms, self.calls[len(answers)], command, reply))
        start = 0
        for submission, calls in self.parts:
            submission.answers += answers[start : (start := start + len(calls))]

    def _arms(self, store: Store, replies: list[bytes]) -> Arms:
        compiled = self.compiled
        if replica := self.replica:
            lull = replica.now - replica.counters.last_at / 1000
            if lull > ACTIVE_SECONDS and any(command.chosen for command in self.commands):
                store.catalogs.wake(compiled.name)
            return replica.arms(arms_in(replies))
        # The first answer to a repeated request may name an arm that has since been left out.
        unnamed = len(compiled.arms) < compiled.ids.arms_ever
        if unnamed and any(command.request for command in self.commands):
            store.experiments.read_names(compiled)
        return compiled.arms


def _is_among_all(call: Call) -> bool:
    return isinstance(call, Select) and not (
        call.eligible or call.segment or call.exclude or call.filter
    )
