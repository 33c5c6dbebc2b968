"""/openapi.json, generated from the types that check requests and shape answers."""

from functools import lru_cache
from http import HTTPStatus
from importlib.metadata import version
from typing import Any, NamedTuple

import msgspec
from flask import Blueprint, Flask, Response, current_app

from upperhand.model.arms import ArmChanges, ArmPage, ArmsChanged
from upperhand.model.calls import (
    MAX_BATCH,
    Answers,
    ArmChoice,
    Batch,
    Credits,
    Decision,
    Rank,
    Ranking,
    Receipt,
    Reward,
    Select,
    Track,
)
from upperhand.model.definition import Definition
from upperhand.model.differences import DryRun
from upperhand.model.errors import STATUS, Problem
from upperhand.model.groups import Groups
from upperhand.model.keys import HOLDERS, Permission
from upperhand.model.named_keys import CreatedKey, KeyListing, KeyName, NewKey
from upperhand.model.ofrep import Flag, FlagFailure, FlagRequest, Flags
from upperhand.model.reports import Health, Listing, Stats
from upperhand.model.results import Results
from upperhand.model.text import Name
from upperhand.model.users import Alias, Erased, Linked, User, UserRecord
from upperhand.web.access import Needs, allow, needs_of
from upperhand.web.bodies import reply

Json = dict[str, Any]


class _Many(NamedTuple):
    """A wrapper whose one list holds any of `items`, which msgspec has no type for."""

    wrapper: Any
    items: tuple[Any, ...]


class _Operation(NamedTuple):
    name: str
    route: str
    summary: str
    answer: Any  # a type, a media type, or None for no content
    body: Any = None
    errors: tuple[int, ...] = (404,)  # beyond those that a key, a body and Redis bring
    also: int | None = None  # a second status of success
    status: int = 200


_ONE, _FLAGS = "/experiments/{name}", "/ofrep/v1/evaluate/flags"
_CALL = (404, 409)
_TAGS = {  # by the first part of the path
    "experiments": "Experiments",
    "keys": "Keys",
    "ofrep": "OpenFeature",
    "users": "Users",
} | dict.fromkeys(("select", "rank", "reward", "track"), "Calls")

# fmt: off
_OPERATIONS = [
    _Operation("select", "POST /select", "Choose an arm", Decision, Select, _CALL),
    _Operation("rank", "POST /rank", "Rank several arms", Ranking, Rank, _CALL),
    _Operation("reward", "POST /reward", "Report an outcome", Receipt, Reward, (*_CALL, 410)),
    _Operation("selectBatch", "POST /select/batch", "Make many selects",
               _Many(Answers, (Decision, Problem)), _Many(Batch, (Select,)), ()),
    _Operation("rankBatch", "POST /rank/batch", "Make many rankings",
               _Many(Answers, (Ranking, Problem)), _Many(Batch, (Rank,)), ()),
    _Operation("rewardBatch", "POST /reward/batch", "Report many outcomes",
               _Many(Answers, (Receipt, Problem)), _Many(Batch, (Reward,)), ()),
    _Operation("track", "POST /track", "Report an outcome to every experiment that names it",
               Credits, Track, ()),
    _Operation("trackBatch", "POST /track/batch", "Track many outcomes",
               _Many(Answers, (Credits, Problem)), _Many(Batch, (Track,)), ()),
    _Operation("aliasUser", "POST /users/alias", "Link a guest's id to a user",
               Linked, Alias, (409,)),
    _Operation("lookUpUser", "POST /users/lookup", "Read all that is stored about a user",
               UserRecord, User, (409,)),
    _Operation("eraseUser", "POST /users/erase", "Erase a user's ids and contexts",
               Erased, User, (409,)),
    _Operation("listExperiments", "GET /experiments", "List the experiments", Listing,
               errors=()),
    _Operation("putExperiment", f"PUT {_ONE}", "Create or update an experiment",
               Definition, Definition, (404, 412), also=201),
    _Operation("changeArms", f"PATCH {_ONE}/arms", "Put and remove arms, all or none",
               ArmsChanged, ArmChanges, (404, 412)),
    _Operation("listArms", f"GET {_ONE}/arms", "Page through the arms", ArmPage),
    _Operation("dryRun", f"POST {_ONE}/dry-run", "Say what a PUT would do", DryRun, Definition),
    _Operation("getExperiment", f"GET {_ONE}", "Read a definition", Definition),
    _Operation("deleteExperiment", f"DELETE {_ONE}", "Erase an experiment", None),
    _Operation("pause", f"POST {_ONE}/pause", "Serve the control, uncounted", Stats),
    _Operation("resume", f"POST {_ONE}/resume", "Undo a pause or a pin", Stats),
    _Operation("reset", f"POST {_ONE}/reset", "Erase counts, users and decisions", Stats),
    _Operation("pin", f"POST {_ONE}/pin", "Serve one arm, uncounted", Stats, ArmChoice),
    _Operation("disable", f"POST {_ONE}/disable", "Stop serving an arm", Stats, ArmChoice),
    _Operation("enable", f"POST {_ONE}/enable", "Serve an arm again", Stats, ArmChoice),
    _Operation("getStats", f"GET {_ONE}/stats", "Read the policy's counts", Stats),
    _Operation("getResults", f"GET {_ONE}/results", "Read intervals and the winner",
               Results),
    _Operation("getGroups", f"GET {_ONE}/groups", "Read which kinds of visitor get which arm",
               Groups),
    _Operation("exportCsv", f"GET {_ONE}/decisions.csv", "Export decisions as CSV",
               "text/csv"),
    _Operation("exportJsonl", f"GET {_ONE}/decisions.jsonl", "Export decisions as JSON Lines",
               "application/x-ndjson"),
    _Operation("createKey", "POST /keys", "Make a named key", CreatedKey, NewKey, (409,),
               status=201),
    _Operation("listKeys", "GET /keys", "List the named keys", KeyListing, errors=()),
    _Operation("revokeKey", "DELETE /keys/{name}", "Revoke a named key", None),
    _Operation("evaluateFlag", f"POST {_FLAGS}/{{name}}", "Select through OpenFeature",
               Flag, FlagRequest),
    _Operation("evaluateFlags", f"POST {_FLAGS}", "Preview all experiments through OpenFeature",
               _Many(Flags, (Flag, FlagFailure)), FlagRequest, (), also=304),
    _Operation("health", "GET /healthz", "Check the process", Health, errors=()),
    _Operation("ready", "GET /readyz", "Check that Redis takes writes", Health,
               errors=(503,)),
    _Operation("metrics", "GET /metrics", "Read Prometheus metrics", "text/plain",
               errors=()),
    _Operation("openapi", "GET /openapi.json", "Read this document", dict, errors=()),
    _Operation("script", "GET /upperhand.js", "Fetch the browser client", "text/javascript",
               errors=(), also=304),
]
# fmt: on


