"""The routes that load balancers and Prometheus call."""

from flask import Blueprint, Response

from upperhand.model.keys import Permission
from upperhand.model.reports import Health
from upperhand.store.store import Store
from upperhand.web import experiment_metrics, metrics
from upperhand.web.access import allow, caller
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
    @allow(Permission.MONITOR, filters=True)
    def get_metrics() -> Response:
        who = caller()
        # The service's own metrics are sums over every experiment.
        text = metrics.exposition() if who.experiments is None else b""
        text += experiment_metrics.exposition(store, who.reaches)
        return Response(text, content_type=metrics.CONTENT_TYPE)

    return routes
