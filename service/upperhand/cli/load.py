"""`upperhand load`."""

import math
import sys
from functools import partial
from pathlib import Path
from typing import Any, get_args

import click
import msgspec

from upperhand.cli.catalog_worlds import (
    CATALOG_OPTIONS,
    catalog_options,
    catalog_policy,
    catalog_title,
    catalog_world,
    draw_catalog,
    wants_catalog,
)
from upperhand.cli.options import given, plot_option, refuse_all_but, writing
from upperhand.cli.remote import json_option, with_client
from upperhand.cli.terminal import Progress, plain, say, say_json, say_table
from upperhand.client import Client
from upperhand.loadtest.catalog import CatalogLoad, CatalogReport
from upperhand.loadtest.driver import LoadReport, run
from upperhand.loadtest.visitors import LoadPlan
from upperhand.model.calls import MAX_BATCH
from upperhand.model.policy import PolicyName
from upperhand.model.text import plural
from upperhand.simulation.arms import parse_arms

_SHARE = click.FloatRange(0, 1)
_SHOWN_ARMS = 20
_FOR_CATALOG = CATALOG_OPTIONS | {
    "policy",
    "visitors",
    "concurrency",
    "batch",
    "keep",
    "url",
    "data_dir",
}


@click.command(context_settings={"show_default": True})
@click.option("--arms", default="bernoulli:0.3,0.5,0.9", help="What arms pay, as for `simulate`.")
@catalog_options
@click.option("--visitors", default=10_000, type=click.IntRange(1, 10**9))
@click.option("--policy", default=LoadPlan.policy, type=click.Choice(get_args(PolicyName), False))
@click.option(
    "--concurrency",
    default=LoadPlan.concurrency,
    type=click.IntRange(1, 500),
    help="Calls at once.",
)
@click.option("--batch", default=1, type=click.IntRange(1, MAX_BATCH), help="Visitors a request.")
@click.option(
    "--rate", type=click.FloatRange(0.01), help="Visitors a second. [default: as fast as it can]"
)
@click.option("--delay", default=0.0, type=click.FloatRange(0, 3600), help="Seconds to a reward.")
@click.option("--missing", default=0.0, type=_SHARE, help="Share of rewards never sent.")
@click.option("--returning", default=0.0, type=_SHARE, help="Share of visitors who come back.")
@click.option(
    "--patience",
    default=LoadPlan.patience,
    type=click.FloatRange(0, 3600),
    help="Seconds of outage to sit out.",
)
@click.option("--seed", default=0, type=click.IntRange(0))
@plot_option
@click.option("--keep", is_flag=True, help="Leave the run's experiment on the service.")
@json_option
@with_client
def load(
    client: Client, arms: str, plot: Path | None, keep: bool, as_json: bool, **settings: Any
) -> None:
    """Drive a running service with simulated visitors, in an experiment of their own.

    Exits with 1 if the service's counts differ from what was sent.
    """
    if wants_catalog(settings):
        _load_catalog(client, settings, plot, keep, as_json)
        return
    for option, value in settings.items():
        if isinstance(value, float) and math.isnan(value):
            raise click.BadParameter("it must be a number.", param_hint=f"--{option}")
    try:
        plan = LoadPlan(parse_arms(arms), **settings)
    except ValueError as error:
        raise click.BadParameter(plain(str(error)), param_hint="--arms") from None

    with Progress("Visiting") as progress:
        show, warn = partial(progress, total=plan.visitors), partial(click.echo, err=True)
        report, pulls = run(client, plan, show, warn, keep=keep)
    say_json(msgspec.json.encode(report)) if as_json else _describe(report)
    if plot and pulls.any():
        from upperhand.loadtest import plot as load_plot  # matplotlib is slow to load

        with writing(plot):
            load_plot.plot(plan, pulls, plot)
    if not report.counts_match:
        sys.exit(1)
    if report.visitors < plan.visitors:
        raise click.Abort


def _describe(report: LoadReport) -> None:
    say(
        f"Visitors   {report.visitors:,} in {report.seconds:.2f} s, "
        f"{report.visitors_per_second:,.0f} a second; {report.returning:,} returning",
        f"Selects    {report.select_ms or 'none'}",
        f"Rewards    {report.reward_ms or 'none'}",
        f"Trouble    {plural(report.errors, 'error')}, {plural(report.fallbacks, 'fallback')}",
        f"Regret     {report.regret:,.1f} under {report.policy}; "
        f"an even split would lose {report.even_split_regret:,.1f}",
        "",
    )
    busiest = sorted(report.arms, key=lambda arm: -arm.pulls)
    total = sum(arm.pulls for arm in busiest) or 1
    rows = [
        [x.name, f"{x.true_mean:.4g}", f"{x.pulls:,}", f"{x.pulls / total:.1%}", f"{x.rewards:,}"]
        for x in busiest[:_SHOWN_ARMS]
    ]
    say_table(["arm", "true mean", "pulls", "share", "rewards"], rows)
    if len(busiest) > _SHOWN_ARMS:
        say(f"and {len(busiest) - _SHOWN_ARMS:,} more")
    _say_counts(report)


def _load_catalog(
    client: Client, options: dict[str, Any], plot: Path | None, keep: bool, as_json: bool
) -> None:
    refuse_all_but(_FOR_CATALOG, "--catalog makes up its own items and visitors")
    world = catalog_world(options, "visitors")
    policy = catalog_policy(options["policy"]) if given("policy") else "contextual"
    load = CatalogLoad(client, world, options["seed"])
    with Progress("Visiting") as progress:
        show, warn = partial(progress, total=world.pages), partial(click.echo, err=True)
        report = load.drive(policy, options["concurrency"], options["batch"], show, warn, keep)
    if as_json:
        say_json(msgspec.json.encode(report))
    else:
        assert report.rank_ms
        say(
            f"Pages      {report.pages:,} in {report.seconds:.2f} s, "
            f"{report.pages_per_second:,.0f} a second; {plural(report.fallbacks, 'fallback')}",
            f"Rankings   {report.rank_ms}",
            f"Clicks     {report.share_of_best:.1%} of the best possible under {policy}; "
            f"a random order would get {report.random_share_of_best:.1%}",
            f"At the end {report.late_gain_over_fixed:.2f} times the best fixed list",
        )
        _say_counts(report)
    draw_catalog({policy: load.run}, plot, catalog_title(world))
    if not report.counts_match:
        sys.exit(1)


def _say_counts(report: LoadReport | CatalogReport) -> None:
    """How any load run ends."""
    verdict = "match what was sent." if report.counts_match else "DIFFER from what was sent:"
    say("", f"The service's counts {verdict}", *report.differences[:_SHOWN_ARMS])
    if report.kept:
        say(f"The experiment is kept. Erase it with `upperhand delete {report.experiment}`.")
