import pytest

from tests.support.api import LocalApi
from tests.support.redis_servers import RedisServer
from tests.support.service import Service
from tests.support.waiting import eventually
from upperhand.store.keys import KEY


def make(api, name="ann", role="editor", **scope):
    reply = api.send("POST", "/keys", {"name": name, "role": role, **scope})
    assert reply.status == 201, reply.body
    return reply.json["key"]


def test_a_key_is_shown_once_stored_hashed_and_revoked(api):
    key = make(api, "ann@shop.example", experiments=["news-*"])
    (listed,) = api.ok("GET", "/keys")["keys"]
    assert listed | {"created": None} == {
        "name": "ann@shop.example",
        "role": "editor",
        "experiments": ["news-*"],
        "created": None,
        "created_by": "UPPERHAND_ADMIN_KEY",
    }
    assert key[-20:].encode() not in b"".join(api.store.backend.call("HVALS", KEY))
    assert api.ok("GET", "/experiments", key=key) == {"experiments": []}
    again = api.send("POST", "/keys", {"name": "ann@shop.example", "role": "viewer"})
    assert again.refusal == (409, "conflict")
    assert api.send("DELETE", "/keys/ann@shop.example").status == 204
    assert api.send("GET", "/experiments", key=key).status == 401
    assert api.send("DELETE", "/keys/ann@shop.example").refusal == (404, "unknown_key")


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"role": "browser"}, "admin, client, editor, viewer"),
        ({"name": "a/b"}, "`name`"),
        ({"name": "UPPERHAND_ADMIN_KEY"}, "`name`"),
        ({"experiments": []}, "`experiments`"),
        ({"experiments": "news-*"}, "`experiments`"),
        ({"experiments": ["news-.+"]}, "`experiments[0]`"),
        ({"experiment": ["news-*"]}, "`experiments`"),
    ],
)
def test_a_key_that_would_not_be_what_was_meant_is_refused(local, fields, named):
    reply = local.send("POST", "/keys", {"name": "ann", "role": "editor"} | fields)
    assert reply.refusal == (400, "invalid_request")
    assert named in reply.json["detail"]
    assert local.ok("GET", "/keys") == {"keys": []}


def test_the_history_names_who_did_what(local):
    experiment, key = local.create(), make(local)
    local.ok("POST", f"{experiment.path}/pause", key=key)
    actors = [(each["action"], each["actor"]) for each in experiment.results()["history"]]
    assert actors == [("create", "UPPERHAND_ADMIN_KEY"), ("pause", "ann")]


def test_a_limited_key_reaches_no_other_experiment(local):
    ours, other = (local.create(reward={"event": "buy"}) for _ in range(2))
    key = make(local, role="admin", experiments=["news-*", ours.name[:-1] + "*"])
    decision_id = other.select(user_id="u")["decision_id"]
    named = {"experiment": other.name}
    for path, call in [
        ("/select", named),
        ("/rank", named | {"count": 1}),
        ("/reward", named | {"user_id": "u"}),
        ("/reward", {"decision_id": decision_id}),
    ]:
        assert local.send("POST", path, call, key).refusal == (403, "forbidden")
        (answer,) = local.ok("POST", f"{path}/batch", {"requests": [call]}, key=key)["results"]
        assert answer["code"] == "forbidden"
    for method, path, body in [
        ("GET", "/experiments", None),
        ("GET", "/metrics", None),
        ("POST", "/ofrep/v1/evaluate/flags", {}),
        ("POST", "/select", {"experiment": ours.name, "user_id": "u"}),
        ("POST", "/track", {"user_id": "u", "event": "buy"}),
        ("POST", "/track/batch", {"requests": [{"user_id": "u", "event": "buy"}]}),
    ]:
        text = local.send(method, path, body, key).body.decode()
        assert (ours.name in text, other.name in text) == (True, False), path
    assert (other.stats()["total_pulls"], sum(other.column("rewards").values())) == (1, 0)
    assert local.send("DELETE", "/keys/news-desk", key=key).status == 403
    assert local.send("PUT", "/experiments/news-1", {"arms": ["A"]}, key).status == 201


def test_another_worker_takes_a_new_key_at_once_and_drops_it_at_its_next_poll(local, redis_url):
    with LocalApi(redis_url) as other:
        other.store.index.poll()
        key = make(local)
        assert other.send("GET", "/experiments", key=key).status == 200
        local.send("DELETE", "/keys/ann")
        other.store.index.poll()
        assert other.send("GET", "/experiments", key=key).status == 401


def test_keys_work_while_redis_is_down_and_revoked_ones_do_not():
    with RedisServer() as redis, Service(redis.url, workers=1) as service:
        with LocalApi(redis.url) as elsewhere:
            call = {"experiment": service.create().name}
            kept, revoked = make(elsewhere, "kept", "client"), make(elsewhere, "gone", "client")
            assert service.send("POST", "/select", call, revoked).status == 200
            elsewhere.send("DELETE", "/keys/gone")
        eventually(lambda: service.send("POST", "/select", call, revoked).status == 401)
        redis.kill()
        assert service.ok("POST", "/select", call, key=kept)["reason"] == "fallback"
        assert service.send("POST", "/select", call, revoked).status == 401
        with LocalApi(redis.url) as newcomer:  # it cannot know, so it must not call the key wrong
            assert newcomer.send("POST", "/select", call, kept).status == 503
        assert kept not in service.output
