"""Two ways to use the dashboard: a real browser's tab, and a quick stand-in for one."""

import random
import re
from html.parser import HTMLParser

from tests.support.api import KEYS

FROM_SCRIPT = {"Upperhand-Form": "1"}


class Form(HTMLParser):
    """What a browser would send for the page's fields, line ends and all."""

    def __init__(self, html):
        super().__init__()
        self.fields, self._open = {}, None
        self.feed(re.sub(r"(?s)<template.*?</template>", "", html))

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag in ("textarea", "select"):
            self._name, self._open = given["name"], tag == "textarea"
            self.fields[self._name] = "" if self._open else None
        elif tag == "option" and ("selected" in given or self.fields[self._name] is None):
            self.fields[self._name] = given["value"]
        elif tag == "input" and "name" in given:
            unticked = given.get("type") in ("radio", "checkbox") and "checked" not in given
            if not unticked:
                self.fields.setdefault(given["name"], given.get("value", "on"))

    def handle_data(self, data):
        if self._open:
            self.fields[self._name] = re.sub(r"\r\n?|\n", "\r\n", data.removeprefix("\n"))

    def handle_endtag(self, tag):
        self._open = False


class Visitor:
    def __init__(self, app, key=KEYS.admin):
        self.client = app.test_client()
        self.get = self.client.get
        self.signed_in = self.press("/sign-in", key=key)

    def form(self, path):
        return Form(self.get(path).text).fields

    def submit(self, path, **changes):
        return self.press(path, **self.form(path) | changes)

    def press(self, path, **fields):
        return self.client.post(path, data=fields, headers=FROM_SCRIPT)


class Tab:
    """A Playwright page, with the steps that many tests take."""

    def __init__(self, page, url):
        self.page, self.url = page, url

    def __getattr__(self, name):
        return getattr(self.page, name)

    def sign_in(self, key=KEYS.admin):
        self.page.request.post(f"{self.url}/sign-in", form={"key": key}, headers=FROM_SCRIPT)
        return self

    def open(self, where, rest=""):
        """`where` is a path or an experiment."""
        path = where if isinstance(where, str) else f"/dashboard{where.path}"
        return self.page.goto(self.url + path + rest)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def refresh(self):
        """What coming back to the tab does, without the wait for the next refresh."""
        self.page.evaluate("dispatchEvent(new Event('visibilitychange'))")


def play(experiment, rates, visitors, worth=1, seed=1, **fields):
    """Sends visitors, who convert at each arm's rate."""
    chance = random.Random(seed)
    for start in range(0, visitors, 250):
        decisions = experiment.selects([fields] * min(250, visitors - start))
        won = [each for each in decisions if chance.random() < rates.get(each["arm"], 0)]
        if won:
            experiment.rewards(won, worth)
