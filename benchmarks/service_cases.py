"""The paths that `make bench` measures, and the experiments that they run on."""

import itertools
import shutil
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from benchmarks import catalog_service, harness
from benchmarks.browser_client import browser_client
from tests.support.api import KEYS, HttpApi
from tests.support.waiting import eventually
from upperhand.store import layout

MOST = {1: 40_000, 100: 500_000}  # decisions a second that a list of unique requests allows for


@dataclass
class Case:
    name: str
    server: HttpApi
    requests: Callable[[], list] | str  # for wrk, or else the experiment that `client` calls
    size: int = 1  # decisions or rewards a request
    connections: int = 64
    counted: str = "policy"  # what every answer must be
    key: str = KEYS.client
    client: Callable | None = None
    runs: list = field(default_factory=list)

    def median(self, figure):
        return statistics.median(run[figure] for run in self.runs)


def cases(textbook, empty, ours, seconds, users, wanted):
    """Yields cases, making an experiment only if its case is wanted."""
    visitors = (f"v{n:015}" for n in itertools.count())
    plain = harness.trained(ours)
    named = ours.ok("POST", "/keys", {"name": "app", "role": "client", "experiments": ["test-*"]})

    def calls(path, item, size=1, unique=False):
        def make():
            count = MOST[size] * seconds // size if unique else 1
            if size == 1:
                return [(path, item()) for _ in range(count)]
            return [(path, {"requests": [item() for _ in range(size)]}) for _ in range(count)]

        return make

    def anonymous(experiment, size=1):
        return calls(
            "/select" + "/batch" * (size > 1), lambda: {"experiment": experiment.name}, size
        )

    def sticky(experiment, size=1):
        path = "/select" + "/batch" * (size > 1)
        return calls(
            path, lambda: {"experiment": experiment.name, "user_id": next(visitors)}, size, True
        )

    def rewards(size):
        experiment = harness.trained(ours)
        made = (each for _ in itertools.count() for each in experiment.selects(1000))
        item = lambda: {"decision_id": next(made)["decision_id"], "reward": 1}  # noqa: E731
        return calls("/reward" + "/batch" * (size > 1), item, size, True)

    def by_user(path, label):
        """Each request is a new event of one of 10,000 users."""
        experiment = harness.trained(ours, reward={"event": label, "max": 1e6})
        harness.add_users(experiment, 10_000)
        named = {"experiment": experiment.name} if path == "/reward" else {"event": label}
        amount, events = "reward" if path == "/reward" else "value", itertools.count()

        def item():
            event = next(events)
            return {"user_id": f"{event % 10_000:016}", "event_id": event, amount: 1, **named}

        return calls(path, item, unique=True)

    def returning():
        experiment = harness.trained(ours)
        harness.add_users(experiment, 10_000)
        known = [{"experiment": experiment.name, "user_id": f"{n:016}"} for n in range(10_000)]
        return lambda: [("/select", body) for body in known]

    def crowded():
        experiment = harness.trained(ours)
        harness.add_users(experiment, users)
        return sticky(experiment)

    def many():
        names = [harness.trained(ours, visitors=100).name for _ in range(1000)]
        return lambda: [("/select", {"experiment": name}) for name in names]

    def ranks():
        name = harness.trained(ours, arms=10).name
        return calls("/rank", lambda: {"experiment": name, "count": 3})

    def ofrep():
        path = f"/ofrep/v1/evaluate/flags/{harness.trained(ours).name}"
        return calls(path, lambda: {"context": {"targetingKey": next(visitors)}}, unique=True)

    def policy(name, arms=3):
        return lambda: anonymous(harness.trained(ours, arms, policy=name))

    python = {"connections": 1, "client": harness.python_client}
    yield Case("Textbook select", textbook, anonymous(plain), counted="")
    yield Case("Textbook select, 1 connection", textbook, anonymous(plain), 1, 1, counted="")
    yield Case("Empty Flask route", empty, calls("/healthz", dict), counted="")
    yield Case("Select", ours, anonymous(plain))
    for name, build, options in [
        ("Select, 1 connection", lambda: anonymous(plain), {"connections": 1}),
        ("Reward", lambda: rewards(1), {"counted": "counted"}),
        ("Reward, summed by user", lambda: by_user("/reward", "order"), {"counted": "counted"}),
        ("Track", lambda: by_user("/track", "purchase"), {"counted": "counted"}),
        ("Select, batches of 100", lambda: anonymous(plain, 100), {"size": 100}),
        ("Reward, batches of 100", lambda: rewards(100), {"size": 100, "counted": "counted"}),
        ("Sticky, batches of 100", lambda: sticky(harness.trained(ours), 100), {"size": 100}),
        ("Sticky, new users", lambda: sticky(harness.trained(ours)), {}),
        ("Sticky, repeats", returning, {"counted": "sticky"}),
        (f"Sticky, {users:,} users stored", crowded, {}),
        ("Select, with a scoped named key", lambda: anonymous(plain), {"key": named["key"]}),
        ("OFREP", ofrep, {}),
        ("Rank 3 of 10", ranks, {"size": 3}),
        *[
            (f"`{name}`", policy(name), {})
            for name in ("auto", "thompson", "epsilon_greedy", "uniform")
        ],
        ("1,000 experiments", many, {}),
        *[
            (f"{arms:,} arms, `{name}`", policy(name, arms), {})
            for arms in (100, 1000)
            for name in ("ucb1", "auto", "thompson")
        ],
        ("Python client, 1 thread", lambda: plain.name, python),
    ]:
        if any(word.lower() in name.lower() for word in wanted):
            yield Case(name, ours, build(), **options)


