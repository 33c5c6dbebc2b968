"""One experiment's part of a round trip: its calls, their commands, and then their answers."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain

from upperhand.model.calls import MAX_RANK, Call, Rank, Reward, Select
from upperhand.serving.batcher import Submission
from upperhand.serving.command import Command, Sender
from upperhand.serving.commands import command_for
from upperhand.serving.personalising import Personaliser
from upperhand.serving.recommending import recommend
from upperhand.serving.replies import Arms, answer, arms_in
from upperhand.store.aliases import Person
from upperhand.store.catalog.catalogs import ACTIVE_SECONDS
from upperhand.store.catalog.replica import Replica
from upperhand.store.compiled import Compiled
from upperhand.store.store import Store

# Redis runs one script at a time, so a call stops at a few milliseconds' work, counted in arms
# scored.
BUDGET = 10_000
_OVERHEAD = 30  # of any decision, in the same unit
_SHORTLISTED = 160  # of a select that rescores a shortlist, with its part in renewing it
_CATCHING_UP = 0.25  # seconds that a round may spend on a catalog's changes
_SELECT = Command()  # for a call with only an experiment's name; never changed


class Slice:
    __slots__ = ("commands", "compiled", "cost", "nonces", "parts", "replica", "values")

    def __init__(self, compiled: Compiled) -> None:
        self.compiled, self.cost, self.nonces = compiled, 0, 0
        self.commands: list[Command] = []
        self.values: list[bytes] = []
        self.replica: Replica | None = None  # of a catalog that is asked for items
        self.parts: list[tuple[Submission, list[Call]]] = []

    def take(self, submission: Submission) -> int:
        """Add as many of the submission's calls as fit. Returns their cost."""
        start, each = len(submission.answers), len(self.compiled.listed) + _OVERHEAD
        if self.cost >= BUDGET:
            return 0
        if each > _SHORTLISTED and self._shortlists(submission.calls[start:]):
            each = _SHORTLISTED
        calls = submission.calls[start : start + 1 + (BUDGET - self.cost) // each]
        decisions = len(calls)
        if isinstance(calls[0], Rank):  # a submission's calls are of one kind
            totals = [*accumulate(min(getattr(call, "count", 1), MAX_RANK) for call in calls)]
            calls = calls[: 1 + bisect(totals, (BUDGET - self.cost) // each)]
            decisions = totals[len(calls) - 1]
        self.parts.append((submission, calls))
        self.cost += decisions * each
        self.nonces += decisions
        return decisions * each

    def _shortlists(self, calls: Sequence[Call]) -> bool:
        """Whether these are selects that can share a scoring (policies/shared/chooser.lua)."""
        rules = self.compiled.config.rules
        needs_all = rules.sampled or rules.prior_pulls or rules.seeks_winner
        if needs_all or not rules.policy.shortlists:
            return False
        return all(
            isinstance(call, Select)
            and not (call.eligible or call.segment or call.exclude or call.filter)
            for call in calls[: 1 + BUDGET // _SHORTLISTED]
        )

    def calls(self) -> Iterator[Call]:
        return chain.from_iterable(calls for _, calls in self.parts)

    def catch_up(self, store: Store) -> bool:
        """Reads what the calls depend on. False if they must come again in the next round."""
        compiled = self.compiled
        if compiled.definition.catalog:
            if all(isinstance(call, Reward) for call in self.calls()):
                return True
            self.replica = store.catalogs.replica(compiled.name)
            return self.replica.follow(_CATCHING_UP)
        if compiled.expires_at <= store.backend.now():
            store.arms.expire(compiled)
            return False
        unnamed = len(compiled.arms) < compiled.ids.arms_ever
        if unnamed and any(getattr(call, "arm", None) for call in self.calls()):
            store.experiments.read_names(compiled)  # a reward may name an arm that is left out
        return True

    def users(self) -> list[str]:
        ids = (getattr(call, "user_id", None) for call in self.calls())
        return [each for each in ids if isinstance(each, str)]

    def prepare(self, people: dict[str, Person], personaliser: Personaliser) -> None:
        compiled = self.compiled
        plain = Select(compiled.name) if _is_plain(compiled) else None
        for submission, calls in self.parts:
            sender, bare = Sender(submission.browser, people), None if submission.browser else plain
            self.commands += [
                _SELECT if call == bare else command_for(compiled, call, sender) for call in calls
            ]
        if all(command is _SELECT for command in self.commands):
            return
        if self.replica:
            asked = [
                (command, call)
                for command, call in zip(self.commands, self.calls(), strict=True)
                if command.step == "recommend" and not isinstance(call, Reward)
            ]
            recommend(compiled, self.replica, asked)
        self.values = personaliser.complete(compiled, self.commands, self.calls())

    def deliver(self, store: Store, replies: list[bytes]) -> None:
        """Calls past the last reply did not run, and come again in the next round."""
        compiled, answered = self.compiled, zip(self.commands, replies, strict=False)
        arms = self._arms(store, replies)
        for submission, calls in self.parts:
            submission.answers += [
                answer(compiled, arms, call, command, reply)
                for call, (command, reply) in zip(calls, answered, strict=False)
            ]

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


def _is_plain(compiled: Compiled) -> bool:
    """Whether the script alone decides a bare select."""
    definition = compiled.definition
    stopped = compiled.halted or compiled.all_expired
    return not (stopped or compiled.has_model or definition.holdout or definition.catalog)
