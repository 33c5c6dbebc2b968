"""Runs the routes that pages wait for without Flask's request context, which would cost a select
more than all its own work. Flask still routes them, and answers their other methods.
"""

import logging
from collections.abc import Callable, Iterable
from functools import lru_cache
from time import perf_counter
from typing import Any, NamedTuple
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask, Response
from werkzeug.exceptions import HTTPException

from upperhand.model.errors import Problem, Refusal, problem
from upperhand.model.keys import ACTOR
from upperhand.web import metrics
from upperhand.web.access import Access, Needs, needs_of
from upperhand.web.bodies import as_json, reply

log = logging.getLogger(__name__)

View = Callable[..., Any]
Failure = Callable[[Problem, dict[str, Any]], Response]

FAILED = problem("internal_error", "The service failed; its log says why.")
_LONGEST_PATH = 100  # of any such route; a longer one is not worth remembering


def traffic(failure: Failure = lambda cause, _: reply(cause)) -> Callable[[View], View]:
    """Marks a POST route. Its view takes the WSGI environment first, and may not use `request`.

    It returns a value for JSON, or a response. `failure` answers for a problem that it returns
    or raises, given the path's arguments.
    """

    def mark(view: View) -> View:
        view.failure = failure  # type: ignore[attr-defined]
        return view

    return mark


class _Route(NamedTuple):
    rule: str
    view: View
    needs: Needs
    arguments: dict[str, Any]
    failure: Failure


class Traffic:
    """WSGI middleware around `app.wsgi_app`."""

    def __init__(self, app: Flask, access: Access) -> None:
        self._app, self._rest, self._access = app, app.wsgi_app, access
        self._routed = lru_cache(10_000)(self._route)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = environ.get("PATH_INFO", "")
        if environ["REQUEST_METHOD"] != "POST":
            return self._rest(environ, start_response)
        route = self._routed(path) if len(path) < _LONGEST_PATH else self._route(path)
        if not route:
            return self._rest(environ, start_response)
        started = perf_counter()
        answer = self._answer(route, environ)
        metrics.observe(route.rule, perf_counter() - started)
        if "HTTP_ORIGIN" in environ:
            answer = answer if isinstance(answer, Response) else reply(answer)
            self._access.share(environ, answer)
        if isinstance(answer, Response):
            return answer(environ, start_response)
        body = as_json(answer)
        headers = [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
        start_response("200 OK", headers)
        return [body]

    def _answer(self, route: _Route, environ: WSGIEnvironment) -> object:
        try:
            answer = route.view(
                environ, **self._access.admit(environ, route.needs, route.arguments)
            )
        except Refusal as refusal:
            metrics.count(answer := refusal.problem)
        except Exception:
            log.exception("A call to %s failed", route.rule)
            metrics.count(answer := FAILED)
        finally:
            ACTOR.set(None)
        return route.failure(answer, route.arguments) if type(answer) is Problem else answer

    def _route(self, path: str) -> _Route | None:
        text = path.encode("latin-1").decode(errors="replace")  # as WSGI passes it
        try:
            rule, arguments = self._app.url_map.bind("").match(text, "POST", return_rule=True)
        except HTTPException:
            return None
        view = self._app.view_functions[rule.endpoint]
        failure = getattr(view, "failure", None)
        return failure and _Route(rule.rule, view, needs_of(view), dict(arguments), failure)
