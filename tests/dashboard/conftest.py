import pytest
from playwright.sync_api import expect

from tests.dashboard.visitor import Tab, Visitor
from tests.support.served import served
from upperhand.store import sessions

expect.set_options(timeout=15_000)


@pytest.fixture
def local(local):
    yield local
    local.store.backend.call("DEL", sessions.KEY)


@pytest.fixture
def visitor(local):
    return Visitor(local.app)


@pytest.fixture(scope="module")
def context(browser):
    return browser.new_context(viewport={"width": 1200, "height": 900})


@pytest.fixture
def page(context):
    """Fails the test on a script's error, a breach of the page's policy or a call elsewhere."""
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda call: "//127.0.0.1:" in call.url or faults.append(call.url))
    yield page
    page.close()
    context.clear_cookies()
    assert faults == []


@pytest.fixture
def tab(page, local):
    """A signed-in browser tab on `local`, which is served from a thread."""
    with served(local.app) as url:
        yield Tab(page, url).sign_in()
        page.goto("about:blank")
