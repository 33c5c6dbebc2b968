"""The routes that OpenFeature's OFREP providers call."""

import re
from typing import Any
from wsgiref.types import WSGIEnvironment

from flask import Blueprint, Response, request
from msgspec import UNSET

from upperhand.model.calls import Answer, Decision
from upperhand.model.errors import Problem, Refusal, problem, unknown_experiment
from upperhand.model.keys import Caller, Permission
from upperhand.model.ofrep import (
    Context,
    Flag,
    FlagFailure,
    FlagRequest,
    Flags,
    failure,
    features_in,
    flag,
)
from upperhand.model.parsing import parse
from upperhand.model.text import NAME_PATTERN
from upperhand.serving.dispatcher import Dispatcher
from upperhand.store.store import Store
from upperhand.web import metrics
from upperhand.web.access import allow, caller
from upperhand.web.bodies import read_body, reply
from upperhand.web.budget import Calls, budget_of
from upperhand.web.traffic import traffic

_AT_ONCE = 50  # previews in one round trip, so that other callers get their turns in between
_is_name = re.compile(NAME_PATTERN).match
_NO_USER = problem("invalid_request", "Set the context's `targetingKey` to the user's id.")
_FULL = problem("too_large", "The reply is full. Evaluate this flag alone, or shrink the payloads.")


def blueprint(store: Store, dispatcher: Dispatcher) -> Blueprint:
    routes = Blueprint("ofrep", __name__, url_prefix="/ofrep/v1/evaluate")

    @routes.post("/flags/<path:name>")
    @allow(Permission.SERVE)
    @traffic(_failed)
    def single(environ: WSGIEnvironment, name: str) -> Flag | Problem | Response:
        body, browser = _body(environ), caller(environ).is_browser
        context = _context(body)
        if not _is_name(name):
            raise unknown_experiment(name)
        if context.targeting_key is None and not context.preview:
            # SDKs evaluate a flag many times a page, and each would count as a visitor.
            metrics.count(_NO_USER)
            return reply(FlagFailure("TARGETING_KEY_MISSING", _NO_USER.detail, name), 400)
        call = context.select(name, context.preview, features_in(body))
        metrics.count_placeholders([call])
        (answer,) = dispatcher.serve([call], browser=browser)
        metrics.count(answer)
        assert isinstance(answer, Decision | Problem)
        return flag(answer) if isinstance(answer, Decision) else answer

    @routes.post("/flags")
    @allow(Permission.SERVE, filters=True)
    def bulk() -> Response:
        context = _context(_body(request.environ))
        flags: list[Flag | FlagFailure] = []
        for name, answer in _preview_all(store, dispatcher, context, caller()).items():
            if isinstance(answer, Decision):
                flags.append(flag(answer))
            elif isinstance(answer, Problem) and answer.status not in (403, 404):
                flags.append(failure(_FULL if answer.code == _FULL.code else answer, name)[0])
        response = reply(Flags(flags))
        response.add_etag()
        if request.if_none_match.contains_weak(response.get_etag()[0] or ""):
            response.status_code = 304
        return response

    @routes.errorhandler(Refusal)
    def refused(refusal: Refusal) -> Response:
        metrics.count(refusal.problem)
        return _failed(refusal.problem, {})

    return routes


def _body(environ: WSGIEnvironment) -> bytes:
    return read_body(environ, budget_of(caller(environ)).call_bytes) or b"{}"


def _context(body: bytes) -> Context:
    return parse(body, FlagRequest).context or Context()


def _preview_all(
    store: Store, dispatcher: Dispatcher, context: Context, who: Caller
) -> dict[str, Answer]:
    """In order of name, until the reply is as large as the key may ask for."""
    browser = who.is_browser

    def serve(calls: Calls) -> list[Answer]:
        parts = (calls[start : start + _AT_ONCE] for start in range(0, len(calls), _AT_ONCE))
        return [answer for part in parts for answer in dispatcher.serve(part, browser=browser)]

    def known() -> list[str]:
        return sorted(filter(who.reaches, store.known_names(browser=browser)))

    def preview(names: list[str]) -> dict[str, Answer]:
        answers = budget_of(who).serve([context.select(name, True) for name in names], serve)
        return dict(zip(names, answers, strict=True))

    answers = preview(known())
    # Only now is it known whether Redis answers, and so whether asking it for news is quick.
    if not any(map(_is_fallback, answers.values())):
        try:
            store.index.poll()
        except Refusal:
            if not answers:
                raise
        if (names := known()) != [*answers]:
            answers = preview(names)
    return answers


def _is_fallback(answer: Answer) -> bool:
    return isinstance(answer, Decision) and answer.reason == "fallback"


def _failed(cause: Problem, arguments: dict[str, Any]) -> Response:
    response = reply(cause)  # for its Retry-After or WWW-Authenticate
    body, response.status_code = failure(cause, arguments.get("name", UNSET))
    response.data, response.content_type = reply(body).data, "application/json"
    return response
