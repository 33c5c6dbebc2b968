"""The dashboard behind the manual's own nginx settings, with HTTPS and a path prefix."""

import re
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from tests.dashboard.visitor import Tab
from tests.support.api import KEYS, Experiment
from tests.support.redis_servers import free_port
from tests.support.service import Service
from tests.support.waiting import eventually

MANUAL = Path(__file__).parents[2] / "docs" / "deploying.md"


@contextmanager
def nginx(program, folder, service_port):
    port = free_port()
    certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1"
    openssl = [program("openssl"), *certify.split(), "-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run(openssl, cwd=folder, check=True, capture_output=True)
    site = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    for written, here in {
        ":8000": f":{service_port}",
        "443 ssl;": f"127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;",
        "location /": "location /bandits/",
        "http://upperhand;": "http://upperhand/;",
    }.items():
        assert written in site
        site = site.replace(written, here)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    local = "access_log off;" + "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    settings = f"daemon off; master_process off; pid pid; events {{}} http {{ {local} {site} }}"
    (folder / "nginx.conf").write_text(settings)
    command = [program("nginx", "/usr/sbin/nginx"), "-p", folder, "-c", "nginx.conf", "-e", "log"]
    with subprocess.Popen(command) as process:
        try:
            eventually(
                lambda: not socket.create_connection(("127.0.0.1", port)).close(), 15, OSError
            )
            yield f"https://127.0.0.1:{port}/bandits"
        finally:
            process.terminate()


def test_it_works_behind_nginx_through_a_restart(browser, program, tmp_path):
    with Service(workers=1) as service, nginx(program, tmp_path, service.port) as url:
        tab, asked = Tab(browser.new_page(ignore_https_errors=True), url), []
        tab.on("request", lambda call: asked.append(call.url))
        tab.open("/dashboard")
        tab.field("Your key").fill(KEYS.admin)
        tab.button("Sign in").click()
        tab.get_by_role("link", name="New experiment").click()
        (cookie,) = tab.context.cookies()
        assert (cookie["path"], cookie["secure"]) == ("/bandits", True)
        tab.field("Experiment name").fill("proxied")
        tab.button("Create and get the code").click()
        expect(tab.locator("pre").first).to_contain_text(f'Client("{url}")')
        tab.get_by_role("link", name="See the results").click()
        expect(tab.locator("#live")).to_have_text("Live")

        service.stop()
        expect(tab.locator("#live")).to_have_text("Reconnecting")
        service.start()
        experiment = Experiment(service, "proxied")
        experiment.selects(5)
        expect(tab.locator("#decisions")).to_have_text("5")
        tab.button("Pause").click()
        expect(tab.locator("#serving")).to_be_visible()
        assert experiment.stats()["state"] == "paused"
        tab.button("Sign out").click()
        expect(tab.get_by_role("heading", name="Sign in", exact=True)).to_be_visible()
        assert tab.context.cookies() == []
        assert [each for each in asked if not each.startswith(f"{url}/")] == []
