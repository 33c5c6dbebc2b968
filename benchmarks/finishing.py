"""How soon many experiments finish, across workers and a crash: python -m benchmarks.finishing."""

import time
from collections import Counter
from datetime import datetime

import click
import numpy as np

from tests.support.api import HttpApi
from tests.support.receiver import Hook
from tests.support.service import Service
from tests.support.waiting import eventually

DECISIONS = 60


@click.command()
@click.option("--experiments", "count", default=1000)
@click.option("--workers", default=3)
@click.option("--seconds", default=10.0, help="The conditions come true over this long.")
def main(count, workers, seconds):
    """Each experiment has one arm that always pays, and lacks one decision to finish."""
    with Hook() as hook, Service(workers=workers, **hook.environment) as service:
        api, best, due = HttpApi(service.url, keep_alive=True), {}, {}
        experiments = []
        for number in range(count):
            finish = {"on_winner": True, "after_decisions": DECISIONS, "after_seconds": 86400}
            experiments.append(each := api.create(policy="uniform", finish=finish))
            best[each.name] = "ABC"[number % 3]
            each.rewards([x for x in each.selects(DECISIONS - 1) if x["arm"] == best[each.name]])
        down = up = 0.0
        for number, each in enumerate(experiments):
            if number == count // 2:
                down = time.time()
                service.kill()
                service.start()
                api = HttpApi(service.url, keep_alive=True)
                up = time.time()
            each.api = api
            each.select()
            due[each.name] = time.time()
            time.sleep(seconds / count)
        eventually(lambda: len({each["id"] for each in hook.accepted}) >= count, 120)
        notices = {each["id"]: each for each in hook.accepted}.values()
        for each in experiments:
            each.api = api
        lines = Counter(
            sum(change["action"] == "finish" for change in each.results()["history"])
            for each in experiments
        )
    lags = []
    for notice in notices:
        start = due[notice["data"]["experiment"]]
        end = datetime.fromisoformat(notice["timestamp"]).timestamp()
        lags.append(end - start - max(min(end, up) - max(start, down), 0))
    right = sum(each["data"]["arm"] == best[each["data"]["experiment"]] for each in notices)
    print(f"{lines[1]:,} of {count:,} finished once, {right:,} on the right arm")
    print(f"{len(notices):,} webhooks, {len(hook.accepted) - len(notices)} repeated")
    print(
        f"Seconds from the condition, less the {up - down:.1f} with no service: "
        f"median {np.median(lags):.1f}, p99 {np.percentile(lags, 99):.1f}, most {max(lags):.1f}"
    )


if __name__ == "__main__":
    main()
