"""The routes that report an outcome without naming an experiment."""

from collections.abc import Sequence

from flask import Blueprint, Response, request

from upperhand.model.calls import Answers, Credits, Track
from upperhand.model.errors import Problem
from upperhand.model.keys import Permission
from upperhand.model.parsing import parse, parse_batch
from upperhand.serving.dispatcher import Dispatcher
from upperhand.serving.tracking import track
from upperhand.store.store import Store
from upperhand.web import metrics
from upperhand.web.access import allow, caller
from upperhand.web.bodies import BULK_LIMIT, read_body, reply


def blueprint(store: Store, dispatcher: Dispatcher) -> Blueprint:
    routes = Blueprint("tracking", __name__)

    def credit(outcomes: Sequence[Track | Problem]) -> list[Credits | Problem]:
        answers = track(store, dispatcher, outcomes, caller().reaches)
        metrics.count_tracked(answers)
        return answers

    @routes.post("/track")
    @allow(Permission.TRACK, filters=True)
    def single() -> Response:
        return reply(credit([parse(read_body(request.environ), Track)])[0])

    @routes.post("/track/batch")
    @allow(Permission.TRACK, filters=True)
    def batch() -> Response:
        return reply(Answers(credit(parse_batch(read_body(request.environ, BULK_LIMIT), Track))))

    return routes
