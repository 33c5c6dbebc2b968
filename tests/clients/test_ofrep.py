import json
import subprocess
from pathlib import Path

import pytest
from openfeature import api as openfeature
from openfeature.contrib.provider.ofrep import OFREPProvider
from openfeature.evaluation_context import EvaluationContext

from tests.support.api import KEYS, LocalApi
from tests.support.redis_servers import RedisServer

FLAGS = "/ofrep/v1/evaluate/flags"
BUTTONS = [{"name": colour, "payload": {"colour": colour}} for colour in ("red", "blue")]
NPM_PACKAGES = [
    "@openfeature/core@1.12.0",
    "@openfeature/ofrep-core@0.1.4",
    "@openfeature/ofrep-provider@0.1.3",
    "@openfeature/ofrep-web-provider@0.4.3",
    "@openfeature/server-sdk@1.23.0",
    "@openfeature/web-sdk@1.10.0",
]


def evaluate(api, name, key=KEYS.client, **context):
    return api.send("POST", f"{FLAGS}/{name}", {"context": context}, key)


def bulk(api, key=KEYS.client, etag=None, **context):
    return api.send("POST", FLAGS, {"context": context}, key, {"If-None-Match": etag or ""})


def variants(reply):
    return {flag["key"]: flag.get("variant") or flag["errorCode"] for flag in reply.json["flags"]}


def test_the_python_provider(service):
    words, buttons = service.create(), service.create(BUTTONS)
    provider = OFREPProvider(service.url, headers_factory=lambda: {"X-API-Key": KEYS.client})
    openfeature.set_provider_and_wait(provider, "upperhand")
    flags = openfeature.get_client("upperhand")
    ann, bob = EvaluationContext("ann", {"plan": {"tier": 2}}), EvaluationContext("bob")

    seen = [flags.get_string_details(words.name, "safe", user) for user in (ann, bob, ann)]
    assert [(each.value, each.variant) for each in seen] == [("A", "A"), ("B", "B"), ("A", "A")]
    assert words.reward(dict(seen[0].flag_metadata)) == words.reward("bob") == "counted"
    assert words.column("pulls") == words.column("rewards") == {"A": 1, "B": 1, "C": 0}
    assert flags.get_object_value(buttons.name, {}, ann) == {"colour": "red"}
    words.act("pause")
    assert flags.get_string_value(words.name, "safe", bob) == "A"

    for name, user, code in [
        ("absent", ann, "FLAG_NOT_FOUND"),
        (words.name, None, "TARGETING_KEY_MISSING"),
        (words.name, EvaluationContext("ann", {"eligible": []}), "INVALID_CONTEXT"),
    ]:
        failed = flags.get_string_details(name, "safe", user)
        assert (failed.value, failed.error_code.value) == ("safe", code)


def test_the_npm_providers(service, program, tmp_path):
    install = [program("npm"), "install", "--prefix", tmp_path, "--no-package-lock"]
    quietly = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
    subprocess.run([*install, *quietly, *NPM_PACKAGES], check=True, timeout=180)
    words, buttons = service.create(browser=True), service.create(BUTTONS)
    arguments = [service.url, KEYS.client, KEYS.browser, words.name, buttons.name]
    output = subprocess.check_output(
        [program("node"), "-", *arguments],
        input=Path(__file__).with_name("providers.js").read_bytes(),
        cwd=tmp_path,
        timeout=60,
    )
    ann, bob, again, button, absent, previewed = json.loads(output)
    assert [each["value"] for each in (ann, bob, again, previewed)] == ["A", "B", "A", "B"]
    assert (button["variant"], button["value"]) == ("red", {"colour": "red"})
    assert (absent["value"], absent["errorCode"]) == ("safe", "FLAG_NOT_FOUND")
    assert words.reward(again["flagMetadata"]) == "counted"
    assert (words.stats()["total_pulls"], words.column("rewards")["A"]) == (2, 1)


@pytest.mark.parametrize(
    ("payload", "value"), [(None, "A"), (False, False), (0, 0), ("", ""), (1.0, 1.0), ([], [])]
)
def test_the_value_is_the_payload_or_else_the_name(local, payload, value):
    name = local.create([{"name": "A", "payload": payload}]).name
    found = evaluate(local, name, targetingKey=1).json["value"]
    assert (found, type(found)) == (value, type(value))


