import re

import pytest

from tests.clients.gate import OUTAGES
from tests.support.api import KEYS
from tests.support.redis_servers import free_port
from tests.support.waiting import eventually


def test_a_reward_sent_while_leaving_the_page_counts(service, tab):
    experiment = service.create([{"name": "A", "payload": {"x": 1}}, "B"], browser=True)
    tab.visit()
    decision = tab.call("select", experiment.name, {"default": "B"})
    assert (decision["arm"], decision["payload"], decision["reason"]) == ("A", {"x": 1}, "policy")
    tab.evaluate("it => { document.links[0].onclick = () => void upperhand.reward(it) }", decision)
    tab.evaluate("document.links[0].click()")
    eventually(lambda: tab.evaluate("location.pathname") == "/away", ignoring=Exception)
    eventually(lambda: experiment.column("rewards") == {"A": 1, "B": 0})


def test_a_later_page_has_the_same_visitor_and_rewards_by_experiment(service, tab):
    experiment = service.create(browser=True, reward={"max": 100})
    latest = {"experiment": experiment.name}
    tab.visit()
    assert tab.call("reward", latest, 5) == "ignored"
    first = tab.call("select", experiment.name)
    tab.visit()
    assert tab.call("select", experiment.name) == first | {"reason": "sticky"}
    assert tab.call("select", experiment.name, {"preview": "C"})["arm"] == "C"
    tab.visit(visitorId="someone else")
    assert tab.call("reward", latest, 5) == "ignored"
    tab.visit()
    results = [tab.call("reward", latest, amount) for amount in (500, 49.5, 1)]
    assert results == ["refused", "counted", "duplicate"]
    assert experiment.column("reward_sum") == {"A": 49.5, "B": 0, "C": 0}
    assert [each["arm"] for each in tab.call("rank", experiment.name, 2)] == ["B", "C"]


def test_a_visitor_since_shown_another_arm_rewards_nothing(service, tab):
    experiment = service.create(browser=True)
    tab.visit()
    tab.call("select", experiment.name)
    experiment.act("pin", "B")
    tab.call("select", experiment.name)
    assert tab.call("reward", {"experiment": experiment.name}) == "ignored"


def test_an_unlisted_origin_is_refused(service, sites, tab):
    experiment = service.create(browser=True)
    decision = experiment.select()
    tab.visit(sites.unlisted)
    assert tab.call("select", experiment.name, {"default": "safe"})["arm"] == "safe"
    assert f"add {sites.unlisted.url} to UPPERHAND_CORS_ORIGINS" in tab.console()
    assert tab.call("reward", decision) != "counted"
    assert (experiment.stats()["total_pulls"], experiment.column("rewards")["A"]) == (1, 0)


def test_the_browser_key_is_refused_on_admin_calls_and_private_experiments(service, tab):
    experiment = service.create()
    experiment.select()
    tab.visit()
    for method, action in (("POST", "reset"), ("GET", "decisions.csv")):
        status = tab.evaluate(
            "([url, method, headers]) => fetch(url, {method, headers}).then(x => x.status)",
            [f"{service.url}{experiment.path}/{action}", method, {"X-API-Key": KEYS.browser}],
        )
        assert status == 403
    assert tab.call("select", experiment.name, {"default": "safe"})["arm"] == "safe"
    assert re.search('error.*"browser": true', tab.console())
    assert experiment.stats()["total_pulls"] == 1


def test_an_outage_gives_the_default_in_time(gate, tab):
    timed = """async () => {
        const started = performance.now();
        const decision = await upperhand.select("any", {default: "safe", defaultPayload: 1});
        const inTime = performance.now() - started < 2000;
        return [decision.arm, decision.payload, decision.reason, inTime];
    }"""
    tab.visit(url=gate.url, timeout=100)
    for gate.mode in OUTAGES:
        assert tab.evaluate(timed) == ["safe", 1, "fallback", True], gate.mode
    options = {"default": ["A", "B"], "defaultPayloads": {"B": 2}, "eligible": ["B"]}
    ranked = tab.call("rank", "any", 1, options)
    assert [(each["arm"], each["payload"], each["position"]) for each in ranked] == [("B", 2, 1)]
    tab.visit(url=f"http://127.0.0.1:{free_port()}")
    assert tab.evaluate(timed) == ["safe", 1, "fallback", True]


@pytest.mark.parametrize("then", ["stays", "comes back"])
def test_a_reward_made_in_an_outage_counts_afterwards(service, gate, tab, then):
    experiment = service.create("A", browser=True)
    tab.visit(url=gate.url)
    decision = tab.call("select", experiment.name)
    gate.mode = "bad_gateway"
    assert tab.call("reward", decision, 0.5) == "queued"
    if then == "comes back":
        tab.leave()
    gate.mode = "forward"
    if then == "comes back":
        tab.visit(url=gate.url)
    eventually(lambda: experiment.column("reward_sum") == {"A": 0.5})
    eventually(tab.nothing_waits)


def test_it_works_where_storage_is_refused(service, tab):
    experiment = service.create(browser=True)
    tab.visit(first="Object.defineProperty(window, 'localStorage', {get() { throw Error() }})")
    reasons = [tab.call("select", experiment.name)["reason"] for _ in range(2)]
    assert reasons == ["policy", "sticky"]
    assert tab.call("reward", {"experiment": experiment.name}) == "counted"


