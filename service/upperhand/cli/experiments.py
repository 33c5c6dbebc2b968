"""The commands that define, show and change experiments, through the HTTP API."""

import sys
from pathlib import PurePath

import click
import msgspec
from msgspec import UNSET

from upperhand.cli import definition_file
from upperhand.cli.remote import json_option, with_client
from upperhand.cli.report import say_results
from upperhand.cli.terminal import confirm, plain, say, say_json, say_table, yes_option
from upperhand.client import Client, UpperhandError
from upperhand.client.admin import path_of
from upperhand.model.differences import DryRun
from upperhand.model.reports import Stats
from upperhand.model.text import plural

_name = click.argument("name")
_arm = click.argument("arm")


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(dir_okay=False, allow_dash=True))
@click.option("--name", help="[default: the file's `name` field, else its name without the suffix]")
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@with_client
def apply(client: Client, files: tuple[str, ...], name: str | None, dry_run: bool) -> None:
    """Create or update an experiment from each JSON or TOML file. Counts are never lost."""
    wanted: dict[str, tuple[str, bytes]] = {}
    for path in files:  # all are read before any is sent
        try:
            with click.open_file(path, "rb") as file:
                given, body = definition_file.read(file, path)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise click.ClickException(plain(f"{path}: {cause}")) from None
        if (chosen := name or given or PurePath(path).stem) == "-":
            raise click.UsageError("Give --name for a definition on standard input.")
        if chosen in wanted:
            raise click.UsageError(plain(f"{wanted[chosen][0]} and {path} both define {chosen}."))
        wanted[chosen] = path, body
    for chosen, (path, body) in wanted.items():
        try:
            outcome = (_rehearse if dry_run else _put)(client, chosen, body)
        except UpperhandError as error:
            if error.status not in (400, 409, 413):
                raise
            raise click.ClickException(plain(f"{path}: {error}")) from None
        say(f"{chosen}: {outcome}")


@click.command("list")
@json_option
@with_client
def list_experiments(client: Client, as_json: bool) -> None:
    """List the experiments."""
    if as_json:
        say_json(client.request("GET", "/experiments"))
    elif summaries := client.experiments():
        rows = [
            [
                *(each.name, each.state, each.policy, f"{each.arms:,}", f"{each.decisions:,}"),
                f"{each.last_decision:%Y-%m-%d %H:%M} UTC" if each.last_decision else "never",
            ]
            for each in summaries
        ]
        say_table(["name", "state", "policy", "arms", "decisions", "last decision"], rows, left=3)
    else:
        say("No experiments yet. Create one with `upperhand apply FILE`.")


@click.command()
@_name
@json_option
@click.option("--definition", is_flag=True, help="Print the definition, as `apply` takes it.")
@with_client
def show(client: Client, name: str, as_json: bool, definition: bool) -> None:
    """Show an experiment's arms and verdict."""
    if definition:
        stored = client.request("GET", path_of(name))
        # Laying it out would change payloads, which matters only to a program.
        say_json(stored) if sys.stdout.isatty() else click.echo(stored)
        return
    if as_json:
        say_json(client.request("GET", f"{path_of(name)}/results"))
        return
    results = client.results(name)
    if catalog := results.catalog:
        say(
            f"{name}: {results.state}, {catalog.shown:,} of {plural(catalog.items, 'item')} shown",
            "",
        )
    else:
        say(_state(name, client.stats(name)), "")
    say_results(results)


@click.command()
@_name
@click.option("--jsonl", is_flag=True, help="Print JSON Lines instead of CSV.")
@with_client
def export(client: Client, name: str, jsonl: bool) -> None:
    """Print an experiment's decisions as CSV, oldest first."""
    output = sys.stdout.buffer
    for line in client.export(name, "jsonl" if jsonl else "csv"):
        say(line.decode().rstrip("\r\n")) if output.isatty() else output.write(line)


@click.command()
@_name
@json_option
@with_client
def pause(client: Client, name: str, as_json: bool) -> None:
    """Serve the control, and count nothing."""
    _tell(name, client.pause(name), as_json)


@click.command()
@_name
@_arm
@json_option
@with_client
def pin(client: Client, name: str, arm: str, as_json: bool) -> None:
    """Serve one arm, and count nothing."""
    _tell(name, client.pin(name, arm), as_json)


@click.command()
@_name
@json_option
@with_client
def resume(client: Client, name: str, as_json: bool) -> None:
    """Undo a pause, a pin or a finish."""
    _tell(name, client.resume(name), as_json)


@click.command()
@_name
@_arm
@json_option
@with_client
def disable(client: Client, name: str, arm: str, as_json: bool) -> None:
    """Stop serving an arm. Its counts stay, and no `apply` brings it back."""
    _tell(name, client.disable(name, arm), as_json)


@click.command()
@_name
@_arm
@json_option
@with_client
def enable(client: Client, name: str, arm: str, as_json: bool) -> None:
    """Serve a disabled arm again."""
    _tell(name, client.enable(name, arm), as_json)


@click.command()
@_name
@yes_option
@with_client
def reset(client: Client, name: str, yes: bool) -> None:
    """Erase an experiment's counts, users and decisions, and keep its definition."""
    _ask(client, "Reset", name, yes)
    client.reset(name)
    say(f"{name}: reset")


@click.command()
@_name
@yes_option
@with_client
def delete(client: Client, name: str, yes: bool) -> None:
    """Erase an experiment and all its data."""
    _ask(client, "Delete", name, yes)
    client.delete(name)
    say(f"{name}: deleted")


def _put(client: Client, name: str, body: bytes) -> str:
    before = _stored(client, name)
    after = client.request("PUT", path_of(name), body)
    return "unchanged" if before == after else "updated" if before else "created"


def _rehearse(client: Client, name: str, body: bytes) -> str:
    answer = client.request("POST", f"{path_of(name)}/dry-run", body)
    run = msgspec.json.decode(answer, type=DryRun)
    if run.action == "update":
        return f"would be updated. {run.detail}"
    return "would be created" if run.action == "create" else "unchanged"


def _stored(client: Client, name: str) -> bytes | None:
    try:
        return client.request("GET", path_of(name))
    except UpperhandError as error:
        if error.code != "unknown_experiment":
            raise
    return None


def _ask(client: Client, verb: str, name: str, yes: bool) -> None:
    if yes:
        return
    pulls = client.stats(name).total_pulls
    confirm(f"{verb} {name} at {client.url}, erasing {plural(pulls, 'pull')} for good?")


def _tell(name: str, stats: Stats, as_json: bool) -> None:
    say_json(msgspec.json.encode(stats)) if as_json else say(_state(name, stats))


def _state(name: str, stats: Stats) -> str:
    state = f"pinned to “{stats.pinned}”" if stats.pinned else stats.state
    state = f"finished, {state}" if stats.state == "finished" else state
    if stats.items is not UNSET:
        return f"{name}: {state}, {plural(stats.items, 'item')}"
    enabled = sum(arm.enabled for arm in stats.arms)
    return f"{name}: {state}, {enabled} of {plural(len(stats.arms), 'arm')} enabled"
