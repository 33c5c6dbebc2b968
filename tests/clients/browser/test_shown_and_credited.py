"""What a visitor is shown, and which decision takes their outcome, when calls go wrong."""

import re
from pathlib import Path

import pytest

from tests.support.api import KEYS
from tests.support.waiting import eventually

ARMS = [{"name": "plain", "payload": "Fresh coffee"}, {"name": "bold", "payload": "Best cup"}]
DEFAULT = {"default": "plain"}
MANUAL = Path(__file__).parents[3] / "docs" / "clients.md"


def only(arm):
    """Settings under which every new visitor gets `arm`."""
    return {"arms": [each for each in ARMS if each["name"] == arm], "browser": True}


def snippet(experiment, url):
    """The manual's page, with its script taken from `url`."""
    html = re.search(r"```html\n(.*?)```", MANUAL.read_text(), re.S)[1]
    html = html.replace("BROWSER_KEY", KEYS.browser).replace("http://127.0.0.1:8000", url)
    return re.sub(r'(select\(|experiment: )"banner"', rf'\1"{experiment.name}"', html)


@pytest.mark.parametrize("arm", ["plain", "bold"])
@pytest.mark.parametrize("by", ["decision", "experiment"])
def test_a_visitor_keeps_their_arm_and_its_credit_in_an_outage(service, gate, tab, arm, by):
    experiment = service.create(**only(arm))
    tab.visit(url=gate.url)
    first = tab.call("select", experiment.name, DEFAULT)
    gate.mode = "bad_gateway"
    tab.visit(url=gate.url)
    again = tab.call("select", experiment.name, DEFAULT)
    assert again == first | {"reason": "stored"}
    assert tab.call("reward", again if by == "decision" else {by: experiment.name}) == "queued"
    gate.mode = "forward"
    tab.visit(url=gate.url)
    eventually(lambda: experiment.column("rewards") == {arm: 1})


def test_a_slow_select_gives_the_stored_arm_early_and_its_news_on_the_next_page(service, gate, tab):
    experiment = service.create(**only("bold"))
    tab.visit(url=gate.url)
    tab.call("select", experiment.name)
    experiment.put(ARMS, browser=True)
    experiment.act("pin", "plain")
    gate.mode = "hold"
    race = """name => Promise.race([
        upperhand.select(name, {timeout: 1000}), new Promise(late => setTimeout(late, 500))
    ])"""
    assert tab.evaluate(race, experiment.name)["arm"] == "bold"
    gate.released.set()
    eventually(lambda: "pinned" in tab.evaluate("JSON.stringify(localStorage)"))
    assert tab.call("reward", {"experiment": experiment.name}) == "counted"
    gate.mode = "bad_gateway"
    assert tab.call("select", experiment.name)["arm"] == "plain"


def test_a_stored_arm_is_not_shown_once_it_is_barred_or_its_experiment_is_gone(service, gate, tab):
    experiment = service.create(**only("bold"))
    tab.visit(url=gate.url)
    tab.call("select", experiment.name)
    gate.mode = "bad_gateway"
    assert tab.call("select", experiment.name, DEFAULT | {"eligible": ["plain"]})["arm"] == "plain"
    service.send("DELETE", experiment.path)
    for gate.mode in ("forward", "bad_gateway"):
        assert tab.call("select", experiment.name, DEFAULT)["arm"] == "plain"


def test_a_visitor_whose_arm_is_drawn_anew_each_time_waits_for_it(service, gate, tab):
    experiment = service.create(browser=True, sticky_seconds=0)
    tab.visit(url=gate.url)
    for _ in range(2):
        tab.call("select", experiment.name)
    gate.mode = "hold"
    race = """name => Promise.race([
        upperhand.select(name, {timeout: 1000}), new Promise(late => setTimeout(late, 200, "waits"))
    ])"""
    assert tab.evaluate(race, experiment.name) == "waits"


@pytest.mark.parametrize("arm", ["plain", "bold"])
def test_a_select_that_is_counted_late_takes_the_click_whichever_its_arm(service, gate, tab, arm):
    experiment, gate.mode = service.create(**only(arm)), "hold"
    tab.visit(url=gate.url, timeout=50)
    decision = tab.call("select", experiment.name, DEFAULT)
    assert (decision["reason"], tab.call("reward", decision)) == ("fallback", "queued")
    gate.released.set()
    eventually(lambda: experiment.column("rewards") == experiment.column("pulls") == {arm: 1})


def test_a_click_on_the_default_is_not_credited_to_a_later_select(service, gate, tab):
    experiment, gate.mode = service.create(**only("bold")), "bad_gateway"
    tab.visit(url=gate.url)
    assert tab.call("reward", tab.call("select", experiment.name, DEFAULT)) == "queued"
    gate.mode = "forward"
    tab.visit(url=gate.url)
    assert tab.call("select", experiment.name)["reason"] == "policy"
    eventually(tab.nothing_waits)
    assert experiment.column("rewards") == {"bold": 0}


@pytest.mark.parametrize("then", ["stays", "selects on the next page", "only loads the next page"])
def test_a_click_before_the_snippets_select_answers_counts(service, gate, tab, then):
    experiment, gate.mode = service.create(**only("bold")), "hold_posts"
    tab.load(snippet(experiment, gate.url))
    eventually(lambda: "/select" in gate.paths)
    tab.evaluate("document.querySelector('#buy').click()")
    if then != "stays":
        tab.leave()
    gate.released.set()
    eventually(lambda: experiment.column("pulls") == {"bold": 1})
    if then != "stays":
        tab.visit(url=gate.url)
    if then == "selects on the next page":
        tab.call("select", experiment.name)
    eventually(lambda: experiment.column("rewards") == experiment.column("pulls") == {"bold": 1})


def test_a_script_that_arrives_late_leaves_the_default(service, gate, tab):
    experiment, gate.mode = service.create(**only("bold")), "hold"
    page = snippet(experiment, gate.url).replace("{ key:", "{ timeout: 100, key:")
    # The page itself lets the script through, since a driver waits for a page to load.
    release = f"""<script>
        const release = () => fetch("{gate.url}/release", {{mode: "no-cors"}});
        new PerformanceObserver(() => setTimeout(release, 300))
            .observe({{type: "paint", buffered: true}})
    </script>"""
    tab.load(page + release)
    eventually(lambda: "the script came late" in tab.console())
    assert tab.evaluate("document.querySelector('#banner').textContent") == "Fresh coffee"
    assert "/select" not in gate.paths


@pytest.mark.parametrize("trouble", ["a rotated key", "too_many"])
def test_a_reward_outlasts_a_refusal_that_can_pass(service, gate, tab, trouble):
    experiment = service.create(**only("bold"))
    decision = experiment.select()
    if trouble == "too_many":
        gate.mode = trouble
    tab.visit(url=gate.url, key=KEYS.browser if trouble == "too_many" else "old")
    assert tab.call("reward", decision) == "queued"
    gate.mode = "forward"
    tab.visit(url=gate.url)
    eventually(lambda: experiment.column("rewards") == {"bold": 1})
