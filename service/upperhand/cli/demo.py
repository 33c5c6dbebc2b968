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
from typing import Any

import click

from upperhand.cli import keyfile
from upperhand.client import Client, Decision, Unavailable, UpperhandError
from upperhand.model.keys import Role, SettingsError

_TICK = 0.25  # seconds
_VISITORS = 100  # an experiment, each tick
_QUICK = {"period_seconds": 60, "retention_seconds": 600, "sticky_seconds": 60}

# Each experiment's settings, and each arm's true conversion rate and price.
_EXPERIMENTS: dict[str, tuple[dict[str, Any], dict[str, tuple[float, float]]]] = {
    "signup-button": (
        {"policy": "ucb1", "holdout": 0.1, "reward": {"window_seconds": 5}},
        {
            "Sign up": (0.10, 1),
            "Get started": (0.13, 1),
            "Try it free": (0.20, 1),
            "Join now": (0.07, 1),
        },
    ),
    "monthly-price": (
        {"policy": "auto", "floor": 0.1, "reward": {"max": 29, "window_seconds": 5}},
        {"$9": (0.12, 9), "$19": (0.09, 19), "$29": (0.04, 29)},
    ),
    "identical-twins": (
        {"policy": "thompson", "reward": {"window_seconds": 5}},
        {"left": (0.1, 1), "right": (0.1, 1)},
    ),
}

_WELCOME = """Upperhand is running on throwaway data. Open this link, which signs you in:

  {url}/dashboard/experiments/signup-button#key={key}

Simulated visitors are arriving. “Try it free” converts best, at 20%, but the service has not been
told: watch the traffic move. The admin key is the end of the link. Ctrl-C stops and erases it all.
"""


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Address to listen on.")
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
def demo(host: str, port: int) -> None:
    """Watch traffic move to the best arm, on throwaway data."""
    # The visitors' process imports this module, and needs none of these.
    from upperhand.server.embedded_redis import find_program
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
    for name, (settings, arms) in _EXPERIMENTS.items():
        client.put(name, arms=list(arms), **settings, **_QUICK)
    click.echo(_WELCOME.format(url=client.url, key=os.environ[Role.ADMIN.variable]))
    while os.getppid() == service:
        started = time.monotonic()
        for name, (_, arms) in _EXPERIMENTS.items():
            with suppress(UpperhandError):
                _visit(client, name, arms, chance)
        time.sleep(max(0, started + _TICK - time.monotonic()))


def _visit(
    client: Client, name: str, arms: dict[str, tuple[float, float]], chance: random.Random
) -> None:
    users = [{"experiment": name, "user_id": chance.randbytes(8).hex()} for _ in range(_VISITORS)]
    rewards = []
    for decision in client.select_batch(users):
        if isinstance(decision, Decision):
            rate, price = arms.get(decision.arm, (0.1, 1))  # an arm added on the dashboard
            if chance.random() < rate:
                rewards.append({"decision_id": decision.decision_id, "reward": price})
    client.reward_batch(rewards)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, Unavailable):
        _send_visitors()
