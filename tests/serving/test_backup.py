import gzip
import itertools
import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import pytest

from tests.support.api import Experiment, LocalApi
from tests.support.crowd import Crowd
from tests.support.redis_servers import RedisServer
from tests.support.service import Service
from upperhand.model.errors import Refusal
from upperhand.store.backup import file as backup_file
from upperhand.store.backup import transfer as backup

DATA = Path(__file__).parent.parent / "data"
USERS = [{"user_id": f"user {n}", "segment": "s"} for n in range(900)]


def populated(api):
    experiment = api.create(["赤", {"name": "B", "payload": []}, "C"], segments=["s"], holdout=0.1)
    decisions = experiment.selects(USERS)
    experiment.rewards(decisions[::3], 0.7)
    experiment.act("disable", "C")
    return experiment, decisions


def state(experiment):
    return experiment.stats(), experiment.log(), experiment.api.ok("GET", experiment.path)


def test_data_moves_from_the_private_redis_to_a_cluster_and_back(cluster_url, tmp_path):
    first, second = tmp_path / "first.backup", tmp_path / "second.backup"
    with Service(workers=1) as source, LocalApi(cluster_url) as between:
        experiment, decisions = populated(source)
        before = state(experiment)
        assert source.run("backup", first).stdout == f"Wrote 1 experiment to {first}\n"
        assert first.stat().st_mode & 0o077 == 0
        source.stop()
        assert source.run("restore", first, "--redis-url", cluster_url).returncode == 0
        assert state(Experiment(between, experiment.name)) == before
        assert source.run("backup", second, "--redis-url", cluster_url).returncode == 0
        between.store.delete(experiment.name)

        source.data_dir.rename(tmp_path / "old")
        assert source.run("restore", second, "--data-dir", source.data_dir).returncode == 0
        source.start()
        assert state(experiment) == before
        kept = [each["decision_id"] for each in decisions if each["arm"] != "C"]
        assert set(kept) < {each["decision_id"] for each in experiment.selects(USERS)}
        assert [each["result"] for each in experiment.rewards(decisions[:2])] == [
            "duplicate",
            "counted",
        ]


def test_a_backup_under_traffic_is_of_one_instant(tmp_path):
    with RedisServer() as redis, Service(redis.url) as service, LocalApi(redis.url) as reader:
        with Crowd(service.create(), batch=200) as crowd:
            crowd.go_on(30_000)
            backup.back_up(reader.store.backend, tmp_path / "file")
        assert not any(
            field[:1] == b"~" for field in redis.client.hkeys(*redis.client.keys("*test*"))
        )
        assert set(crowd.audit().values()) == {0}
    with RedisServer() as redis, LocalApi(redis.url) as target:
        backup.restore(target.store.backend, tmp_path / "file")
        crowd.experiment = Experiment(target, crowd.experiment.name)
        assert crowd.audit()["lost decisions"] > 0  # and the audit found that the log adds up
        periods = target.store.evidence(crowd.experiment.name).periods
        assert periods.counts[:, 0].sum() == crowd.experiment.stats()["total_pulls"]


def test_aliases_are_restored_and_an_erased_person_is_not_in_the_file(api, tmp_path):
    experiment, path = api.create(), tmp_path / "file"
    held = experiment.select(user_id="guest-1")
    experiment.select(user_id="guest-to-erase")
    api.alias("ann", "guest-1")
    api.alias("user-to-erase", "guest-to-erase")
    api.ok("POST", "/users/erase", {"user_id": "user-to-erase"})
    backup.back_up(api.store.backend, path)
    lines = list(backup_file.read(path))
    assert ("guest-1" in str(lines), "to-erase" in str(lines)) == (True, False)
    with RedisServer() as redis, LocalApi(redis.url) as target:
        earlier = target.create()
        guests = earlier.select(user_id="guest-1")
        backup.restore(target.store.backend, path)
        for each, decision in ((Experiment(target, experiment.name), held), (earlier, guests)):
            assert each.select(user_id="ann")["decision_id"] == decision["decision_id"]
        assert target.alias("bob", "guest-1").status == 409


def test_upkeep_clears_what_an_abandoned_backup_leaves(local):
    experiment, decisions = populated(local)
    key, redis = f"upperhand:{{{experiment.name}}}", local.store.backend.client
    fields = set(redis.hkeys(key))
    assert local.store.backend.run("snapshot", [key], "begin", 1) == b"begun"
    experiment.rewards(decisions)
    assert set(redis.hkeys(key)) > fields
    local.advance(60)
    local.upkeep()
    assert set(redis.hkeys(key)) == fields


KILLED_BACKUP = """
import os, pathlib, sys
from upperhand.store.backup import transfer
from upperhand.store.redis.backend import Backend
transfer.Run = type("Fatal", (), {"__init__": lambda *_: os._exit(9)})
transfer.back_up(Backend(sys.argv[1]), pathlib.Path(sys.argv[2]))
"""


