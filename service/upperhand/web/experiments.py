"""The routes that define, change and report on experiments."""

from typing import get_args

from flask import Blueprint, Response, request
from werkzeug.datastructures import ETags

from upperhand.analysis.groups import visitor_groups
from upperhand.analysis.results import results
from upperhand.model.arms import ArmChanges, ArmQuery
from upperhand.model.calls import ArmChoice, NoFields
from upperhand.model.definition import Definition
from upperhand.model.etags import etag_of
from upperhand.model.experiment import ARM_ACTIONS, Action
from upperhand.model.keys import Permission
from upperhand.model.parsing import parse
from upperhand.model.reports import Listing
from upperhand.store.store import Store
from upperhand.web.access import allow, caller
from upperhand.web.bodies import BULK_LIMIT, no_content, read_body, reply
from upperhand.web.export import export

REVERSIBLE = [action for action in get_args(Action) if action != "reset"]


def _if_match() -> ETags | None:
    if (header := request.headers.get("If-Match")) is None:
        return None
    # A proxy that compresses the reply marks its tag as weak, and it is still the same definition.
    return ETags(request.if_match.as_set(include_weak=True), star_tag=header.strip() == "*")


def _tagged(definition: Definition, status: int = 200) -> Response:
    response = reply(definition, status)
    response.headers["ETag"] = f'"{etag_of(definition)}"'
    return response


def blueprint(store: Store) -> Blueprint:
    routes = Blueprint("experiments", __name__, url_prefix="/experiments")

    @routes.get("")
    @allow(Permission.READ, filters=True)
    def listing() -> Response:
        reaches = caller().reaches
        return reply(Listing([each for each in store.summaries() if reaches(each.name)]))

    @routes.put("/<name>")
    @allow(Permission.EDIT)
    def put(name: str) -> Response:
        definition = parse(read_body(request.environ, BULK_LIMIT), Definition)
        experiment, created = store.put(name, definition, _if_match())
        return _tagged(experiment.definition, 201 if created else 200)

    @routes.post("/<name>/dry-run")
    @allow(Permission.READ)
    def dry_run(name: str) -> Response:
        definition = parse(read_body(request.environ, BULK_LIMIT), Definition)
        return reply(store.experiments.rehearse(name, definition))

    @routes.get("/<name>")
    @allow(Permission.READ)
    def get(name: str) -> Response:
        return _tagged(store.get(name).definition)

    @routes.patch("/<name>/arms")
    @allow(Permission.EDIT)
    def change_arms(name: str) -> Response:
        changes = parse(read_body(request.environ, BULK_LIMIT), ArmChanges)
        return reply(store.arms.change(name, changes, _if_match()))

    @routes.get("/<name>/arms")
    @allow(Permission.READ, query=ArmQuery)
    def list_arms(name: str, query: ArmQuery) -> Response:
        return reply(store.arms.page(name, query))

    @routes.delete("/<name>")
    @allow(Permission.OWN)
    def delete(name: str) -> Response:
        store.delete(name)
        return no_content()

    @routes.post(f"/<name>/<any({','.join(REVERSIBLE)}):action>")
    @allow(Permission.EDIT)
    def act(name: str, action: Action) -> Response:
        body = read_body(request.environ)
        if action in ARM_ACTIONS:
            store.act(name, action, parse(body, ArmChoice).arm)
        else:
            parse(body.strip() or b"{}", NoFields)  # a pause with {"arm"} meant something else
            store.act(name, action)
        return reply(store.stats(name))

    @routes.post("/<name>/reset")
    @allow(Permission.OWN)
    def reset(name: str) -> Response:
        return act(name, "reset")

    @routes.get("/<name>/stats")
    @allow(Permission.READ)
    def stats(name: str) -> Response:
        return reply(store.stats(name))

    @routes.get("/<name>/results")
    @allow(Permission.READ)
    def get_results(name: str) -> Response:
        return reply(store.analyse(name, results))

    @routes.get("/<name>/groups")
    @allow(Permission.READ)
    def groups(name: str) -> Response:
        return reply(store.analyse_latest(name, visitor_groups))

    @routes.get("/<name>/decisions.<any(csv,jsonl):form>")
    @allow(Permission.OWN)
    def decisions(name: str, form: str) -> Response:
        return export(store, name, form)

    return routes
