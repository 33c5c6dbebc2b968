"""What the pages say in Chromium, and that they stay current."""

import re
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from tests.dashboard.visitor import Visitor, play
from tests.support.api import LocalApi
from tests.support.redis_servers import RedisServer
from upperhand.model.definition import Definition
from upperhand.model.errors import Refusal

PHONE = {"width": 390, "height": 800}


def settle(local):
    local.advance(8 * 86400)


def test_conversions_are_shown_when_misses_are_reported_too(local, tab):
    experiment = local.create("AB", policy="uniform")
    decisions = experiment.selects(1000)
    experiment.rewards(decisions[:120], True)
    experiment.rewards(decisions[120:], False)
    tab.open(experiment)
    expect(tab.locator("#earned .answer")).to_have_text("120 conversions")
    expect(tab.locator("#earned .gain.level")).to_contain_text("No proven gain over the control")
    assert "rewarded" not in tab.locator("main").inner_text()


def test_sampled_scores_are_an_average_and_no_total(local, visitor):
    experiment = local.create("AB", policy="uniform", reward={"default": None})
    decisions, path = experiment.selects(100), f"/dashboard{experiment.path}"
    assert visitor.get(path).status_code == 200
    experiment.rewards(decisions[:10], 0.6)
    page = visitor.get(path).text
    assert "60.0% on average" in page and "the 10 that were scored, of 100 decisions" in page


def test_what_it_earned_is_one_plain_answer_and_the_winner_is_pinned_once(local, tab):
    experiment = local.create("AB", policy="uniform", holdout=0.2, reward={"max": 20})
    for user in range(0, 3000, 500):
        decisions = experiment.selects([{"user_id": f"u{user + n}"} for n in range(500)])
        paying = [d for n, d in enumerate(decisions) if n % (2 if d["arm"] == "B" else 10) == 0]
        experiment.rewards(paying, 20)
    settle(local)
    revenue, results = sum(experiment.column("reward_sum").values()), experiment.results()
    tab.open(experiment)
    expect(tab.locator("#best .answer")).to_have_text("B Proven")
    expect(tab.locator("#earned .answer")).to_have_text(f"{revenue:,.0f} in rewards")
    gain = f"About {results['gain']['estimate']:,.0f} more than the control alone"
    expect(tab.locator("#earned .gain.up")).to_contain_text(gain)
    held = tab.locator("#holdout tr", has_text="The holdout")
    expect(held).to_contain_text(f"{results['holdout']['mean']:.2f}")

    tab.button("Pin the winner").click()
    expect(tab.locator("#serving")).to_contain_text("Everyone gets B")
    expect(tab.locator("#next")).not_to_contain_text(re.compile("pin", re.IGNORECASE))


def test_among_many_like_names_the_leader_and_the_control_stay_in_view(local, tab):
    names = [f"Spring campaign for returning customers, hero banner, take {n}" for n in range(200)]
    leader, control = names[150], names[77]
    experiment = local.create(names, policy="uniform", control=control)
    play(experiment, {leader: 1}, 6000)
    tab.set_viewport_size(PHONE)
    tab.open(experiment)
    shown = tab.locator(".arms bdi")
    assert shown.all_text_contents()[:2] == [leader, control]
    for legend in tab.locator(".legend").all():
        labels = [label.strip() for label in legend.locator("li").all_text_contents()]
        assert len(set(labels)) == len(labels) and max(map(len, labels)) < 40
        assert [label for label in labels if re.search(r"150 \(leader|77 \(control", label)][1]
    assert tab.locator("path.line.leader, path.line.control").count() == 2
    assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    tab.field("Order").select_option("declared")
    expect(shown.nth(2)).to_have_text(names[0])
    tab.get_by_role("link", name="Next").click()
    expect(shown.nth(2)).to_have_text(names[20])
    tab.button(f"Disable {names[25]}").click()
    expect(tab.button(f"Enable {names[25]}")).to_be_visible()
    tab.field("Search arms").fill("TAKE 199")
    expect(shown).to_have_text([leader, control, names[199]])


def test_segments_are_complete(local, tab):
    experiment = local.create("ABCDEF", policy="uniform", segments=[*"vwxyz"])
    for segment in "vwxyz":
        play(experiment, {"A": 0.5}, 200, segment=segment)
    tab.open(experiment)
    expect(tab.locator("#segments summary")).to_have_count(5)
    last = tab.locator("#segments details").last
    last.locator("summary").click()
    rows = [row.locator("td").all_inner_texts() for row in last.locator("tbody tr").all()]
    assert len(rows) == 6 and sum(int(pulls) for pulls, _ in rows) == 200
    assert all(" to " in mean for _, mean in rows)


