"""What the form saves, without a browser."""

import json

import pytest
from msgspec import inspect

from upperhand.model.definition import Definition
from upperhand.web.dashboard.form import layout
from upperhand.web.dashboard.form.fields import allowed

ODD = b"""{
  "arms": [" padded ", "</textarea>&amp;", {"prior": {"pulls": 10, "reward_sum": 0.5},
    "name": "a\xe2\x80\xa8b", "payload": {"n": 1.10,\r
    "big": 12345678901234567890123, "huge": 1e999,\n "html": "</textarea>&lt;"}},
    {"name": "text", "payload": "", "expires_at": "2999-01-01T00:00:00+05:30",
    "features": {"n": 1.0, "tags": ["a"], "none": null}}, " "],
  "metrics": [{"event": " a", "min": -0.5, "guardrail": "lower", "disable": true}, {"event": "b"}],
  "finish": {"on_winner": true, "after_decisions": 15000, "delete_after_seconds": 1.5},
  "control": "text", "policy": {"name": "ucb1", "exploration": 0.1, "scale": 1e-07},
  "reward": {"event": "bought ", "grace_seconds": 0.5,
    "min": -0.1, "max": 1e15, "default": 0.30000000000000004, "window_seconds": 0.001},
  "description": "\\n two\\r\\nlines ", "sticky_seconds": 0,
  "retention_seconds": 86401, "period_seconds": 5400.0, "browser": true,
  "floor": 0.07, "holdout": 0.125, "half_life_seconds": 1e9, "segments": [" x", "y\xe2\x80\xa8z"]
}"""
EDIT = "/dashboard/experiments/odd/edit"


def test_an_untouched_form_changes_nothing_in_a_browser(local, tab):
    assert local.send("PUT", "/experiments/odd", ODD).status == 201
    before = local.store.get("odd")
    tab.open(EDIT)
    tab.button("Save changes").click()
    tab.wait_for_url("**/odd")
    assert local.store.get("odd") == before


def test_an_edit_changes_only_its_field(local, visitor):
    payload = ODD[ODD.index(b'{"n"') : ODD.index(b"}},") + 1]
    before = json.loads(local.send("PUT", "/experiments/odd", ODD).body)
    visitor.submit(EDIT, floor="0.2", half_life_seconds="")
    after = local.send("GET", "/experiments/odd")
    assert after.json == before | {"floor": 0.2, "half_life_seconds": None}
    assert payload in after.body


def test_a_field_that_the_form_lacks_survives(local, visitor, monkeypatch):
    before = local.send("PUT", "/experiments/odd", ODD).json
    opened = visitor.form(EDIT)
    monkeypatch.setattr(layout, "SETTINGS", {"floor": layout.SETTINGS["floor"]})
    names_only = {name: text for name, text in opened.items() if "payload" not in name}
    assert visitor.press(EDIT, **names_only | {"floor": "0.2", "holdout": "1"}).status_code == 200
    assert local.ok("GET", "/experiments/odd") == before | {"floor": 0.2}


def test_all_but_two_fields_of_the_form_are_those_of_a_definition():
    paths = [*layout.SETTINGS, *(f.path for each in layout.PARAMETERS.values() for f in each)]
    paths += [f"{rows.path}.{column.path}" for rows in layout.LISTS for column in rows.columns]
    assert [path for path in paths if not allowed([inspect.type_info(Definition)], path)] == [
        "reward.sampled",
        "arms.weight",
    ]


def test_weights_follow_their_arms_and_sampled_rewards_can_be_set(local, visitor):
    experiment = local.create("AB", policy={"name": "split", "weights": {"B": 10, "A": 90}})
    path = f"/dashboard{experiment.path}/edit"

    def saved(**changes):
        assert visitor.submit(path, **changes).status_code == 200
        return local.ok("GET", experiment.path)

    assert saved(**{"arms.1.name": "C"})["policy"]["weights"] == {"A": 90, "C": 10}
    unweighted = visitor.submit(path, **{"arms.9.name": "D", "arms.9.weight": ""})
    assert [*unweighted.json["mistakes"]] == ["arms.9.weight"]
    assert saved(**{"reward.sampled": "on"})["reward"]["default"] is None
    history = local.store.get(experiment.name).history
    assert saved()["reward"]["default"] is None
    assert local.store.get(experiment.name).history == history
    plain = saved(**{"reward.sampled": "off", "policy.name": "auto", "arms.0.weight": "x"})
    assert (plain["reward"]["default"], plain["policy"]) == (0, {"name": "auto"})


def test_a_control_that_was_left_out_stays(local, visitor):
    experiment = local.create("ABC")
    experiment.put("BC")
    assert visitor.submit(f"/dashboard{experiment.path}/edit", floor="0.1").status_code == 200
    assert experiment.results()["control"] == "A"


