import json
from pathlib import Path

import pytest

CLEAN = "name,topic,price,region,expires_at\nmug,home,1234.5,NA,2099-01-31 14:30\n007,film,8,EU,\n"
SAVED = (
    "\ufeffName;topic;price;region;Expires At\r\n"
    "mug;home;1.234,50;NA;31.01.2099 14:30\r\n;;;;\r\n007;film;8;EU;\r\n"
)
LINES = (
    '{"name": "mug", "expires_at": "2099-01-31T14:30:00Z", '
    '"features": {"topic": "home", "price": 1234.5, "region": "NA"}}\n'
    '{"name": "007", "topic": "film", "price": 8, "region": "EU"}\n'
)


def load(upperhand, experiment, text, *options):
    Path("items").write_text(text, newline="")
    return upperhand("arms", experiment.name, "items", *options)


@pytest.mark.parametrize("text", [CLEAN, SAVED, LINES])
def test_a_file_loads_alike_however_it_was_saved(service, upperhand, text):
    experiment = service.create([], catalog=True)
    assert "2 added" in load(upperhand, experiment, text).output
    arms = experiment.arms()
    assert arms["mug"]["features"] == {"topic": "home", "price": 1234.5, "region": "NA"}
    assert arms["007"]["features"] == {"topic": "film", "price": 8, "region": "EU"}
    assert (arms["mug"]["expires_at"], "expires_at" in arms["007"]) == (
        "2099-01-31T14:30:00Z",
        False,
    )
    assert "0 added, 0 changed" in load(upperhand, experiment, text).output
    assert "2099-01-31 14:30 UTC" in upperhand("arms", experiment.name).output


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",a,", "name is empty"),
        ("n7,a,", "in row 9 too"),
        ("last,a,soon", "not a time"),
        ('last,"{""a"": 1}",', "the feature 'topic'"),
        ("Total,3,", "summary"),
        ("Exported on Monday,,", "a note"),
        ("last,#REF!,", "spreadsheet's error"),
    ],
)
def test_a_bad_row_is_named_and_changes_nothing(service, upperhand, row, cause):
    experiment = service.create([], catalog=True)
    good = "".join(f"n{number},a,\n" for number in range(1200))
    done = load(upperhand, experiment, f"name,topic,expires_at\n{good}{row}\n")
    assert (done.exit_code, experiment.arms()) == (1, {})
    assert "row 1202" in done.output and cause in done.output


@pytest.mark.parametrize("catalog", [False, True])
def test_replace_removes_the_unlisted_and_columns_make_a_payload(service, upperhand, catalog):
    experiment = service.create([] if catalog else ["old"], catalog=catalog)
    experiment.patch(["old"])
    options = ["--replace", "--json", "--columns", "name=sku", "--payload", "title"]
    done = load(upperhand, experiment, "sku,title,topic\nnew,A mug,home\n", *options)
    assert json.loads(done.stdout) == {"arms": 1, "added": 1, "changed": 0, "removed": 1}
    (arm,) = json.loads(upperhand("arms", experiment.name, "--json").stdout)["arms"]
    assert (arm["payload"], arm["features"]) == ({"title": "A mug"}, {"topic": "home"})


def test_a_file_that_will_not_fit_is_refused_whole(service, upperhand):
    experiment = service.create()
    done = load(upperhand, experiment, "name\n" + "\n".join(f"n{n}" for n in range(998)))
    assert (done.exit_code, len(experiment.arms())) == (1, 3)
    assert "1,001 arms" in done.output


def test_load_drives_a_catalog_whose_items_come_and_go(upperhand):
    options = "--catalog 100 --topics 3 --visitors 900 --batch 30 --replace 10%@300 --json"
    done = upperhand("load", *options.split())
    report = json.loads(done.stdout)
    assert (done.exit_code, report["counts_match"], report["fallbacks"]) == (0, True, 0)
    assert report["share_of_best"] > report["random_share_of_best"]


def test_simulate_plays_a_catalog_and_draws_it(upperhand):
    options = "--catalog 50 --topics 0 --steps 2000 --policy contextual --policy uniform --json"
    done = upperhand("simulate", *options.split(), "--plot", "c.svg")
    learner, uniform = json.loads(done.stdout)["policies"]
    assert learner["regret"] < uniform["regret"]
    assert "best fixed list" in Path("c.svg").read_text()
    assert "drop --drift" in upperhand("simulate", "--catalog", 50, "--drift", 2).output
    late = upperhand("simulate", "--catalog", 50, "--delay", "exponential:5")
    assert (late.exit_code, "takes a fixed delay" in late.output) == (2, True)
