"""`upperhand serve`: its private Redis, its keys, its logs and its metrics."""

import json
import os
import re
import signal
import socket
import sys

import pytest
from redis import Redis

from tests.support.api import KEYS, in_parallel
from tests.support.redis_servers import free_port
from tests.support.service import KEY_VARIABLES, UPPERHAND, Service, children
from tests.support.waiting import eventually
from upperhand.cli import keyfile
from upperhand.model.keys import SettingsError
from upperhand.server.settings import Settings

NO_KEYS = dict.fromkeys(KEY_VARIABLES, "")


def redis_pid(service):
    (pid,) = children(service.process.pid).keys() - set(service.workers)
    return pid


def answers(path):
    with socket.socket(socket.AF_UNIX) as connection:
        return connection.connect_ex(str(path)) == 0


def test_data_outlives_a_restart_a_hard_kill_and_a_crash_of_redis():
    with Service() as service:
        experiment = service.create()
        pending = experiment.selects(4)
        private = (service.data_dir / "redis.sock").resolve()
        for path in (private.parent, service.data_dir / "appendonlydir"):
            assert path.stat().st_mode & 0o077 == 0
        assert service.stop() == 0
        assert not answers(private)

        service.start()
        assert experiment.reward(pending.pop()) == "counted"
        orphan = (service.data_dir / "redis.sock").resolve()
        service.kill(spare_redis=True)
        service.start()
        assert not answers(orphan)
        assert experiment.reward(pending.pop()) == "counted"

        os.kill(redis_pid(service), signal.SIGKILL)
        eventually(lambda: experiment.try_reward(pending[0]).status == 200)
        assert experiment.stats()["total_pulls"] == 4
        assert sum(experiment.column("rewards").values()) == 3


def test_ctrl_c_stops_everything_quietly():
    with Service() as service:
        service.create().select()
        private = (service.data_dir / "redis.sock").resolve()
        os.killpg(service.process.pid, signal.SIGINT)
        assert service.process.wait(30) == 0
        assert not answers(private)
        assert not re.search("SystemExit|Traceback", service.output)


def test_a_second_start_on_a_directory_is_refused_and_harms_nothing(service):
    second = service.run("serve", "--port", free_port())
    assert (second.returncode, "Another Upperhand is using" in second.stderr) == (1, True)
    assert service.send("GET", "/readyz").status == 200


def test_without_redis_it_says_how_to_get_one(service, tmp_path):
    result = service.run("serve", "--data-dir", tmp_path, env=service.environment | {"PATH": ""})
    assert result.returncode == 1
    assert re.search("install redis-server.*--in-memory", result.stderr)


def test_keys_are_generated_once_and_never_printed():
    command = [*UPPERHAND, "serve", "--port", "{port}", "--in-memory"]
    with Service(command=command, **NO_KEYS | {"PATH": ""}) as service:
        path = service.data_dir / "keys.env"
        keys = keyfile.read(path)
        assert (path.stat().st_mode & 0o777, keys.keys()) == (0o600, KEY_VARIABLES.keys())
        service.stop(signal.SIGINT)
        service.start()
        admin = keys["UPPERHAND_ADMIN_KEY"]
        assert service.ok("GET", "/experiments", key=admin) == {"experiments": []}
        assert service.output.count("Generated keys") == 1
        assert f"curl {service.url}/select" in service.output
        assert not any(key in service.output for key in keys.values())


@pytest.mark.parametrize(
    ("changed", "named"),
    [
        ({"UPPERHAND_ADMIN_KEY": " "}, "UPPERHAND_ADMIN_KEY"),
        ({"UPPERHAND_BROWSER_KEY": KEYS.admin}, "must differ"),
        ({"REDIS_URL": ""}, "REDIS_URL"),
        ({"UPPERHAND_CORS_ORIGINS": "shop.example"}, "UPPERHAND_CORS_ORIGINS"),
    ],
)
def test_unsafe_settings_are_refused(changed, named):
    with pytest.raises(SettingsError, match=named):
        Settings.from_environment(KEY_VARIABLES | {"REDIS_URL": "memory://"} | changed)


def test_origins_are_read_as_people_type_them():
    typed = {"UPPERHAND_CORS_ORIGINS": "HTTPS://Shop.example:443/, http://localhost:3000,"}
    settings = Settings.from_environment(KEY_VARIABLES | {"REDIS_URL": "memory://"} | typed)
    assert settings.origins == {"https://shop.example", "http://localhost:3000"}


def metric(service, name):
    text = service.send("GET", "/metrics", key=KEYS.client).body.decode()
    return float(dict(line.rsplit(" ", 1) for line in text.splitlines()).get(name, 0))


@pytest.mark.parametrize("plain", [False, True], ids=["serve", "gunicorn"])
def test_metrics_sum_over_workers_and_logs_hold_no_key(redis_url, plain):
    gunicorn = "gunicorn -w 2 -b 127.0.0.1:{port} --no-control-socket upperhand:create_app()"
    command = [sys.executable, "-m", *gunicorn.split()] if plain else None
    with Service(redis_url, command=command) as service:
        experiment = service.create([KEYS.client, 'B"\\'])
        decisions = in_parallel(lambda _: experiment.select(), 60)
        experiment.rewards([*decisions[:5], decisions[0], {"decision_id": "nope"}])
        experiment.act("pin", KEYS.client)
        service.send("GET", f"/a-path-of-the-callers?key={KEYS.browser}")
        with socket.create_connection(("127.0.0.1", service.port)) as malformed:
            malformed.sendall(f"GET /?key={KEYS.browser} x y\r\n\r\n".encode())
            malformed.recv(100)

        assert metric(service, 'upperhand_decisions_total{reason="policy"}') == 60
        assert metric(service, 'upperhand_rewards_total{result="counted"}') == 5
        assert metric(service, 'upperhand_refusals_total{code="unknown_decision"}') == 1
        assert metric(service, 'upperhand_request_seconds_count{route="/select"}') == 60
        assert b"callers" not in service.send("GET", "/metrics").body
        entries = [json.loads(line) for line in service.output.splitlines() if line[:1] == "{"]
        assert [each["action"] for each in entries if "action" in each] == ["create", "pin"]
        assert not any(key in service.output for key in KEYS.texts)
        service.send("DELETE", experiment.path)


def test_an_idle_experiments_expired_data_is_freed(service):
    experiment = service.create(reward={"window_seconds": 0.2}, retention_seconds=0)
    experiment.selects(1000)
    with Redis(unix_socket_path=str((service.data_dir / "redis.sock").resolve())) as redis:
        key = f"upperhand:{{{experiment.name}}}"
        eventually(lambda: not any(field.startswith(b"d") for field in redis.hkeys(key)))
        eventually(lambda: redis.hexists(key, "archive"))
    assert experiment.stats()["total_pulls"] == 1000
