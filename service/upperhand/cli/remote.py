"""Connects a command to a running service."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import click

from upperhand.cli import keyfile
from upperhand.cli.terminal import plain
from upperhand.client import Client, UpperhandError
from upperhand.client.base import DEFAULT_URL
from upperhand.client.errors import NoService
from upperhand.model.keys import Role

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def service_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --url and --data-dir, for `connected`."""
    url = click.option("--url", help=f"The service. [default: $UPPERHAND_URL, else {DEFAULT_URL}]")
    data_dir = click.option(
        "--data-dir",
        default=keyfile.DATA_DIR,
        show_default=True,
        type=click.Path(file_okay=False, path_type=Path),
        help=f"Holds {keyfile.FILE}, read unless ${Role.ADMIN.variable} is set.",
    )
    return url(data_dir(command))


def with_client(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --url and --data-dir, and passes `client`."""

    @service_options
    @wraps(command)
    def run(url: str | None, data_dir: Path, **options: Any) -> None:
        with connected(url, data_dir) as client:
            command(client, **options)

    return run


@contextmanager
def connected(url: str | None, data_dir: Path) -> Iterator[Client]:
    """A client whose errors become messages."""
    key, source = _admin_key(data_dir / keyfile.FILE)
    try:
        client = Client(url, key)
    except ValueError as error:
        raise click.ClickException(plain(str(error))) from None
    try:
        with client:
            yield client
    except UpperhandError as error:
        message = str(error)
        if error.code == "unauthorized":
            message = f"The key in {source} is not a key of {client.url}."
        elif error.code == "forbidden":
            message = f"The key in {source} may not do this. {message}"
        elif isinstance(error, NoService):
            message += " Start the service, or give its --url."
        raise click.ClickException(plain(message)) from None


def _admin_key(path: Path) -> tuple[str | None, str]:
    """The key, or None for the client to read the environment, and where it is from."""
    variable = Role.ADMIN.variable
    if os.environ.get(variable, "").strip():
        return None, f"${variable}"
    try:
        return keyfile.read(path)[variable], str(path)
    except (OSError, ValueError, KeyError):
        raise click.ClickException(
            f"No admin key in ${variable} or {plain(str(path))}. Set it, or give --data-dir."
        ) from None
