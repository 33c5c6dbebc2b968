"""Metrics, segments, contexts, catalogs and users, from the form to the page, in Chromium."""

import json
import os
import random
import subprocess

from playwright.sync_api import expect

from tests.dashboard.visitor import play
from tests.support.api import KEYS, Experiment


def test_a_guardrail_is_declared_and_its_trip_shown(local, tab):
    experiment = local.create("AB", policy="uniform")
    tab.open(experiment, "/edit")
    tab.get_by_text("Metrics and guardrails").click()
    tab.button("Add a metric").click()
    tab.keyboard.type("complaint")
    tab.field("Disable an arm that trips it").check()
    tab.button("Save changes").click()
    expect(tab.locator("#metrics .mistake")).to_contain_text("needs a “Guardrail”")
    tab.field("Disable an arm that trips it").uncheck()
    tab.field("Guardrail").select_option("lower")
    tab.button("Save changes").click()
    tab.wait_for_url(f"**{experiment.path}")

    for _ in range(3):
        annoyed = [each for each in experiment.selects(500) if each["arm"] == "B"][::2]
        experiment.rewards(annoyed)
        events = [{"decision_id": each["decision_id"], "event": "complaint"} for each in annoyed]
        local.ok("POST", "/reward/batch", {"requests": events})
    local.advance(8 * 86400)
    tab.refresh()
    expect(tab.locator("tr[data-key=B]")).to_contain_text("Tripped a guardrail")
    expect(tab.locator("#metrics td.down")).to_contain_text("+50")  # more complaints is bad
    expect(tab.locator("#best .answer")).to_have_text("No arm can be named")
    expect(tab.button("Pin the winner")).to_have_count(0)


def test_an_unproven_leader_is_a_guess_and_differing_segments_have_their_winners(local, tab):
    experiment = local.create("AB", policy="uniform", segments=["new", "old"])
    play(experiment, {"A": 0.2, "B": 0.35}, 100, segment="new")
    tab.open(experiment)
    expect(tab.locator("#best .answer")).to_have_text(
        f"{experiment.results()['leader']} Not proven"
    )
    expect(tab.locator("#guess")).to_contain_text("chance of being best")
    for _ in range(4):
        play(experiment, {"A": 0.1, "B": 0.7}, 250, segment="new")
        play(experiment, {"A": 0.7, "B": 0.1}, 250, segment="old")
    local.advance(8 * 86400)
    tab.refresh()
    expect(tab.locator("#best .answer")).to_have_text("It depends on the visitor")
    expect(tab.locator("#segments summary .up")).to_have_text(["B wins", "A wins"])
    expect(tab.button("Pin the winner")).to_have_count(0)


def test_personalising_starts_from_its_goal_and_says_who_gets_what(local, tab):
    tab.open("/dashboard/new")
    tab.get_by_label("The best arm for each visitor").check()
    tab.field("Experiment name").fill("personal")
    tab.field("Features").first.fill('{"size": 1}')
    tab.button("Create and get the code").click()
    expect(tab.locator("pre").first).to_contain_text("context=context")
    experiment, chance = Experiment(local, "personal"), random.Random(1)
    assert local.ok("GET", experiment.path)["arms"][0]["features"] == {"size": 1}

    wants = {"<b>phone": "variant", "desk": "control"}
    for _ in range(6):
        devices = chance.choices([*wants], k=200)
        decisions = experiment.selects([{"context": {"device": each}} for each in devices])
        pairs = zip(decisions, devices, strict=True)
        experiment.rewards([each for each, device in pairs if each["arm"] == wants[device]])
        local.advance(5)
        local.train()
    tab.open(experiment)
    expect(tab.locator(".groups li")).to_have_count(2)
    for group in local.ok("GET", f"{experiment.path}/groups")["groups"]:
        shown = tab.locator(".groups li", has_text=group["description"])
        expect(shown.locator(".legend span").first).to_contain_text(group["arms"][0]["arm"])


