"""Whether cost follows the work: `python -m benchmarks.storage [PART...]`. Needs Linux and git."""

import subprocess
import sys
import tempfile
import time
from random import Random

from benchmarks import harness
from benchmarks.limits import bystander, megabytes, slowest_command, used
from tests.support.api import Experiment, HttpApi, in_parallel
from tests.support.redis_servers import RedisServer
from tests.support.service import Service
from tests.support.waiting import eventually

FORMAT_1 = "d8c8e3d"  # the commit


def migration(redis):
    with tempfile.TemporaryDirectory() as old:
        source = subprocess.check_output(["git", "archive", FORMAT_1, "service"], cwd=harness.ROOT)
        subprocess.run(["tar", "-x", "-C", old], input=source, check=True)
        with Service(redis.url, PYTHONPATH=f"{old}/service") as released:
            experiment = harness.trained(released, holdout=0.1)
            harness.add_users(experiment, 1_000_000)
            before, kept = experiment.stats(), experiment.select(user_id=f"{7:016}")
    key, started = f"upperhand:{{{experiment.name}}}", time.monotonic()
    with slowest_command(redis, "migrating a million users"), Service(redis.url) as service:
        state = lambda: redis.client.hmget(key, "format", "migration")  # noqa: E731
        eventually(lambda: time.sleep(0.1) or state() == [b"2", None], 300)
        print(f"Migrated in {time.monotonic() - started:.0f} s")
        experiment = Experiment(service, experiment.name)
        assert (experiment.stats(), experiment.select(user_id=f"{7:016}")) == (before, kept)


def names(redis):
    def microseconds(experiment):
        experiment.selects(200)
        redis.client.config_resetstat()
        for _ in range(2000):
            experiment.select()
        return redis.client.info("commandstats")["cmdstat_evalsha"]["usec"] / 2000

    with Service(redis.url) as service:
        api, arms = HttpApi(service.url, keep_alive=True), [f"arm {n}" for n in range(20)]
        fresh, worn = api.create(arms), api.create(arms[:1])
        with slowest_command(redis, "while 50,000 names come and go"):
            for turn in range(52):  # the 20 arms join at different times
                worn.put([*arms[: turn // 3 + 1], *(f"old {turn} {n}" for n in range(970))])
                worn.selects(1000)
            worn.put(arms)
            worn.results()
        costs = [min(microseconds(each) for _ in range(3)) for each in (fresh, worn)]
        print("Redis µs for a select of 20 arms: {:.0f} fresh, {:.0f} after".format(*costs))


def rankings(redis):
    segments, random = [str(n) for n in range(50)], Random(0)
    with Service(redis.url, workers=1) as service:
        api, before = HttpApi(service.url, keep_alive=True), used(redis)
        experiment = api.create([f"arm {n}" for n in range(200)], segments=segments)

        def hundred_pages(_):
            for _ in range(100):
                page = experiment.rank(10, segment=random.choice(segments))
                if clicked := [each for each in page if random.random() < 0.03]:
                    experiment.rewards(clicked)

        with slowest_command(redis, "ranking 10 of 200 arms in 50 segments"):
            in_parallel(hundred_pages, 400, 4)
        print(f"Bytes for each of those 400,000 decisions: {(used(redis) - before) / 4e5:.0f}")
        resident, started = megabytes(service, "VmRSS"), time.monotonic()
        with slowest_command(redis, "their results"), bystander(service, "beside four /results"):
            in_parallel(lambda _: [experiment.results() for _ in range(3)], 4)
        extra = megabytes(service, "VmHWM") - resident
        print(f"{extra:.0f} MB extra, {(time.monotonic() - started) / 12:.2f} s for each")


def limits(redis):
    segments, arms = [str(n) for n in range(500)], [f"arm {n}" for n in range(1000)]
    with Service(redis.url) as service:
        experiment = service.create(arms, policy="auto", segments=segments, half_life_seconds=10)
        with slowest_command(redis, "1,000 arms in 500 segments, with every arm replaced"):
            for listed in (arms, [f"new {arm}" for arm in arms]):
                experiment.put(listed, policy="auto", segments=segments, half_life_seconds=10)
                decisions = experiment.selects([{"segment": each} for each in segments * 2])
                for segment in segments[:50]:
                    experiment.rewards(experiment.rank(100, segment=segment))
                experiment.rewards(decisions)
            experiment.results()
            experiment.act("reset")


def users(redis):
    with Service(redis.url) as service:
        experiment = service.create()
        harness.add_users(experiment, 5_000_000)
        service.alias(f"{7:016}", f"{4_000_000:016}")
        for call in ("lookup", "erase"):
            started = time.monotonic()
            service.ok("POST", f"/users/{call}", {"user_id": f"{7:016}"})
            print(f"One {call} among 5 million users: {1000 * (time.monotonic() - started):.0f} ms")


def main():
    for part in (migration, names, rankings, limits, users):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with RedisServer() as redis:
                part(redis)


if __name__ == "__main__":
    main()
