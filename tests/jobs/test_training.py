"""`contextual` through the API: from the log, through the training process, to a choice."""

import os
import random
import signal

import pytest

from tests.support.api import LocalApi
from tests.support.service import Service, children
from tests.support.waiting import eventually
from upperhand.store import layout
from upperhand.store.backup import transfer

SUITS = {"phone": "A", "desk": "B", "tablet": "C"}


def visit(experiment, count, suits=SUITS, **fields):
    """Returns the share of visitors who got the arm that suits them, which alone pays."""
    devices = random.Random(count).choices([*suits], k=count)
    decisions = experiment.selects([{"context": {"device": each}, **fields} for each in devices])
    pleased = [d for d, device in zip(decisions, devices, strict=True) if d["arm"] == suits[device]]
    experiment.rewards(pleased)
    return len(pleased) / count


def taught(api, **settings):
    experiment = api.create(policy="contextual", **settings)
    visit(experiment, 200)
    api.advance(1)
    api.train()
    return experiment


def arms_for(experiment, **fields):
    """The arm that each device mostly gets."""
    served = [experiment.selects([{"context": {"device": d}, **fields}] * 15) for d in SUITS]
    return "".join(max("ABCD", key=[each["arm"] for each in some].count) for some in served)


def test_one_wave_of_rewards_is_enough_to_personalise(api):
    experiment = taught(api)
    assert arms_for(experiment) == "ABC"
    assert experiment.stats()["total_pulls"] == 245


def test_the_model_s_choice_obeys_every_other_rule(local):
    experiment = taught(local, floor=0.15)
    phone = {"context": {"device": "phone"}}
    assert arms_for(experiment, eligible=["B", "C"])[1:] == "BC"
    assert {each["arm"] for each in experiment.selects([phone | {"eligible": ["C"]}] * 9)} == {"C"}

    experiment.selects([phone] * 1000)
    logged = experiment.log()[-1000:]
    for arm, chance in ("A", 0.9), ("B", 0.05), ("C", 0.05):
        chances = [row["probability"] for row in logged if row["arm"] == arm]
        assert chances == pytest.approx([chance] * len(chances), abs=0.001)
        assert len(chances) / 1000 == pytest.approx(chance, abs=0.05)

    first = experiment.select(user_id="u", defer=True, **phone)["arm"]
    assert experiment.select(user_id="u", context={"device": "desk"})["arm"] == first
    rankings = [[slot["arm"] for slot in experiment.rank(5, **phone)] for _ in range(21)]
    assert all(sorted(ranking) == [*"ABC"] for ranking in rankings)
    assert [ranking[0] for ranking in rankings].count("A") > 10
    experiment.act("disable", "A")
    assert "A" not in {each["arm"] for each in experiment.selects([phone] * 100)}
    experiment.act("pin", "C")
    assert arms_for(experiment) == "CCC"


def test_where_rewards_are_sampled_a_decision_without_one_says_nothing(local):
    """The wrong arms are judged five times as often, so they earn more in all."""
    experiment = local.create(policy="contextual", floor=1, reward={"default": None})
    devices = [*SUITS] * 200
    decisions = experiment.selects([{"context": {"device": each}} for each in devices])
    suited = [d for d, device in zip(decisions, devices, strict=True) if d["arm"] == SUITS[device]]
    experiment.rewards(suited[::5], 1)
    experiment.rewards([each for each in decisions if each not in suited], 0.4)
    experiment.put(policy="contextual", reward={"default": None})
    local.advance(1)
    local.train()
    assert arms_for(experiment) == "ABC"


def test_a_new_arm_is_tried_and_a_reset_forgets_the_model(local):
    experiment = taught(local)
    experiment.put("DCB", policy="contextual", control="B")
    assert arms_for(experiment, eligible=["D"]) == "DDD"
    for count in (100, 101, 102):
        local.advance(1)
        local.train()
        visit(experiment, count, SUITS | {"phone": "D"})
    assert arms_for(experiment) == "DBC"
    experiment.act("reset")
    assert visit(experiment, 300, SUITS | {"phone": "D"}) < 0.6


def test_segments_are_features_and_groups_say_who_gets_what(local):
    experiment = local.create("AB", policy="contextual", segments=["x", "y"])
    for _ in range(4):
        visit(experiment, 60, {"phone": "A", "desk": "A"}, segment="x")
        visit(experiment, 60, {"phone": "B", "desk": "B"}, segment="y")
        local.advance(1)
        local.train()
    assert local.store.models.get(local.store.experiments.load(experiment.name))
    assert visit(experiment, 200, {"phone": "B"}, segment="y") > 0.9
    groups = local.ok("GET", f"{experiment.path}/groups")["groups"]
    told = {group["description"]: group["arms"][0]["arm"] for group in groups}
    assert told == {"segment is “x”": "A", "segment is “y”": "B"}


def test_a_model_survives_a_backup_and_goes_with_its_policy(local, redis_url, tmp_path):
    experiment = taught(local)
    transfer.back_up(local.store.backend, tmp_path / "backup")
    local.store.delete(experiment.name)
    transfer.restore(local.store.backend, tmp_path / "backup")
    with LocalApi(redis_url) as experiment.api:
        assert arms_for(experiment) == "ABC"
    experiment.api = local
    experiment.put(policy="auto")
    local.upkeep()
    fields = local.store.backend.call("HKEYS", layout.key(experiment.name))
    assert not [field for field in fields if field.startswith((b"model", b"revisions", b"w"))]


def test_a_damaged_model_leaves_auto_serving(local):
    experiment = taught(local)
    local.store.backend.call("HSET", layout.key(experiment.name), "model", b"\x81\xa4arms\x01")
    assert {each["reason"] for each in experiment.selects(5)} == {"policy"}


def test_a_trainer_that_keeps_failing_gives_way_to_auto_and_recovers(local, redis_url, caplog):
    experiment = taught(local)
    local.store.backend.call("HSET", layout.key(experiment.name), "model_tuning", "damaged")
    with LocalApi(redis_url) as experiment.api:
        experiment.api.advance(10)  # past the first trainer's lease
        has_model = []
        for _ in range(3):
            compiled = experiment.api.store.experiments.load(experiment.name)
            has_model.append(bool(experiment.api.store.models.get(compiled)))
            assert experiment.select()["reason"] == "policy"
            experiment.api.train()
        assert has_model == [True, True, False]
        assert arms_for(experiment) == "ABC"
    assert caplog.text.count("Training failed") == 2


def test_another_worker_takes_over_from_one_that_is_killed(redis_url):
    with Service(redis_url, workers=2) as service:
        experiment = service.create(policy="contextual", half_life_seconds=0.7)
        eventually(lambda: visit(experiment, 60) > 0.9, seconds=60)
        (trainer,) = [worker for worker in service.workers if children(worker)]
        os.kill(trainer, signal.SIGKILL)
        turned = {"phone": "B", "desk": "C", "tablet": "A"}
        eventually(lambda: visit(experiment, 20, turned) > 0.9, 60, ignoring=OSError)
        assert "phone" not in service.output
        experiment.api.send("DELETE", experiment.path)
