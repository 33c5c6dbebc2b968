import json

import numpy as np
import pytest
from click.testing import CliRunner

from upperhand.cli.simulate import simulate


@pytest.fixture
def rows():
    """The right arm depends on two columns together, and on neither alone."""
    random = np.random.default_rng(0)
    prices, devices = random.integers(10_000, size=600), random.choice(["phone", "desk"], 600)
    return [
        f"{price},{device},{'a' if (price > 5000) == (device == 'phone') else 'b'}"
        for price, device in zip(prices, devices, strict=True)
    ]


def run(tmp_path, text, *options):
    (tmp_path / "t.csv").write_bytes(text.encode())
    return CliRunner().invoke(simulate, ["--labelled", str(tmp_path / "t.csv"), *options])


def test_contextual_learns_what_auto_cannot(tmp_path, rows):
    plot = tmp_path / "plot.svg"
    result = run(tmp_path, "\n".join(["price,device,label", *rows]), "--json", "--plot", plot)
    contextual, auto = json.loads(result.stdout)["policies"]
    assert contextual["regret"] < 75 < 250 < auto["regret"]
    assert contextual["mean_reward"] == pytest.approx(1 - contextual["regret"] / 600)
    assert "arm a" in plot.read_text()


def test_a_spreadsheet_s_file_gives_the_clean_result(tmp_path, rows):
    lines = ["price,device,Best", *rows[:200]]
    saved = "\ufeff" + "\r\n".join(lines).replace(",", ";") + "\r\n;;\r\n"
    clean = run(tmp_path, "\n".join(lines), "--label", "best", "--json")
    assert clean.exit_code == 0
    assert run(tmp_path, saved, "--label", "best", "--json").stdout == clean.stdout


def test_rates_set_the_regret_of_a_wrong_arm(tmp_path, rows):
    options = "--rates", "2%,8%", "--steps", "4000", "--policy", "uniform", "--json"
    result = run(tmp_path, "\n".join(["price,device,label", *rows]), *options)
    assert json.loads(result.stdout)["policies"][0]["regret"] == pytest.approx(120, rel=0.1)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("x,y\n1,a\n2,b", [], "--label COLUMN"),
        ("x,label\n1,a\n2,a", [], "1 different label"),
        ("x,label\n1,a\n2,", [], "row 3"),
        ("x,label\n1,a\n2,b", ["--rates", "8%,2%"], "higher"),
        ("x,label\n1,a\n2,b", ["--steps", "5"], "drop --steps"),
        ("x,label\n1,a\n2,b", ["--rotate", "5"], "drop --rotate"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, options, cause):
    result = run(tmp_path, text, *options)
    assert result.exit_code == 2
    assert cause in result.output
