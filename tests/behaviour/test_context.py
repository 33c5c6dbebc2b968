"""Contexts are logged exactly, under any policy, and are personal data."""

import csv
import io
import json

import pytest

from upperhand.store import layout

RICH = {
    "price": 19.99,
    "cents": 1999,
    "huge": 2**63,
    "device": "télé\u0000phone",
    "member": True,
    "age": None,
    "tags": ["a", "=b"],
    "embedding": [0.1, -2, 1e-300],
}


def stored(api, experiment):
    fields = api.store.backend.call("HGETALL", layout.key(experiment.name))
    return b"".join(fields.values() if isinstance(fields, dict) else fields)


def test_each_decision_is_exported_with_its_context(api):
    experiment, other = api.create(), api.create()
    calls = [(other, {"a": 1.5}), (experiment, RICH), (experiment, None), (experiment, {"b": 2.5})]
    requests = [{"experiment": each.name, "context": context} for each, context in calls]
    api.ok("POST", "/select/batch", {"requests": requests})
    experiment.rank(2, context={"page": "home"})
    sent = [RICH, None, {"b": 2.5}, {"page": "home"}, {"page": "home"}]
    assert json.dumps([row.get("context") for row in experiment.log()]) == json.dumps(sent)
    assert [row["context"] for row in other.log()] == [{"a": 1.5}]
    text = api.send("GET", f"{experiment.path}/decisions.csv").body.decode("utf-8-sig")
    assert [
        json.loads(row["context"] or "null") for row in csv.DictReader(io.StringIO(text))
    ] == sent


def test_contexts_stay_exact_when_callers_keep_inventing_names(local):
    experiment = local.create()
    sent = [{f"{n}.{m}".ljust(200, "x"): m / 7 for m in range(150)} for n in range(40)]
    for context in sent:
        experiment.select(context=context)
    assert [row.get("context") for row in experiment.log()] == sent
    assert int(local.store.backend.call("HGET", layout.key(experiment.name), "shapes")) <= 10**6


def test_a_context_is_erased_with_its_user_and_expires_with_its_decision(local):
    experiment = local.create(retention_seconds=60, reward={"window_seconds": 60})
    experiment.select(user_id="ann", context={"town": "Annville"})
    experiment.select(user_id="bob", context={"town": "Bobtown"})
    (found,) = local.ok("POST", "/users/lookup", {"user_id": "ann"})["decisions"]
    assert found["context"] == {"town": "Annville"}
    local.ok("POST", "/users/erase", {"user_id": "ann"})
    assert [row.get("context") for row in experiment.log()] == [None, {"town": "Bobtown"}]
    assert b"Annville" not in stored(local, experiment)
    local.advance(3600)
    local.upkeep()
    assert b"Bobtown" not in stored(local, experiment)


@pytest.mark.parametrize("value", [{"nested": "secret"}, ["secret", 1], "secret" * 400])
def test_a_feature_past_the_limits_is_named_and_not_quoted(local, value):
    experiment = local.create()
    arms = [{"name": "a", "features": {"odd": value}}]
    for reply in (experiment.try_select(context={"odd": value}), experiment.try_put(arms)):
        assert reply.refusal == (400, "invalid_request")
        assert "'odd'" in reply.json["detail"] and "secret" not in reply.json["detail"]
    assert experiment.log() == []


def test_openfeature_s_context_is_the_context(local):
    experiment = local.create()
    context = {"targetingKey": "u", "segment": "x", "user": {"plan": "pro"}, "n": 1, "rows": [{}]}
    local.ok("POST", f"/ofrep/v1/evaluate/flags/{experiment.name}", {"context": context})
    assert experiment.log()[0]["context"] == {"n": 1, "user.plan": "pro"}


def test_a_change_of_features_is_kept_and_recorded(local):
    experiment = local.create()
    arms = [{"name": "A", "features": {"colour": "red"}}, "B", "C"]
    assert experiment.put(arms)["arms"][0]["features"] == {"colour": "red"}
    assert "features of “A”" in local.store.get(experiment.name).history[-1].detail
