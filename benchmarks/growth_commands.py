"""Cases of `benchmarks.growth` for the commands, the dashboard and the client."""

from random import Random
from tempfile import NamedTemporaryFile
from time import monotonic

from click.testing import CliRunner

from tests.support.api import KEYS
from tests.support.served import served
from upperhand.cli import main
from upperhand.client.outbox import REWARD, TRACK, Outbox, Report


def command(api, line, header="", rows=()):
    """FILE in `line` stands for a CSV file of these rows."""
    file = NamedTemporaryFile("w", suffix=".csv")  # noqa: SIM115
    file.writelines(",".join(map(str, row)) + "\n" for row in ([header], *rows))
    file.flush()
    main.get_command(None, line.split()[0])  # its imports are no part of the work

    def work():
        with served(api.app) as url:
            environment = {"UPPERHAND_URL": url, "UPPERHAND_ADMIN_KEY": KEYS.admin}
            done = CliRunner().invoke(main, line.replace("FILE", file.name), env=environment)
        assert done.exit_code == 0, done.output

    return work


def track(api, size):
    experiment = api.create(reward={"event": "buy", "max": 1e6})
    experiment.selects([{"user_id": n} for n in range(1000)])
    rows = ((n % 1000, "buy", n % 97) for n in range(size))
    return command(api, "track FILE", "user_id,event,value", rows)


def arms(api, size):
    name = api.create([], catalog=True).name
    rows = ((f"item {n}", f"topic {n % 10}") for n in range(size))
    return command(api, f"arms {name} FILE --replace", "name,topic", rows)


def evaluate(api, rows, arms):
    random = Random(0)
    log = ((f"a{n % arms}", int(random.random() < 0.1), 1 / arms) for n in range(rows))
    line = "evaluate FILE --policy uniform --policy ucb1"
    return command(api, line, "arm,reward,probability", log)


def simulate(api, steps, arms):
    return command(api, f"simulate --arms bernoulli:0.2,0.1x{arms - 1} --steps {steps} --runs 2")


def replay(api, size):
    rows = ((test, arm, 1000, 30 + 10 * arm) for test in range(size) for arm in range(3))
    return command(api, "simulate --replay FILE", "test,arm,impressions,clicks", rows)


def labelled(api, size):
    random = Random(0)
    rows = ((n % 3, round(n % 3 + random.random(), 2), f"kind {n % 7}") for n in range(size))
    return command(api, "simulate --labelled FILE", "label,x,kind", rows)


def _request(api, method, path):
    def work():
        assert api.send(method, path).status == 200

    work()  # templates are compiled, and definitions read, only once
    return work


def over_experiments(method, path):
    def prepare(api, size):
        for _ in range(size):
            api.create()
        return _request(api, method, path)

    return prepare


def experiment_page(api, size):
    experiment = api.create([f"arm {n}" for n in range(size)])
    for _ in range(size // 50):
        experiment.rewards(experiment.selects(1000)[::10])
    return _request(api, "GET", f"/dashboard{experiment.path}")


def outbox(api, size):
    """A backlog of rewards among tracked outcomes, which the service takes at once."""

    def work():
        queue = Outbox(lambda batch: batch, size)
        for n in range(size):
            queue.add(Report(TRACK if n % 10 else REWARD, {"user_id": n}, monotonic()))
        assert queue.flush(60)

    return work


CASES = {
    "`track`: rows": (track, 2000),
    "`arms`: items": (arms, 1000),
    "`evaluate`: rows": (lambda api, size: evaluate(api, size, 5), 1000),
    "`evaluate`: arms": (lambda api, size: evaluate(api, 2000, size), 5),
    "`simulate`: steps": (lambda api, size: simulate(api, size, 5), 50_000),
    "`simulate`: arms": (lambda api, size: simulate(api, 5000, size), 100),
    "`simulate --replay`: tests": (replay, 10),
    "`simulate --labelled`: rows": (labelled, 300),
    "Dashboard list: experiments": (over_experiments("GET", "/"), 100),
    "Dashboard page: arms": (experiment_page, 100),
    "OFREP bulk: experiments": (over_experiments("POST", "/ofrep/v1/evaluate/flags"), 100),
    "`/metrics`: experiments": (over_experiments("GET", "/metrics"), 100),
    "Client's outbox: rewards": (outbox, 5000),
}
