"""Firefox through geckodriver, with the two methods of a Playwright page that the tests need."""

import subprocess
from contextlib import contextmanager

from tests.support.api import HttpApi
from tests.support.redis_servers import free_port
from tests.support.waiting import eventually


class FirefoxPage:
    def __init__(self, driver, session):
        self._driver, self._path = driver, f"/session/{session}"

    def goto(self, url):
        self._driver.ok("POST", f"{self._path}/url", {"url": url})

    def evaluate(self, code, argument=None):
        script = f"const it = ({code}); return typeof it === 'function' ? it(arguments[0]) : it"
        body = {"script": script, "args": [argument]}
        return self._driver.ok("POST", f"{self._path}/execute/sync", body)["value"]


@contextmanager
def firefox_page(geckodriver, binary):
    port = free_port()
    command = [geckodriver, "--port", str(port), "--websocket-port", str(free_port())]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            driver = HttpApi(f"http://127.0.0.1:{port}")
            eventually(lambda: driver.ok("GET", "/status"), ignoring=OSError)
            offline = {"network.dns.disabled": True}  # the tests' sites have addresses, not names
            options = {"binary": binary, "args": ["-headless"], "prefs": offline}
            wanted = {"capabilities": {"alwaysMatch": {"moz:firefoxOptions": options}}}
            session = driver.ok("POST", "/session", wanted)["value"]["sessionId"]
            try:
                yield FirefoxPage(driver, session)
            finally:
                driver.send("DELETE", f"/session/{session}")
        finally:
            process.terminate()
