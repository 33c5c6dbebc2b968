"""`upperhand users`: finds and erases one person's data."""

import click
import msgspec

from upperhand.cli.remote import json_option, with_client
from upperhand.cli.terminal import confirm, figure, say, say_json, say_table, yes_option
from upperhand.client import Client
from upperhand.model.users import UserDecision, UserRecord


@click.group()
def users() -> None:
    """Look up or erase one person's data."""


@users.command()
@click.argument("user_id")
@json_option
@with_client
def lookup(client: Client, user_id: str, as_json: bool) -> None:
    """Show a person's ids, arms and decisions. --json gives all that is stored, contexts too."""
    record = client.lookup(user_id)
    if as_json:
        say_json(msgspec.json.encode(record))
        return
    if not _holds_anything(record):
        say(_nothing(user_id))
        return
    say(_person(record))
    if record.arms:
        kept = [
            [each.experiment, each.arm, each.user_id, f"{each.since:%Y-%m-%d %H:%M} UTC"]
            for each in record.arms
        ]
        say("")
        say_table(["experiment", "keeps the arm", "under the id", "since"], kept, left=4)
    if record.decisions:
        header = ["decided at", "experiment", "arm", "reason", "reward"]
        say("")
        say_table(header, [_row(each) for each in record.decisions], left=4)


@users.command()
@click.argument("user_id")
@yes_option
@with_client
def erase(client: Client, user_id: str, yes: bool) -> None:
    """Remove a person's ids, aliases and contexts from every experiment. Counts stay."""
    record = client.lookup(user_id)
    if not yes and _holds_anything(record):
        confirm(f"Erase {_person(record)} at {client.url} for good?")
    erased = client.erase(user_id)
    counts = f"ids: {erased.ids:,}, decisions now anonymous: {erased.decisions:,}"
    # A mistyped id must not pass for an erasure.
    say(f"{user_id}: erased ({counts})" if _holds_anything(record) else _nothing(user_id))


def _holds_anything(record: UserRecord) -> bool:
    return bool(record.aliases or record.arms or record.decisions)


def _nothing(user_id: str) -> str:
    return f"Nothing is stored about “{user_id}”. Ids are compared exactly, letter case included."


def _person(record: UserRecord) -> str:
    aliases = ", ".join(f"“{alias}”" for alias in record.aliases)
    return f"“{record.user_id}”" + (f" (also {aliases})" if aliases else "")


def _row(decision: UserDecision) -> list[str]:
    reward = "" if decision.reward is None else figure(decision.reward)
    return [decision.time, decision.experiment, decision.arm, decision.reason, reward]
