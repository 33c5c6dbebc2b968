"""Bad input is refused with its cause, and keys reach only what they may."""

import pytest

from tests.support.api import KEYS, ORIGIN

OPEN = {"/healthz", "/readyz", "/openapi.json"}


@pytest.mark.parametrize(
    ("definition", "named"),
    [
        ({}, "`arms`"),
        ({"arms": []}, "`arms`"),
        ({"arms": [str(n) for n in range(1001)]}, "Expected a list of at most 1,000 items."),
        ({"arms": ["A", {"name": "A"}]}, "'A' 2 times"),
        ({"arms": ["A\n"]}, "`arms[0]`: Expected text without control characters"),
        ({"arms": ["x" * 201]}, "200"),
        ({"arms": [{"name": "A", "payload": "x" * 70_000}]}, "`payload`"),
        ({"arms": ["A"], "control": "B"}, "`control`"),
        ({"arms": ["A"], "policy": "softmax"}, "`policy`: Expected one of auto, contextual"),
        ({"arms": ["A"], "policy": {"name": "auto", "epsilon": 1}}, "`policy.epsilon`"),
        ({"arms": ["A"], "reward": {"min": 1}}, "`max` (1) must be above `min` (1)"),
        ({"arms": ["A"], "reward": {"default": 2}}, "`default`"),
        ({"arms": ["A"], "reward": {"window": 2}}, "Did you mean `window_seconds`?"),
        ({"arms": ["A"], "floor": 1.5}, "`floor`"),
        ({"arms": ["A"], "half_life_seconds": 0}, "`half_life_seconds`"),
        ({"arms": ["A"], "segments": ["s", "s"]}, "`segments`"),
        ({"arms": [1]}, "`arms[0]`: Expected text or an object, got a number."),
        ({"arms": [""]}, "Expected text of at least 1 character."),
        ({"arms": ["A"], "browser": "yes"}, "Expected true or false, got text."),
        ({"arms": ["A"], "half_life_seconds": []}, "Expected a number or null, got a list."),
        ({"arms": ["A"], "floor": 2}, "`floor`: Expected at most 1."),
        ({"arms": ["A"], "finish": {"after_decisions": 1.5}}, "got a number with a decimal point"),
        ({"arms": ["A"], "policy": {"name": "softmax"}}, "Expected one of ucb1, auto"),
        ({"arms": ["A"], "metrics": [{"event": "e", "guardrail": "up"}]}, "one of higher, lower."),
        ({"arms": [{"name": "A", "expires_at": "May"}]}, '"2030-01-31T12:00:00Z"'),
        ({"arms": ["A"], "policy": {"name": "split", "weights": {"": 1}}}, "`policy.weights`: "),
    ],
)
def test_a_bad_definition_names_its_field_and_stores_nothing(local, definition, named):
    reply = local.send("PUT", "/experiments/x", definition)
    assert reply.refusal == (400, "invalid_request")
    assert named in reply.json["detail"]
    assert "Expected `" not in reply.json["detail"], "it names a type of Python's"
    assert local.store.backend.client.keys() == []


@pytest.mark.parametrize("name", ["-x", "a%20b", "a%7Db", "x" * 65, "%E8%B5%A4", "a%0A"])
def test_a_bad_name_is_refused(local, name):
    assert local.send("PUT", f"/experiments/{name}", {"arms": ["A"]}).status == 400
    assert local.send("GET", f"/experiments/{name}").status == 404


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"experiment=x",
        b"[]",
        b'{"experiment": "x"} trailing',
        b'{"experiment": "x", "user_id": "\xff"}',
        b'{"experiment": "x", "user_id": "\\ud800"}',
        b'{"experiment": "x", "user_id": ""}',
        b'{"experiment": "x", "user_id": true}',
        b'{"experiment": "x", "user_id": 1.5}',
        b'{"experiment": "x", "user_id": %b}' % (b"9" * 5000),
        b'{"experiment": "x", "userId": "u"}',
        b'{"experiment": "x", "eligible": "A"}',
    ],
)
def test_a_bad_select_counts_nothing(local, body):
    local.ok("PUT", "/experiments/x", {"arms": ["A"]})
    assert local.send("POST", "/select", body).refusal[0] == 400
    assert local.ok("GET", "/experiments/x/stats")["total_pulls"] == 0


