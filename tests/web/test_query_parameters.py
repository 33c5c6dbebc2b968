import pytest
from msgspec import Struct

from tests.support.api import KEYS
from upperhand.model.keys import Permission
from upperhand.web.access import allow


@pytest.mark.parametrize(
    "path",
    ["/experiments?prefix=a", "{}/decisions.csv?user_id=u2", "{}/stats?x", "/metrics?name[]=up"],
)
def test_a_parameter_that_would_be_ignored_is_refused(local, path):
    reply = local.send("GET", path.format(local.create().path))
    assert reply.refusal == (400, "invalid_request")
    assert repr(path.partition("?")[2].partition("=")[0]) in reply.json["detail"]


def test_a_refused_parameter_changes_nothing(local):
    experiment = local.create(browser=True)
    assert local.send("DELETE", f"{experiment.path}?arm=A").status == 400
    call = {"experiment": experiment.name}
    assert local.send("POST", f"/select?key={KEYS.browser}&preview=1", call, None).status == 400
    assert experiment.stats()["total_pulls"] == 0


@pytest.mark.parametrize("path", ["/upperhand.js?v=2", "/healthz?from=lb", "/?utm_source=mail"])
def test_addresses_that_people_and_caches_decorate_take_any(local, path):
    assert local.send("GET", path, key=None).status == 200


def test_a_route_gets_the_parameters_that_it_declares_checked(local):
    class Page(Struct):
        limit: int = 10

    view = allow(Permission.READ, query=Page)(lambda query: {"limit": query.limit})
    local.app.add_url_rule("/pages", "pages", view)
    assert [local.ok("GET", f"/pages{end}")["limit"] for end in ("", "?limit=3")] == [10, 3]
    for end in ("limit=x", "limit=1&limit=2", "limt=3"):
        reply = local.send("GET", f"/pages?{end}")
        assert reply.refusal == (400, "invalid_request")
        assert "limit" in reply.json["detail"]
