"""`upperhand demo`."""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import click

from upperhand.cli import demo_sites, keyfile
from upperhand.client import Client, Unavailable, UpperhandError
from upperhand.model.keys import Role, SettingsError

_TICK = 0.25  # seconds

_WELCOME = """Upperhand is running on throwaway data. Open this link, which signs you in:

  {url}/dashboard/experiments/signup-button#key={key}

Simulated visitors are arriving. “Try it free” converts best, at 20%, but the service has not been
told: watch the traffic move. Under Experiments, home-offer is personalised and top-stories is a
catalog. The admin key is the end of the link. Ctrl-C stops and erases it all.
"""


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Address to listen on.")
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
def demo(host: str, port: int) -> None:
    """Watch traffic move to the best arm, on throwaway data."""
    # The visitors' process imports this module, and needs none of these.
    from upperhand.server.private_redis import find_program
    from upperhand.server.run import run
    from upperhand.store.redis.topology import MEMORY

    # Its own keys and Redis, whatever the environment says: a demo must not touch real data.
    environment = keyfile.generate() | ({} if find_program() else {"REDIS_URL": MEMORY})
    directory = tempfile.mkdtemp(prefix="upperhand-demo-")
    crowds = []

    def ready(url: str) -> None:
        variables = {**os.environ, **environment, "UPPERHAND_URL": url}
        crowds.append(subprocess.Popen([sys.executable, "-m", __name__], env=variables))

    try:
        run(environment, host=host, port=port, workers=1, data_dir=Path(directory), on_ready=ready)
    except (SettingsError, OSError) as error:
        raise click.ClickException(str(error)) from None
    finally:
        for crowd in crowds:
            crowd.terminate()
        shutil.rmtree(directory, ignore_errors=True)


def _send_visitors() -> None:
    """Runs beside the service, for as long as that does."""
    service, client, chance = os.getppid(), Client(), random.Random()
    sites = demo_sites.sites()
    for site in sites:
        site.create(client)
    click.echo(_WELCOME.format(url=client.url, key=os.environ[Role.ADMIN.variable]))
    while os.getppid() == service:
        started = time.monotonic()
        for site in sites:
            with suppress(UpperhandError):
                site.visit(client, chance)
        time.sleep(max(0, started + _TICK - time.monotonic()))


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, Unavailable):
        _send_visitors()
