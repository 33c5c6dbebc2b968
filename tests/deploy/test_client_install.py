"""The client alone, as an application installs it outside the checkout."""

import re
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory, program):
    """A git repository of the working tree, uncommitted changes included."""
    copy = tmp_path_factory.mktemp("repository")
    for name in ("client", "service"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "LICENSE", copy)
    git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in ("init -q", "add .", "commit -qm test --no-gpg-sign --no-verify"):
        subprocess.run([*git, *step.split()], cwd=copy, check=True)
    return copy


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_is_small_and_runs_the_readmes_example(repository, service, tmp_path, source):
    wanted = f"git+{repository.as_uri()}#subdirectory=client"
    if source == "wheel":
        subprocess.run(
            [*PIP, "wheel", "--no-deps", "-w", tmp_path, repository / "client"], check=True
        )
        (wanted,) = tmp_path.glob("*.whl")
    venv.create(tmp_path / "venv", symlinks=True)
    python = tmp_path / "venv" / "bin" / "python"
    outside = {name: text for name, text in service.environment.items() if name != "PYTHONPATH"}
    subprocess.run([*PIP, "--python", python, "install", wanted], check=True, env=outside)

    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    installed = {each.name.partition("-")[0] for each in packages.glob("*.dist-info")}
    assert installed == {"upperhand_client", "msgspec"}
    assert sum(each.stat().st_size for each in packages.rglob("*")) < 5_000_000

    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    service.ok("PUT", "/experiments/headline", {"arms": ["plain", "bold"]})
    patient = example.replace("Client()", "Client(timeout=10)")
    script = f"{patient}\nprint(sum(arm.rewards for arm in upperhand.results('headline').arms))"
    printed = subprocess.check_output([python, "-c", script], cwd=tmp_path, env=outside)
    service.send("DELETE", "/experiments/headline")
    assert printed == b"1\n"


def test_it_has_the_services_version_and_requirements():
    client, whole = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT / "client", ROOT)
    )
    assert client["version"] == whole["version"]
    assert client["requires-python"] == whole["requires-python"]
    assert set(client["dependencies"]) < set(whole["dependencies"])
