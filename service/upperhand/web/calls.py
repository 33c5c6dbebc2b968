"""The routes that applications call: select, rank and reward."""

from functools import partial
from typing import Any

from flask import Blueprint, Response, request

from upperhand.model.calls import Answers, Call, Rank, Reward, Select
from upperhand.model.keys import Role
from upperhand.model.parsing import parse, parse_batch
from upperhand.serving.dispatcher import Dispatcher
from upperhand.web import metrics
from upperhand.web.access import Access
from upperhand.web.bodies import BULK_LIMIT, read_body, reply


def blueprint(dispatcher: Dispatcher, access: Access) -> Blueprint:
    def single(kind: type[Call]) -> Response:
        environ = request.environ
        browser = access.require(environ, Role.BROWSER) is Role.BROWSER
        (answer,) = dispatcher.serve([parse(read_body(environ), kind)], browser=browser)
        metrics.count(answer)
        return reply(answer)

    def batch(kind: type[Select | Reward]) -> Response:
        environ = request.environ
        browser = access.require(environ, Role.BROWSER) is Role.BROWSER
        calls = parse_batch(read_body(environ, BULK_LIMIT), kind)
        answers: list[Any] = dispatcher.serve(calls, browser=browser)
        metrics.count_all(answers)
        return reply(Answers(answers))

    routes = Blueprint("calls", __name__)
    for path, view in {
        "/select": partial(single, Select),
        "/rank": partial(single, Rank),
        "/reward": partial(single, Reward),
        "/select/batch": partial(batch, Select),
        "/reward/batch": partial(batch, Reward),
    }.items():
        routes.add_url_rule(path, path, view, methods=["POST"])
    return routes
