"""`upperhand serve`."""

import os
import shlex
from pathlib import Path

import click

from upperhand.cli import keyfile
from upperhand.model.keys import Role, SettingsError
from upperhand.server.cores import usable_cores
from upperhand.server.run import run
from upperhand.store.redis.topology import MEMORY

_FIRST_CALL = """
Try it from another terminal:

{source}  curl -X PUT {url}/experiments/headline \\
    -H "X-API-Key: $UPPERHAND_ADMIN_KEY" -d '{{"arms": ["plain", "bold"]}}'
  curl {url}/select \\
    -H "X-API-Key: $UPPERHAND_ADMIN_KEY" -d '{{"experiment": "headline"}}'
"""
_OWN_KEYS = (
    "UPPERHAND_ADMIN_KEY is not set, so this instance uses keys of its own, from {keys}. Other "
    "instances on the same Redis will refuse them. To run several, give each the same keys in "
    "its environment."
)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Address to listen on.")
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
@click.option("--workers", type=click.IntRange(1, 256), help="[default: one a core, 2 to 8]")
@click.option("--redis-url", help="A Redis to use. [default: $REDIS_URL, else a private one]")
@click.option(
    "--data-dir",
    default=keyfile.DATA_DIR,
    show_default=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Holds generated keys and the private Redis's data.",
)
@click.option("--in-memory", is_flag=True, help="Use no Redis, and lose all data on exit.")
def serve(
    host: str,
    port: int,
    workers: int | None,
    redis_url: str | None,
    data_dir: Path,
    in_memory: bool,
) -> None:
    """Run the service."""
    if in_memory and (redis_url or (workers or 1) > 1):
        raise click.UsageError("--in-memory runs one worker, without --redis-url.")
    environment = {name: text.strip() for name, text in os.environ.items() if text.strip()}
    if in_memory or redis_url:
        environment["REDIS_URL"] = redis_url or MEMORY
    if environment.get("REDIS_URL") == MEMORY:
        workers, where = 1, "in memory, and lost on exit"
    else:
        where = "in your Redis" if "REDIS_URL" in environment else f"in {data_dir}"
    keys = None if Role.ADMIN.variable in environment else data_dir / keyfile.FILE

    def ready(url: str) -> None:
        source = f"  source {shlex.quote(str(keys.resolve()))}\n" if keys else ""
        click.echo(f"Upperhand is at {url} (data {where}). Its dashboard takes the admin key.")
        click.echo(_FIRST_CALL.format(url=url, source=source))

    try:
        if keys:
            if not keys.exists():
                keyfile.create(keys, keyfile.generate())
                click.echo(f"Generated keys in {keys}")
            if environment.get("REDIS_URL", MEMORY) != MEMORY:
                click.echo(_OWN_KEYS.format(keys=keys), err=True)
            environment = keyfile.read(keys) | environment
        workers = workers or min(max(usable_cores(), 2), 8)
        run(environment, host=host, port=port, workers=workers, data_dir=data_dir, on_ready=ready)
    except (SettingsError, OSError) as error:
        raise click.ClickException(str(error)) from None
