"""`upperhand backup` and `upperhand restore`."""

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from upperhand.cli import keyfile
from upperhand.model.errors import Refusal
from upperhand.model.keys import SettingsError
from upperhand.model.text import plural
from upperhand.server.private_redis import CAUSES, InUse, PrivateRedis
from upperhand.store.backup import transfer
from upperhand.store.redis.backend import Backend

_redis_url = click.option("--redis-url", help="[default: $REDIS_URL, else the private Redis]")
_data_dir = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help=f"The private Redis's directory, running or not. [default: {keyfile.DATA_DIR}]",
)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@_redis_url
@_data_dir
def backup(file: Path, redis_url: str | None, data_dir: Path | None) -> None:
    """Write all experiments to FILE, with their counts, users and pending decisions.

    Named keys are left out, so that a restore never brings back a revoked one.
    """
    if not file.parent.is_dir():
        raise click.BadParameter(f"there is no folder {file.parent}.", param_hint="FILE")
    back_up = partial(transfer.back_up, on_wait=_say_waiting)
    click.echo(f"Wrote {_copy(back_up, file, redis_url, data_dir, needs_data=True)} to {file}")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@_redis_url
@_data_dir
def restore(file: Path, redis_url: str | None, data_dir: Path | None) -> None:
    """Add the experiments in FILE. If one exists already, nothing changes.

    If a restore is interrupted, run it again to finish it.
    """
    click.echo(f"Restored {_copy(transfer.restore, file, redis_url, data_dir)} from {file}")


def _say_waiting(name: str) -> None:
    click.echo(f"Waiting for an earlier backup to let go of {name}", err=True)


def _copy(
    work: Callable[[Backend, Path], list[str]],
    file: Path,
    url: str | None,
    data_dir: Path | None,
    *,
    needs_data: bool = False,
) -> str:
    if url and data_dir:
        raise click.UsageError("Give --redis-url or --data-dir, not both.")
    url = url or (None if data_dir else os.environ.get("REDIS_URL"))
    data_dir = data_dir or keyfile.DATA_DIR
    private = PrivateRedis(data_dir)
    if not url and needs_data and not private.has_data:
        raise click.ClickException(f"{data_dir} holds no data. Give --data-dir or --redis-url.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up, as after Ctrl-C
    try:
        if not url:
            with suppress(InUse):  # a running service lends its Redis
                private.start()
        backend = Backend(url or private.url)
        backend.causes |= {} if url else CAUSES
        count = len(work(backend, file))
    except (Refusal, SettingsError, OSError) as error:
        raise click.ClickException(str(error)) from None
    finally:
        private.stop()
    return plural(count, "experiment")
