import time

import pytest

from tests.dashboard.visitor import FROM_SCRIPT, Visitor
from tests.support.api import KEYS
from upperhand.model.keys import Keys
from upperhand.store import sessions
from upperhand.web.access import Access
from upperhand.web.app import build


def private_calls(local, name):
    """Every method and path that needs a sign-in."""
    routes = local.app.url_map.bind("localhost")
    for rule in local.app.url_map.iter_rules():
        if rule.endpoint.startswith("dashboard.pages"):
            action = "pause" if "pause" in rule.rule else "reset"
            values = {"name": name, "action": action, "kind": "csv", "key_name": "k"}
            for method in rule.methods & {"GET", "POST"}:
                arguments = {each: values[each] for each in rule.arguments}
                yield method, routes.build(rule.endpoint, arguments, method)


def test_every_page_but_the_sign_in_needs_a_key(local):
    experiment, stranger = local.create(), local.app.test_client()
    calls, headers = [*private_calls(local, experiment.name)], {"Sec-Fetch-Site": "same-origin"}
    assert len(calls) > 10
    for method, path in calls:
        reply = stranger.open(path, method=method, headers=headers)
        assert reply.status_code == (200 if path == "/" else 401), path
        assert "Your key" in reply.text
        assert local.send(method, path, key=KEYS.client, headers=headers).status == 403, path
    assert experiment.name not in stranger.get("/").text


# The least role for each page and action, by the end of its path.
LEAST = {
    "viewer": {"GET /", "GET NAME", "GET verdict", "GET groups", "GET code"},
    "editor": {
        "GET new",
        "POST new",
        "GET edit",
        "POST edit",
        "POST pause",
        "GET remove",
        "POST remove",
    },
    "admin": {
        *("GET decisions.csv", "GET reset", "POST reset", "POST delete"),
        *("GET keys", "POST keys", "GET revoke", "POST revoke"),
        *("GET users", "POST lookup", "POST download", "POST erase"),
    },
}


def test_each_role_reaches_what_it_should_and_a_limited_key_no_other_experiment(local):
    def allowed(role, experiments=None):
        name = f"{role}-{len(experiments or ())}"
        key = local.ok("POST", "/keys", {"name": name, "role": role, "experiments": experiments})
        visitor, found = Visitor(local.app, key["key"]), set()
        for method, path in private_calls(local, "NAME"):
            local.ok("PUT", "/experiments/NAME", {"arms": ["a"]})
            reply = visitor.client.open(path, method=method, headers=FROM_SCRIPT)
            assert reply.status_code < 500
            if reply.status_code != 403:
                found.add(f"{method} {path.rpartition('/')[2] or '/'}")
                assert not experiments or "NAME" not in reply.text
        return found

    expected = set()
    for role, more in LEAST.items():
        expected |= more
        assert allowed(role) == expected
    assert allowed("admin", ["news-*"]) == {"GET /", "GET new", "POST new"}


def test_a_limited_key_creates_only_its_own_experiments(local):
    key = local.ok("POST", "/keys", {"name": "cms", "role": "editor", "experiments": ["news-*"]})
    visitor = Visitor(local.app, key["key"])
    assert "news-*" in visitor.submit("/dashboard/new", name="shop").json["mistakes"]["name"]
    assert visitor.submit("/dashboard/new", name="news-1").status_code == 200
    assert [each.name for each in local.store.summaries()] == ["news-1"]


@pytest.mark.parametrize(
    ("key", "status"),
    [("", 401), ("wrong", 401), ("鍵", 401), (KEYS.client, 403), (KEYS.browser, 403)],
)
def test_only_a_key_that_may_read_signs_in(local, key, status):
    reply = Visitor(local.app, key).signed_in
    assert reply.status_code == status
    assert "Set-Cookie" not in reply.headers


def test_the_cookie_is_guarded_and_opens_only_the_dashboard(local):
    visitor = Visitor(local.app, f" {KEYS.admin}\n")
    cookie = visitor.signed_in.headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Lax" in cookie and KEYS.admin not in cookie
    page = visitor.get("/dashboard/new")
    assert page.status_code == 200
    assert page.headers["Cache-Control"] == "no-store"
    assert "unsafe" not in page.headers["Content-Security-Policy"]
    assert visitor.get("/experiments").status_code == 401


def test_a_session_holds_on_any_worker_until_it_expires_or_the_key_changes(local, monkeypatch):
    cookie = Visitor(local.app).client.get_cookie("upperhand").value

    def status(keys):
        client = build(local.store, local.dispatcher, keys, Access(keys)).test_client()
        client.set_cookie("upperhand", cookie)
        return client.get("/dashboard/new").status_code

    assert status(KEYS) == 200
    assert status(Keys("a-new-admin-key")) == 401
    later = time.time() + 8 * 86400
    monkeypatch.setattr("itsdangerous.TimestampSigner.get_timestamp", lambda _: int(later))
    assert status(KEYS) == 401


def test_signing_out_ends_that_session_only(api):
    leaving, staying, copy = Visitor(api.app), Visitor(api.app), api.app.test_client()
    copy.set_cookie("upperhand", leaving.client.get_cookie("upperhand").value)
    assert copy.get("/dashboard/new").status_code == 200
    leaving.press("/sign-out")
    assert copy.get("/dashboard/new").status_code == 401
    assert staying.get("/dashboard/new").status_code == 200
    api.store.backend.call("DEL", sessions.KEY)


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Origin": "http://elsewhere.example"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", **FROM_SCRIPT},
    ],
)
def test_a_form_from_elsewhere_changes_nothing(local, visitor, headers):
    experiment = local.create()
    reply = visitor.client.post(f"/dashboard{experiment.path}/pause", headers=headers)
    assert reply.status_code == 403
    assert experiment.stats()["state"] == "running"


@pytest.mark.parametrize(
    ("asked", "given"),
    [
        ("/dashboard/new", "./dashboard/new"),
        ("/?q=a+b", "./?q=a+b"),
        ("//elsewhere.example", "./"),
        ("/dashboard/a\n", "./"),
    ],
)
def test_signing_in_leads_only_to_the_dashboard(visitor, asked, given):
    assert visitor.press("/sign-in", key=KEYS.admin, next=asked).json == {"see": given}
