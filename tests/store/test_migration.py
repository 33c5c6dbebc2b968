"""Format 1 migrates by itself. The release that wrote the sample also gave the expected values."""

import hashlib
import json
import time
from itertools import chain, count
from pathlib import Path

import pytest

from tests.support.api import Experiment, LocalApi, in_parallel
from upperhand.store import layout
from upperhand.store.backup import file as backup_file
from upperhand.store.migration import format1
from upperhand.store.redis.backend import Unavailable

DATA = Path(__file__).parent.parent / "data"
EXPECTED = json.loads((DATA / "format-1-changed.json").read_text())
KEY = layout.key("changed")


def store_format_1(api):
    """Arms were left out, users came back, and lists, rankings and periods are open and folded."""
    api.advance(EXPECTED["time"] - time.time())
    runs = backup_file.read(DATA / "format-1-changed.backup")
    api.store.backend.client.hset(KEY, mapping=dict(chain.from_iterable(x.fields for x in runs)))
    api.store.experiments.announce("changed")
    return Experiment(api, "changed")


def assert_whole(experiment):
    api, expected = experiment.api, EXPECTED
    assert api.ok("GET", experiment.path) == expected["definition"]
    for arm, was in zip(experiment.stats()["arms"], expected["stats"]["arms"], strict=True):
        is_listed = {"name": arm["name"], "payload": None} in expected["definition"]["arms"]
        for field, value in arm.items():
            if field != "score" or is_listed:
                assert value == was[field] or value == pytest.approx(was[field], rel=1e-12)
    log = experiment.log()
    assert hashlib.sha256(json.dumps(log).encode()).hexdigest() == expected["log_sha256"]
    results = experiment.results()
    assert results["winner"] == expected["winner"] == "good"
    for arm, was in zip(results["arms"], expected["arms"], strict=False):
        assert arm["returning"] == pytest.approx(was["returning"])
        assert all(arm[field] == was[field] for field in was.keys() - {"returning"})
    for user, arm in expected["sticky"].items():
        assert experiment.select(user_id=user, preview=True)["arm"] == arm
    assert experiment.select(eligible=["gone"], request_id="r") == expected["repeat"]
    assert experiment.reward("diverted", 2) == "ignored"

    cells = len(api.store.evidence("changed").periods.arm)
    pending = [{"decision_id": each} for each in expected["pending"]]
    assert experiment.rewards(pending, 2) == [{"result": "counted"}] * 2
    assert len(api.store.evidence("changed").periods.arm) == cells, "a reward missed its cell"
    user, decisions = expected["frequent"]
    assert api.ok("POST", "/users/erase", {"user_id": user})["decisions"] == decisions > 1


def test_the_first_call_migrates_a_small_experiment(api):
    assert_whole(store_format_1(api))


def test_a_migration_survives_a_kill_after_any_step(local, monkeypatch):
    experiment, take = store_format_1(local), format1._take

    def take_one_and_die(*step):
        take(*step)
        raise Unavailable

    with monkeypatch.context() as patch:
        patch.setattr(format1, "_take", take_one_and_die)
        for steps in count():
            try:
                format1.migrate(local.store.backend, "changed")
                break
            except Unavailable:
                assert steps < 1000
    assert steps > 10
    assert_whole(experiment)


def test_workers_that_migrate_at_once_count_nothing_twice(local):
    experiment = store_format_1(local)
    in_parallel(lambda _: format1.migrate(local.store.backend, "changed"), 4)
    assert_whole(experiment)


def test_selects_fall_back_until_upkeep_has_finished_a_long_migration(
    local, redis_url, monkeypatch
):
    experiment = store_format_1(local)
    monkeypatch.setattr("upperhand.store.copies._FIRST_TRY", 0)
    assert [experiment.select()[field] for field in ("arm", "reason")] == ["plain", "fallback"]
    assert experiment.try_reward({"decision_id": EXPECTED["pending"][0]}, 2).status == 503
    with LocalApi(redis_url) as other:
        other.store.backend.skew = local.store.backend.skew
        other.upkeep()
    assert experiment.select(preview=True)["reason"] == "preview"
    assert_whole(experiment)


def test_nothing_of_format_1_is_left_once_the_data_has_expired(local):
    store_format_1(local).stats()
    local.advance(100 * 86400)
    local.upkeep()
    fields = local.store.backend.client.hkeys(KEY)
    assert {field[:1] for field in fields}.isdisjoint([b"d", b"l", b"u", b"r", b"g", b"b"])
    assert [field for field in fields if field[:1] == b"c" and field[1:5] != bytes(4)] == []
    assert [field for field in fields if field[:1] == b"c" and len(field) != 9] == []
