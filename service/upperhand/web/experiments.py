"""The routes that define, change and report on experiments. All need the admin key."""

from typing import get_args

from flask import Blueprint, Response, request

from upperhand.analysis.results import results
from upperhand.model.calls import ArmChoice, NoFields
from upperhand.model.definition import Definition
from upperhand.model.experiment import ARM_ACTIONS, Action
from upperhand.model.keys import Role
from upperhand.model.parsing import parse
from upperhand.model.reports import Listing
from upperhand.store.store import Store
from upperhand.threads import aside
from upperhand.web.access import Access
from upperhand.web.bodies import BULK_LIMIT, read_body, reply
from upperhand.web.export import export


def blueprint(store: Store, access: Access) -> Blueprint:
    routes = Blueprint("experiments", __name__, url_prefix="/experiments")

    @routes.before_request
    def guard() -> None:
        if request.method != "OPTIONS":
            access.require(request.environ, Role.ADMIN)

    @routes.get("")
    def listing() -> Response:
        return reply(Listing(store.summaries()))

    @routes.put("/<name>")
    def put(name: str) -> Response:
        definition = parse(read_body(request.environ, BULK_LIMIT), Definition)
        experiment, created = store.put(name, definition)
        return reply(experiment.definition, 201 if created else 200)

    @routes.get("/<name>")
    def get(name: str) -> Response:
        return reply(store.get(name).definition)

    @routes.delete("/<name>")
    def delete(name: str) -> Response:
        store.delete(name)
        response = Response(status=204)
        del response.headers["Content-Type"]
        return response

    @routes.post(f"/<name>/<any({','.join(get_args(Action))}):action>")
    def act(name: str, action: Action) -> Response:
        body = read_body(request.environ)
        if action in ARM_ACTIONS:
            store.act(name, action, parse(body, ArmChoice).arm)
        else:
            parse(body.strip() or b"{}", NoFields)  # a pause with {"arm"} meant something else
            store.act(name, action)
        return reply(store.stats(name))

    @routes.get("/<name>/stats")
    def stats(name: str) -> Response:
        return reply(store.stats(name))

    @routes.get("/<name>/results")
    def get_results(name: str) -> Response:
        return reply(aside(results, store.evidence(name)))

    @routes.get("/<name>/decisions.<any(csv,jsonl):form>")
    def decisions(name: str, form: str) -> Response:
        return export(store, name, form)

    return routes
