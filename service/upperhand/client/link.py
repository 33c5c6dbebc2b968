"""One process's connections, breaker and reward queue."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from msgspec import Raw, Struct

from upperhand.client.bodies import encode
from upperhand.client.breaker import Breaker
from upperhand.client.errors import NoAnswer, Unavailable, UpperhandError, unavailable
from upperhand.client.outbox import ALIAS, REWARD, Outbox, Report
from upperhand.client.transport import Address, Transport
from upperhand.model.calls import Answers, Credits, Receipt
from upperhand.model.errors import Problem

T = TypeVar("T")

_BACKGROUND_SECONDS = 3


class _Kind(Struct):
    code: str | None = None  # only a problem has one


class Link:
    def __init__(self, address: Address, key: str, timeout: float, queue_size: int) -> None:
        self._key, self.transport = key, Transport(address)
        self._timeout, self._unanswered = timeout, "probe"  # an experiment's name
        self.breaker = Breaker(self._probe)
        self.outbox = Outbox(self._send_queued, queue_size)

    def call(self, path: str, fields: Mapping[str, Any], kind: type[T], seconds: float) -> T:
        """A call that a page is waiting for."""
        send = partial(self.transport.request, "POST", path, self._key, encode(fields), seconds)
        try:
            return self.transport.decode(self.breaker.call(send), kind)
        except NoAnswer:
            self._unanswered = fields.get("experiment", self._unanswered)
            raise

    def batch(
        self, path: str, calls: Sequence[Mapping[str, Any]], kind: type[T], seconds: float
    ) -> list[T | Problem]:
        decode = self.transport.decode
        reply = self.transport.request(
            "POST", path, self._key, encode({"requests": calls}), seconds
        )
        results: list[T | Problem]
        try:
            results = [*decode(reply, Answers[kind]).results]  # type: ignore[valid-type]
        except Unavailable:
            items = decode(reply, Answers[Raw]).results
            results = [
                decode(x, Problem) if decode(x, _Kind).code else decode(x, kind) for x in items
            ]
        if len(results) != len(calls):
            raise unavailable(f"{len(calls)} calls got {len(results)} answers.")
        return results

    def report(self, reports: Sequence[Report], kind: type[T], seconds: float) -> list[T | Problem]:
        """Sends outcomes of one kind as a batch."""
        calls = [each.as_of_now() for each in reports]
        return self.batch(f"{reports[0].path}/batch", calls, kind, seconds)

    def _probe(self) -> None:
        """A preview takes a page's path, which may hang while /healthz answers."""
        body = encode({"experiment": self._unanswered, "preview": True})
        self.transport.request("POST", "/select", self._key, body, self._timeout)

    def _send_queued(self, reports: list[Report]) -> Sequence[object]:
        """They are all of one kind. An alias comes alone, and has no batch form."""
        if reports[0].path != ALIAS:
            kind: type[object] = Receipt if reports[0].path == REWARD else Credits
            return self.report(reports, kind, _BACKGROUND_SECONDS)
        body = encode(reports[0].fields)
        try:
            return [self.transport.request("POST", ALIAS, self._key, body, _BACKGROUND_SECONDS)]
        except UpperhandError as error:
            if error.status == 401:
                raise  # the key may be in rotation
            return [error.problem]
