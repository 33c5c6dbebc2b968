"""The package as users install it, outside the checkout."""

import json
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.service import KEY_VARIABLES, Service, clean_environment
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text()


def shell(script, folder, **environment):
    options = {"cwd": folder, "env": clean_environment(**environment), "text": True}
    return subprocess.check_output(["bash", "-ec", script], **options)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs the image's install step on only the files that it copies. Yields the programs."""
    source = tmp_path_factory.mktemp("image")
    build_stage = DOCKERFILE.split("\nFROM ")[0].replace("\\\n", "")
    for line in re.findall(r"^COPY (.+) \S+$", build_stage, re.M):
        for name in line.split():
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    (step,) = re.findall(r"^RUN python (.+)", build_stage, re.M)
    shell(f"{sys.executable} {step}".replace("/opt/upperhand", "venv"), source)
    shutil.rmtree(source / "service")
    return source / "venv" / "bin"


def test_the_images_start_command_passes_its_health_check(installed, redis_url):
    check, start = map(json.loads, re.findall(r"CMD (\[.+\])", DOCKERFILE))
    start = [word.replace("8000", "{port}").replace("0.0.0.0", "127.0.0.1") for word in start]
    with Service(redis_url, command=start, PATH=str(installed)) as service:
        check = [word.replace("8000", str(service.port)) for word in check]
        assert subprocess.run(check, env=service.environment).returncode == 0
        assert service.send("GET", "/", key=None).status == 200
    assert subprocess.run(check, env=service.environment, capture_output=True).returncode != 0


def test_the_image_has_no_plotting_library_and_says_so_when_asked_to_plot(installed, tmp_path):
    packages = {each.name for each in installed.parent.glob("lib/*/site-packages/*")}
    assert "flask" in packages
    assert not {"matplotlib", "PIL", "fontTools"} & packages
    command = "simulate --arms bernoulli:0.1,0.2 --steps 10 --runs 1 --plot out.png 2>&1 || true"
    assert "pip install matplotlib" in shell(f"{installed}/upperhand {command}", tmp_path)


def test_the_readmes_quick_start_runs_as_printed(installed):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    (quick_start,) = [block for block in blocks if "curl" in block]
    command = [str(installed / "upperhand"), "serve", "--port", "{port}"]
    with Service(command=command, **dict.fromkeys(KEY_VARIABLES, "")) as service:
        here = quick_start.replace("http://127.0.0.1:8000", service.url)
        assert '{"result":"counted"}' in shell(here, service.directory)
        printed = service.output.partition("another terminal:")[2].partition('\n{"time"')[0]
        assert '"reason":"policy"' in shell(printed, "/")


def test_a_contextual_experiment_learns(installed):
    """Its trainer is a child process, which has to find the installed package for itself."""
    command = [str(installed / "upperhand"), "serve", "--port", "{port}", "--workers", "1"]
    with Service(command=command, PYTHONPATH="") as service:
        offer, chance = service.create(["phone", "desk"], policy="contextual"), random.Random(0)

        def share_suited():
            devices = chance.choices(["phone", "desk"], k=200)
            shown = offer.selects([{"context": {"device": device}} for device in devices])
            suited = [
                each for each, device in zip(shown, devices, strict=True) if each["arm"] == device
            ]
            offer.rewards(suited)
            return len(suited) / len(shown)

        eventually(lambda: share_suited() > 0.9, 60)
