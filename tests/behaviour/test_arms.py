"""Arms one at a time, and what a ranking can be asked, on experiments that list their arms."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.api import in_parallel


def soon(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


def names(decisions):
    return [each["arm"] for each in decisions]


def test_a_patch_adds_replaces_and_removes_and_keeps_the_counts(api):
    experiment = api.create()
    experiment.rewards(experiment.selects(3))
    done = experiment.patch([{"name": "B", "payload": 2}, "C", "D"], ["A", "never there"])
    assert done == {"arms": 3, "added": 1, "changed": 1, "removed": 1}
    arms = experiment.arms()
    assert {name: arm["pulls"] for name, arm in arms.items()} == {"B": 1, "C": 1, "D": 0}
    assert (arms["B"]["payload"], arms["B"]["mean"]) == (2, 1)
    assert set(names(experiment.selects(30))) == {"B", "C", "D"}


@pytest.mark.parametrize(
    ("put", "remove", "refusal"),
    [
        ([], "ABC", (409, "no_arm_available")),
        (["D", "D"], [], (400, "invalid_request")),
        (["D"], ["D"], (400, "invalid_request")),
        (["D", {"name": "E", "expires_at": "2030-01-01T00:00:00"}], [], (400, "invalid_request")),
        (map(str, range(998)), [], (409, "conflict")),
    ],
)
def test_a_refused_patch_changes_nothing(local, put, remove, refusal):
    experiment = local.create()
    assert experiment.try_patch(put, remove).refusal == refusal
    assert [*experiment.arms()] == ["A", "B", "C"]


@pytest.mark.parametrize("catalog", [False, True])
def test_twenty_publishers_at_once_lose_nothing(service, catalog):
    experiment = service.create([] if catalog else ["first"], catalog=catalog)
    in_parallel(lambda number: experiment.patch([f"story-{number}"]), 60)
    assert experiment.arms().keys() - {"first"} == {f"story-{number}" for number in range(60)}


def test_routine_changes_never_push_a_disable_out_of_the_history(local):
    experiment = local.create()
    experiment.act("disable", "B")
    for number in range(120):
        experiment.patch([f"n{number}"], [f"n{number - 1}"])
    actions = [change["action"] for change in experiment.results()["history"]]
    assert (actions[:2], len(actions), actions[-1]) == (["create", "disable"], 100, "arms")


def test_if_match_refuses_a_change_made_from_an_old_definition(local):
    experiment = local.create()
    old = {"If-Match": local.send("GET", experiment.path).headers["ETag"]}
    first = local.send("PUT", experiment.path, {"arms": ["A", "D"]}, headers=old)
    assert first.status == 200
    stale = (412, "precondition_failed")
    assert local.send("PUT", experiment.path, {"arms": ["E"]}, headers=old).refusal == stale
    assert experiment.try_patch(["E"], headers=old).refusal == stale
    assert (
        experiment.try_patch(["E"], headers={"If-Match": f"W/{first.headers['ETag']}"}).status
        == 200
    )
    assert experiment.try_patch(["F"], headers={"If-Match": "*"}).status == 200
    absent = local.send("PUT", "/experiments/absent", {"arms": ["E"]}, headers={"If-Match": "*"})
    assert absent.refusal == stale


def test_an_expired_arm_is_never_served_even_to_its_users(api):
    listed = [{"name": "sale", "expires_at": soon(60)}, "plain"]
    experiment = api.create(listed)
    assert experiment.select(user_id="u")["arm"] == "sale"
    api.advance(61)
    assert set(names(experiment.selects([{"user_id": "u"}, {}, {}, {}]))) == {"plain"}
    last = experiment.results()["history"][-1]
    assert (last["action"], last["actor"]) == ("arms", None)
    assert [arm["name"] for arm in experiment.put(listed)["arms"]] == ["plain"]


def test_when_every_arm_has_expired_none_is_served_and_rewards_still_count(local):
    experiment = local.create([{"name": "sale", "expires_at": soon(60)}])
    decision = experiment.select()
    local.advance(61)
    local.upkeep()
    assert experiment.try_select().refusal == (409, "no_arm_available")
    assert (experiment.rank(2), experiment.reward(decision)) == ([], "counted")
    experiment.patch(["new"])
    assert experiment.select()["arm"] == "new"


@pytest.mark.parametrize("catalog", [False, True])
def test_filter_and_exclude_leave_what_there_is(api, catalog):
    arms = [
        {"name": "match", "features": {"topic": "sport", "year": 2024, "free": True}},
        {"name": "opera", "features": {"topic": ["arts", "music"], "year": 2024.0}},
        {"name": "budget", "features": {"topic": "money", "year": "2023"}},
        "bare",
    ]
    experiment = api.create([] if catalog else arms, catalog=catalog)
    experiment.patch(arms)
    for fields, expected in [
        ({"filter": {"topic": ["sport", "arts"]}}, {"match", "opera"}),
        ({"filter": {"topic": "music"}}, {"opera"}),
        ({"filter": {"year": ["2024", 2023], "topic": ["money", "sport"]}}, {"match", "budget"}),
        ({"filter": {"free": [True]}, "exclude": ["match"]}, set()),
        ({"filter": {"topic": []}}, set()),
        ({"exclude": ["match", "unknown"], "eligible": ["match", "bare"]}, {"bare"}),
    ]:
        assert sorted(names(experiment.rank(10, **fields))) == sorted(expected)
        if expected:
            assert experiment.select(**fields)["arm"] in expected
        else:
            assert experiment.try_select(**fields).refusal == (409, "no_arm_available")


@pytest.mark.parametrize("catalog", [False, True])
def test_a_users_ranking_is_logged_rewarded_by_arm_and_erased(api, catalog):
    experiment = api.create([] if catalog else "ABC", catalog=catalog)
    experiment.patch("ABC")
    first = experiment.rank(3, user_id="u", context={"city": "Oslo"})
    experiment.rank(1, user_id="u", eligible=["A"])
    experiment.patch(remove=["B"])
    assert experiment.reward("u", arm="B", event_id="click") == "counted"
    assert experiment.reward("u", arm="B", event_id="click") == "duplicate"
    assert experiment.reward("u", arm="A") == "counted"
    assert experiment.try_reward("other", arm="A").refusal == (404, "unknown_decision")
    log = experiment.log()
    assert [row["reward"] for row in log] == [1 if a == "B" else None for a in names(first)] + [1]
    assert {row["user_id"] for row in log} == {"u"}
    assert len(api.ok("POST", "/users/lookup", {"user_id": "u"})["decisions"]) == 4
    api.ok("POST", "/users/erase", {"user_id": "u"})
    assert {(row["user_id"], row.get("context")) for row in experiment.log()} == {(None, None)}


@pytest.mark.parametrize("catalog", [False, True])
def test_rankings_in_a_batch_and_previews(api, catalog):
    experiment = api.create([] if catalog else "ABC", catalog=catalog)
    experiment.patch("ABC")
    call = {"experiment": experiment.name, "count": 3}
    requests = [call | {"preview": True}, {"count": 1}, call | {"exclude": [*"ABC"]}, *[call] * 150]
    preview, bad, empty, *rest = api.ok("POST", "/rank/batch", {"requests": requests})["results"]
    assert {(d["reason"], d["decision_id"]) for d in preview["results"]} == {("preview", None)}
    assert (bad["code"], empty) == ("invalid_request", {"results": []})
    assert all(sorted(names(each["results"])) == ["A", "B", "C"] for each in rest)
    assert len({d["decision_id"] for each in rest for d in each["results"]}) == 450
    assert experiment.stats()["total_pulls"] == 450


def test_a_held_out_user_is_ranked_the_control_first(local):
    experiment = local.create(control="C", holdout=1)
    ranking = experiment.rank(3, user_id="u")
    assert (names(ranking), ranking[0]["reason"]) == (["C", "A", "B"], "holdout")
    assert (experiment.stats()["total_pulls"], experiment.results()["holdout"]["pulls"]) == (0, 3)


def test_a_split_loses_the_weight_of_an_arm_that_goes_and_needs_one_for_a_new_arm(local):
    arms = ["A", "B", {"name": "C", "expires_at": soon(60)}]
    experiment = local.create(arms, policy={"name": "split", "weights": dict.fromkeys("ABC", 1)})
    assert experiment.try_patch(["D"]).refusal == (400, "invalid_request")
    experiment.patch(remove=["A"])
    local.advance(61)
    assert set(names(experiment.selects(10))) == {"B"}
