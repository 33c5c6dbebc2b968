"""Every route of the API against every role. tests/dashboard does the same for its pages."""

import re

import pytest

from tests.clients.test_openapi import spelled_out
from tests.support.api import KEYS, LocalApi

ROLES = ("admin", "editor", "viewer", "client", "browser")
ANYONE = "anyone"
ONE = "/experiments/{name}"

# Who may call each route, and what becomes of a key that is limited to other experiments:
# it is "refused", or "filtered", which test_keys.py checks route by route.
# fmt: off
TABLE = {
    "POST /select":                         ("admin editor client browser", "filtered"),
    "POST /select/batch":                   ("admin editor client browser", "filtered"),
    "POST /rank":                           ("admin editor client browser", "filtered"),
    "POST /rank/batch":                     ("admin editor client browser", "filtered"),
    "POST /reward":                         ("admin editor client browser", "filtered"),
    "POST /reward/batch":                   ("admin editor client browser", "filtered"),
    "POST /track":                          ("admin editor client", "filtered"),
    "POST /track/batch":                    ("admin editor client", "filtered"),
    "POST /users/alias":                    ("admin client", "refused"),
    "POST /users/lookup":                   ("admin", "refused"),
    "POST /users/erase":                    ("admin", "refused"),
    "POST /ofrep/v1/evaluate/flags":        ("admin editor client browser", "filtered"),
    "POST /ofrep/v1/evaluate/flags/{name}": ("admin editor client browser", "refused"),
    "GET /experiments":                     ("admin editor viewer", "filtered"),
    f"GET {ONE}":                           ("admin editor viewer", "refused"),
    f"GET {ONE}/stats":                     ("admin editor viewer", "refused"),
    f"GET {ONE}/results":                   ("admin editor viewer", "refused"),
    f"GET {ONE}/groups":                    ("admin editor viewer", "refused"),
    f"POST {ONE}/dry-run":                  ("admin editor viewer", "refused"),
    f"GET {ONE}/arms":                      ("admin editor viewer", "refused"),
    f"PATCH {ONE}/arms":                    ("admin editor", "refused"),
    f"PUT {ONE}":                           ("admin editor", "refused"),
    f"POST {ONE}/pause":                    ("admin editor", "refused"),
    f"POST {ONE}/resume":                   ("admin editor", "refused"),
    f"POST {ONE}/pin":                      ("admin editor", "refused"),
    f"POST {ONE}/disable":                  ("admin editor", "refused"),
    f"POST {ONE}/enable":                   ("admin editor", "refused"),
    f"POST {ONE}/reset":                    ("admin", "refused"),
    f"DELETE {ONE}":                        ("admin", "refused"),
    f"GET {ONE}/decisions.csv":             ("admin", "refused"),
    f"GET {ONE}/decisions.jsonl":           ("admin", "refused"),
    "GET /keys":                            ("admin", "refused"),
    "POST /keys":                           ("admin", "refused"),
    "DELETE /keys/{name}":                  ("admin", "refused"),
    "GET /metrics":                         ("admin editor viewer client", "filtered"),
    "GET /healthz":                         (ANYONE, None),
    "GET /readyz":                          (ANYONE, None),
    "GET /openapi.json":                    (ANYONE, None),
    "GET /upperhand.js":                    (ANYONE, None),
}
# fmt: on


@pytest.fixture(scope="module")
def api(memory_url):
    with LocalApi(memory_url) as api:
        yield api


@pytest.fixture(scope="module")
def keys(api):
    def make(name, role, **scope):
        return api.ok("POST", "/keys", {"name": name, "role": role, **scope})["key"]

    named = {role: make(f"a-{role}", role) for role in ROLES if role != "browser"}
    return named | {"browser": KEYS.browser, "limited": make("b", "admin", experiments=["news-*"])}


def test_every_route_has_a_row(api):
    served = {
        f"{method} {path}"
        for rule in api.app.url_map.iter_rules()
        if not rule.endpoint.startswith("dashboard.")
        for method in rule.methods - {"HEAD", "OPTIONS"}
        for path in spelled_out(rule.rule)
    }
    assert served == TABLE.keys()


@pytest.mark.parametrize("route", TABLE)
def test_a_route_admits_its_roles_and_no_others(api, keys, route):
    method, path = re.sub(r"\{\w+\}", "other", route).split()
    allowed, limited = TABLE[route]

    def status(key):
        return api.send(method, path, {}, key).status

    if allowed == ANYONE:
        assert status(None) == 200
        return
    assert [status(key) for key in (None, "wrong", "uh_wrong")] == [401] * 3
    statuses = {role: status(keys[role]) for role in ROLES}
    assert " ".join(role for role in ROLES if statuses[role] != 403) == allowed
    assert not {401, 500} & {*statuses.values()}
    assert (status(keys["limited"]) == 403) == (limited == "refused")
