"""The application under a gunicorn that the user runs."""

import signal
import subprocess
import sys

import pytest

from tests.support.api import LocalApi
from tests.support.redis_servers import RedisServer
from tests.support.service import Service, clean_environment
from tests.support.waiting import eventually


@pytest.mark.parametrize("worker", ["sync", "upperhand.web.worker.Worker"])
def test_a_preloaded_worker_follows_changes_before_its_first_call(worker):
    options = f"--preload -k {worker} -b 127.0.0.1:{{port}} --no-control-socket"
    command = [sys.executable, "-m", "gunicorn", *options.split(), "upperhand:create_app()"]
    with RedisServer() as redis, Service(redis.url, command=command) as service:
        service.process.send_signal(signal.SIGSTOP)  # now only the worker can read Redis
        try:
            with (
                LocalApi(f"{redis.url}?client_name=other") as other,
                redis.client.monitor() as seen,
            ):
                experiment = other.create(control="B")
                ours = {each["addr"] for each in redis.client.client_list() if each["name"]}
                eventually(lambda: _by_another(seen.next_command(), experiment.name, ours))
            redis.client.ping()  # by now it has answered
            redis.kill()
            answer = service.send("POST", "/select", {"experiment": experiment.name})
        finally:
            service.process.send_signal(signal.SIGCONT)
        assert (answer.json.get("arm"), answer.json.get("reason")) == ("B", "fallback")
        assert b"upperhand_fallbacks_total 1.0" in service.send("GET", "/metrics").body


def _by_another(command, name, ours):
    address = f"{command['client_address']}:{command['client_port']}"
    return command["client_type"] == "tcp" and address not in ours and name in command["command"]


def test_importing_the_web_layer_changes_nothing(tmp_path):
    check = "import os, upperhand.web.app; assert 'PROMETHEUS_MULTIPROC_DIR' not in os.environ"
    environment = clean_environment(TMPDIR=str(tmp_path))
    subprocess.run([sys.executable, "-c", check], env=environment, check=True)
    assert list(tmp_path.iterdir()) == []
