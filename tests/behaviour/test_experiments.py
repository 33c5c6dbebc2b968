import json

import pytest

from tests.support.api import in_parallel

DEFAULTS = {
    "arms": [{"name": "A", "payload": None}, {"name": "B", "payload": None}],
    "control": "A",
    "policy": {"name": "ucb1", "exploration": 2},
    "reward": {"min": 0, "max": 1, "default": 0, "window_seconds": 604800},
    "sticky_seconds": 7776000,
    "retention_seconds": 2592000,
    "period_seconds": 3600,
    "browser": False,
    "floor": 0,
    "holdout": 0,
    "half_life_seconds": None,
    "segments": [],
}


def history(experiment):
    return [
        (each.action, each.detail) for each in experiment.api.store.get(experiment.name).history
    ]


def test_put_creates_once_and_get_returns_what_put_accepts(api):
    path = "/experiments/v1.2_x-y"
    assert api.send("GET", path).refusal == (404, "unknown_experiment")
    assert api.send("PUT", path, {"arms": ["A", "B"]}).status == 201
    assert api.ok("GET", path) == DEFAULTS
    assert api.send("PUT", path, api.ok("GET", path)).status == 200
    assert len(api.store.get("v1.2_x-y").history) == 1
    assert [each["name"] for each in api.ok("GET", "/experiments")["experiments"]] == ["v1.2_x-y"]


def test_racing_deploys_create_it_once(api):
    statuses = in_parallel(lambda _: api.send("PUT", "/experiments/x", {"arms": ["A"]}).status, 10)
    assert sorted(statuses) == [200] * 9 + [201]


def test_delete_removes_everything(api):
    experiment = api.create()
    decision = experiment.select(user_id="u", request_id="r")
    assert api.send("DELETE", experiment.path).status == 204
    assert api.send("DELETE", experiment.path).status == 404
    assert experiment.try_select().refusal == (404, "unknown_experiment")
    assert api.ok("GET", "/experiments") == {"experiments": []}
    experiment.put()
    assert experiment.select(user_id="u", request_id="r")["reason"] == "policy"
    assert experiment.try_reward(decision).status == 404


def test_an_update_keeps_counts_and_an_arm_left_out_returns(api):
    experiment = api.create()
    pending = experiment.selects(6)[0]
    experiment.put("DC", policy="auto")
    assert experiment.column("pulls") == {"D": 0, "C": 2, "A": 2, "B": 2}
    assert experiment.column("enabled") == {"D": True, "C": True, "A": False, "B": False}
    assert {each["arm"] for each in experiment.selects(10)} <= {"C", "D"}
    assert experiment.reward(pending) == "counted"
    assert api.send("PUT", experiment.path, api.ok("GET", experiment.path)).status == 200
    assert experiment.put("BA")["control"] == "A"
    assert experiment.select()["arm"] == "A"
    assert history(experiment)[1] == (
        "update",
        "Added “D”; left out “A”, “B”; changed policy from ucb1 (exploration 2.0) to auto",
    )


@pytest.mark.parametrize(
    "change",
    [
        {"reward": {"max": 5}, "holdout": 0.1},
        {"reward": {"max": 10, "default": 1}, "holdout": 0.1},
        {"reward": {"max": 10}, "holdout": 0.1, "control": "B"},
    ],
)
def test_a_change_that_would_rewrite_the_past_needs_a_reset(api, change):
    settings = {"reward": {"max": 10}, "holdout": 0.1, "control": "A"}
    experiment = api.create(**settings)
    assert experiment.try_put(**change).status == 200
    experiment.put(**settings)
    experiment.select()
    assert experiment.try_put(**change).refusal == (409, "conflict")
    assert experiment.try_put(**settings | {"reward": {"min": -1, "max": 20}}).status == 200
    experiment.act("reset")
    assert experiment.try_put(**change).status == 200


