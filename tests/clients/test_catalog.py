"""The Python client's calls for catalogs, and the example news page that uses them."""

import re
import runpy
from html import unescape
from pathlib import Path

from tests.support.api import KEYS
from tests.support.redis_servers import free_port
from tests.support.service import KEY_VARIABLES
from tests.support.waiting import eventually
from upperhand.client import Client

NEWS = Path(__file__).parents[2] / "examples/news/app.py"


def test_the_client_changes_lists_ranks_and_rewards_items(service):
    name = service.create([], catalog=True).name
    items = [{"name": f"n{n}", "payload": [n], "features": {"odd": n % 2}} for n in range(1001)]
    with Client(service.url, KEYS.admin, timeout=10) as client:
        client.change_arms(name, put=items[:1000])
        assert client.change_arms(name, put=items[1000:]).arms == 1001
        assert sorted(arm.payload[0] for arm in client.arms(name)) == [*range(1001)]
        narrow = {"filter": {"odd": {1}}, "exclude": "n1", "eligible": ["n1", "n2", "n3"]}
        (only,) = client.rank(name, 5, user_id=7, **narrow)
        assert (only.arm, only.payload, only.position) == ("n3", [3], 1)
        assert client.reward(experiment=name, user_id=7, arm="n3") == "counted"
        assert [(arm.name, arm.rewards) for arm in client.arms(name, "N3")][:1] == [("n3", 1)]
        ranking, refused = client.rank_batch([{"experiment": name, "count": n} for n in (2, 0)])
        assert (len(ranking), refused.code) == (2, "invalid_request")
        assert client.results(name).catalog.items == 1001


def test_default_arms_honour_exclude():
    with Client(f"http://127.0.0.1:{free_port()}", "key") as client:
        shown = client.rank("news", 2, default=[*"abc"], exclude=["a"])
    assert [each.arm for each in shown] == ["b", "c"]


def test_the_news_page_publishes_recommends_and_learns(service, monkeypatch):
    for variable, value in (KEY_VARIABLES | {"UPPERHAND_URL": service.url}).items():
        monkeypatch.setenv(variable, value)
    service.ok("PUT", "/experiments/top-stories", {"catalog": True})
    news = runpy.run_path(str(NEWS))
    reader = news["app"].test_client()
    with news["upperhand"] as client:
        client.timeout = 10
        story = {"title": "<b>Beans</b>", "topic": "food"}
        page = reader.post("/publish", data=story, follow_redirects=True).text
        assert "&lt;b&gt;Beans" in page
        link = unescape(re.search(r'href="(/read/[^"]+)"', page)[1])
        assert "Beans" not in reader.get(link, follow_redirects=True).text
        eventually(lambda: [arm.rewards for arm in client.arms("top-stories")] == [1])
        client.delete("top-stories")
