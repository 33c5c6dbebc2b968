"""What each fault costs callers: `python -m benchmarks.faults`."""

import time
from functools import partial

import numpy as np

from benchmarks.harness import table
from tests.support import faults
from tests.support.api import in_parallel
from tests.support.redis_servers import RedisServer
from tests.support.service import Service
from tests.support.waiting import eventually


def outage(trouble):
    def timed_select(_):
        started = time.monotonic()
        return experiment.select()["reason"], time.monotonic() - started

    def all_served():
        return {reason for reason, _ in in_parallel(timed_select, 32, 32)} == {"policy"}

    with RedisServer("appendonly yes") as redis, Service(redis.url) as service:
        experiment = service.create()
        decision = experiment.select()
        time.sleep(2)  # on disk, and known to every worker
        with trouble(redis):
            answers, ends = [], time.monotonic() + 4
            while time.monotonic() < ends:
                answers += in_parallel(timed_select, 32, 32)
            status = experiment.try_reward(decision).status
        back = time.monotonic()
        eventually(all_served)
        reasons, waits = zip(*answers, strict=True)
        recovery = time.monotonic() - back
    return [trouble.__name__, *set(reasons), f"{max(waits):.2f}", status, f"{recovery:.2f}"]


def main():
    troubles = (faults.stopped, faults.frozen, faults.full, faults.read_only)
    header = ["Redis", "32 callers get", "Slowest, s", "Reward", "Back after, s"]
    print(table(header, map(outage, troubles)), end="\n\n")

    rows = []
    for name, run in {
        "A full disk": faults.disk_fills,
        "Sentinel, primary killed": partial(faults.sentinel_failover, kill=True, lag=0.2),
        "`SENTINEL FAILOVER`": partial(faults.sentinel_failover, kill=False),
        "The same, two replicas": partial(faults.sentinel_failover, kill=False, replicas=2),
        "Cluster, primary killed": partial(faults.cluster_failover, lag=0.2),
        "The only replica freezes": partial(faults.lost_replica, faults.frozen),
        "Cluster, slot migration": faults.slot_migration,
    }.items():
        crowd, audit = run()
        gap = np.diff(sorted(crowd.answered_at)).max()
        rows.append([name, crowd.faults, len(crowd.decisions), f"{gap:.2f}", *audit.values()])
    print(table(["Fault", "Times", "Decisions", "Longest gap, s", *faults.NOTHING_WRONG], rows))


if __name__ == "__main__":
    main()