def test_a_named_preview_beats_a_pin_a_pin_a_pause_and_a_pause_stickiness(api):
    experiment = api.create(control="B")

    def shown(**fields):
        decision = experiment.select(user_id="u", **fields)
        return decision["arm"], decision["reason"], decision["decision_id"] is None

    assert shown() == ("A", "policy", False)
    experiment.act("pause")
    assert shown() == ("B", "paused", True)
    assert shown(eligible=["C", "A"]) == ("A", "paused", True)
    experiment.act("pin", "C")
    assert shown() == ("C", "pinned", True)
    assert shown(eligible=["A", "B"]) == ("B", "pinned", True)
    assert [each["arm"] for each in experiment.rank(2)] == ["C", "A"]
    assert shown(preview="A") == ("A", "preview", True)
    experiment.act("resume")
    assert shown() == ("A", "sticky", False)
    assert experiment.stats()["total_pulls"] == 1


def test_a_deploy_undoes_nothing_done_by_hand(api):
    experiment = api.create()
    experiment.act("disable", "B")
    experiment.act("pin", "C")
    experiment.put("AC")
    experiment.put("ABCD")
    stats = experiment.stats()
    assert (stats["state"], stats["pinned"]) == ("pinned", "C")
    assert [arm["enabled"] for arm in stats["arms"]] == [True, False, True, True]
    assert experiment.act("enable", "B")["arms"][1]["enabled"]


def test_no_change_may_leave_nothing_to_serve(api):
    experiment = api.create("AB")
    experiment.act("disable", "A")

    def act(action, arm):
        return api.send("POST", f"{experiment.path}/{action}", {"arm": arm}).refusal

    assert act("disable", "B") == (409, "no_arm_available")
    assert experiment.try_put("A").refusal == (409, "no_arm_available")
    assert act("pin", "A") == (409, "conflict")
    assert act("pin", "Z") == (400, "unknown_arm")
    assert act("pause", "B") == (400, "invalid_request")


def test_reset_forgets_counts_and_users_and_expires_old_ids(api):
    experiment = api.create(segments=["s"])
    old = experiment.selects([{"user_id": n, "segment": "s"} for n in range(40)])
    experiment.put("CB")
    assert experiment.act("reset")["total_pulls"] == 0
    assert experiment.log() == []
    new = experiment.selects([{"user_id": n} for n in range(40)])
    assert {each["reason"] for each in new} == {"policy"}
    assert {each["status"] for each in experiment.rewards(old)} == {410}
    assert experiment.column("pulls") == {"C": 20, "B": 20}
    assert history(experiment)[-1][0] == "reset"
    assert api.ok("GET", experiment.path)["control"] == "C"


def test_data_from_a_later_release_gives_fallbacks_and_is_left_alone(api, caplog):
    experiment = api.create()
    decision = experiment.select()
    key, redis = f"upperhand:{{{experiment.name}}}", api.store.backend.client
    redis.hset(key, mapping={"format": 3, "version": "later", "head": "?", "experiment": "?"})
    before = redis.hgetall(key)
    assert experiment.select()["reason"] == "fallback"
    assert "format 3" in caplog.text
    refused = {(503, "unavailable"): experiment.try_reward(decision)}
    refused[409, "newer_format"] = experiment.try_put()
    for refusal, reply in refused.items():
        assert reply.refusal == refusal
        assert "Upgrade" in reply.json["detail"]
    assert redis.hgetall(key) == before


def test_stored_fields_from_a_later_release_are_ignored_and_kept(api):
    experiment = api.create(["A", {"name": "B", "payload": {"later": 1.0}}])
    key, redis = f"upperhand:{{{experiment.name}}}", api.store.backend.client
    state = json.loads(redis.hget(key, "experiment"))
    definition = state["definition"]
    for part in (
        state,
        definition,
        definition["reward"],
        definition["policy"],
        *definition["arms"],
    ):
        part["later"] = [1]
    state["history"][0]["action"] = "later"
    head = redis.hget(key, "head") + b"later"
    redis.hset(key, mapping={"experiment": json.dumps(state), "head": head, "version": "later"})
    served = [(each["reason"], each["payload"]) for each in experiment.selects(2)]
    assert served == [("policy", None), ("policy", {"later": 1.0})]
    experiment.act("pause")
    kept = json.loads(redis.hget(key, "experiment"))
    assert (kept["later"], kept["definition"], kept["paused"]) == ([1], definition, True)
    assert redis.hget(key, "head").endswith(b"later")
