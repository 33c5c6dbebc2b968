"""The dashboard: its sign-in and list at `/`, and its other pages under `/dashboard/`."""

from flask import Blueprint, Response, g, request

from upperhand.model.errors import Refusal
from upperhand.model.keys import Keys
from upperhand.store.sessions import EndedSessions
from upperhand.store.store import Store
from upperhand.web.access import Access, allow
from upperhand.web.dashboard import assets, catalog, experiment, listing, named_keys, users
from upperhand.web.dashboard.form import routes as form
from upperhand.web.dashboard.rendering import refused, see
from upperhand.web.dashboard.session import Sessions

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_LEADING_HOME = (
    *("/dashboard", "/dashboard/", "/dashboard/sign-in", "/sign-in", "/sign-out"),
    *("/dashboard/experiments", "/dashboard/experiments/"),
)


def blueprint(store: Store, keys: Keys, access: Access) -> Blueprint:
    routes = Blueprint("dashboard", __name__)
    private = Blueprint("pages", __name__)
    for module in (listing, experiment, catalog, form, named_keys, users):
        module.add(private, store)
    Sessions(keys, access, EndedSessions(store.backend)).add(routes, private)

    @private.before_request
    def note_warnings() -> None:
        g.warnings = store.backend.warnings

    routes.register_blueprint(private)
    routes.register_error_handler(Refusal, refused)

    @routes.get("/dashboard/static/<version>/<file>")
    @allow(None, query=None)
    def static(version: str, file: str) -> Response:
        return assets.send(version, file)

    @allow(None, query=None)
    def home() -> Response:
        return see("/")

    for path in _LEADING_HOME:
        routes.get(path)(home)

    @routes.get("/dashboard/<path:rest>")
    @allow(None, query=None)
    def unknown(rest: str) -> Response:
        if rest.endswith("/"):
            return see(request.path.rstrip("/"))
        raise Refusal("not_found", "The dashboard has no page at this address.")

    @routes.errorhandler(500)
    def failed(_: Exception) -> Response:
        return refused(Refusal("internal_error", "The service failed. Its log says why."))

    @routes.after_request
    def harden(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return routes
