"""`upperhand evaluate`: what other policies would have earned on logged traffic."""

import math
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import click
import msgspec
import numpy as np

from upperhand import evaluation
from upperhand.cli.options import columns_option, plot_option, writing
from upperhand.cli.remote import connected, json_option, service_options
from upperhand.cli.terminal import Progress, figure, plain, say, say_json, say_table
from upperhand.evaluation import Evaluation, EvaluationError, Log, PolicyValue
from upperhand.model.text import plural

_USUAL_POLICIES = ("uniform", "auto")
_USUAL_ARMS = 8  # the busiest


def _time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter("write it as 2027-01-31 or 2027-01-31T14:30:00Z") from None


def _worth(text: str) -> float | str:
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    if text != "skip":
        raise click.BadParameter("write a number, or skip")
    return text


@click.command()
@click.argument("file", required=False)
@click.option("--experiment", metavar="NAME", help="Use this experiment's log, in place of FILE.")
@click.option(
    "--policy",
    "policies",
    metavar="NAME[:KEY=VALUE,...]",
    multiple=True,
    help="As for `simulate`. Repeat to compare. [default: uniform, auto and the busiest arms]",
)
@click.option("--always", metavar="ARM", multiple=True, help="Serve this arm to everyone.")
@columns_option("arm=item_id,reward=click,probability=propensity")
@click.option("--context", metavar="COLUMN,...", default="", help="Known before each decision.")
@click.option("--fixed-split", is_flag=True, help="It is an A/B test whose shares never changed.")
@click.option("--since", metavar="TIME", type=_time, help="Leave out earlier rows.")
@click.option(
    "--unrewarded",
    metavar="VALUE|skip",
    type=_worth,
    help="What a row with an empty reward is worth. [default: the experiment's, else 0]",
)
@click.option("--seed", default=0, type=click.IntRange(0), help="For policies that learn.")
@plot_option
@json_option
@service_options
def evaluate(
    file: str | None,
    experiment: str | None,
    policies: tuple[str, ...],
    always: tuple[str, ...],
    seed: int,
    plot: Path | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Estimate what other policies would have earned on logged traffic.

    FILE has a row for each decision, with its arm, its reward, and the probability that the arm
    had. An export of an experiment's decisions is such a file.
    """
    if bool(file) == bool(experiment):
        raise click.UsageError("Give either a FILE or --experiment NAME.")
    try:
        log = _read(file, experiment, **reading)
        if not policies and not always:
            busiest = np.argsort(-np.bincount(log.arm), kind="stable")[:_USUAL_ARMS]
            policies = _USUAL_POLICIES + ("contextual",) * bool(log.contexts)
            always = tuple(sorted(log.arms[arm] for arm in busiest))
        with Progress("Evaluating") as progress:
            found = evaluation.evaluate(log, policies, always, seed=seed, progress=progress)
    except EvaluationError as error:
        raise click.UsageError(plain(str(error))) from None
    size = f"{plural(len(log), 'decision')}, {plural(found.logged.arms, 'arm')}"
    title = f"{experiment or Path(str(file)).name}: {size}"
    say_json(msgspec.json.encode(found)) if as_json else _describe(title, found)
    if plot:
        from upperhand.evaluation.plot import plot as draw  # matplotlib is slow to load

        with writing(plot):
            draw(found, plot, title)


def _read(
    file: str | None,
    experiment: str | None,
    url: str | None,
    data_dir: Path,
    context: str,
    unrewarded: float | str | None,
    **options: Any,
) -> Log:
    options["context"] = [name.strip() for name in context.split(",") if name.strip()]
    if unrewarded is not None:
        options["unrewarded"] = None if unrewarded == "skip" else unrewarded
    with Progress("Reading") as progress:
        if file:
            return evaluation.read_log(file, progress=progress, **options)
        with connected(url, data_dir) as client:
            return evaluation.fetch_log(client, str(experiment), progress=progress, **options)


def _describe(title: str, found: Evaluation) -> None:
    say(title, *found.notes, "")
    logged = found.logged
    header = ["policy", "mean reward", "95% interval", "against the log", "effective rows"]
    first = ["as logged", figure(logged.mean_reward), "", "", f"{logged.rows:,}"]
    say_table(header, [first, *map(_row, found.policies)])
    reasons: dict[str, list[str]] = {}
    for value in found.policies:
        if value.reason:
            reasons.setdefault(value.reason, []).append(value.policy)
    for reason, names in reasons.items():
        say("", reason if len(names) == len(found.policies) else f"{', '.join(names)}: {reason}")


def _row(value: PolicyValue) -> list[str]:
    if value.mean_reward is None or not value.interval or not value.lead_interval:
        return [value.policy, "unknown", "", "", f"{value.effective_rows:,.0f}"]
    low, high = value.lead_interval
    return [
        value.policy,
        figure(value.mean_reward),
        " to ".join(map(figure, value.interval)),
        "better" if low > 0 else "worse" if high < 0 else "unproven",
        f"{value.effective_rows:,.0f}",
    ]
