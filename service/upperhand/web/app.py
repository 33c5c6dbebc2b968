"""Puts the Flask application together."""

from time import perf_counter

from flask import Flask, Response, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from upperhand.model.errors import Refusal
from upperhand.model.keys import ACTOR, Keys
from upperhand.serving.dispatcher import Dispatcher
from upperhand.store.store import Store
from upperhand.web import (
    calls,
    dashboard,
    experiments,
    metrics,
    named_keys,
    ofrep,
    openapi,
    operations,
    script,
    tracking,
    users,
)
from upperhand.web.access import Access, needs_of
from upperhand.web.bodies import BULK_LIMIT, reply
from upperhand.web.traffic import FAILED, Traffic

_HTTP_ERRORS = {
    404: ("not_found", "There is no such path. /openapi.json lists them."),
    413: ("too_large", "The body is too large. Send less at once."),
    500: (FAILED.code, FAILED.detail),
}


class _Service(Flask):
    access: Access

    def full_dispatch_request(self) -> Response:
        started = perf_counter()
        try:
            response = super().full_dispatch_request()
        finally:
            ACTOR.set(None)
        environ, rule = request.environ, request.url_rule
        if "HTTP_ORIGIN" in environ:
            self.access.share(environ, response)
        metrics.observe(rule.rule if rule else "other", perf_counter() - started)
        return response

    def dispatch_request(self) -> ResponseReturnValue:
        current = request._get_current_object()  # type: ignore[attr-defined]
        rule = current.url_rule
        if rule is None or current.method == "OPTIONS":
            return super().dispatch_request()
        view = self.view_functions[rule.endpoint]
        arguments = self.access.admit(current.environ, needs_of(view), current.view_args)
        return view(**arguments)  # type: ignore[return-value]


def build(store: Store, dispatcher: Dispatcher, keys: Keys, access: Access) -> Flask:
    app = _Service(__name__, static_folder=None)
    app.access = access
    app.config["MAX_CONTENT_LENGTH"] = BULK_LIMIT
    app.url_map.merge_slashes = False
    app.register_blueprint(calls.blueprint(dispatcher))
    app.register_blueprint(ofrep.blueprint(store, dispatcher))
    app.register_blueprint(tracking.blueprint(store, dispatcher))
    for module in (experiments, named_keys, operations, users):
        app.register_blueprint(module.blueprint(store))
    app.register_blueprint(openapi.blueprint())
    app.register_blueprint(script.blueprint())
    app.register_blueprint(dashboard.blueprint(store, keys, access))
    app.register_error_handler(Refusal, _refused)
    app.register_error_handler(HTTPException, _failed)
    metrics.start_at_zero(rule.rule for rule in app.url_map.iter_rules())
    app.wsgi_app = Traffic(app, access)  # type: ignore[method-assign]
    return app


def _refused(refusal: Refusal) -> Response:
    metrics.count(refusal.problem)
    return reply(refusal.problem)


def _failed(error: HTTPException) -> Response:
    if isinstance(error, MethodNotAllowed):
        return _wrong_method(sorted(error.valid_methods or ()))
    code, detail = _HTTP_ERRORS.get(error.code or 500, ("invalid_request", error.description))
    return _refused(Refusal(code, detail or "The request is malformed."))


def _wrong_method(allowed: list[str]) -> Response:
    usual = " or ".join(method for method in allowed if method not in ("HEAD", "OPTIONS"))
    response = _refused(Refusal("method_not_allowed", f"This path takes {usual}."))
    response.allow.update(allowed)
    return response
