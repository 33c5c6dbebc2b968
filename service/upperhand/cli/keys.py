"""`upperhand keys`: a key for each person or program."""

from typing import get_args

import click
import msgspec

from upperhand.cli.remote import json_option, with_client
from upperhand.cli.terminal import say, say_json, say_table
from upperhand.client import Client
from upperhand.model.named_keys import KeyRole


@click.group()
def keys() -> None:
    """Create, list and revoke named keys."""


@keys.command()
@click.argument("name")
@click.option("--role", required=True, type=click.Choice(get_args(KeyRole)))
@click.option(
    "--experiments",
    multiple=True,
    metavar="PATTERN,...",
    help="Only these, such as 'news-*'. [default: all]",
)
@json_option
@with_client
def create(
    client: Client, name: str, role: KeyRole, experiments: tuple[str, ...], as_json: bool
) -> None:
    """Make a key and print it, this once."""
    patterns = [pattern.strip() for given in experiments for pattern in given.split(",")]
    created = client.create_key(name, role, patterns or None)
    if as_json:
        say_json(msgspec.json.encode(created))
    else:
        click.echo(f"{name}: created. Keep this key, which cannot be shown again:", err=True)
        say(created.key)


@keys.command("list")
@json_option
@with_client
def list_keys(client: Client, as_json: bool) -> None:
    """List the named keys, without their secrets."""
    if as_json:
        say_json(client.request("GET", "/keys"))
    elif found := client.keys():
        rows = [
            [
                *(each.name, each.role, ", ".join(each.experiments or ["all"])),
                *(f"{each.created:%Y-%m-%d}", each.created_by or ""),
            ]
            for each in found
        ]
        say_table(["name", "role", "experiments", "created", "by"], rows, left=5)
    else:
        say("No named keys yet. Make one with `upperhand keys create NAME --role ROLE`.")


@keys.command()
@click.argument("name")
@with_client
def revoke(client: Client, name: str) -> None:
    """Stop a key and its dashboard sessions, within 2 seconds."""
    client.revoke_key(name)
    say(f"{name}: revoked")
