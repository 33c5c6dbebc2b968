import importlib
import re
import shutil
import sys
from pathlib import Path

import pytest

SHOP = Path(__file__).parents[2] / "examples" / "shop"


@pytest.fixture
def start(gate, connect, monkeypatch, tmp_path):
    """Starts a copy of the shop, as often as it is called. Returns it and its client."""
    monkeypatch.syspath_prepend(shutil.copytree(SHOP, tmp_path / "shop"))

    def started():
        sys.modules.pop("app", None)
        module = importlib.import_module("app")
        module.upperhand = connect(gate.url)
        return module.app, module.upperhand

    return started


@pytest.fixture
def shop(service, start):
    assert service.run("apply", SHOP / "headline.json", SHOP / "checkout.toml").returncode == 0
    yield start()
    for name in ("headline", "checkout"):
        service.send("DELETE", f"/experiments/{name}")


def quoted(visitor):
    return re.search('name="quote" value="(.*?)"', visitor.get("/checkout").text)[1]


def headline(visitor):
    return re.search("<h1>(.*)</h1>", visitor.get("/").text)[1]


def total(client, experiment, field):
    assert client.flush(15)
    return sum(getattr(arm, field) for arm in client.stats(experiment).arms)


def buy(visitor, bags, quote=None):
    receipt = visitor.post("/order", data={"quote": quote or quoted(visitor), "bags": bags}).text
    return float(re.search(r"\$([\d.]+)\.", receipt)[1])


def test_clicks_and_revenue_reach_their_experiments(shop):
    app, client = shop
    visitors = [app.test_client() for _ in range(12)]
    pages = [visitor.get("/").text for visitor in visitors]
    assert len(set(pages)) > 1
    assert [visitor.get("/").text for visitor in visitors] == pages
    app.test_client().get("/", headers={"User-Agent": "ExampleBot/1.0"})
    totals = [buy(visitor, 2) for visitor in visitors[:5]]
    visitors[5].get("/checkout")
    assert client.flush(15)
    headline, checkout = client.stats("headline"), client.stats("checkout")
    assert (headline.total_pulls, sum(arm.rewards for arm in headline.arms)) == (12, 6)
    assert checkout.total_pulls == 6
    assert set(totals) <= {41, 36, 37.4}
    assert sum(arm.reward_sum for arm in checkout.arms) == pytest.approx(sum(totals))


def test_it_sells_at_list_price_in_an_outage(shop, gate):
    gate.mode, visitor = "bad_gateway", shop[0].test_client()
    assert "roasted every Monday" in visitor.get("/").text
    assert buy(visitor, 1) == 23


def test_every_order_counts_through_restarts_of_the_shop_and_the_service(shop, start, gate):
    visitor = shop[0].test_client()
    totals, open_page = [buy(visitor, "2.0"), buy(visitor, 1)], quoted(visitor)
    app, client = start()
    gate.mode = "bad_gateway"
    totals.append(buy(app.test_client(), 3, open_page))
    gate.mode = "forward"
    assert total(client, "checkout", "reward_sum") == pytest.approx(sum(totals))


@pytest.mark.parametrize(
    ("fields", "said"), [({"bags": "2.5"}, "whole bags"), ({"quote": "old"}, "nothing was ordered")]
)
def test_a_refused_order_says_why(shop, fields, said):
    visitor = shop[0].test_client()
    form = {"quote": quoted(visitor), "bags": 1} | fields
    assert said in visitor.post("/order", data=form, follow_redirects=True).text


def test_only_a_headline_that_was_shown_is_credited(shop, gate):
    app, client = shop
    holders, newcomer = [app.test_client() for _ in range(6)], app.test_client()
    before = [headline(each) for each in holders]
    gate.to_lose = 2  # the service counts the newcomer, who sees the default
    headline(newcomer)
    gate.mode = "bad_gateway"
    assert [headline(each) for each in holders] == before
    for visitor in (*holders, newcomer):
        visitor.get("/checkout")
    gate.mode = "forward"
    assert (total(client, "headline", "pulls"), total(client, "headline", "rewards")) == (7, 6)


def test_a_login_keeps_the_offer_on_every_device(shop):
    app, client = shop
    for name in ("Ann", "Bo", "Cy", "Di"):
        phone, laptop = app.test_client(), app.test_client()
        as_guest = buy(phone, 2)
        for device in (phone, laptop):
            device.post("/log-in", data={"name": name})
        assert buy(phone, 2) == buy(laptop, 2) == as_guest
    assert total(client, "checkout", "pulls") == 4
    phone.post("/log-out")
    quoted(phone)
    assert total(client, "checkout", "pulls") == 5


def test_a_cubot_phone_is_no_robot(shop):
    shop[0].test_client().get("/", headers={"User-Agent": "Mozilla/5.0 (Android 10; CUBOT X30)"})
    assert total(shop[1], "headline", "pulls") == 1
