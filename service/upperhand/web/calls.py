"""The routes that applications call: select, rank and reward."""

from collections.abc import Sequence
from functools import partial
from typing import Any
from wsgiref.types import WSGIEnvironment

from flask import Blueprint

from upperhand.model.calls import Answer, Answers, Call, Rank, Reward, Select
from upperhand.model.errors import Problem
from upperhand.model.keys import Caller, Permission
from upperhand.model.parsing import parse, parse_batch
from upperhand.serving.dispatcher import Dispatcher
from upperhand.web import metrics
from upperhand.web.access import allow, caller, out_of_reach
from upperhand.web.bodies import read_body
from upperhand.web.budget import budget_of
from upperhand.web.traffic import View, traffic


def blueprint(dispatcher: Dispatcher) -> Blueprint:
    def serve(who: Caller, calls: Sequence[Call | Problem]) -> list[Answer]:
        if who.experiments is not None:
            calls = [_within_reach(who, call) for call in calls]
        metrics.count_placeholders(calls)
        return dispatcher.serve(calls, browser=who.is_browser)

    def single(kind: type[Call], environ: WSGIEnvironment) -> Answer:
        who = caller(environ)
        (answer,) = serve(who, [parse(read_body(environ, budget_of(who).call_bytes), kind)])
        metrics.count(answer)
        return answer

    def batch(kind: type[Call], environ: WSGIEnvironment) -> Answers[Answer]:
        budget = budget_of(who := caller(environ))
        calls = parse_batch(read_body(environ, budget.batch_bytes), kind, budget.batch_calls)
        answers: list[Any] = budget.serve(calls, partial(serve, who))
        metrics.count_all(answers)
        return Answers(answers)

    routes = Blueprint("calls", __name__)
    views: dict[str, View] = {
        "/select": partial(single, Select),
        "/rank": partial(single, Rank),
        "/reward": partial(single, Reward),
        "/select/batch": partial(batch, Select),
        "/rank/batch": partial(batch, Rank),
        "/reward/batch": partial(batch, Reward),
    }
    for path, view in views.items():
        routes.post(path, endpoint=path)(allow(Permission.SERVE, filters=True)(traffic()(view)))
    return routes


def _within_reach(who: Caller, call: Call | Problem) -> Call | Problem:
    if isinstance(call, Problem):
        return call
    # A decision id is its experiment's name, a dot and a token.
    name = (getattr(call, "decision_id", None) or "").rpartition(".")[0] or call.experiment
    return out_of_reach(name).problem if name and not who.reaches(name) else call
