"""The routes that report an outcome without naming an experiment."""

from collections.abc import Sequence
from wsgiref.types import WSGIEnvironment

from flask import Blueprint

from upperhand.model.calls import Answers, Credits, Track
from upperhand.model.errors import Problem
from upperhand.model.keys import Permission
from upperhand.model.parsing import parse, parse_batch
from upperhand.serving.dispatcher import Dispatcher
from upperhand.serving.tracking import track
from upperhand.store.store import Store
from upperhand.web import metrics
from upperhand.web.access import allow, caller
from upperhand.web.bodies import BULK_LIMIT, read_body
from upperhand.web.traffic import traffic


def blueprint(store: Store, dispatcher: Dispatcher) -> Blueprint:
    routes = Blueprint("tracking", __name__)

    def credit(
        environ: WSGIEnvironment, outcomes: Sequence[Track | Problem]
    ) -> list[Credits | Problem]:
        answers = track(store, dispatcher, outcomes, caller(environ).reaches)
        metrics.count_tracked(answers)
        return answers

    @routes.post("/track")
    @allow(Permission.TRACK, filters=True)
    @traffic()
    def single(environ: WSGIEnvironment) -> Credits | Problem:
        return credit(environ, [parse(read_body(environ), Track)])[0]

    @routes.post("/track/batch")
    @allow(Permission.TRACK, filters=True)
    @traffic()
    def batch(environ: WSGIEnvironment) -> Answers[Credits | Problem]:
        body = read_body(environ, BULK_LIMIT)
        if body.lstrip().startswith(b"["):  # as analytics tools send their events
            body = b'{"requests": %b}' % body
        return Answers(credit(environ, parse_batch(body, Track)))

    return routes
