"""`upperhand simulate`: compare policies on made-up arms, past tests or a labelled table."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from upperhand import simulation
from upperhand.cli.catalog_worlds import catalog_options, simulate_catalog, wants_catalog
from upperhand.cli.options import columns_option, given, plot_option, refuse_all_but, writing
from upperhand.cli.terminal import Progress, plain, say_table
from upperhand.model.text import plural
from upperhand.simulation import Bernoulli, Outcome, SimulationError, World
from upperhand.simulation.arms import parse_number
from upperhand.simulation.delays import fixed_delay

_FOR_FILES = {"policies", "delay", "floor", "half_life", "seed", "plot", "as_json"}
_FOR_REPLAY = {*_FOR_FILES, "replay", "columns"}
_FOR_LABELLED = {*_FOR_FILES, "labelled", "label", "rates", "steps", "runs"}


def _reads(form: str, read: Callable[[str], Any]) -> dict[str, Any]:
    """Arguments for an option whose text has this form."""

    def convert(text: str) -> Any:
        try:
            return read(str(text))
        except ValueError:
            raise click.BadParameter(f"cannot read {text!r}: write {form}") from None

    return {"metavar": form, "type": convert}


def _numbers(text: str) -> list[float]:
    return [parse_number(item) for item in text.split(",")]


def _range(text: str) -> tuple[float, float]:
    low, high = _numbers(text)
    return low, high


def _drift(text: str) -> tuple[float, int | None]:
    factor, at, step = text.partition("@")
    return float(factor), int(step) if at else None


def _late(text: str) -> tuple[int, int]:
    arm, step = text.split("@")
    return int(arm), int(step)


@click.command()
@click.option(
    "--arms",
    metavar="KIND:ARM,ARM",
    help="bernoulli:0.3,0.5,0.9, poisson:1.5,2, normal:10/2,11/2 (mean/deviation) or "
    "revenue:0.03/40,0.02/70 (conversion/mean order).",
)
@click.option(
    "--replay",
    metavar="FILE",
    help="Past tests: test, arm, impressions and clicks, or arm and reward for each visitor.",
)
@columns_option("arm=variant,reward=converted")
@click.option(
    "--labelled",
    metavar="FILE",
    help="A table of visitors: each label is an arm, and the other columns are the context. "
    "Compares contextual with auto, in one run, unless told otherwise.",
)
@click.option("--label", metavar="COLUMN", help="The column of --labelled that holds the labels.")
@click.option(
    "--rates",
    **_reads("WRONG,RIGHT", _range),
    help="With --labelled, draw --steps rows, whose arms pay with these chances, as in 2%,8%.",
)
@catalog_options
@click.option(
    "--policy",
    "policies",
    metavar="NAME[:KEY=VALUE,...]",
    multiple=True,
    default=["ucb1", "thompson", "auto"],
    show_default=True,
    help="ucb1, auto, thompson, top_two, epsilon_greedy, uniform, split or contextual. Repeat to "
    "compare. Keys are the policy's parameters, floor, half_life, segments=false and times=false.",
)
@click.option("--steps", default=10_000, show_default=True, help="Visitors in a run.")
@click.option("--runs", default=200, show_default=True, help="Runs to average over.")
@click.option(
    "--delay",
    default="0",
    metavar="[KIND:]STEPS",
    help="A reward misses this many selects, or this many on average, as in exponential:500 or "
    "lognormal:500/1.5 (mean/sigma).",
)
@click.option(
    "--waves",
    **_reads("STEPS,STEPS", lambda text: [int(size) for size in text.split(",")]),
    help="Rewards are reported only between waves of these sizes. The last size repeats.",
)
@click.option(
    "--sampled",
    **_reads("SHARE", parse_number),
    help="Only this share of decisions gets a reward, and the rest say nothing.",
)
@click.option(
    "--drift",
    **_reads("FACTOR[@STEP]", _drift),
    help="Multiply all means, steadily over the run or at once after STEP.",
)
@click.option("--cycle", type=int, metavar="STEPS", help="The drift comes and goes this often.")
@click.option("--rotate", type=int, metavar="STEPS", help="Arms trade payouts this often.")
@click.option("--late", **_reads("ARM@STEP", _late), multiple=True, help="This arm joins late.")
@click.option("--eligible", **_reads("SHARE", parse_number), help="How often an arm may be shown.")
@click.option(
    "--segment",
    "segments",
    metavar="KIND:ARM,ARM",
    multiple=True,
    help="What the arms pay in one more segment. --arms is the first.",
)
@click.option("--slots", **_reads("SEEN,SEEN", _numbers), help="Rank into slots, as in 1,0.5,0.25.")
@click.option("--floor", **_reads("SHARE", parse_number), default="0", help="Spread this evenly.")
@click.option("--half-life", default=0.0, metavar="STEPS", help="Old evidence fades this fast.")
@click.option("--range", "bounds", **_reads("MIN,MAX", _range), help="The declared reward range.")
@click.option("--seed", default=0, show_default=True, help="The same seed gives the same result.")
@plot_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def simulate(plot: Path | None, as_json: bool, **options: Any) -> None:
    """Compare policies on your own numbers, without Redis."""
    if wants_catalog(options):
        simulate_catalog(options, plot, as_json)
        return
    if not (options["replay"] or options["arms"] or options["labelled"]):
        raise click.UsageError(
            "give --arms, as in --arms bernoulli:0.3,0.5,0.9, or --replay FILE, or --labelled FILE"
        )
    if (options["label"] or options["rates"]) and not options["labelled"]:
        raise click.UsageError("--label and --rates describe a table: give --labelled FILE")
    if options["columns"] and not options["replay"]:
        raise click.UsageError("--columns names the columns of a file: give --replay FILE")
    shared = {name: options[name] for name in ("seed", "floor", "half_life")}
    try:
        play = _labelled if options["labelled"] else _replay if options["replay"] else _play
        with Progress("Simulating") as progress:
            outcomes, title, facts = play(options, **shared, progress=progress)
    except SimulationError as error:
        raise click.UsageError("\n".join(map(plain, str(error).splitlines()))) from None
    if as_json:
        click.echo(json.dumps({"policies": [outcome.summary() for outcome in outcomes], **facts}))
    else:
        click.echo(f"{title}\n")
        _say_outcomes(outcomes)
    if plot:
        from upperhand.simulation.plot import plot as draw  # matplotlib is slow to load

        with writing(plot):
            draw(outcomes, plot, title.splitlines()[0], facts.get("arms", ()))


def _play(options: dict[str, Any], **shared: Any) -> tuple[list[Outcome], str, dict[str, Any]]:
    drift, drift_at = options["drift"] or (1.0, None)
    names: tuple[str, ...] = ("arms", "steps", "delay", "rotate", "eligible", "segments", "slots")
    names += ("waves", "sampled", "cycle")
    chosen = {name: options[name] for name in names if options[name] is not None}
    world = World(**chosen, drift=drift, drift_at=drift_at, late=dict(options["late"]))
    runs, (low, high) = options["runs"], options["bounds"] or world.bounds
    outcomes = simulation.simulate(
        world, options["policies"], runs=runs, reward_range=(low, high), **shared
    )
    title = f"{options['arms']}: {plural(runs, 'run')} of {plural(world.steps, 'step')}"
    if not options["bounds"] and not isinstance(world.models[0], Bernoulli):
        title += f"\nRewards are declared as, and clipped to, {low:g} to {high:g}; see --range."
    return outcomes, title, {"steps": world.steps, "reward_range": [low, high]}


def _replay(options: dict[str, Any], **shared: Any) -> tuple[list[Outcome], str, dict[str, Any]]:
    refuse_all_but(_FOR_REPLAY, "--replay plays each test once, as it was")
    worlds = simulation.read_tests(
        options["replay"], delay=options["delay"], columns=options["columns"]
    )
    outcomes = simulation.simulate_each(worlds, options["policies"], **shared)
    steps, tests = sum(world.steps for world in worlds), len(worlds)
    title = f"{plural(tests, 'test')}, {plural(steps, 'impression')}; regret is clicks lost a test"
    return outcomes, title, {"tests": tests, "steps": steps}


def _labelled(options: dict[str, Any], **shared: Any) -> tuple[list[Outcome], str, dict[str, Any]]:
    refuse_all_but(_FOR_LABELLED, "--labelled takes its arms and visitors from the table")
    if given("steps") and not options["rates"]:
        raise click.UsageError("without --rates each row is played once: drop --steps")
    table = simulation.read_labelled(options["labelled"], options["label"])
    policies = options["policies"] if given("policies") else ["contextual", "auto"]
    runs = options["runs"] if given("runs") else 1
    chosen = {"rates": options["rates"], "steps": options["steps"]}
    chosen["delay"] = fixed_delay(options["delay"])
    outcomes = simulation.simulate_labelled(table, policies, runs=runs, **chosen, **shared)
    steps, name = int(outcomes[0].steps[0]), plain(Path(options["labelled"]).name)
    title = f"{name}, {len(table.arms)} arms: {plural(runs, 'run')} of {plural(steps, 'step')}"
    return outcomes, title, {"steps": steps, "arms": table.arms}


def _say_outcomes(outcomes: Sequence[Outcome]) -> None:
    header = [
        "policy",
        "regret",
        "± error",
        "p99",
        "reward a step",
        "on best arm",
        "over even split",
    ]
    digits = 1 if max(outcome.regret for outcome in outcomes) >= 1 else 4
    rows = [
        [
            each.policy,
            f"{each.regret:z,.{digits}f}",
            "" if each.regret_error is None else f"{each.regret_error:,.{digits}f}",
            f"{each.regret_p99:z,.{digits}f}",
            f"{each.mean_reward:,.4g}",
            f"{each.best_arm_share:.1%}",
            f"{each.gain_over_even:+z,.{digits}f}",
        ]
        for each in outcomes
    ]
    say_table(header, rows)
