import json
import uuid
from pathlib import Path

import pytest

from tests.support.api import KEYS
from tests.support.redis_servers import free_port
from upperhand.cli import keyfile

PAYLOAD = '{"z": 1.10, "a": [1e999, 123456789012345678901234567890, -0], "é": "\\u00e9"}'
JSON = f'{{\n  "arms": ["A", {{"name": "赤", "payload": {PAYLOAD}}}]\n}}\n'
TOML = '# ours\npolicy = "auto"\n[[arms]]\nname = "赤"\npayload = { until = 2030-01-02, n = 1 }\n'


@pytest.fixture
def name():
    return f"cli-{uuid.uuid4().hex[:8]}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_apply_takes_files_as_editors_save_them(service, upperhand, name, encoding, newline):
    Path(f"{name}.JSON").write_text(JSON, encoding, newline=newline)
    Path("other.toml").write_text(f'name = "{name}.2"\n{TOML}', encoding, newline=newline)
    done = upperhand("apply", f"{name}.JSON", "other.toml")
    assert done.output == f"{name}: created\n{name}.2: created\n"
    assert PAYLOAD.encode() in service.send("GET", f"/experiments/{name}").body
    assert service.ok("GET", f"/experiments/{name}.2")["arms"] == [
        {"name": "赤", "payload": {"until": "2030-01-02", "n": 1}}
    ]