def test_the_backup_after_a_killed_one_tidies_up_and_hardly_waits(local, redis_url, tmp_path):
    experiment, waits = local.create(), []
    subprocess.run([sys.executable, "-c", KILLED_BACKUP, redis_url, tmp_path / "monday"])
    assert len(list(tmp_path.iterdir())) == 1

    def on_wait(name):
        waits.append(name)
        local.advance(3.1)

    with patch.object(backup, "_WAIT", 10):  # less than the lease
        backup.back_up(local.store.backend, tmp_path / "tuesday", on_wait)
    assert (waits, list(tmp_path.iterdir())) == ([experiment.name], [tmp_path / "tuesday"])


class Killed(BaseException):
    pass


def killed_after(backend, scripts):
    """Nothing reaches Redis after that many scripts, not even a clean-up."""
    run_all, left = backend.run_all, iter(range(scripts))

    def counted(*arguments):
        if next(left, None) is None:
            raise Killed
        return run_all(*arguments)

    return patch.object(backend, "run_all", counted)


def test_a_restore_that_is_killed_at_any_step_is_finished_by_running_it_again(local, tmp_path):
    path, backend, experiments = tmp_path / "file", local.store.backend, []
    for _ in range(3):
        experiments.append(local.create())
        experiments[-1].selects(5)
    backup.back_up(backend, path)
    for scripts in itertools.count():
        backend.client.flushall()
        with suppress(Killed), killed_after(backend, scripts):
            backup.restore(backend, path)
            break
        live = [each for each in experiments if each.try_select().status == 200]
        assert len(backup.restore(backend, path)) == len(local.store.index.experiments()) == 3
        assert [each.stats()["total_pulls"] - (each in live) for each in experiments] == [5] * 3
        assert backend.client.keys("*restor*") == []
    assert scripts > 9
    with pytest.raises(Refusal, match="Already here"):  # a finished one is not passed off as new
        backup.restore(backend, path)


def test_a_resumed_restore_does_not_take_a_newcomer_for_its_own(local, tmp_path):
    path, backend = tmp_path / "file", local.store.backend
    first, second = sorted(local.create().name for _ in range(2))
    backup.back_up(backend, path)
    backend.client.flushall()
    with suppress(Killed), killed_after(backend, 4):
        backup.restore(backend, path)
    Experiment(local, second).put("XY")
    with pytest.raises(Refusal, match=f"Already here: {second}\\."):
        backup.restore(backend, path)
    local.store.delete(second)
    assert backup.restore(backend, path) == [first, second]


def _newer(data):
    return gzip.compress(gzip.decompress(data).replace(b'"format":2', b'"format":3', 1))


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda data: data[:-5], "damaged"),
        (lambda data: data[:-900] + bytes([data[-900] ^ 1]) + data[-899:], "damaged"),
        (lambda data: gzip.compress(gzip.decompress(data).rsplit(b"\n", 2)[0]), "damaged"),
        (lambda data: b"", "not an Upperhand backup"),
        (lambda data: b"name,arms\n", "not an Upperhand backup"),
        (_newer, "format 3.*Upgrade"),
    ],
)
def test_a_damaged_or_newer_file_changes_nothing(local, tmp_path, damage, named):
    path, backend = tmp_path / "file", local.store.backend
    names = [populated(local)[0].name for _ in range(2)]
    backup.back_up(backend, path)
    for name in names:
        local.store.delete(name)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(Refusal, match=named):
        backup.restore(backend, path)
    assert backend.client.keys() == []


def test_one_existing_experiment_stops_the_whole_restore(local, tmp_path):
    deleted, kept = local.create(), local.create()
    backup.back_up(local.store.backend, tmp_path / "file")
    local.store.delete(deleted.name)
    kept.select()
    with pytest.raises(Refusal, match=f"Already here: {kept.name}"):
        backup.restore(local.store.backend, tmp_path / "file")
    assert (local.store.experiments.names(), kept.stats()["total_pulls"]) == ([kept.name], 1)


def test_a_restore_into_too_small_a_redis_leaves_nothing(local, tmp_path):
    for _ in range(8):
        populated(local)
    backup.back_up(local.store.backend, tmp_path / "file")
    with RedisServer() as small, LocalApi(small.url) as target:
        small.client.config_set("maxmemory", small.client.info("memory")["used_memory"] + 400_000)
        with pytest.raises(Refusal, match="full"):
            backup.restore(target.store.backend, tmp_path / "file")
        assert small.client.keys() == []


def test_format_1_still_opens_whole(api):
    """The sample holds every kind of record. Later releases must pass this unchanged."""
    expected = json.loads((DATA / "format-1.json").read_text())
    api.advance(expected["time"] - time.time())
    backup.restore(api.store.backend, DATA / "format-1.backup")
    experiment = Experiment(api, "sample")
    assert experiment.stats() == expected["stats"]
    assert experiment.log()[-len(expected["log"]) :] == expected["log"]
    results = experiment.results()
    assert [[arm["name"], arm["pulls"]] for arm in results["arms"]] == expected["pulls"]
    assert results["winner"] == expected["winner"]
    for call, answer in expected["selects"]:
        assert experiment.select(**call) == answer
    assert experiment.reward(expected["pending"]) == "counted"
