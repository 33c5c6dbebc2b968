import os
import shutil

import pytest
from hypothesis import settings

from tests.support.api import ORIGIN, LocalApi
from tests.support.redis_servers import PASSWORD, RedisServer, cluster, sentinel_group
from tests.support.service import Service
from upperhand.simulation.engine import Engine
from upperhand.store import keys, layout

# fakeredis loads plain Lua with its symbols global, and LuaJIT would then run on those.
Engine()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def program():
    """Finds a program on PATH. Without it a test is skipped, except in CI, which installs all."""

    def find(*names):
        if found := next(filter(None, map(shutil.which, names)), None):
            return found
        return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {names[0]} on PATH")

    return find


@pytest.fixture(scope="session")
def memory_url():
    return "memory://"


@pytest.fixture(scope="session")
def redis_url():
    with RedisServer() as server:
        yield server.url


@pytest.fixture(scope="session")
def valkey_url(program):
    with RedisServer(program=program("valkey-server")) as server:
        yield server.url


@pytest.fixture(scope="session")
def cluster_url():
    with cluster(password=PASSWORD) as (url, _):
        yield url


@pytest.fixture(scope="session")
def sentinel_url():
    with sentinel_group(PASSWORD) as (url, *_):
        yield url


def _emptied_after(url):
    with LocalApi(url) as api:
        yield api
        for name in api.store.experiments.names():
            api.store.delete(name)
        for key in api.store.keys.listing():
            api.store.keys.revoke(key.name)
        api.store.index.announce(keys.SUBJECT, exists=False)
        api.store.index.announce(".erasure", exists=False)
        api.store.backend.client.delete(layout.ALIASES)
        assert api.store.backend.client.keys(**_everywhere(url)) == [], "keys leaked"


def _everywhere(url):
    return {"target_nodes": "primaries"} if "cluster" in url else {}


@pytest.fixture(params=["memory", "redis", "valkey", "cluster", "sentinel"])
def api(request):
    """The application in this process, on each kind of Redis in turn."""
    yield from _emptied_after(request.getfixturevalue(f"{request.param}_url"))


@pytest.fixture
def local(redis_url):
    """The application in this process, on one real Redis."""
    yield from _emptied_after(redis_url)


@pytest.fixture(scope="session")
def service():
    """`upperhand serve` with 3 workers and its private Redis, shared by many tests."""
    with Service(workers=3, UPPERHAND_CORS_ORIGINS=ORIGIN) as running:
        yield running


@pytest.fixture(scope="module")
def browser(program):
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    chromium = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)
