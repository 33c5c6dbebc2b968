"""How much one request may ask. The browser key is public, so it may ask far less."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from upperhand.model.calls import MAX_BATCH, MAX_RANK, Answer, Call, Decision, Rank, Ranking
from upperhand.model.definition import MAX_PAYLOAD_BYTES
from upperhand.model.errors import Problem, problem
from upperhand.model.keys import Caller
from upperhand.web.bodies import BULK_LIMIT, CALL_LIMIT

_KIB, _MIB = 1024, 1024 * 1024
_FRAME_BYTES = 200  # about what a decision takes without its payload

Calls = Sequence[Call | Problem]


class Budget(NamedTuple):
    call_bytes: int
    batch_bytes: int
    batch_calls: int
    reply_bytes: int

    def serve(self, calls: Calls, serve: Callable[[Calls], list[Answer]]) -> list[Answer]:
        """Serves as many calls at a time as surely fit. Once the reply is full, no more count."""
        answers: list[Answer] = []
        room = self.reply_bytes
        while room > 0:
            served = serve(_fitting(calls[len(answers) :], room))
            answers += served
            if len(answers) == len(calls):
                return answers
            room -= sum(map(_size, served))
        detail = f"The reply has reached {self.reply_bytes // _MIB} MiB. Send this call again."
        return answers + [problem("too_large", detail)] * (len(calls) - len(answers))


# A full batch of selects fits whatever its payloads.
_SECRET = Budget(CALL_LIMIT, BULK_LIMIT, MAX_BATCH, 64 * _MIB)
# A call has room for 1,000 eligible arms and an embedding.
_PUBLIC = Budget(256 * _KIB, 256 * _KIB, 100, _MIB)


def budget_of(who: Caller) -> Budget:
    return _PUBLIC if who.is_browser else _SECRET


def _fitting(calls: Calls, room: int) -> Calls:
    """The first call, and those after it that fit `room` even with the largest payloads."""
    decisions = room // (MAX_PAYLOAD_BYTES + _FRAME_BYTES)
    if Rank not in map(type, calls):
        return calls[: max(decisions, 1)]
    for at, call in enumerate(calls):
        decisions -= min(call.count, MAX_RANK) if isinstance(call, Rank) else 1
        if decisions < 0:
            return calls[: max(at, 1)]
    return calls


def _size(answer: Answer) -> int:
    if isinstance(answer, Ranking):
        return sum(map(_size, answer.results))
    return _FRAME_BYTES + (len(answer.payload) if isinstance(answer, Decision) else 0)