@pytest.mark.parametrize("depth", [65, 900, 200_000])
def test_deep_nesting_is_refused(local, depth):
    nested = b"[" * depth + b"]" * depth
    body = b'{"arms": [{"name": "A", "payload": %b}]}' % nested
    assert local.send("PUT", "/experiments/x", body).refusal[0] == 400
    reply = local.send("POST", "/select/batch", b'{"requests": [%b]}' % nested)
    assert reply.status == 400 or reply.json["results"][0]["status"] == 400


def test_too_much_at_once_is_refused(local):
    experiment = local.create()
    batch = {"requests": [{"experiment": experiment.name}] * 1001}
    assert local.send("POST", "/select/batch", batch).refusal == (413, "too_large")
    assert local.send("POST", "/select", b" " * (2**20 + 1)).refusal == (413, "too_large")
    assert experiment.stats()["total_pulls"] == 0


def test_unknown_paths_and_methods_are_problems(local):
    assert local.send("GET", "/nope").refusal == (404, "not_found")
    reply = local.send("GET", "/select")
    assert reply.refusal == (405, "method_not_allowed")
    assert "POST" in reply.headers["Allow"]
    assert reply.json["detail"] == "This path takes POST."


def test_a_batch_sent_as_a_bare_list_is_told_its_field(local):
    reply = local.send("POST", "/select/batch", [{"experiment": "a"}])
    assert "Send an object of these fields: requests." in reply.json["detail"]


def test_a_reward_by_user_for_a_ranking_is_told_to_name_the_arm(local):
    name = local.create().name
    local.ok("POST", "/rank", {"experiment": name, "count": 2, "user_id": "ann"})
    reply = local.send("POST", "/reward", {"experiment": name, "user_id": "ann"})
    assert "also give `arm`" in reply.json["detail"]


def test_every_api_route_needs_a_key(local):
    adapter, tried = local.app.url_map.bind("localhost"), 0
    for rule in local.app.url_map.iter_rules():
        if rule.rule in OPEN or rule.rule.endswith(".js") or rule.endpoint.startswith("dashboard"):
            continue
        values = dict.fromkeys(rule.arguments, "x") | {"action": "pause", "form": "csv"}
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            path = adapter.build(rule.endpoint, values, method=method, append_unknown=False)
            assert [local.send(method, path, {}, key).status for key in (None, "é")] == [401, 401]
            if path.startswith("/experiments"):
                assert local.send(method, path, {}, KEYS.client).status == 403
            tried += 1
    assert tried >= 14


def test_only_the_browser_key_travels_in_a_url(local):
    body = {"experiment": local.create(browser=True).name}
    statuses = [local.send("POST", f"/select?key={key}", body, None).status for key in KEYS.texts]
    assert statuses == [401, 401, 200]
    assert local.send("POST", "/select", body, None, {"X-API-Key": KEYS.client}).status == 200


def test_the_browser_key_does_only_what_a_page_needs(local):
    public, private = local.create(browser=True), local.create()
    public.act("disable", "C")
    page = {"Origin": ORIGIN, "Content-Type": "text/plain"}

    def send(path, body=None, method="POST", headers=page):
        return local.send(method, path, body, KEYS.browser, headers)

    reply = send("/select", {"experiment": public.name, "user_id": "u"})
    assert reply.headers["Access-Control-Allow-Origin"] == ORIGIN
    assert send("/reward", {"decision_id": reply.json["decision_id"]}).json == {"result": "counted"}
    elsewhere = send(
        "/select", {"experiment": public.name}, headers={"Origin": "https://x.example"}
    )
    assert "Access-Control-Allow-Origin" not in elsewhere.headers
    refused = [
        elsewhere,
        send("/select", {"experiment": private.name}),
        send("/select", {"experiment": public.name, "preview": "C"}),
        send("/reward", {"experiment": public.name, "user_id": "u"}),
        send("/reward", {"decision_id": private.select()["decision_id"]}),
        send(f"{public.path}/reset"),
        send(f"{public.path}/decisions.csv", method="GET"),
        send("/metrics", method="GET"),
    ]
    assert {each.refusal for each in refused} == {(403, "forbidden")}
    assert public.stats()["total_pulls"] == 1


def test_a_preflight_needs_no_key(local):
    reply = local.send("OPTIONS", "/select", key=None, headers={"Origin": ORIGIN})
    assert reply.status == 200
    assert "X-API-Key" in reply.headers["Access-Control-Allow-Headers"]
