"""Events that add up, named metrics, /track and late reports."""

import csv
import io

import pytest

from tests.support.api import KEYS, LocalApi
from upperhand.model.evidence import GAIN, PULLS, REWARDS, SQUARES, Loss, Pool

SHOP = {"reward": {"event": "purchase", "max": 500, "window_seconds": 100}}


def lost(experiment, cause):
    return experiment.api.store.evidence(experiment.name).lost[cause, 0, [REWARDS, GAIN]].tolist()


def test_distinct_events_add_up_and_a_refund_takes_away(api):
    experiment = api.create("A", **SHOP)
    decision = experiment.select(user_id="u")
    events = [(None, 10), ("a", 35), ("a", 35), (None, 10), (7, 35), ("7", 1), ("refund", -20)]
    results = [experiment.reward(decision, value, event_id=name) for name, value in events]
    assert [result == "counted" for result in results] == [1, 1, 0, 0, 1, 0, 1]
    assert (experiment.column("rewards"), experiment.column("reward_sum")) == ({"A": 1}, {"A": 60})
    assert experiment.log()[0]["reward"] == 60
    assert api.store.evidence(experiment.name).periods.counts.tolist() == [[1, 1, 60, 3600]]
    assert experiment.column("score") == {"A": 60}


@pytest.mark.parametrize("values", [(400, 400, -400), (-400, 400, 400), (400, -400, 400)])
def test_the_total_is_held_to_the_range_whatever_the_order(local, values):
    experiment = local.create("A", **SHOP)
    decision = experiment.select()
    for number, value in enumerate(values):
        experiment.reward(decision, value, event_id=number)
        assert 0 <= experiment.column("reward_sum")["A"] <= 500
    assert (experiment.column("reward_sum"), lost(experiment, Loss.CAPPED)) == ({"A": 400}, [0, 0])
    experiment.reward(decision, 300, event_id="more")
    assert (experiment.column("reward_sum"), lost(experiment, Loss.CAPPED)) == (
        {"A": 500},
        [1, 200],
    )


def test_a_conversion_stays_one_and_loses_nothing(local):
    experiment = local.create("A", reward={"event": "purchase"})
    experiment.select(user_id="u")
    assert local.track("u", "purchase", 60) == {experiment.name: "counted"}
    assert local.track("u", "purchase", 60) == {experiment.name: "duplicate"}
    assert experiment.reward("u", event_id="second") == "counted"
    assert experiment.column("reward_sum") == {"A": 1}
    assert not local.store.evidence(experiment.name).lost.any()


def test_what_is_dropped_is_recorded(local):
    experiment = local.create("A", **SHOP)
    first, second = experiment.selects(2)
    assert [experiment.reward(first, 35) for _ in range(3)][1:] == ["duplicate"] * 2
    assert experiment.try_reward(second, 700).refusal == (400, "reward_out_of_range")
    local.advance(101)
    assert experiment.try_reward(second, 40).status == 410
    causes = (Loss.REPEATED, Loss.OUT_OF_RANGE, Loss.LATE)
    assert [lost(experiment, cause) for cause in causes] == [[2, 70], [1, 700], [1, 40]]


def test_a_decision_takes_a_thousand_events(local):
    experiment = local.create("A", reward={"max": 5000})
    decision_id = experiment.select()["decision_id"]
    requests = [{"decision_id": decision_id, "reward": 1, "event_id": n} for n in range(1000)]
    local.ok("POST", "/reward/batch", {"requests": requests})
    assert experiment.try_reward({"decision_id": decision_id}, event_id="x").status == 409
    assert experiment.reward({"decision_id": decision_id}, event_id=5) == "duplicate"
    assert experiment.column("reward_sum") == {"A": 1000}


def test_a_metric_is_counted_beside_the_reward_and_steers_nothing(api):
    metrics = [{"event": "signup"}, {"event": "=visit", "max": 9}]
    experiment = api.create("AB", metrics=metrics, segments=["s"], **SHOP)
    decisions = experiment.selects([{"user_id": n, "segment": "s"} for n in range(4)])
    scores = experiment.column("score")
    assert experiment.reward(decisions[1], event="signup") == "counted"
    for visit in range(3):
        assert api.track(1, "=visit", event_id=visit) == {experiment.name: "counted"}
    assert (experiment.column("score"), experiment.column("rewards")) == (scores, {"A": 0, "B": 0})
    assert experiment.reward(decisions[1], 20, event="purchase") == "counted"
    assert [row["metrics"] for row in experiment.log()][:2] == [{}, {"signup": 1, "=visit": 3}]
    body = api.send("GET", f"{experiment.path}/decisions.csv").body.decode("utf-8-sig")
    assert [row["metric:=visit"] for row in csv.DictReader(io.StringIO(body))] == [
        "",
        "3.0",
        "",
        "",
    ]
    evidence = api.store.evidence(experiment.name)
    assert evidence.metric_totals[2][Pool.POLICY].tolist() == [[2, 0, 0, 0], [2, 1, 3, 9]]
    visits = evidence.periods.of_metric(2)
    cells = zip(visits.arm.tolist(), visits.counts[:, [PULLS, SQUARES]].tolist(), strict=True)
    assert sorted(cells) == [(1, [2, 0]), (2, [2, 9])]
    refused = experiment.try_reward(decisions[0], event="sign-up")
    assert (refused.status, "'signup'" in refused.json["detail"]) == (400, True)


