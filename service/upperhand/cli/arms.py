"""`upperhand arms`: lists an experiment's arms, or loads them from a file."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, tzinfo
from itertools import islice, zip_longest
from tempfile import TemporaryFile

import click
import msgspec
from msgspec import Raw

from upperhand.cli.arm_file import OPTIONAL, REQUIRED, ArmFile
from upperhand.cli.options import columns_option, time_options
from upperhand.cli.remote import json_option, with_client
from upperhand.cli.terminal import Progress, figure, plain, say, say_json, say_table
from upperhand.client import Client, UpperhandError
from upperhand.model.arms import MAX_AT_ONCE, MAX_ITEMS
from upperhand.model.definition import MAX_ARMS
from upperhand.model.text import plural
from upperhand.tables import Table, TableError

_LISTED = 50  # arms in the table for people
_BATCH_BYTES = 1024 * 1024  # which keeps each call short for Redis


@click.command()
@click.argument("name")
@click.argument("file", required=False)
@columns_option("name=sku,expires_at=ends")
@click.option("--payload", metavar="COLUMN,...", help="Columns that make up the payload.")
@click.option("--replace", is_flag=True, help="Also remove the arms that the file does not list.")
@time_options
@json_option
@with_client
def arms(
    client: Client,
    name: str,
    file: str | None,
    columns: dict[str, str],
    payload: str | None,
    replace: bool,
    timezone: tzinfo | None,
    date_order: str | None,
    as_json: bool,
) -> None:
    """List the arms, or put those of a CSV or JSON Lines FILE.

    A row has name, and perhaps payload and expires_at. Every other column is a feature. The whole
    file is checked first, so a bad row changes nothing.
    """
    if file is None:
        if columns or payload or replace or timezone or date_order:
            raise click.UsageError("those options describe a file: give FILE")
        return _list(client, name, as_json)
    is_catalog = bool(client.get(name).get("catalog"))
    shown = [column.strip() for column in (payload or "").split(",") if column.strip()]
    with TemporaryFile() as checked:
        try:
            with (
                Progress("Checking") as progress,
                Table(file, REQUIRED, OPTIONAL, columns=columns, progress=progress) as table,
            ):
                if shown and table["payload"]:
                    raise TableError(f"{table.name} has a payload column: drop --payload")
                reader = ArmFile(table, shown, timezone or UTC, date_order)
                checked.writelines(body + b"\n" for body in reader)
        except TableError as error:
            raise click.ClickException(f"{plain(str(error))}\nNothing was changed.") from None
        unlisted = _make_room(client, name, set(reader.rows), is_catalog, replace)
        checked.seek(0)
        batches = _batches(checked) if is_catalog else [[*map(Raw, checked)]]
        done = _send(client, name, batches, unlisted, len(reader.rows))
    if as_json:
        return say_json(msgspec.json.encode(done))
    changes = ", ".join(f"{done[what]:,} {what}" for what in ("added", "changed", "removed"))
    if reader.features:  # as a filter must spell them
        say(f"Features: {', '.join(column.name for column in reader.features)}")
    return say(f"{name}: {changes}; {plural(done['arms'], 'arm')} in all")


def _list(client: Client, name: str, as_json: bool) -> None:
    if as_json:
        return say_json(msgspec.json.encode({"arms": [*client.arms(name)]}))
    listed = [*islice(client.arms(name), _LISTED + 1)]
    rows = [
        [
            arm.name,
            f"{arm.expires_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if arm.expires_at else "never",
            *(f"{arm.pulls:,}", f"{arm.rewards:,}", "" if arm.mean is None else figure(arm.mean)),
        ]
        for arm in listed[:_LISTED]
    ]
    say_table(["arm", "expires", "pulls", "rewards", "mean"], rows, left=2)
    if len(listed) > _LISTED:
        say("There are more. --json lists them all.")
    return None


def _make_room(
    client: Client, name: str, listed: set[str], is_catalog: bool, replace: bool
) -> list[str]:
    """The arms to remove. A file that will not fit is refused before any of it is sent."""
    limit = MAX_ITEMS if is_catalog else MAX_ARMS
    present = next((each.arms for each in client.experiments() if each.name == name), 0)
    others = []
    if replace or present + len(listed) > limit:
        others = [arm.name for arm in client.arms(name) if arm.name not in listed]
    if (total := len(listed) + len(others) * (not replace)) > limit:
        mend = "Remove some" if is_catalog else 'Create it with "catalog": true'
        raise click.ClickException(
            f"That would make {plural(total, 'arm')}, and {name} holds {limit:,}. {mend}.\n"
            "Nothing was changed."
        )
    return others if replace else []


def _batches(lines: Iterable[bytes]) -> Iterator[list[Raw]]:
    batch, size = list[Raw](), 0
    for line in lines:
        if len(batch) == MAX_AT_ONCE or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(Raw(line))
        size += len(line)
    yield batch


def _send(
    client: Client, name: str, batches: Iterable[list[Raw]], unlisted: list[str], total: int
) -> dict[str, int]:
    """Removals go with the first batches, so there is always room."""
    removals = (unlisted[at : at + MAX_AT_ONCE] for at in range(0, len(unlisted), MAX_AT_ONCE))
    done, sent = Counter[str](), 0
    with Progress("Loading") as progress:
        for put, remove in zip_longest(batches, removals):
            try:
                changed = client.change_arms(name, put=put or (), remove=remove or ())
            except UpperhandError:
                if sent:
                    click.echo(
                        f"Stopped after {plural(sent, 'arm')}. It is safe to run again.", err=True
                    )
                raise
            done.update(added=changed.added, changed=changed.changed, removed=changed.removed)
            progress(sent := sent + len(put or ()), total)
    return {"arms": changed.arms, **done}
