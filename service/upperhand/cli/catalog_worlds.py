"""`simulate --catalog` and `load --catalog`."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec

from upperhand.cli.options import given, refuse_all_but
from upperhand.cli.terminal import Progress, plain, say, say_json, say_table
from upperhand.client import Client
from upperhand.loadtest.catalog import CatalogLoad
from upperhand.model.definition import CATALOG_POLICIES
from upperhand.simulation import SimulationError
from upperhand.simulation.arms import parse_number
from upperhand.simulation.catalog import CatalogRun, mean_run, play_catalog
from upperhand.simulation.catalog_world import CatalogWorld
from upperhand.simulation.delays import fixed_delay

F = TypeVar("F", bound=Callable[..., None])

_SHARED = {"catalog", "topics", "replace", "seed", "plot", "as_json"}
_SIMULATE = _SHARED | {"policies", "steps", "runs", "slots", "delay", "floor"}
_LOAD = _SHARED | {"policy", "visitors", "concurrency", "batch", "keep", "url", "data_dir"}


def _replacement(text: str) -> tuple[float, int]:
    try:
        share, pages = text.split("@")
        return parse_number(share), int(pages)
    except ValueError:
        raise click.BadParameter(f"cannot read {text!r}: write it as 10%@2000") from None


def catalog_options(command: F) -> F:
    options = [
        ("--catalog", "ITEMS", int, "Rank a made-up catalog of this many items, in place of arms."),
        ("--topics", "COUNT", int, "Of the catalog; 0 for no context or features. [default: 10]"),
        ("--replace", "SHARE@PAGES", _replacement, "Replace this share of its items this often."),
    ]
    for name, metavar, kind, text in reversed(options):
        command = click.option(name, metavar=metavar, type=kind, help=text)(command)
    return command


def wants_catalog(options: dict[str, Any]) -> bool:
    """If not, the catalog's options are taken out of `options`."""
    if options["catalog"] is not None:
        return True
    if given("topics") or given("replace"):
        raise click.UsageError("--topics and --replace describe a catalog: give --catalog ITEMS")
    for name in ("catalog", "topics", "replace"):
        del options[name]
    return False


def simulate_catalog(options: Mapping[str, Any], plot: Path | None, as_json: bool) -> None:
    refuse_all_but(_SIMULATE, "--catalog makes up its own items and visitors")
    world = _world(options, "steps", slots=options["slots"], delay=fixed_delay(options["delay"]))
    policies = [*map(_policy, options["policies"])] if given("policies") else ["contextual"]
    count, floor = options["runs"] if given("runs") else 1, options["floor"]
    if count < 1 or not 0 <= floor <= 1 or options["seed"] < 0:
        raise click.UsageError("--runs is from 1, --seed from 0, and --floor from 0 to 1")
    runs, seeds = {}, range(options["seed"], options["seed"] + count)
    with Progress("Simulating") as progress:

        def tell(pages: int, before: int) -> None:
            progress(before * world.pages + pages, len(policies) * count * world.pages)

        for at, policy in enumerate(policies):
            runs[policy] = mean_run(
                play_catalog(world, policy, seed, floor, partial(tell, before=before))
                for before, seed in enumerate(seeds, at * count)
            )
    title = f"{_title(world)}: {count:,} run{'s' * (count > 1)} of {world.pages:,} pages"
    if as_json:
        summaries = [{"policy": name, **run.summary(), "runs": count} for name, run in runs.items()]
        say_json(msgspec.json.encode({"policies": summaries, "steps": world.pages}))
    else:
        say(title, "")
        header = ["policy", "regret", "clicks a page", "of best", "last quarter over fixed list"]
        say_table(header, [_row(policy, run) for policy, run in runs.items()])
    _draw(runs, plot, title)


def load_catalog(
    client: Client, options: Mapping[str, Any], plot: Path | None, keep: bool, as_json: bool
) -> None:
    refuse_all_but(_LOAD, "--catalog makes up its own items and visitors")
    world = _world(options, "visitors")
    policy = _policy(options["policy"]) if given("policy") else "contextual"
    load = CatalogLoad(client, world, options["seed"])
    with Progress("Visiting") as progress:
        show, warn = partial(progress, total=world.pages), partial(click.echo, err=True)
        report = load.drive(policy, options["concurrency"], options["batch"], show, warn, keep)
    if as_json:
        say_json(msgspec.json.encode(report))
    else:
        assert report.rank_ms
        verdict = "match what was sent." if report.counts_match else "DIFFER from what was sent:"
        say(
            f"Pages      {report.pages:,} in {report.seconds:.2f} s, "
            f"{report.pages_per_second:,.0f} a second; {report.fallbacks:,} fallbacks",
            f"Rankings   {report.rank_ms}",
            f"Clicks     {report.share_of_best:.1%} of the best possible under {policy}; "
            f"a random order would get {report.random_share_of_best:.1%}",
            f"At the end {report.late_gain_over_fixed:.2f} times the best fixed list",
            "",
            f"The service's counts {verdict}",
            *report.differences,
        )
        if report.kept:
            say(f"The experiment is kept. Erase it with `upperhand delete {report.experiment}`.")
    _draw({policy: load.run}, plot, _title(world))
    if not report.counts_match:
        sys.exit(1)


def _world(options: Mapping[str, Any], pages: str, **settings: Any) -> CatalogWorld:
    share, every = options["replace"] or (None, None)
    settings |= {"topics": options["topics"], "replace_share": share, "replace_every": every}
    settings |= {"items": options["catalog"], "pages": options[pages] if given(pages) else None}
    try:
        return CatalogWorld(**{name: each for name, each in settings.items() if each is not None})
    except SimulationError as error:
        raise click.UsageError(plain(str(error))) from None


def _policy(name: str) -> str:
    if name.lower() not in CATALOG_POLICIES:
        raise click.UsageError(f"a catalog's --policy is one of {', '.join(CATALOG_POLICIES)}")
    return name.lower()


def _title(world: CatalogWorld) -> str:
    return f"{world.items:,} items" + f" in {world.topics} topics" * (world.topics > 1)


def _row(policy: str, run: CatalogRun) -> list[str]:
    regret, clicks, share, gain = run.summary().values()
    return [policy, f"{regret:z,.1f}", f"{clicks:.4g}", f"{share:.1%}", f"{gain:.2f}×"]


def _draw(runs: Mapping[str, CatalogRun], path: Path | None, title: str) -> None:
    if path:
        from upperhand.simulation.catalog_plot import plot  # matplotlib is slow to load

        try:
            plot(runs, path, title)
        except OSError as error:
            raise click.FileError(str(path), error.strerror) from None
