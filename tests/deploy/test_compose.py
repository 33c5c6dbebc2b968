"""The compose files, checked without a Docker engine."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.service import clean_environment
from upperhand.server.settings import Settings

ROOT = Path(__file__).parents[2]


@pytest.fixture
def compose(program, tmp_path):
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)

    def config():
        command = [program("docker-compose"), "--profile=load", "config", "--format=json"]
        return subprocess.run(command, cwd=tmp_path, env=clean_environment(), capture_output=True)

    return config


def generate_keys(folder, *topology):
    subprocess.run(["sh", "deploy/keys.sh", *topology], cwd=folder, check=True, capture_output=True)
    return (folder / ".env").read_text()


def test_no_key_has_a_default(compose):
    refused = compose()
    assert refused.returncode != 0
    assert b"make up" in refused.stderr


def test_keys_are_generated_once_beside_other_settings(compose, tmp_path):
    assert generate_keys(tmp_path) == generate_keys(tmp_path)
    assert (tmp_path / ".env").stat().st_mode & 0o077 == 0
    (tmp_path / ".env").write_text("UPPERHAND_ADMIN_KEY=mine")
    environment = generate_keys(tmp_path) and json.loads(compose().stdout)["services"]["upperhand"]
    assert environment["environment"]["UPPERHAND_ADMIN_KEY"] == "mine"


@pytest.mark.parametrize("topology", ["single", "cluster", "sentinel"])
def test_only_the_service_is_published_and_every_redis_keeps_its_data(compose, tmp_path, topology):
    for chosen in (["cluster"], [topology], []):  # the last choice lasts
        generate_keys(tmp_path, *chosen)
    result = compose()
    assert result.returncode == 0, result.stderr
    services = json.loads(result.stdout)["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["upperhand"]
    assert services["load"]["profiles"] == ["load"]
    assert "depends_on" not in services["load"]
    scheme = services["upperhand"]["environment"]["REDIS_URL"].partition(":")[0]
    assert scheme == f"redis+{topology}".removesuffix("+single")
    for name in services.keys() - {"upperhand", "load", "form"}:
        assert [volume["target"] for volume in services[name]["volumes"]] == ["/data"]
    assert len(Settings.from_environment(services["upperhand"]["environment"]).keys.texts) == 3
