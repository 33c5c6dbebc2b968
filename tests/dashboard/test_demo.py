import re
import signal
import subprocess

from playwright.sync_api import expect

from tests.support.api import HttpApi
from tests.support.service import UPPERHAND, clean_environment
from tests.support.waiting import eventually


def test_the_demo_signs_in_learns_and_leaves_nothing(page, tmp_path):
    environment = clean_environment(TMPDIR=str(tmp_path), REDIS_URL="redis://127.0.0.1:1")
    command = [*UPPERHAND, "demo", "--port", "0"]
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            link = next(line.strip() for line in demo.stdout if "http://" in line)
            page.goto(link)
            expect(page.locator("#verdict")).to_be_visible()
            assert "key" not in page.url
            url, key = re.fullmatch("(.*)/dashboard.*=(.*)", link).groups()

            def best_arm_has_most_traffic():
                found = HttpApi(url).ok("GET", "/experiments/signup-button/results", key=key)
                return found["total_pulls"] > 1000 and found["arms"][2]["recent_share"] > 0.45

            eventually(best_arm_has_most_traffic, 60)
            for name, part in (("home-offer", "#visitors"), ("top-stories", "#reach")):
                page.goto(f"{url}/dashboard/experiments/{name}")
                expect(page.locator(part)).to_be_visible()
                expect(page.locator("#earned .answer")).to_have_text(re.compile("^[1-9]"))
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
    assert list(tmp_path.iterdir()) == []
