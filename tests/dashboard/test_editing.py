"""Forms and buttons in Chromium, used as people really use them."""

import re
import time

import pytest
from playwright.sync_api import expect

from tests.dashboard.visitor import Visitor
from tests.support.api import KEYS, Experiment
from upperhand.model.errors import Refusal

ARMS = ["<img src=x onerror=alert(1)>'\"", "赤いボタン", "빨간 버튼"]


def payloads(experiment):
    arms = experiment.api.ok("GET", experiment.path)["arms"]
    return {arm["name"]: arm["payload"] for arm in arms}


def remove(tab, row):
    rows = tab.locator("#arms li")
    before = rows.count()
    rows.nth(row).get_by_role("button", name="Remove").click()
    expect(rows).to_have_count(before - 1)


def click_twice(tab, target):
    """Two clicks on one spot, which the browser does not itself count as a double click."""
    target.click()
    tab.wait_for_timeout(100)
    tab.mouse.down()
    tab.mouse.up()


def test_from_a_goal_to_the_code_to_a_pinned_winner(local, tab):
    tab.context.clear_cookies()
    tab.open("/")
    tab.field("Your key").fill(KEYS.admin)
    tab.keyboard.press("Enter")
    tab.get_by_role("link", name="Start your first experiment").click()
    expect(tab.field("Highest reward")).to_be_hidden()
    tab.get_by_label("More revenue").check()
    tab.field("Experiment name").fill("made")
    tab.field("Highest reward").fill("50")
    tab.button("Add an arm").click()
    for field, name in zip(tab.field("Arm name").all(), ARMS, strict=True):
        field.fill(name)
    tab.field("Payload").nth(1).fill('{"color": "red"}')
    tab.button("Create and get the code").click()

    code = tab.get_by_role("group", name="the Python code")
    expect(code).to_contain_text(f'Client("{tab.url}")')
    exec(code.text_content().replace('")  #', f'", "{KEYS.client}")  #'), {})
    tab.refresh()
    expect(tab.get_by_text("Rewards are arriving")).to_be_visible()

    tab.get_by_role("link", name="See the results").click()
    expect(tab.locator(".arms bdi")).to_have_text(ARMS)
    tab.button(f"Pin {ARMS[1]}").click()
    expect(tab.locator("#serving")).to_contain_text(f"Everyone gets {ARMS[1]}")
    decision = Experiment(local, "made").select()
    assert (decision["reason"], decision["payload"]) == ("pinned", {"color": "red"})

    tab.get_by_text("More", exact=True).click()
    with tab.expect_download() as download:
        tab.get_by_role("link", name="as CSV").click()
    assert download.value.path().read_bytes().count(b"\n") == 2


def test_back_never_moves_a_payload_to_another_arm(local, tab):
    prices = {"low": 1, "mid": 2, "high": 3}
    experiment = local.create([{"name": n, "payload": p} for n, p in prices.items()], control="mid")
    tab.open(experiment, "/edit")
    tab.field("Payload").nth(1).fill("20")
    remove(tab, 0)
    tab.button("Save changes").click()
    tab.wait_for_url(f"**{experiment.path}")
    tab.go_back()
    tab.field("Floor").fill("0.2")
    tab.button("Save changes").click()
    tab.wait_for_url(f"**{experiment.path}")
    assert payloads(experiment) == {"mid": 20, "high": 3}
    assert local.ok("GET", experiment.path)["floor"] == 0.2


def test_a_change_by_someone_else_is_named_before_it_is_replaced(local, tab):
    experiment = local.create("AB")
    tab.open(experiment, "/edit")
    experiment.put("ABC")
    tab.button("Save changes").click()
    expect(tab.get_by_role("alert")).to_contain_text("Added “C”")
    assert [*payloads(experiment)] == [*"ABC"]


@pytest.mark.parametrize("twice", [click_twice, lambda _, target: target.dblclick(delay=50)])
def test_a_double_click_acts_once(local, tab, twice):
    experiment = local.create("ABCD")
    tab.open(experiment)
    twice(tab, tab.button("Disable B"))
    expect(tab.button("Enable B")).to_be_enabled()
    twice(tab, tab.button("Pause"))
    expect(tab.button("Resume")).to_be_enabled()
    actions = [change["action"] for change in experiment.results()["history"]]
    assert actions == ["create", "disable", "pause"]

    tab.open(experiment, "/edit")
    twice(tab, tab.button("Remove").nth(1))
    tab.button("Save changes").click()
    tab.wait_for_url(f"**{experiment.path}")
    assert [*payloads(experiment)] == [*"ACD"]


