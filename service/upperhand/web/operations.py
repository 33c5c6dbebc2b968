"""The routes that load balancers and Prometheus call."""

from flask import Blueprint, Response

from upperhand.model.keys import Permission
from upperhand.model.reports import Health
from upperhand.store.store import Store
from upperhand.web import metrics
from upperhand.web.access import allow
from upperhand.web.bodies import reply


def blueprint(store: Store) -> Blueprint:
    routes = Blueprint("operations", __name__)

    @routes.get("/healthz")
    @allow(None, query=None)
    def healthz() -> Response:
        return reply(Health("ok"))

    @routes.get("/readyz")
    @allow(None, query=None)
    def readyz() -> Response:
        store.check_writable()
        return reply(Health("ok"))

    @routes.get("/metrics")
    @allow(Permission.MONITOR)
    def get_metrics() -> Response:
        return Response(metrics.exposition(), content_type=metrics.CONTENT_TYPE)

    return routes
