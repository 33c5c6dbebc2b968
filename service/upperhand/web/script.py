"""Serves the browser client."""

from importlib.resources import files

from flask import Blueprint, Response, request

from upperhand.web.access import allow

# A browser that has the script runs its copy at once, and checks for a newer one afterwards.
_CACHING = "public, max-age=3600, stale-while-revalidate=2592000, stale-if-error=2592000"


def blueprint() -> Blueprint:
    routes = Blueprint("script", __name__)
    source = files("upperhand").joinpath("client", "upperhand.js").read_bytes()

    @routes.get("/upperhand.js")
    @allow(None, query=None)
    def script() -> Response:
        response = Response(source, content_type="text/javascript; charset=utf-8")
        response.headers["Cache-Control"] = _CACHING
        response.headers["Cross-Origin-Resource-Policy"] = "cross-origin"
        response.add_etag()
        response.make_conditional(request)
        return response

    return routes