def test_a_thousand_arms_can_be_edited(local, visitor):
    experiment = local.create([{"name": f"arm-{n}", "payload": "é" * 300} for n in range(1000)])
    visitor.submit(f"/dashboard{experiment.path}/edit", **{"arms.999.name": "last"})
    last = local.ok("GET", experiment.path)["arms"][-1]
    assert (last["name"], last["payload"]) == ("last", "é" * 300)


def test_a_new_form_gives_its_goal_and_otherwise_the_defaults_of_the_api(local, visitor):
    blank_row = {"arms.7.name": " ", "arms.7.payload": ""}
    visitor.submit("/dashboard/new", name=" made ", **blank_row, **{"reward.min": "0.5"})
    reward = {"min": 0.5, "window_seconds": 86400}
    expected = local.create(["control", "variant"], policy="auto", floor=0.1, reward=reward)
    assert local.ok("GET", "/experiments/made") == local.ok("GET", expected.path)


@pytest.mark.parametrize(
    ("changes", "marked", "words"),
    [
        ({"name": "two words"}, "name", "letters, digits"),
        ({"arms.1.name": "control"}, "arms.1.name", "Another arm has this name"),
        ({"arms.1.name": "a\tb"}, "arms.1.name", "such as a tab"),
        ({"arms.1.name": "x" * 201}, "arms.1.name", "at most 200 characters"),
        ({"arms.0.name": "", "arms.0.payload": "1"}, "arms.0.name", "Fill this in"),
        ({"control": "gone"}, "arms", "Choose the control"),
        ({"arms.0.payload": "red"}, "arms.0.payload", "not JSON"),
        ({"arms.0.payload": '1, "name": "other"'}, "arms.0.payload", "not JSON"),
        ({"arms.0.payload": "[" * 5000}, "arms.0.payload", "not JSON"),
        ({"arms.1.payload": "[" * 99 + "]" * 99}, "arms.1.payload", "“Payload” may nest"),
        ({"arms.1.features": "[1]"}, "arms.1.features", "an object"),
        ({"arms.1.features": '{"a": {"b": 1}}'}, "arms.1.features", "“Features”"),
        ({"finish.after_decisions": "1.5"}, "finish.after_decisions", "whole number"),
        ({"floor": "10"}, "floor", "Enter 1 or less."),
        ({"floor": "0,1"}, "floor", "plain number"),
        ({"reward.max": "1e999"}, "reward.max", "or less"),
        ({"reward.max": "0"}, "reward.max", "“Highest reward” (0) must be above “Lowest reward”"),
        ({"reward.default": "2"}, "reward.default", "“Default reward” must be from"),
        ({"reward.window_seconds": ""}, "reward.window_seconds", "Fill this in"),
        ({"period_seconds": "0"}, "period_seconds", "Enter 0.001 seconds or more."),
        ({"segments": "a\r\na"}, "segments", "“Segments” lists 'a' 2 times"),
        ({"policy.name": "reward"}, "policy.name", "Choose one"),
        ({"policy.name": "ucb1", "ucb1.policy.scale": "0"}, "ucb1.policy.scale", "more than 0"),
    ],
)
def test_a_bad_value_is_marked_in_the_forms_own_words(local, visitor, changes, marked, words):
    reply = visitor.submit("/dashboard/new", **{"name": "made"} | changes)
    assert reply.status_code == 400
    assert [*reply.json["mistakes"]] == [marked]
    assert words in reply.json["mistakes"][marked]
    assert f'id="{marked}"' in visitor.get("/dashboard/new").text
    assert local.store.summaries() == []


def test_a_change_that_would_rewrite_the_past_is_marked(local, visitor):
    experiment = local.create(reward={"max": 10})
    experiment.select()
    reply = visitor.submit(f"/dashboard{experiment.path}/edit", **{"reward.max": "5"})
    assert "cannot narrow" in reply.json["mistakes"]["reward.max"]


def test_a_form_never_overwrites_unawares(local, visitor):
    experiment = local.create("AB")
    assert visitor.submit("/dashboard/new", name=experiment.name).status_code == 409
    path = f"/dashboard{experiment.path}/edit"
    opened = visitor.form(path)
    experiment.put("ABC")
    warned = visitor.press(path, **opened)
    assert warned.status_code == 409 and "Added “C”" in warned.json["detail"]
    assert list(experiment.column("enabled").values()) == [True] * 3
    assert visitor.press(path, **opened | warned.json["inputs"]).status_code == 200


def test_a_form_sent_again_after_its_answer_was_lost_succeeds(local, visitor):
    here = "/dashboard/experiments/made"
    for path, changes in (("/dashboard/new", {"name": "made"}), (f"{here}/edit", {"floor": "0.3"})):
        typed = visitor.form(path) | changes
        assert [visitor.press(path, **typed).status_code for _ in range(2)] == [200, 200]
    assert len(local.store.get("made").history) == 2
    assert [visitor.press(f"{here}/delete").status_code for _ in range(2)] == [200, 200]
