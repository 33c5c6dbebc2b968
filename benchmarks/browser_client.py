"""Drives a server with upperhand.js, in Chromium: python -m benchmarks.browser_client."""

import shutil

from playwright.sync_api import sync_playwright

from benchmarks import harness
from tests.support.api import KEYS
from tests.support.service import Service

_SELECTS = """async ([url, experiment, seconds, key]) => {
    const client = new Upperhand({url, key, timeout: 30e3});
    const times = [performance.now()];
    let errors = 0;
    while (times.at(-1) < times[0] + 1000 * seconds) {
        const {reason} = await client.select(experiment);
        errors += reason === "fallback" || reason === "stored";
        times.push(performance.now());
    }
    return [times.map((time) => time / 1000), errors];
}"""


def browser_client(url, experiment, seconds, key=KEYS.browser):
    """The figures of `harness.wrk`, for one visitor's page that selects over and over.

    The browser key needs an experiment with `"browser": true`. The page is on the service's own
    origin, and Chromium's clock has steps of 0.1 ms.
    """
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"{url}/healthz")
        page.add_script_tag(url=f"{url}/upperhand.js")
        times, errors = page.evaluate(_SELECTS, [url, experiment, seconds, key])
    return harness.timed_calls(times, errors)


if __name__ == "__main__":
    with Service() as service:
        print(browser_client(service.url, harness.trained(service, browser=True).name, 3))