def test_a_metric_cannot_be_given_a_new_meaning(local):
    experiment = local.create(metrics=[{"event": "visit", "max": 9}])
    experiment.select()
    experiment.put()
    assert experiment.try_put(metrics=[{"event": "visit", "max": 5}]).status == 409
    assert experiment.try_put(metrics=[{"event": "visit", "max": 50}]).status == 200
    assert experiment.try_put(metrics=[{"event": "a"}], reward={"event": "a"}).status == 400


def test_track_credits_every_experiment_that_names_the_event(api):
    revenue, conversion = api.create(**SHOP), api.create(reward={"event": "purchase"})
    unrelated, unseen = api.create(), api.create(**SHOP)
    for experiment in (revenue, conversion, unrelated):
        experiment.select(user_id="u")
    both = dict.fromkeys((revenue.name, conversion.name), "counted")
    assert api.track("u", "purchase", 60, event_id="order") == both
    assert api.track("u", "purchase", 60, event_id="order") == dict.fromkeys(both, "duplicate")
    assert api.track("stranger", "purchase", 60) == api.track("u", "other") == {}
    sums = [each.column("reward_sum")["A"] for each in (revenue, conversion, unrelated, unseen)]
    assert sums == [60, 1, 0, 0]
    requests = [{"user_id": "u", "event": "purchase", "event_id": "x"}, {"user_id": "u"}]
    first, second = api.ok("POST", "/track/batch", {"requests": requests})["results"]
    assert first == {"results": both | {revenue.name: "invalid_request"}}
    assert second["status"] == 400
    assert api.ok("POST", "/track/batch", requests[1:]) == {"results": [second]}


def test_the_very_next_track_on_another_worker_finds_a_new_experiment(local, redis_url):
    with LocalApi(redis_url) as other:
        for _ in range(3):
            other.track("u", "purchase", 1)
            experiment = local.create(**SHOP)
            experiment.select(user_id="u")
            assert other.track("u", "purchase", 1)[experiment.name] == "counted"


def test_a_scoped_key_tracks_only_into_its_own_experiments(local):
    own, other = local.create(**SHOP), local.create(**SHOP)
    for experiment in (own, other):
        experiment.select(user_id="u")
    key = local.ok("POST", "/keys", {"name": "k", "role": "client", "experiments": [own.name]})
    body = {"user_id": "u", "event": "purchase", "value": 5}
    assert local.ok("POST", "/track", body, key=key["key"]) == {"results": {own.name: "counted"}}
    assert not any(other.column("rewards").values())


def test_a_late_report_goes_to_the_decision_held_at_the_time(api):
    experiment = api.create("AB", reward=SHOP["reward"] | {"grace_seconds": 1000})
    old = experiment.select(user_id="u")
    api.advance(200)
    assert api.track("u", "purchase", 1) == {}
    new = experiment.select(user_id="u")
    assert new["reason"] == "returning"
    api.advance(10)
    api.upkeep()
    assert api.track("u", "purchase", 1, age_seconds=300) == {}  # before either decision
    assert api.track("u", "purchase", 1, age_seconds=50) == {}  # between their windows
    counted = {experiment.name: "counted"}
    assert api.track("u", "purchase", 30, age_seconds=150, event_id="a") == counted
    assert api.track("u", "purchase", 7, age_seconds=5, event_id="b") == counted
    assert api.track("u", "purchase", 30, event_id="a") == {experiment.name: "duplicate"}
    assert experiment.reward(old, 5, age_seconds=150) == "counted"
    assert experiment.try_reward(old, 5, event_id="c").status == 410
    assert [row["reward"] for row in experiment.log()] == [35, 7]
    assert (experiment.results()["settled_pulls"], lost(experiment, Loss.LATE)) == (0, [1, 5])
    api.advance(900)
    assert api.track("u", "purchase", 9, age_seconds=1050, event_id="d") == {}
    assert lost(experiment, Loss.LATE) == [2, 14]


def test_an_outcome_from_before_a_pin_still_counts(local):
    experiment = local.create(**SHOP)
    experiment.select(user_id="u")
    local.advance(20)
    experiment.act("pin", "B")
    experiment.select(user_id="u")
    assert local.track("u", "purchase", 5) == {experiment.name: "ignored"}
    assert local.track("u", "purchase", 5, age_seconds=10) == {experiment.name: "counted"}


def test_silence_is_never_the_best_reward_unless_the_user_says_so(local):
    costs = local.create(["reports", "silent"], reward={"min": -1, "max": 0})
    for _ in range(30):
        costs.rewards([each for each in costs.selects(10) if each["arm"] == "reports"], -0.3)
    assert costs.column("pulls")["reports"] > 200
    assert local.create().put(reward={"min": -1, "max": 0, "default": 0})["reward"]["default"] == 0


def test_a_range_far_from_zero_keeps_its_precision(local):
    experiment = local.create("A", reward={"min": 1e13, "max": 1e13 + 1})
    for _ in range(5):
        decisions = experiment.selects(1000)
        experiment.rewards(decisions[:300], 1e13 + 1)
        experiment.rewards(decisions[300:], 1e13)
    assert experiment.column("mean") == {"A": 1e13 + 0.3}
    assert experiment.results()["arms"][0]["mean"] == 1e13 + 0.3


@pytest.mark.parametrize("key", [KEYS.browser, KEYS.client])
@pytest.mark.parametrize("user", [{"user_id": "u"}, {}])
def test_the_two_forms_of_a_reward_do_not_mix(local, key, user):
    experiment = local.create(browser=True)
    experiment.select(user_id="u")
    body = {"decision_id": None, "experiment": experiment.name, **user}
    assert local.send("POST", "/reward", body, key).refusal == (400, "invalid_request")
    assert not any(experiment.column("rewards").values())
