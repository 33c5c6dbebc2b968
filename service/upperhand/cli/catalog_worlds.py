"""`simulate --catalog`, and the made-up catalog that `load --catalog` shares with it."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec

from upperhand.cli.options import given, refuse_all_but, writing
from upperhand.cli.terminal import Progress, plain, say, say_json, say_table
from upperhand.model.definition import CATALOG_POLICIES
from upperhand.model.text import plural
from upperhand.simulation import SimulationError
from upperhand.simulation.arms import parse_number
from upperhand.simulation.catalog import CatalogRun, mean_run, play_catalog
from upperhand.simulation.catalog_world import CatalogWorld
from upperhand.simulation.delays import fixed_delay

F = TypeVar("F", bound=Callable[..., None])

CATALOG_OPTIONS = {"catalog", "topics", "replace", "seed", "plot", "as_json"}
_SIMULATE = CATALOG_OPTIONS | {"policies", "steps", "runs", "slots", "delay", "floor"}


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
    world = catalog_world(options, "steps")
    policies = [*map(catalog_policy, options["policies"])] if given("policies") else ["contextual"]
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
    title = f"{catalog_title(world)}: {plural(count, 'run')} of {plural(world.pages, 'page')}"
    if as_json:
        summaries = [{"policy": name, **run.summary(), "runs": count} for name, run in runs.items()]
        say_json(msgspec.json.encode({"policies": summaries, "steps": world.pages}))
    else:
        say(title, "")
        header = ["policy", "regret", "clicks a page", "of best", "last quarter over fixed list"]
        say_table(header, [_row(policy, run) for policy, run in runs.items()])
    draw_catalog(runs, plot, title)


def catalog_world(options: Mapping[str, Any], pages: str) -> CatalogWorld:
    """`pages` names the option that counts them."""
    share, every = options["replace"] or (None, None)
    settings = {"topics": options["topics"], "replace_share": share, "replace_every": every}
    settings |= {"items": options["catalog"], "pages": options[pages] if given(pages) else None}
    try:
        settings |= {"slots": options.get("slots"), "delay": fixed_delay(options["delay"])}
        return CatalogWorld(**{name: each for name, each in settings.items() if each is not None})
    except SimulationError as error:
        raise click.UsageError(plain(str(error))) from None


def catalog_policy(name: str) -> str:
    if name.lower() not in CATALOG_POLICIES:
        raise click.UsageError(f"a catalog's --policy is one of {', '.join(CATALOG_POLICIES)}")
    return name.lower()


def catalog_title(world: CatalogWorld) -> str:
    return plural(world.items, "item") + f" in {world.topics} topics" * (world.topics > 1)


def _row(policy: str, run: CatalogRun) -> list[str]:
    regret, clicks, share, gain = run.summary().values()
    return [policy, f"{regret:z,.1f}", f"{clicks:.4g}", f"{share:.1%}", f"{gain:.2f}×"]


def draw_catalog(runs: Mapping[str, CatalogRun], path: Path | None, title: str) -> None:
    if path:
        from upperhand.simulation.catalog_plot import plot  # matplotlib is slow to load

        with writing(path):
            plot(runs, path, title)