def test_a_period_is_as_wide_as_its_traffic(local, tab):
    experiment = local.create("AB")
    experiment.selects(400)
    local.advance(7200)
    experiment.select()
    tab.open(experiment)
    chart = tab.locator("[data-reading=shares]")
    chart.hover(position={"x": 0.99 * chart.bounding_box()["width"], "y": 50})
    expect(tab.locator(".tooltip small")).to_contain_text(re.compile(r"· \d\d+ decisions"))


def test_stale_figures_look_stale_and_come_back(local, tab):
    experiment = local.create("AB")
    tab.open(experiment)
    tab.route(f"**{experiment.path}", lambda route: route.fulfill(status=404, body="No route"))
    tab.refresh()
    expect(tab.locator("#live")).to_have_text("Reconnecting")
    expect(tab.get_by_role("status")).to_contain_text("Not live")
    expect(tab.locator("main")).to_have_css("filter", "grayscale(1)")
    experiment.selects(7)
    tab.unroute_all()
    expect(tab.locator("#decisions")).to_have_text("7")
    expect(tab.locator("#live")).to_have_text("Live")


def test_a_page_opened_while_redis_is_down_comes_back(local, tab, monkeypatch):
    def down(*_):
        raise Refusal("unavailable", "Redis does not answer.")

    experiment = local.create("AB")
    with monkeypatch.context() as outage:
        outage.setattr(local.store.backend, "call", down)
        assert tab.open(experiment).status == 503
    expect(tab.locator("#verdict")).to_be_visible()


def test_rows_stay_current_under_the_focus_and_in_place_under_the_pointer(local, tab):
    experiment = local.create("ABCDEFGHIJ", policy="uniform")
    tab.open(experiment)
    names, row = tab.locator(".arms bdi"), tab.locator("tr[data-key=J]")
    tab.button("Pin C").hover()
    tab.button("Pin C").focus()
    play(experiment, {"J": 1}, 500)
    tab.refresh()
    expect(row).to_contain_text(f"{experiment.column('pulls')['J']} decisions")
    expect(names).to_have_text([*"ABCDEFGHIJ"])
    tab.mouse.move(0, 0)
    tab.refresh()
    expect(names.first).to_have_text("J")
    expect(tab.button("Pin C")).to_be_focused()


def test_a_thousand_experiments_can_be_searched_and_filtered(local, tab):
    for n in range(1000):
        local.store.put(f"news-{n:03}", Definition(["a", "b"]))
    local.store.act("news-777", "pause")
    local.ok("POST", "/select", {"experiment": "news-512"})
    tab.open("/")
    names = tab.locator(".experiments h2 a")
    expect(names).to_have_count(25)
    tab.field("Order").select_option("latest")
    expect(names.first).to_have_text("news-512")
    tab.field("Search experiments").press_sequentially("NEWS 77")
    expect(names).to_have_count(19)
    expect(tab.field("Search experiments")).to_be_focused()
    tab.field("State").select_option("paused")
    expect(names).to_have_text(["news-777"])
    expect(tab.locator(".verdict")).to_contain_text("No decisions")


@pytest.mark.parametrize("path", ["/dashboard", "/dashboard/", "/dashboard/sign-in", "/sign-in"])
def test_an_address_that_people_guess_leads_to_the_list(visitor, path):
    assert urljoin(f"http://host/prefix{path}", visitor.get(path).location) == "http://host/prefix/"


def test_a_wrong_address_gets_a_page(tab):
    tab.open("/dashboard")
    expect(tab.get_by_role("heading", name="Experiments")).to_be_visible()
    for path in ("/dashboard/nowhere", "/dashboard/experiments/none"):
        assert tab.open(path).status == 404
        expect(tab.get_by_role("heading", name="Not found")).to_be_visible()


def test_a_redis_that_evicts_is_warned_of():
    with RedisServer("maxmemory-policy allkeys-lru") as redis, LocalApi(redis.url) as api:
        api.create()
        assert "allkeys-lru" in Visitor(api.app).get("/").text


def test_a_browser_keeps_only_this_releases_scripts(visitor):
    script = re.search(r'src="\.(.*main\.js)"', visitor.get("/").text)[1]
    assert visitor.get(script).cache_control.max_age > 86400
    assert visitor.get("/dashboard/static/older/main.js").cache_control.no_cache


def test_the_list_counts_a_catalogs_items_and_an_experiments_arms(local, visitor):
    catalog, experiment = local.create([], catalog=True), local.create("A")
    catalog.patch(["one", "two"])
    assert "<b>2 items</b>" in visitor.get(f"/?q={catalog.name}").text
    assert "<b>1 arm</b>" in visitor.get(f"/?q={experiment.name}").text


def test_the_list_puts_numbered_names_in_counting_order(local, visitor):
    names = ["counted-2", "counted-10", "counted-10b", "Counted-x"]
    for name in names:
        local.ok("PUT", f"/experiments/{name}", {"arms": ["A"]})
    assert re.findall(r'data-key="(.+?)"', visitor.get("/?q=counted-").text) == names