def test_a_double_click_on_a_slow_link_gives_the_normal_result(local, tab, monkeypatch):
    def slowly(change):
        return lambda *given, **options: (change(*given, **options), time.sleep(0.6))[0]

    for change in ("put", "delete"):
        monkeypatch.setattr(local.store, change, slowly(getattr(local.store, change)))
    posts = []
    tab.on("request", lambda call: call.method == "POST" and posts.append(call.url))
    tab.open("/dashboard/new")
    tab.field("Experiment name").fill("slow")
    click_twice(tab, tab.button("Create and get the code"))
    tab.wait_for_url("**/slow/code")
    tab.open("/dashboard/experiments/slow/edit")
    tab.field("Floor").fill("0.3")
    click_twice(tab, tab.button("Save changes"))
    tab.wait_for_url("**/slow")
    tab.open("/dashboard/experiments/slow/delete")
    click_twice(tab, tab.button("Delete experiment"))
    expect(tab.get_by_role("heading", name="Experiments")).to_be_visible()
    assert len(posts) == 3


def test_the_pinned_arm_cannot_be_lost_unawares(local, tab, visitor):
    experiment = local.create("abc")
    experiment.act("pin", "b")
    experiment.act("disable", "c")
    tab.open(experiment, "/edit")
    expect(tab.locator("#arms li").nth(2)).to_contain_text("Disabled")
    tab.field("Arm name").nth(1).fill("renamed")
    tab.button("Save changes").click()
    expect(tab.locator(".mistake")).to_contain_text("“b” is pinned")
    remove(tab, 1)
    with tab.expect_response("**/edit") as saved:
        tab.button("Save changes").click()
    assert "“b” is pinned" in saved.value.json()["mistakes"]["arms"]
    assert visitor.press(f"/dashboard{experiment.path}/disable", arm="b").status_code == 409
    assert experiment.select()["arm"] == "b"

    tab.open(experiment)
    expect(tab.button("Disable b")).to_be_disabled()
    experiment.put("ac")  # which the API allows
    tab.refresh()
    expect(tab.locator("#serving")).to_contain_text(f"Everyone gets {experiment.select()['arm']},")
    expect(tab.locator("#serving")).to_contain_text("b, is no longer listed")


def test_removing_the_control_asks_for_another(local, tab):
    experiment = local.create("ABC")
    tab.open(experiment, "/edit")
    remove(tab, 0)
    tab.button("Save changes").click()
    expect(tab.locator(".mistake")).to_contain_text("Choose the control")
    tab.field("Control").last.check()
    tab.button("Save changes").click()
    tab.wait_for_url(f"**{experiment.path}")
    assert experiment.results()["control"] == "C"


def test_what_was_typed_outlasts_an_outage_and_an_ended_session(local, tab, monkeypatch):
    def down(*_, **__):
        raise Refusal("unavailable", "Redis does not answer.")

    experiment = local.create("AB")
    tab.open(experiment, "/edit")
    tab.field("Payload").first.fill('"typed"')
    with monkeypatch.context() as outage:
        outage.setattr(local.store.backend, "call", down)
        tab.button("Save changes").click()
        expect(tab.get_by_role("alert")).to_contain_text("Redis does not answer")
    tab.route("**/edit", lambda route: route.fulfill(status=502, body="Bad Gateway"), times=1)
    tab.button("Save changes").click()
    expect(tab.get_by_role("alert")).to_contain_text("The service did not answer")

    tab.context.clear_cookies()
    tab.button("Save changes").click()
    tab.field("Your key").fill("wrong")
    tab.button("Sign in").click()
    expect(tab.locator(".mistake")).to_contain_text("not known")
    tab.field("Your key").fill(KEYS.admin)
    tab.button("Sign in").click()
    tab.wait_for_url(f"**{experiment.path}")
    assert payloads(experiment)["A"] == "typed"


