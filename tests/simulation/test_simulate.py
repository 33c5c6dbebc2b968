"""`upperhand simulate` and the Python API behind it."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from upperhand.cli.simulate import simulate as command
from upperhand.simulation import World, simulate

CLEAN = "test,arm,impressions,clicks\nx,A,2629,68\nx,B,1200,13\ny,A,900,9\ny,B,800,30\n"


def run(*arguments):
    return CliRunner().invoke(command, [str(each) for each in arguments], catch_exceptions=False)


def figures(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["policies"]


def saved(tmp_path, text):
    (path := tmp_path / "tests.csv").write_bytes(text.encode())
    return path


def test_figures_are_exact_where_nothing_is_random():
    greedy = "epsilon_greedy:epsilon=0"
    ucb1, stuck = figures(
        *f"--arms bernoulli:0,1 --steps 4 --runs 3 --policy ucb1 --policy {greedy}".split()
    )
    assert ucb1 == {
        "policy": "ucb1",
        "regret": 1,
        "regret_error": 0,
        "regret_p99": 1,
        "mean_reward": 0.75,
        "best_arm_share": 0.75,
        "gain_over_even": 1,
        "wrong_runs": 0,
        "runs": 3,
    }
    assert (stuck["policy"], stuck["regret"], stuck["wrong_runs"]) == (greedy, 4, 3)


@pytest.mark.parametrize(("delay", "arms"), [(2, "12111"), (3, "12121")])
def test_a_delayed_reward_misses_that_many_selects(delay, arms):
    (outcome,) = simulate(World("bernoulli:1,0", 6, delay), ["ucb1:exploration=0"], runs=1)
    assert "".join(str(arm + 1) for arm in outcome.curves.shares.argmax(axis=1)) == arms + "1"


@pytest.mark.parametrize(("waves", "regret"), [([4], 2), ([2, 4], 1), ([1, 7], 1), ([8], 4)])
def test_rewards_wait_for_the_end_of_their_wave(waves, regret):
    (outcome,) = simulate(World("bernoulli:1,0", 8, waves=waves), ["ucb1:exploration=0"], runs=1)
    assert outcome.regret == regret


def test_a_delay_with_a_distribution_lets_the_first_rewards_in_early():
    def regret(delay):
        world = World("bernoulli:1,0", 2000, delay)
        return simulate(world, ["ucb1:exploration=0"], runs=20)[0].regret

    assert regret(1000) == pytest.approx(500, rel=0.1)
    assert regret("exponential:1000") == pytest.approx(28, rel=0.4)  # the root of 1000 π / 4


def test_a_split_is_written_in_the_order_of_the_arms():
    (split,) = figures("--arms", "bernoulli:0,1", "--steps", 500, "--policy", "split:weights=10/90")
    assert split["best_arm_share"] == pytest.approx(0.9, abs=0.01)


def test_a_seed_gives_one_result_on_any_cores_and_either_lua():
    world = World("poisson:1,2", 300, delay=5, eligible=0.8)
    ways = [{"workers": 1}, {"workers": 3}, {"dialect": "lua51"}, {"seed": 1}]
    first, *same, other = (simulate(world, ["thompson"], runs=9, **way)[0].regrets for way in ways)
    assert all(np.array_equal(first, each) for each in same)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("options", "reward", "regret"),
    [
        ("--arms bernoulli:0.2,0.4", 0.3, 100),
        ("--arms poisson:1,3", 2, 1000),
        ("--arms normal:-4/2,-2/2", -3, 1000),
        ("--arms revenue:0.5/2,0.5/6", 2, 1000),
        ("--arms bernoulli:0.2,0.4 --drift 2", 0.45, 150),
        ("--arms bernoulli:0.2,0.4 --drift 2@750", 0.375, 125),
        ("--arms bernoulli:0.2,0.4 --late 2@500", 0.25, 50),
        ("--arms bernoulli:0.2,0.4 --eligible 50%", 0.3, 25),
        ("--arms bernoulli:0.2,0.4 --segment bernoulli:0.9,0.5", 0.5, 150),
        ("--arms bernoulli:0.2,0.4 --slots 1,0.5", 0.45, 50),
        ("--arms bernoulli:0.2,0.4 --rotate 100", 0.3, 100),
        ("--arms bernoulli:0.2,0.4 --drift 2 --cycle 250", 0.45, 150),
        ("--arms bernoulli:0.2,0.4 --sampled 10% --delay lognormal:50/1.5", 0.3, 100),
    ],
)
def test_a_full_floor_earns_what_the_world_promises(options, reward, regret):
    (even,) = figures(
        *options.split(), "--steps", 1000, "--runs", 40, "--policy", "auto", "--floor", 1
    )
    assert (even["mean_reward"], even["regret"]) == pytest.approx((reward, regret), rel=0.04)


def test_the_table_names_a_chosen_range_and_the_plot_is_drawn(tmp_path):
    result = run("--arms", "poisson:1,2x9", "--steps", 50, "--plot", tmp_path / "a.svg")
    assert "clipped to, 0 to 12" in result.stdout
    assert [line.split()[0] for line in result.stdout.splitlines()[-3:]] == [
        "ucb1",
        "thompson",
        "auto",
    ]
    assert "Traffic under auto" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--arms bernoulli:0.3,1.5", "rate must be from 0 to 1"),
        ("--arms coin:0.3", "must start with one of"),
        ("--policy best", "no policy 'best'"),
        ("--policy auto:epsilon=1", "floor, half_life"),
        ("--policy epsilon_greedy:epsilon=2", "at most 1"),
        ("--floor nan", "floor"),
        ("--steps 0", "steps must be"),
        ("--runs 0", "runs must be"),
        ("--seed -1", "seed must be"),
        ("--drift 3", "after a drift of 3"),
        ("--delay gamma:5", "exponential:500"),
        ("--delay nan", "delay must be"),
        ("--waves 100,0", "wave's size"),
        ("--cycle 100", "needs a drift"),
        ("--policy split:weights=1", "split:weights=90/10"),
        ("--late 9", "ARM@STEP"),
        ("--late 1@5 --late 2@5", "from the start"),
        ("--segment bernoulli:0.1", "as many arms"),
        ("--slots 1,1,1", "number of slots"),
        ("--range 1,0", "low to high"),
        ("--rotate 1 --steps 100000000", "too many changes"),
        ("--plot plot.txt", ".png"),
        ("--replay tests.csv", "drop --arms"),
    ],
)
def test_bad_options_name_the_cause(options, cause):
    result = run("--arms", "bernoulli:0.3,0.5", *options.split())
    assert result.exit_code == 2
    assert cause in result.stderr


def test_a_replay_averages_over_tests(tmp_path):
    path = saved(tmp_path, "test,arm,impressions,clicks\nx,A,2,0\nx,B,2,2\ny,A,9,3\n")
    (ucb1,) = figures("--replay", path, "--policy", "ucb1", "--plot", tmp_path / "a.png")
    assert (ucb1["regret"], ucb1["runs"]) == (0.5, 2)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace("2629", "2.629"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.upper().replace("\n", "\r\n"),
        "Headline tests, 2024,,\n,,,\n" + CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("2629", '"2,629"').replace("68", "68.0").replace("1200", "1.2E+03"),
        "\n".join(",".join(["note", *line.split(",")[::-1]]) for line in CLEAN.splitlines()),
    ],
)
def test_a_replay_reads_files_as_spreadsheets_save_them(tmp_path, text):
    assert figures("--replay", saved(tmp_path, text)) == figures("--replay", saved(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("900,9", "900,901"), "row 4: 901 clicks exceed 900 impressions"),
        (CLEAN.replace("900,9", "0,0"), "row 4: no impressions"),
        (CLEAN.replace("68", "6.8"), "row 2: clicks must be a whole number"),
        (CLEAN.replace("1200", "2.000"), "row 3: impressions '2.000' is ambiguous"),
        (CLEAN.replace("2629", "2,629"), "row 2 has more cells"),
        (CLEAN.replace("x,B", "x,A"), "row 3: test 'x' has arm 'A' twice"),
        (CLEAN.replace("x,B", ",B"), "row 3: test is empty"),
        (CLEAN.replace("clicks", "taps"), "no column named clicks"),
        (CLEAN.splitlines()[0], "no rows"),
    ],
)
def test_a_bad_replay_file_names_the_cause(tmp_path, text, cause):
    result = run("--replay", saved(tmp_path, text))
    assert result.exit_code == 2
    assert cause in result.stderr


def test_a_replay_gives_nothing_away_by_listing_winners_first(tmp_path):
    rows = "".join(f"{test},A,5,5\n{test},B,5,0\n" for test in range(200))
    path = saved(tmp_path, "test,arm,impressions,clicks\n" + rows)
    (first_arm,) = figures("--replay", path, "--policy", "epsilon_greedy:epsilon=0")
    assert first_arm["best_arm_share"] == pytest.approx(0.5, abs=0.1)
