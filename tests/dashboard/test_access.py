import time

import pytest

from tests.dashboard.visitor import Visitor
from tests.support.api import KEYS
from upperhand.model.keys import Keys
from upperhand.web.access import Access
from upperhand.web.app import build


def test_every_page_but_the_sign_in_needs_the_admin_key(local):
    experiment, stranger = local.create(), local.app.test_client()
    routes = local.app.url_map.bind("localhost")
    rules = [r for r in local.app.url_map.iter_rules() if r.endpoint.startswith("dashboard.pages")]
    assert len(rules) > 8
    for rule in rules:
        values = {"name": experiment.name, "action": "reset", "kind": "csv"}
        for method in rule.methods & {"GET", "POST"}:
            path = routes.build(rule.endpoint, {k: values[k] for k in rule.arguments}, method)
            reply = stranger.open(path, method=method)
            assert reply.status_code == (200 if path == "/" else 401), path
            assert "Admin key" in reply.text
            with_client_key = local.send(method, path, key=KEYS.client)
            assert with_client_key.status == (200 if path == "/" else 403), path
    assert experiment.name not in stranger.get("/").text


@pytest.mark.parametrize(
    ("key", "status"),
    [("", 401), ("wrong", 401), ("鍵", 401), (KEYS.client, 403), (KEYS.browser, 403)],
)
def test_only_the_admin_key_signs_in(local, key, status):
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
    visitor.press("/dashboard/sign-out")
    assert visitor.get("/dashboard/new").status_code == 401


def test_the_cookie_is_secure_behind_tls(local):
    reply = local.app.test_client().post(
        "/dashboard/sign-in", data={"key": KEYS.admin}, headers={"Origin": "https://localhost"}
    )
    assert "Secure" in reply.headers["Set-Cookie"]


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


def test_a_form_from_elsewhere_changes_nothing(local):
    experiment, visitor = local.create(), Visitor(local.app)
    path, token = f"/dashboard{experiment.path}/pause", visitor.form("/")["token"]
    for data, headers in [
        ({}, {}),
        ({"token": "é"}, {}),
        ({"token": Visitor(local.app).form("/")["token"]}, {}),
        ({"token": token}, {"Sec-Fetch-Site": "same-site"}),
    ]:
        assert visitor.client.post(path, data=data, headers=headers).status_code == 403
    assert experiment.stats()["state"] == "running"


@pytest.mark.parametrize(
    ("asked", "given"),
    [("/dashboard/new", "/dashboard/new"), ("//elsewhere.example", "/"), ("/dashboard/a\n", "/")],
)
def test_signing_in_leads_only_to_the_dashboard(local, asked, given):
    fields = {"key": KEYS.admin, "next": asked}
    assert local.app.test_client().post("/dashboard/sign-in", data=fields).location == given