def test_a_tab_older_than_the_session_works_and_signing_out_ends_every_copy(local, tab):
    experiment = local.create("AB")
    tab.open(experiment, "/edit")
    tab.sign_in()  # again, as in another tab
    tab.field("Floor").fill("0.2")
    tab.button("Save changes").click()
    tab.wait_for_url(f"**{experiment.path}")

    tab.sign_in()
    copy = tab.context.cookies()
    tab.button("Sign out").click()
    expect(tab.get_by_role("heading", name="Sign in", exact=True)).to_be_visible()
    tab.context.add_cookies(copy)
    assert tab.open(experiment, "?sort=traffic").status == 401
    tab.field("Your key").fill(KEYS.admin)
    tab.keyboard.press("Enter")
    expect(tab.locator("#verdict")).to_be_visible()
    assert tab.page.url.endswith(f"{experiment.path}?sort=traffic")

    tab.open(experiment, "/edit")
    tab.context.clear_cookies()
    tab.button("Sign out").click()
    expect(tab.get_by_role("heading", name="Sign in", exact=True)).to_be_visible()


def test_a_bad_value_is_shown_even_in_a_folded_field_and_spares_an_unused_one(local, tab):
    experiment = local.create("AB")
    tab.open(experiment, "/edit")
    tab.field("Exploration").fill("-1")
    tab.field("Policy").select_option("auto")
    tab.get_by_text("More settings").click()
    tab.field("Longest period").fill("0")
    tab.get_by_text("More settings").click()
    tab.field("Reward window").fill("")
    tab.button("Save changes").click()
    expect(tab.locator(".mistake")).to_have_text(["Fill this in.", re.compile("seconds or more")])
    expect(tab.field("Longest period")).to_be_visible()
    expect(tab.field("Longest period")).to_have_attribute("aria-invalid", "true")
    expect(tab.field("Reward window")).to_be_focused()


def test_the_history_gives_old_and_new_values(local, tab):
    experiment = local.create("AB", policy="epsilon_greedy")
    tab.open(experiment, "/edit")
    tab.field("Reward window").fill("2")
    tab.field("Unit of reward window").select_option("hours")
    tab.field("Epsilon").fill("0.25")
    tab.button("Save changes").click()
    expect(tab.locator("#history li").first).to_contain_text(
        "Changed policy.epsilon from 0.1 to 0.25; "
        "changed reward.window_seconds from 7 days to 2 hours"
    )


def test_reset_and_delete_say_what_is_erased_and_what_can_be_exported(local, tab):
    brief = {"retention_seconds": 100, "reward": {"window_seconds": 100}}
    experiment = local.create("AB", holdout=0.5, **brief)
    users = [{"user_id": f"u{n}"} for n in range(40)]
    experiment.selects(users)
    local.advance(150)
    experiment.selects(users[:25])  # these return
    assert len(experiment.log()) == 25
    for action in ("delete", "reset"):
        tab.open(experiment, f"/{action}")
        expect(tab.locator("main")).to_contain_text("erases its 65 decisions")
        expect(tab.locator("main")).to_contain_text("export the latest 25 first. The other 40")
    tab.button("Reset experiment").click()
    expect(tab.locator("#earned")).to_contain_text("Nothing yet")


def test_a_key_is_made_signs_its_changes_and_is_revoked_with_its_sessions(local, tab):
    experiment = local.create("AB")
    tab.open("/dashboard/keys")
    tab.field("Name").fill("newsroom")
    tab.field("Role").select_option("editor")
    tab.button("Make the key").click()
    key = tab.get_by_role("group", name="the new key").text_content()
    editor = Visitor(local.app, key)
    assert editor.press(f"/dashboard{experiment.path}/pause").status_code == 200
    tab.open(experiment)
    expect(tab.locator("#history li").first).to_contain_text("newsroom")

    tab.get_by_role("link", name="Keys").click()
    tab.get_by_role("link", name="Revoke newsroom").wait_for()
    assert key not in tab.content()
    tab.get_by_role("link", name="Revoke newsroom").click()
    tab.button("Revoke the key").click()
    tab.wait_for_url("**/keys")
    assert editor.get("/dashboard/new").status_code == 401


def test_a_viewer_is_offered_nothing_that_changes_anything(local, tab):
    experiment = local.create("AB", description="Why <b>we</b> test")
    tab.sign_in(local.ok("POST", "/keys", {"name": "board", "role": "viewer"})["key"])
    tab.open(experiment)
    expect(tab.locator(".description")).to_have_text("Why <b>we</b> test")
    expect(tab.get_by_role("button")).to_have_text(["Live", "Sign out"])
    links = tab.locator("main").get_by_role("link")
    expect(links).to_have_text(["Experiments", "Code", "Get the code"])
