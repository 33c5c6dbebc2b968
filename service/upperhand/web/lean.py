"""Flask, without the work that it would repeat on every select."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask, Request, Response
from werkzeug.routing import MapAdapter, Rule

_TRAFFIC = ("/select", "/rank", "/reward", "/track", "/ofrep/")  # none of these routes builds a URL


class _Matched(MapAdapter):
    def __init__(self, found: tuple[Rule, Any]) -> None:
        self._found = found

    def match(self, *_: Any, **__: Any) -> Any:
        return self._found


class LeanFlask(Flask):
    def __init__(self, import_name: str) -> None:
        super().__init__(import_name, static_folder=None)
        self._routed = lru_cache(10_000)(self._route)

    def create_url_adapter(self, request: Request | None) -> MapAdapter | None:
        path = request.path if request and request.method == "POST" else ""
        if path.startswith(_TRAFFIC) and len(path) < 100:
            return self._routed(path)
        return super().create_url_adapter(request)

    def _route(self, path: str) -> MapAdapter:
        return _Matched(self.url_map.bind("").match(path, "POST", return_rule=True))

    def ensure_sync(self, func: Callable[..., Any]) -> Callable[..., Any]:
        return func  # no view is a coroutine


class WholeResponse(Response):
    """A body that is already bytes, and headers that need no correcting."""

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if self.status_code != 200 or environ["REQUEST_METHOD"] == "HEAD":
            return super().__call__(environ, start_response)
        start_response(self.status, self.headers.to_wsgi_list())
        return self.response  # type: ignore[return-value]
