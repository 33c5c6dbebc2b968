"""What `upperhand serve` works out and says when it starts."""

import os

import pytest

from tests.support.api import LocalApi
from tests.support.redis_servers import RedisServer, free_port
from tests.support.service import KEY_VARIABLES, Service
from tests.support.waiting import eventually
from upperhand.model.keys import SettingsError
from upperhand.server.cores import usable_cores
from upperhand.server.run import local_url, run
from upperhand.store.redis.node import Node


def test_keys_of_its_own_and_an_evicting_redis_are_both_said():
    with (
        RedisServer("maxmemory-policy allkeys-lru") as redis,
        Service(redis.url, workers=1, **dict.fromkeys(KEY_VARIABLES, "")) as service,
    ):
        assert "Other instances on the same Redis will refuse them" in service.output
        eventually(lambda: "maxmemory-policy is allkeys-lru" in service.output)


def test_redis_6_is_refused_by_name(redis_url, monkeypatch, tmp_path):
    monkeypatch.setattr(Node, "exchange", lambda *_: [b"redis_version:6.0.16\r\n"])
    named = "Redis is version 6.0.16. Upperhand needs Redis 7.0 or later, or Valkey."
    options = {"host": "127.0.0.1", "port": free_port(), "workers": 1, "data_dir": tmp_path}
    monkeypatch.setattr("upperhand.server.run._listen", lambda *_: pytest.fail("it started"))
    with pytest.raises(SettingsError, match=named):
        run(KEY_VARIABLES | {"REDIS_URL": redis_url}, on_ready=print, **options)
    with LocalApi(redis_url) as api:  # as when Redis comes up after the service
        assert api.send("GET", "/readyz").json["detail"] == named


@pytest.mark.parametrize(
    ("host", "shown"),
    [("0.0.0.0", "127.0.0.1"), ("::", "[::1]"), ("::1", "[::1]"), ("localhost", "localhost")],
)
def test_the_printed_address_is_one_that_is_served(host, shown):
    assert local_url(host, 80) == f"http://{shown}:80"


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 6),
        ({"cpu.max": "max 100000\n"}, 6),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "1600000 100000\n"}, 6),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 6),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
    ],
)
def test_cores_follow_the_affinity_and_the_containers_quota(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(6)), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == cores
