"""deploy/setup.sh on a machine made of stubs, which has no conda."""

import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "deploy" / "setup.sh"

# Passes the version check only if it came from conda-forge, which it installs by copying itself.
PYTHON = """
case "$*" in
  *version_info*) case $0 in *.tools/*) exit 0;; *) exit 1;; esac;;
  "-m venv "*) mkdir -p "$3/bin" && cp "$0" "$3/bin/python" && echo "$0" >"$3/made-by";;
  *conda_forge.py*)
    [ "$CONDA_FORGE" = up ] || exit 1
    mkdir -p "$2/bin" && cp "$0" "$2/bin/python3" && cp "$0" "$2/bin/redis-server";;
  --version) echo "Redis server v=8.0.0";;
esac
"""
STUBS = {
    "python3": PYTHON,
    "redis-server": "echo Redis server v=6.0.16",
    "redis-check-rdb": "echo Redis server v=7.0.15",
    "apt-get": '[ "$1" = update ] || echo "$4" >>installed',
    "apt-cache": 'echo "  Candidate: 5:$APT_REDIS-1"',
    "id": "echo 0",
}


@pytest.fixture
def set_up(tmp_path):
    (stubs := tmp_path / "stubs").mkdir()
    for name, body in STUBS.items():
        (stubs / name).write_text(f"#!/bin/sh\n{body}\n")
        (stubs / name).chmod(0o755)
    for name in ("mkdir", "ln", "cp", "grep"):
        (stubs / name).symlink_to(shutil.which(name))
    (tmp_path / "installed").touch()

    def run(step, **machine):
        environment = {"PATH": f"{tmp_path}/.tools/bin:{stubs}", **machine}
        status = subprocess.run(["/bin/sh", SCRIPT, step], cwd=tmp_path, env=environment).returncode
        return status, (tmp_path / "installed").read_text().split()

    return run


def test_an_old_python_and_redis_are_passed_over_with_no_system_package(set_up, tmp_path):
    for step in ("venv", "redis"):
        assert set_up(step, CONDA_FORGE="up", APT_REDIS="6.0.16") == (0, [])
    assert ".tools" in (tmp_path / ".venv" / "made-by").read_text()


def test_debians_redis_is_installed_without_the_package_that_starts_one(set_up):
    assert set_up("redis", APT_REDIS="7.0.15") == (0, ["redis-tools"])


def test_a_redis_that_would_be_refused_is_not_installed(set_up):
    assert set_up("redis", APT_REDIS="6.0.16") == (1, [])
