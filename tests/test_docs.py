"""Runs every `python`, `sh` and `html` sample of each page, in order, against a live service.

A page starts with no experiments. Its Python samples share their variables, as do its shell ones.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
import tomllib
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.clients.gate import Gate
from tests.support.api import KEYS
from tests.support.service import KEY_VARIABLES, Service
from upperhand.cli import keyfile

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *ROOT.glob("examples/*/*.md")]
FENCE = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
WOULD_NOT_RUN = {"bash", "shell", "console", "zsh", "py", "pycon", "js", "javascript", ""}

# Takes a sample a line, and answers with what went wrong. An error that the client logs counts.
INTERPRETER = """
import json, logging, os, signal, sys, traceback
answers, names, faults = os.fdopen(os.dup(1), "w"), {"__name__": "__main__"}, []
os.dup2(2, 1)
handler = logging.Handler(logging.ERROR)
handler.emit = lambda record: faults.append(record.getMessage())
logging.getLogger("upperhand.client").addHandler(handler)
for line in sys.stdin:
    signal.alarm(120)
    try:
        exec(json.loads(line), names)
    except BaseException:
        faults.append(traceback.format_exc())
    signal.alarm(0)
    print(json.dumps(faults), file=answers, flush=True)
    faults.clear()
"""


class Sample(NamedTuple):
    place: str
    language: str
    code: str
    shown: str  # the `text` block after it, if any


def samples(page):
    text = page.read_text()
    fences = list(FENCE.finditer(text))
    for fence, following in zip(fences, [*fences[1:], None], strict=False):
        line = text.count("\n", 0, fence.start()) + 1
        shown = following[3] if following and following[2] == "text" else ""
        yield Sample(f"{page.name}:{line}", fence[2], textwrap.dedent(fence[3]), shown)


class Reader:
    """Follows one page."""

    def __init__(self, service, site, request):
        self.service, self.site, self.request = service, site, request
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.place = {"cwd": service.directory, "env": service.environment | {"PATH": path}}
        self.interpreter, self.closing = None, ExitStack()

    def follow(self, sample):
        assert sample.language not in WOULD_NOT_RUN, f"{sample.place}: mark it python, sh or text"
        code = re.sub(r"(http://)?(127\.0\.0\.1|localhost):8000", self.service.url, sample.code)
        if run := getattr(self, f"run_{sample.language}", None):
            faults = run(code, sample.shown)
            assert not faults, "\n".join([sample.place, code, *faults])

    def run_python(self, code, shown):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.interpreter = self.interpreter or self.closing.enter_context(
            subprocess.Popen([sys.executable, "-c", INTERPRETER], **pipes, **self.place)
        )
        print(json.dumps(code), file=self.interpreter.stdin, flush=True)
        return [x for x in json.loads(self.interpreter.stdout.readline()) if x not in shown]

    def run_sh(self, code, shown):
        """`make` lines install the project, and have a test of their own."""
        state = self.service.directory / ".variables"
        start = f"touch {state}; . {state}; trap 'export -p > {state}' EXIT; set -aeo pipefail"
        done = subprocess.run(
            ["bash", "-c", f"make() {{ :; }}; {start}\n{code}"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
            **self.place,
        )
        # curl succeeds whatever the status, so a refusal passes only if the page shows it.
        refusals = re.findall(r'"status": ?[45]\d\d,\s*"code": ?"(\w+)"', done.stdout)
        refusals += re.findall(r'"errorCode": ?"(\w+)"', done.stdout)
        if done.returncode or any(refusal not in shown for refusal in refusals):
            return [f"exit status {done.returncode}", done.stdout, done.stderr]
        return []

    def run_html(self, code, _):
        """Loads the page on a listed origin, and presses its buttons."""
        self.site.pages["/"], faults = re.sub(r"\$?\w*BROWSER_KEY", KEYS.browser, code), []
        with self.request.getfixturevalue("browser").new_context() as context:
            page = context.new_page()
            page.on("pageerror", lambda error: faults.append(str(error)))
            page.on("console", lambda said: said.type == "error" and faults.append(said.text))
            page.goto(self.site.url, wait_until="networkidle")
            for button in page.locator("button").all():
                with page.expect_response(f"{self.service.url}/**") as answer:
                    button.click()
                assert answer.value.ok
        return faults

    def run_json(self, code, _):
        json.loads(code)

    def run_toml(self, code, _):
        tomllib.loads(code)


@pytest.fixture(scope="module")
def live():
    with Gate() as site, Service(workers=1, UPPERHAND_CORS_ORIGINS=site.url) as service:
        keyfile.create(service.data_dir / keyfile.FILE, KEY_VARIABLES)
        activate = service.directory / ".venv/bin/activate"  # empty, since the reader sets PATH
        activate.parent.mkdir(parents=True)
        activate.touch()
        yield service, site, set(service.directory.iterdir())


@pytest.fixture
def reader(live, request):
    service, site, own_files = live
    for folder in ("examples", "benchmarks", "tests"):
        shutil.copytree(ROOT / folder, service.directory / folder)
    reader = Reader(service, site, request)
    with reader.closing:
        yield reader
    for path in set(service.directory.iterdir()) - own_files:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for experiment in service.ok("GET", "/experiments")["experiments"]:
        service.send("DELETE", f"/experiments/{experiment['name']}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_sample_runs(page, reader):
    for sample in samples(page):
        reader.follow(sample)


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("sh", "upperhand show absent | cat\ntrue"),
        ("sh", "curl -s http://127.0.0.1:8000/select -d '{}'"),
        ("python", "from upperhand.client import Client\nClient().select('absent', default='A')"),
        ("html", "<script>absent()</script>"),
        ("bash", "true"),
    ],
)
def test_a_broken_sample_is_caught(reader, tmp_path, language, code):
    (page := tmp_path / "page.md").write_text(f"Try:\n\n```{language}\n{code}\n```\n")
    (sample,) = samples(page)
    with pytest.raises(AssertionError, match=r"page\.md:3"):
        reader.follow(sample)
