"""Times `upperhand track`, and then the same file again: python -m benchmarks.track."""

import os
import subprocess
import time
from datetime import UTC, datetime

import click

from tests.support.api import HttpApi
from tests.support.service import UPPERHAND, Service


@click.command()
@click.option("--rows", default=1_000_000)
@click.option("--users", default=200_000)
@click.option("--ids/--no-ids", default=True, help="Whether the file has event ids.")
@click.option("--again/--once", default=True)
def main(rows, users, ids, again):
    with Service(workers=2) as service:
        api = HttpApi(service.url, keep_alive=True)
        experiment = api.create(reward={"event": "purchase", "max": 1e6})
        for start in range(0, users, 1000):
            experiment.selects([{"user_id": f"user-{n}"} for n in range(start, start + 1000)])
        now = datetime.now(UTC).isoformat()
        with (path := service.directory / "orders.csv").open("w") as file:
            file.write("user_id,event,value,time,event_id\n")
            for n in range(rows):
                file.write(f"user-{n * 7919 % users},purchase,{n % 97}.5,{now},{f'o{n}' * ids}\n")
        for _ in range(1 + again):
            started = time.monotonic()
            command = subprocess.Popen([*UPPERHAND, "track", path], env=service.environment)
            _, _, used = os.wait4(command.pid, 0)
            earned = sum(experiment.column("reward_sum").values())
            print(
                f"{time.monotonic() - started:.1f} s; the command used "
                f"{used.ru_utime + used.ru_stime:.1f} s of CPU and {used.ru_maxrss / 1024:.0f} MB; "
                f"{earned:,.1f} earned of {sum(n % 97 + 0.5 for n in range(rows)):,.1f}"
            )


if __name__ == "__main__":
    main()