def test_context_keys_act_as_in_select(local):
    experiment = local.create(segments=["phone"])
    context = {"eligible": ["C"], "segment": "phone", "email": "a@b.example", "user_id": None}
    assert evaluate(local, experiment.name, targetingKey=7, **context).json["variant"] == "C"
    preview = evaluate(local, experiment.name, preview="B").json
    assert (preview["variant"], preview["metadata"]) == ("B", {"reason": "preview"})
    assert [(row["user_id"], row["segment"]) for row in experiment.log()] == [("7", "phone")]


@pytest.mark.parametrize(
    ("name", "body", "key", "status", "code"),
    [
        (None, b"{", KEYS.client, 400, "PARSE_ERROR"),
        (None, b"", KEYS.client, 400, "TARGETING_KEY_MISSING"),
        (None, {"context": []}, KEYS.client, 400, "INVALID_CONTEXT"),
        (None, {"context": {"targetingKey": ""}}, KEYS.client, 400, "TARGETING_KEY_MISSING"),
        (None, {"context": {"targetingKey": 10**200}}, KEYS.client, 400, "INVALID_CONTEXT"),
        (None, {"context": {"targetingKey": "u"}}, "wrong", 401, "GENERAL"),
        (None, {"context": {"targetingKey": "u"}}, KEYS.browser, 403, "GENERAL"),
        ("no/such {name}", {"context": {"targetingKey": "u"}}, KEYS.client, 404, "FLAG_NOT_FOUND"),
    ],
)
def test_errors_take_the_protocols_form(local, name, body, key, status, code):
    experiment = local.create()
    reply = local.send("POST", f"{FLAGS}/{name or experiment.name}", body, key)
    assert (reply.status, reply.headers["Content-Type"]) == (status, "application/json")
    assert (reply.json["key"], reply.json["errorCode"]) == (name or experiment.name, code)
    assert reply.json["errorDetails"]
    assert experiment.stats()["total_pulls"] == 0


def test_bulk_previews_what_the_key_may_use(api):
    public, private = api.create(browser=True), api.create("XY")
    public.select(user_id="ann", eligible=["B"])
    assert variants(bulk(api, targetingKey="ann")) == {public.name: "B", private.name: "X"}
    assert variants(bulk(api, targetingKey="")) == variants(bulk(api))
    assert variants(bulk(api, KEYS.browser)) == {public.name: "A"}
    narrowed = variants(bulk(api, eligible=["Y"]))
    assert narrowed == {public.name: "INVALID_CONTEXT", private.name: "Y"}
    assert (public.stats()["total_pulls"], private.stats()["total_pulls"]) == (1, 0)


def test_a_bulk_reply_stops_at_the_keys_limit_and_names_the_rest(local):
    arms = [{"name": "A", "payload": "x" * 60_000}]
    names = sorted(local.create(arms, browser=True).name for _ in range(25))
    reply = bulk(local, KEYS.browser)
    flags = [each for each in reply.json["flags"] if each["key"] in names]
    assert len(reply.body) < 1.1 * 2**20
    assert [each["key"] for each in flags] == names
    assert "value" in flags[0]
    assert "Evaluate this flag alone" in flags[-1]["errorDetails"]
    assert variants(bulk(local)).keys() >= set(names)
    for name in names:
        local.send("DELETE", f"/experiments/{name}")


def test_bulk_sees_another_workers_changes_and_its_etag_follows(local, redis_url):
    with LocalApi(redis_url) as other:
        first, second = other.create(browser=True), other.create(browser=True)
        etag = bulk(local, KEYS.browser).headers["ETag"]
        unchanged = bulk(local, KEYS.browser, f"W/{etag}")
        assert (unchanged.status, unchanged.body) == (304, b"")
        first.act("pin", "C")
        second.put(browser=False)
        more = [other.create(browser=True).name for _ in range(120)]
        other.store.delete(more.pop())
        assert variants(bulk(local, KEYS.browser, etag)) == {first.name: "C"} | dict.fromkeys(
            more, "A"
        )


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_flags_outlast_redis(fault):
    with RedisServer() as redis, LocalApi(redis.url) as api, LocalApi(redis.url) as cold:
        experiment = api.create()
        experiment.act("pin", "B")
        getattr(redis, fault)()
        (flag,) = bulk(api, targetingKey="ann").json["flags"]
        assert (flag["value"], flag["metadata"]) == ("B", {"reason": "fallback"})
        assert evaluate(api, experiment.name, targetingKey="ann").json == flag
        if fault == "kill":
            refused = bulk(cold)
            assert (refused.status, refused.json["errorCode"]) == (503, "GENERAL")
