"""The commands that define, show and change experiments, through the HTTP API."""

import sys
from pathlib import PurePath

import click
import msgspec
from msgspec import UNSET

from upperhand.cli import definition_file
from upperhand.cli.remote import json_option, with_client
from upperhand.cli.terminal import figure, plain, say, say_json, say_table
from upperhand.client import Client, UpperhandError
from upperhand.client.admin import path_of
from upperhand.model.differences import DryRun
from upperhand.model.reports import Stats
from upperhand.model.results import ArmResult

_name = click.argument("name")
_arm = click.argument("arm")
_yes = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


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
        say(f"{name}: {results.state}, {catalog.shown:,} of {catalog.items:,} items shown", "")
    else:
        say(_state(name, client.stats(name)), "")
    header = ["arm", "status", "pulls", "share", "rewards", "mean", "95% interval"]
    say_table(header, [_row(arm, results.control) for arm in results.arms], left=2)
    say("", results.verdict.summary, *results.verdict.advice)
    if catalog and results.holdout and (lift := results.holdout.lift):
        say(f"Lift a slot: {figure(lift.estimate)} ({figure(lift.low)} to {figure(lift.high)})")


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
@_yes
@with_client
def reset(client: Client, name: str, yes: bool) -> None:
    """Erase an experiment's counts, users and decisions, and keep its definition."""
    _ask(client, "Reset", name, yes)
    client.reset(name)
    say(f"{name}: reset")


@click.command()
@_name
@_yes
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
    question = f"{verb} {name} at {client.url}, erasing {pulls:,} pulls for good?"
    try:
        click.confirm(question, abort=True, err=True)
    except click.Abort:
        raise click.ClickException("Nothing was changed. A script can give --yes.") from None


def _tell(name: str, stats: Stats, as_json: bool) -> None:
    say_json(msgspec.json.encode(stats)) if as_json else say(_state(name, stats))


def _state(name: str, stats: Stats) -> str:
    state = f"pinned to “{stats.pinned}”" if stats.pinned else stats.state
    state = f"finished, {state}" if stats.state == "finished" else state
    if stats.items is not UNSET:
        return f"{name}: {state}, {stats.items:,} items"
    enabled = sum(arm.enabled for arm in stats.arms)
    return f"{name}: {state}, {enabled} of {len(stats.arms)} arms enabled"


def _row(arm: ArmResult, control: str) -> list[str]:
    return [
        arm.name,
        arm.status.replace("_", " ") + ", control" * (arm.name == control),
        f"{arm.pulls:,}",
        f"{arm.share:.1%}",
        f"{arm.rewards:,}",
        "" if arm.mean is None else figure(arm.mean),
        " to ".join(map(figure, arm.interval or ())),
    ]
