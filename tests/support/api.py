"""One way to call the service, whether it runs in this process or over HTTP."""

import http.client
import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from upperhand.jobs.registry import jobs
from upperhand.jobs.scheduler import Scheduler
from upperhand.jobs.training.training import Training
from upperhand.model.keys import Keys
from upperhand.serving.dispatcher import Dispatcher
from upperhand.store.store import Store
from upperhand.web.access import Access
from upperhand.web.app import build

KEYS = Keys("admin-key-for-tests", "client-key-for-tests", "browser-key-for-tests")
ORIGIN = "https://shop.example"


class Reply(NamedTuple):
    status: int
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def refusal(self):
        assert self.headers["Content-Type"] == "application/problem+json"
        assert self.json["status"] == self.status
        return self.status, self.json["code"]


def in_parallel(work, count, threads=20):
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, range(count)))


class Api:
    def send(self, method, path, body=None, key=KEYS.admin, headers=()):
        """`body` goes as it is if it is bytes, else as JSON."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        login = {"Authorization": f"Bearer {key}"} if key else {}
        return self._exchange(method, path, data, login | dict(headers))

    def ok(self, method, path, body=None, **options):
        reply = self.send(method, path, body, **options)
        assert reply.status in (200, 201), reply.body
        return reply.json

    def track(self, user_id, event, value=None, **fields):
        body = {"user_id": user_id, "event": event, "value": value, **fields}
        return self.ok("POST", "/track", body)["results"]

    def alias(self, user_id, alias):
        return self.send("POST", "/users/alias", {"user_id": user_id, "alias": alias})

    def create(self, arms="ABC", **settings):
        """A new experiment under a name of its own."""
        experiment = Experiment(self, f"test-{uuid.uuid4().hex[:12]}")
        experiment.put(arms, **settings)
        return experiment


class Experiment:
    def __init__(self, api, name):
        self.api, self.name, self.path = api, name, f"/experiments/{name}"

    def try_put(self, arms="ABC", **settings):
        return self.api.send("PUT", self.path, {"arms": list(arms), **settings})

    def put(self, arms="ABC", **settings):
        return self.api.ok("PUT", self.path, {"arms": list(arms), **settings})

    def try_patch(self, put=(), remove=(), **options):
        body = {"put": list(put), "remove": list(remove)}
        return self.api.send("PATCH", f"{self.path}/arms", body, **options)

    def patch(self, put=(), remove=()):
        return self.api.ok("PATCH", f"{self.path}/arms", {"put": list(put), "remove": list(remove)})

    def arms(self):
        """Every page of them, by name."""
        arms, after = {}, ""
        while after is not None:
            page = self.api.ok("GET", f"{self.path}/arms?limit=1000&after={quote(after)}")
            arms, after = arms | {arm["name"]: arm for arm in page["arms"]}, page["next"]
        return arms

    def act(self, action, arm=None):
        return self.api.ok("POST", f"{self.path}/{action}", arm and {"arm": arm})

    def try_select(self, **fields):
        return self.api.send("POST", "/select", {"experiment": self.name, **fields})

    def select(self, **fields):
        return self.api.ok("POST", "/select", {"experiment": self.name, **fields})

    def selects(self, calls):
        """A batch: of that many plain selects, or of one for each set of fields."""
        calls = [{}] * calls if isinstance(calls, int) else calls
        requests = [{"experiment": self.name, **fields} for fields in calls]
        return self.api.ok("POST", "/select/batch", {"requests": requests})["results"]

    def rank(self, count, **fields):
        body = {"experiment": self.name, "count": count, **fields}
        return self.api.ok("POST", "/rank", body)["results"]

    def try_reward(self, target, reward=1, **fields):
        """`target` is a decision or a user id."""
        if isinstance(target, dict):
            body = {"decision_id": target["decision_id"]}
        else:
            body = {"experiment": self.name, "user_id": target}
        return self.api.send("POST", "/reward", {**body, "reward": reward, **fields})

    def reward(self, target, reward=1, **fields):
        reply = self.try_reward(target, reward, **fields)
        assert reply.status == 200, reply.body
        return reply.json["result"]

    def rewards(self, decisions, reward=1):
        requests = [{"decision_id": each["decision_id"], "reward": reward} for each in decisions]
        return self.api.ok("POST", "/reward/batch", {"requests": requests})["results"]

    def stats(self):
        return self.api.ok("GET", f"{self.path}/stats")

    def column(self, field):
        return {arm["name"]: arm[field] for arm in self.stats()["arms"]}

    def results(self):
        return self.api.ok("GET", f"{self.path}/results")

    def log(self):
        lines = self.api.send("GET", f"{self.path}/decisions.jsonl").body.splitlines()
        return [json.loads(line) for line in lines]


class LocalApi(Api):
    """The application in this process, with a clock that tests move and upkeep that they call."""

    def __init__(self, redis_url):
        self.store = Store(redis_url)
        self.dispatcher = Dispatcher(self.store)
        self.training = Training(self.store)
        self.app = build(self.store, self.dispatcher, KEYS, Access(KEYS, {ORIGIN}, self.store.keys))

    def advance(self, seconds):
        self.store.backend.skew += round(seconds * 1000)

    def train(self):
        self.training.drain()
        self.store.models.forget_copies()

    def upkeep(self):
        Scheduler(self.store, jobs(self.store)).drain()

    def _exchange(self, method, path, data, headers):
        response = self.app.test_client().open(path, method=method, data=data, headers=headers)
        return Reply(response.status_code, response.headers, response.data)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.dispatcher.close()
        self.training.close()


class HttpApi(Api):
    """A new connection for each call, so that calls spread over the workers."""

    def __init__(self, url, keep_alive=False):
        self.url, self._keep_alive, self._local = url, keep_alive, threading.local()

    def _exchange(self, method, path, data, headers):
        connection = self._local.__dict__.pop("connection", None) or http.client.HTTPConnection(
            urlsplit(self.url).netloc, timeout=30
        )
        try:
            connection.request(method, path, data, headers)
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read())
            if self._keep_alive:
                self._local.connection, connection = connection, None
            return reply
        finally:
            if connection:
                connection.close()
