"""Each test of the browser client runs in Chromium and in Firefox."""

from types import SimpleNamespace

import pytest

from tests.clients.browser.firefox import firefox_page
from tests.clients.gate import Gate
from tests.support.api import KEYS
from tests.support.service import Service

# The page keeps what the console says, so that both browsers are asked alike.
LISTENING = """<script>
  window.said = [];
  for (const kind of ["warn", "error"]) console[kind] = (...all) => said.push(`${kind} ${all}`);
  onerror = onunhandledrejection = (event) => said.push(`uncaught ${event.reason ?? event}`);
</script>"""


@pytest.fixture(scope="package")
def sites():
    """A service, a site on an origin that it lists, and one that it does not."""
    with (
        Gate() as listed,
        Gate() as unlisted,
        Service(workers=1, UPPERHAND_CORS_ORIGINS=listed.url) as service,
    ):
        yield SimpleNamespace(service=service, listed=listed, unlisted=unlisted)


@pytest.fixture
def service(sites):
    return sites.service


@pytest.fixture(scope="package")
def firefox(program):
    with firefox_page(program("geckodriver"), program("firefox-esr", "firefox")) as page:
        yield page


@pytest.fixture(scope="module")
def chromium(browser):
    return browser.new_page()


@pytest.fixture(params=["chromium", "firefox"])
def tab(request, sites):
    tab = Tab(request.getfixturevalue(request.param), sites)
    yield tab
    said = tab.console()
    tab.leave()
    tab.evaluate("localStorage.clear()")
    assert "uncaught" not in said


class Tab:
    def __init__(self, page, sites):
        self.page, self.sites, self.evaluate = page, sites, page.evaluate

    def load(self, html, site=None):
        site = site or self.sites.listed
        site.pages["/"] = LISTENING + html
        self.page.goto(site.url)

    def visit(self, site=None, *, first="", **settings):
        """Opens a page afresh, with a client in `upperhand`. The script `first` runs before it."""
        script = f'<script src="{self.sites.service.url}/upperhand.js"></script>'
        self.load(f'<script>{first}</script>{script}<a href="/away">Buy</a>', site)
        settings = {"key": KEYS.browser, "timeout": 20_000} | settings
        self.evaluate("settings => { window.upperhand = new Upperhand(settings) }", settings)

    def leave(self):
        self.page.goto(f"{self.sites.listed.url}/away")

    def call(self, method, *arguments):
        return self.evaluate(f"given => upperhand.{method}(...given)", list(arguments))

    def console(self):
        return "\n".join(self.evaluate("window.said ?? []"))

    def nothing_waits(self):
        return self.evaluate("!Object.keys(localStorage).some(name => name.includes('reward'))")