def blueprint() -> Blueprint:
    routes = Blueprint("openapi", __name__)

    @routes.get("/openapi.json")
    @allow(None, query=None)
    def openapi() -> Response:
        return reply(_document(current_app._get_current_object()))  # type: ignore[attr-defined]

    return routes


@lru_cache(1)
def _document(app: Flask) -> Json:
    schemas: Json = {}
    paths: dict[str, Json] = {}
    for operation in _OPERATIONS:
        method, path = operation.route.split()
        endpoint, _ = app.url_map.bind("").match(path, method)
        needs = needs_of(app.view_functions[endpoint])
        paths.setdefault(path, {})[method.lower()] = _describe(operation, needs, schemas)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Upperhand",
            "version": version("upperhand"),
            "description": "Ask which variant to show, and report the outcome.",
        },
        "servers": [{"url": "."}],  # relative, so that it holds behind a path prefix
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {
                "bearer": {"type": "http", "scheme": "bearer"},
                "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
                "browser": {"type": "apiKey", "in": "query", "name": "key"},
            },
        },
    }


def _describe(operation: _Operation, needs: Needs, schemas: Json) -> Json:
    permission, ofrep = needs.permission, _FLAGS in operation.route
    ways = ["bearer", "header"] if permission else []
    if permission is Permission.SERVE:
        ways.append("browser")
    roles = ", ".join(HOLDERS[permission]) if permission else ""
    described: Json = {
        "operationId": operation.name,
        "summary": operation.summary,
        "description": f"Roles that may call it: {roles}." if roles else "Needs no key.",
        "tags": [_TAGS.get(operation.route.split("/")[1], "Operations")],
        "security": [{way: []} for way in ways],
    }
    errors = {*operation.errors, *((400, 401, 403, 503) if permission else ())}
    described["parameters"] = _query_parameters(needs, schemas)
    if "{name}" in operation.route:
        schema = _schema(KeyName if "/keys/" in operation.route else Name, schemas)
        name = {"name": "name", "in": "path", "required": True, "schema": schema}
        described["parameters"].append(name)
        errors.add(409)
    if 412 in errors:
        tag = {"name": "If-Match", "in": "header", "schema": {"type": "string"}}
        described["parameters"].append(tag | {"description": "An `ETag` of the definition."})
    if not operation.route.startswith(("GET", "DELETE")):
        errors |= {408, 413}
    if operation.body:
        described["requestBody"] = {"required": True, "content": _content(operation.body, schemas)}

    success = {"content": _content(operation.answer, schemas)} if operation.answer else {}
    responses = {operation.status if success else 204: success}
    if operation.also:
        responses[operation.also] = {} if operation.also == 304 else success
    for status in sorted(errors):
        content = {"application/problem+json": {"schema": _schema(Problem, schemas)}}
        if ofrep:  # a path that names no flag at all is still a plain 404
            content = _content(FlagFailure, schemas) | (content if status == 404 else {})
        responses[status] = {"content": content}
    described["responses"] = {
        str(status): {"description": _meaning(status, coded=not ofrep), **response}
        for status, response in responses.items()
    }
    return described


def _query_parameters(needs: Needs, schemas: Json) -> list[Json]:
    return [
        {
            "name": field.encode_name,
            "in": "query",
            "required": field.required,
            "schema": _schema(field.type, schemas),
        }
        for field in (msgspec.structs.fields(needs.query) if needs.query else ())
    ]


def _meaning(status: int, *, coded: bool) -> str:
    codes = [f"`{code}`" for code, each in STATUS.items() if each == status and coded]
    return HTTPStatus(status).phrase + (f": {', '.join(codes)}" if codes else "")


def _content(kind: Any, schemas: Json) -> Json:
    if isinstance(kind, str):
        return {kind: {"schema": {"type": "string"}}}
    return {"application/json": {"schema": _schema(kind, schemas)}}


def _schema(kind: Any, schemas: Json) -> Json:
    """The schema of `kind`. Those that it refers to are added to `schemas`."""
    if isinstance(kind, _Many):
        (wrapper,) = msgspec.json.schema(kind.wrapper)["$defs"].values()
        (field,) = wrapper["properties"].values()
        choices = [_schema(item, schemas) for item in kind.items]
        field["items"] = {"anyOf": choices} if len(choices) > 1 else choices[0]
        if kind.wrapper is Batch:
            field["maxItems"] = MAX_BATCH
        return {name: value for name, value in wrapper.items() if name != "title"}
    (schema,), used = msgspec.json.schema_components(
        [kind], ref_template="#/components/schemas/{name}"
    )
    schemas |= used
    return schema