def test_finishing_is_set_and_says_whether_it_was_proven(local, tab):
    experiment = local.create("AB", policy="uniform")
    tab.open(experiment, "/edit")
    tab.get_by_role("heading", name="Finishing").click()
    tab.field("Finish after this many decisions").fill("40")
    tab.field("Then delete it after").fill("3")
    tab.button("Save changes").click()
    expect(tab.locator("#finishes")).to_have_text("It finishes by itself at 40 decisions.")
    play(experiment, {"B": 0.5}, 40)
    local.advance(5)
    local.upkeep()
    tab.refresh()
    expect(tab.locator("h1 .tag")).to_have_text("Finished")
    expect(tab.locator("#serving")).to_contain_text("which was not proven. Everyone gets B")
    expect(tab.locator("#serving")).to_contain_text("It will be deleted on")
    tab.button("Resume").click()
    expect(tab.locator("h1 .tag")).to_have_text("Running")


def test_a_catalog_goes_from_its_goal_through_its_code_to_its_best_items(local, tab):
    tab.open("/dashboard/new")
    tab.get_by_label("Recommend from a catalog").check()
    expect(tab.field("Arm name").first).to_be_hidden()
    tab.field("Experiment name").fill("stories")
    tab.button("Create and get the code").click()
    tab.field("curl").check()
    script = "\n".join(
        each.text_content() for each in tab.get_by_role("group", name="command").all()
    )
    keys = {"UPPERHAND_ADMIN_KEY": KEYS.admin, "UPPERHAND_CLIENT_KEY": KEYS.client}
    assert b"counted" in subprocess.check_output(["sh", "-c", script], env=os.environ | keys)

    catalog = Experiment(local, "stories")
    local.ok("PATCH", f"{catalog.path}/arms", {"put": [f"item-{n:02}" for n in range(30)]})
    for _ in range(60):
        catalog.rewards(
            [each for each in catalog.rank(8) if each["arm"] == "item-17"]
            or [{"decision_id": None}]
        )
        local.advance(1)
    tab.get_by_role("link", name="See the results").click()
    expect(tab.locator("#best .answer")).to_have_text("item-17 Best guess")
    expect(tab.locator("#reach dd").first).to_contain_text("of 32")
    before = local.ok("GET", catalog.path)
    tab.get_by_role("link", name="Edit").click()
    tab.button("Save changes").click()
    tab.field("Search items").fill("ITEM")
    expect(tab.locator("#items bdi").first).to_have_text("item-00")
    assert local.ok("GET", catalog.path) == before
    tab.get_by_role("link", name="Next").click()
    tab.get_by_role("link", name="Remove item-17").click()
    tab.button("Remove the item").click()
    expect(tab.locator("#reach dd").first).to_contain_text("of 31")
    assert "item-17" not in [each["arm"] for each in catalog.rank(40)]


def test_a_person_is_found_downloaded_and_erased(local, tab):
    experiment = local.create("AB")
    experiment.reward(experiment.select(user_id="<u1>", context={"plan": "free"}))
    local.ok("POST", "/users/alias", {"user_id": "<u1>", "alias": "guest-7"})
    tab.open("/dashboard/users")
    tab.button("Look up").click()
    expect(tab.locator(".mistake")).to_contain_text("Enter a real user’s id")
    tab.field("User id").fill("guest-7")
    tab.button("Look up").click()
    expect(tab.locator("#record h2")).to_have_text("<u1>")
    expect(tab.locator("#record li")).to_contain_text("Reward 1")
    with tab.expect_download() as download:
        tab.button("Download it all as JSON").click()
    assert json.loads(download.value.path().read_text())["aliases"] == ["guest-7"]

    tab.get_by_text("Erase this person").click()
    tab.button("Erase for good").click()
    expect(tab.locator("#record")).to_contain_text("2 ids, named in 1 decision")
    tab.button("Look up").click()
    expect(tab.locator("#record")).to_have_text("Nothing is stored about guest-7.")
    assert experiment.log()[0]["user_id"] is None