def test_a_shown_definition_applies_unchanged(upperhand, name):
    apply = ("apply", "-", "--name", name)
    assert upperhand(*apply, input=JSON).output == f"{name}: created\n"
    shown = upperhand("show", name, "--definition").output
    assert upperhand(*apply, input=shown).output == f"{name}: unchanged\n"
    assert upperhand(*apply, input=TOML).output == f"{name}: updated\n"


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("x.json", b'{\n"arms": ["A",]}', "line 2"),
        ("x.json", b'// ours\n{"arms": ["A"]}', "at '// ours"),
        ("x.json", b'{"arms": ["A"], "floor": NaN}', "NaN is not a JSON number"),
        ("x.json", b'["A", "B"]', "Expected an object"),
        ("x.json", b'{"arms": ["A"], "arms": ["B"]}', "'arms' is given twice"),
        ("x.json", b'{"arms": ["A"], "polcy": "auto"}', "Did you mean `policy`?"),
        ("x.json", b'{"arms": ["caf\xe9"]}', "Save it as UTF-8"),
        ("x.json", b'{"name": 5, "arms": ["A"]}', "`name` must be text"),
        pytest.param("x.json", b"[" * 100_000, "recursion", id="deep"),
        pytest.param("x.json", b'{"arms": "%b"}' % (b"a" * 9_000_000), "too large", id="large"),
        ("x.toml", b"arms = [A]", "line 1"),
        ("x.toml", b'arms = [{name = "A", payload = nan}]', "Out of range float"),
        ("x.toml", b" \n", "empty"),
        ("my test.toml", b'arms = ["A"]', "must be 1 to 64 letters"),
        ("absent.toml", None, "No such file"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(service, upperhand, file, content, cause):
    if content:
        Path(file).write_bytes(content)
    done = upperhand("apply", file)
    assert (done.exit_code, done.stdout) == (1, "")
    assert done.stderr.startswith(f"Error: {file}: ")
    assert cause in done.stderr
    assert service.send("GET", "/experiments/x").status == 404


def test_changes_take_effect(service, upperhand):
    experiment = service.create()
    name = experiment.name
    for command, said, served in [
        (["pin", name, "C"], "pinned to “C”, 3 of 3", "C"),
        (["resume", name], "running, 3 of 3", "A"),
        (["disable", name, "A"], "running, 2 of 3", "B"),
        (["enable", name, "A"], "running, 3 of 3", "A"),
        (["pause", name], "paused, 3 of 3", "A"),
    ]:
        assert upperhand(*command).output == f"{name}: {said} arms enabled\n"
        assert experiment.select(preview=True)["arm"] == served
    assert json.loads(upperhand("resume", name, "--json").output) == experiment.stats()
    assert "must be one of 'A', 'B', 'C'" in upperhand("pin", name, "D").stderr


def test_list_and_show(service, upperhand):
    experiment = service.create(["A", "赤い"])
    experiment.rewards(experiment.selects(4)[:1])
    rows = [line.split() for line in upperhand("list").output.splitlines()]
    assert [experiment.name, "running", "ucb1", "2", "4"] in [row[:5] for row in rows]
    listed = json.loads(upperhand("list", "--json").output)["experiments"]
    assert experiment.name in [each["name"] for each in listed]
    shown = upperhand("show", experiment.name).output
    assert "\nA     enabled, control      2  50.0%        1   0.5" in shown
    assert "\n赤い  enabled               2  50.0%        0     0" in shown
    assert experiment.results()["verdict"]["summary"] in shown
    assert json.loads(upperhand("show", experiment.name, "--json").output)["total_pulls"] == 4


def test_show_compares_arms_and_metrics_with_the_control(service, upperhand):
    experiment = service.create("AB", policy="uniform", metrics=[{"event": "signup"}])
    experiment.rewards([each for each in experiment.selects(400) if each["arm"] == "B"])
    shown = upperhand("show", experiment.name).output
    a, b = (line for line in shown.splitlines() if "enabled" in line and "%" in line)
    assert (a.split()[-1], b.split()[-1]) == ("1%", "99%")
    assert " +1 (" in b
    assert "\nsignup  B " in shown
    assert f"beyond the control, in all: +{experiment.column('pulls')['B']} (" in shown


@pytest.mark.parametrize(("options", "form"), [([], "csv"), (["--jsonl"], "jsonl")])
def test_export_prints_the_services_own_file(service, upperhand, options, form):
    experiment = service.create(["=A", "赤い"])
    experiment.rewards(experiment.selects(5)[:2])
    served = service.send("GET", f"{experiment.path}/decisions.{form}").body
    assert upperhand("export", experiment.name, *options).stdout_bytes == served
    assert "There is no experiment" in upperhand("export", "absent", *options).stderr


def test_users_text_cannot_steer_the_terminal(service, upperhand):
    arm = "safe\u202egnorw"
    name = service.create([arm, "B"]).name
    Path("x.json").write_text(json.dumps({"arms": ["A"], "\x9b2J\x1b]0;title\x07": 1}))
    for command in (["pin", name, arm], ["show", name], ["pin", name, "C"], ["apply", "x.json"]):
        assert upperhand(*command).output.replace("\n", "").isprintable()
    as_json = upperhand("show", name, "--json").output
    assert "\u202e" not in as_json
    assert json.loads(as_json)["control"] == arm


@pytest.mark.parametrize(("command", "afterwards"), [("reset", 0), ("delete", None)])
def test_erasing_asks_first(service, upperhand, command, afterwards):
    for consent in ({"arguments": [], "input": "y\n"}, {"arguments": ["--yes"], "input": ""}):
        experiment = service.create()
        experiment.selects(3)
        for answer in ("", "\n", "n\n"):
            declined = upperhand(command, experiment.name, input=answer)
            assert (declined.exit_code, experiment.stats()["total_pulls"]) == (1, 3)
            assert "erasing 3 pulls" in declined.stderr
        done = upperhand(command, experiment.name, *consent["arguments"], input=consent["input"])
        stats = service.send("GET", f"{experiment.path}/stats").json
        assert (done.exit_code, stats.get("total_pulls")) == (0, afterwards)


def test_the_key_comes_from_the_environment_or_else_the_data_directory(upperhand):
    assert "No admin key" in upperhand("list", UPPERHAND_ADMIN_KEY="").stderr
    keyfile.create(keyfile.DATA_DIR / keyfile.FILE, {"UPPERHAND_ADMIN_KEY": KEYS.admin})
    assert upperhand("list", UPPERHAND_ADMIN_KEY="").exit_code == 0
    wrong = upperhand("list", UPPERHAND_ADMIN_KEY=KEYS.client).stderr
    assert "The key in $UPPERHAND_ADMIN_KEY may not do this" in wrong
    assert "is not a key of" in upperhand("list", UPPERHAND_ADMIN_KEY="mistyped").stderr


def test_an_absent_service_is_one_line(upperhand):
    url = f"http://127.0.0.1:{free_port()}"
    done = upperhand("list", "--url", url)
    assert (done.exit_code, done.stderr.count("\n")) == (1, 1)
    assert f"No answer from {url}" in done.stderr
    assert "must start with http" in upperhand("list", "--url", "nowhere").stderr