def test_a_prerendered_page_counts_only_once_it_is_shown(service, tab):
    experiment = service.create(browser=True)
    tab.visit()
    tab.evaluate(
        """async name => {
            Object.defineProperty(document, "prerendering", {value: true});
            window.decided = upperhand.select(name);
            await fetch("/");
        }""",
        experiment.name,
    )
    assert experiment.stats()["total_pulls"] == 0
    shown = "document.dispatchEvent(new Event('prerenderingchange')) && decided"
    assert tab.evaluate(shown)["reason"] == "policy"


def test_a_prerendered_page_rewards_only_once_it_is_shown(service, tab):
    experiment = service.create("A", browser=True)
    tab.visit()
    tab.call("select", experiment.name)
    tab.visit(first="Object.defineProperty(document, 'prerendering', {value: true})")
    start = "async it => { window.sent = upperhand.reward({experiment: it}); await fetch('/') }"
    tab.evaluate(start, experiment.name)
    assert tab.nothing_waits()
    assert experiment.column("rewards") == {"A": 0}
    shown = "document.dispatchEvent(new Event('prerenderingchange')) && sent"
    assert tab.evaluate(shown) == "counted"


@pytest.mark.parametrize(
    ("agent", "counted"),
    [
        ("Mozilla/5.0 (compatible; Googlebot/2.1)", 0),
        ("Mozilla/5.0 (compatible; Google-InspectionTool/1.0;)", 0),
        ("Mozilla/5.0 (Linux; Android 10; CUBOT X30) Chrome/120.0 Mobile", 3),
    ],
)
def test_a_crawler_is_previewed(service, tab, agent, counted):
    experiment = service.create(browser=True)
    tab.visit(first=f"Object.defineProperty(navigator, 'userAgent', {{value: {agent!r}}})")
    assert tab.call("select", experiment.name)["reason"] == ("policy" if counted else "preview")
    assert len(tab.call("rank", experiment.name, 2, {"default": ["A", "B"]})) == 2
    assert experiment.stats()["total_pulls"] == counted


def test_null_options_and_sets_are_taken(service, tab):
    name = service.create(browser=True).name
    tab.visit()
    assert tab.call("select", name, None)["reason"] == "policy"
    assert len(tab.call("rank", name, 3, None)) == 3
    only_c = "name => upperhand.select(name, {default: 'A', eligible: new Set(['C'])})"
    answers = [tab.evaluate(only_c, each) for each in (name, "absent")]
    assert [(x["arm"], x["reason"]) for x in answers] == [("C", "policy"), ("C", "fallback")]


def test_a_reward_for_an_experiment_not_met_here_says_why_it_is_ignored(tab):
    tab.visit()
    assert tab.call("reward", {"experiment": "baner"}) == "ignored"
    assert "no select of baner was made" in tab.console()


def test_events_add_up_by_their_ids_through_an_outage(service, gate, tab):
    settings = {"reward": {"max": 100}, "metrics": [{"event": "signup"}]}
    experiment = service.create("A", browser=True, **settings)
    tab.visit(url=gate.url)
    decision = tab.call("select", experiment.name)
    gate.mode = "bad_gateway"
    for value, order in [(30, "o-1"), (20, "o-2"), (30, "o-1"), (-5, "refund")]:
        assert tab.call("reward", decision, value, {"event_id": order}) == "queued"
    assert tab.call("reward", decision, 1, {"event": "signup"}) == "queued"
    gate.mode = "forward"
    tab.visit(url=gate.url)
    eventually(tab.nothing_waits)
    assert experiment.column("reward_sum") == {"A": 45}
    assert tab.call("reward", decision, 1, {"event": "signup"}) == "duplicate"


def test_a_deferred_select_counts_only_once_it_is_made_plainly(service, tab):
    experiment = service.create(browser=True, policy="uniform")
    tab.visit()
    early = tab.call("select", experiment.name, {"defer": True})
    assert (early["reason"], tab.call("reward", early)) == ("deferred", "ignored")
    assert experiment.stats()["total_pulls"] == 0
    assert tab.call("select", experiment.name, {"context": {"age": 30}})["arm"] == early["arm"]
    assert [row["context"] for row in experiment.log()] == [{"age": 30}]


def test_rankings_take_exclusions_filters_previews_and_batches(service, tab):
    arms = [{"name": x, "features": {"topic": "arts" if x == "C" else "sport"}} for x in "ABC"]
    experiment = service.create(arms, browser=True)
    tab.visit(visitorId="ann")
    narrowed = {"exclude": ["A"], "filter": {"topic": ["sport"]}}
    assert [each["arm"] for each in tab.call("rank", experiment.name, 3, narrowed)] == ["B"]
    calls = [
        {"experiment": experiment.name, "count": 2, "preview": True},
        {"experiment": "absent", "count": 2, "default": ["A", "B"], "exclude": ["A"]},
    ]
    reasons = [[each["reason"] for each in ranked] for ranked in tab.call("rankBatch", calls)]
    assert reasons == [["preview", "preview"], ["fallback"]]
    assert [each["arm"] for each in tab.call("rank", "absent", 2, {"default": "bold"})] == ["bold"]
    assert [(row["arm"], row["user_id"]) for row in experiment.log()] == [("B", "ann")]