def feature_cases(server, redis, wanted):
    """These have a service of their own, since one alias has every experiment look users up."""
    random = Random(0)

    def aliased():
        experiment = harness.trained(server)
        harness.add_users(experiment, 2000)
        for n in range(2000):
            server.alias(f"user {n}", f"{n:016}")
        bodies = [{"experiment": experiment.name, "user_id": f"user {n}"} for n in range(2000)]
        return lambda: [("/select", body) for body in bodies]

    def contextual(context):
        experiment = server.create([f"arm {n}" for n in range(10)], policy="contextual")
        calls = [{"experiment": experiment.name, "context": context()} for _ in range(100)]
        for _ in range(20):
            decisions = enumerate(experiment.selects(calls))
            experiment.rewards([each for n, each in decisions if each["arm"] == f"arm {n % 10}"])
        eventually(lambda: redis.hexists(layout.key(experiment.name), "model"), 60)
        return lambda: [("/select", call) for call in calls]

    def numbers(count):
        return lambda: contextual(lambda: {f"f{n}": random.gauss(0, 1) for n in range(count)})

    def embedding():
        return contextual(lambda: {"text": [round(random.gauss(0, 1), 6) for _ in range(384)]})

    def catalog():
        experiment = server.create([], catalog=True)
        catalog_service.put(experiment, range(10_000))
        calls = catalog_service.pages(experiment, range(10_000))
        catalog_service.teach(experiment, calls, rounds=2)
        return lambda: [("/rank", call) for call in calls]

    def report(path):
        name = harness.trained(server, arms=100, visitors=100_000).name
        return lambda: [(path.format(name), None)]

    def for_browsers():
        return harness.trained(server, browser=True).name

    browser = {"connections": 1, "counted": "", "client": browser_client}
    reading = {"connections": 1, "counted": "", "key": KEYS.admin}
    for name, build, options in [
        *[("Browser client, 1 page", for_browsers, browser)] * bool(shutil.which("chromium")),
        ("Sticky, aliased users", aliased, {"counted": "sticky"}),
        ("`contextual`, 10 arms, 16 features", numbers(16), {}),
        ("`contextual`, 10 arms, 200 features", numbers(200), {}),
        ("`contextual`, 10 arms, an embedding of 384", embedding, {}),
        ("Catalog: 10 of 10,000, filtered, 200 excluded", catalog, {"size": 10}),
        ("Results of 100 arms, 1 connection", lambda: report("/experiments/{}/results"), reading),
        ("Dashboard, the same", lambda: report("/dashboard/experiments/{}"), reading),
    ]:
        if any(word.lower() in name.lower() for word in wanted):
            yield Case(name, server, build(), **options)
