"""`upperhand track` against a running service."""

import json
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from upperhand.cli.outcome_file import OPTIONAL, REQUIRED, OutcomeFile
from upperhand.tables import Table


@pytest.fixture
def shop(service):
    event = f"buy-{uuid.uuid4().hex[:8]}"
    experiment = service.create("A", reward={"event": event, "max": 5000})
    experiment.event = event
    experiment.selects([{"user_id": user} for user in ("ann", "bo", "007")])
    yield experiment
    service.send("DELETE", experiment.path)


def imported(upperhand, text, *options):
    Path("orders.csv").write_text(text)
    done = upperhand("track", "orders.csv", "--json", *options)
    found = json.loads(done.stdout)
    assert done.exit_code == bool(found["refused"])
    return [found[kind] for kind in ("counted", "duplicate", "unmatched", "refused")], done.stderr


def test_orders_add_up_once_however_the_file_is_saved(upperhand, shop):
    now, event = datetime.now(UTC), shop.event
    orders = [("ann", 35), ("ann", 35), ("ann", -20), ("007", 1234.5), ("cy", 9)]
    clean = "user_id,event,value,time\n" + "".join(
        f"{user},{event},{value},{now.isoformat()}\n" for user, value in orders
    )
    assert imported(upperhand, clean) == ([4, 0, 1, 0], "")
    local = now.astimezone(ZoneInfo("Asia/Tokyo")).strftime("%d.%m.%Y %H:%M")
    saved = "Orders\n;;;\nTime;Customer;EVENT;Value\n" + "".join(
        f"{local};{user};{event};{value:.2f} €\n".replace(".00 ", ",00 ").replace(".50 ", ",50 ")
        for user, value in reversed(orders)
    )
    options = ["--columns", "user_id=customer", "--timezone", "Asia/Tokyo", "--date-order", "dmy"]
    assert imported(upperhand, saved, *options) == ([0, 4, 1, 0], "")
    assert shop.column("reward_sum") == {"A": 1284.5}


def test_many_batches_count_each_row_once(upperhand, shop):
    rows = "".join(f"u{n % 500},{shop.event},1,order-{n}\n" for n in range(3500))
    shop.selects([{"user_id": f"u{n}"} for n in range(500)])
    for wanted in ([3500, 0, 0, 0], [0, 3500, 0, 0]):
        assert imported(upperhand, "user_id,event,value,event_id\n" + rows) == (wanted, "")
    assert shop.column("reward_sum") == {"A": 3500}


def test_each_refused_row_is_named_and_the_rest_count(upperhand, shop):
    now = datetime.now(UTC)
    rows = {
        f"bo,E,10,{now}": None,
        f"bo,E,10,{now - timedelta(days=1)}": None,  # before the decision
        f"bo,E,ten,{now}": "value must be a number",
        f"{'x' * 201},E,1,{now}": "longer than 200",
        f"null,E,1,{now}": "user_id",
        f"bo,E,1,5,{now}": "more cells",
        "bo,E,1,01/02/2026 10:00": "ambiguous",
        f"bo,E,1,{now.date()}": "no time of day",
        f"bo,E,1,{now + timedelta(hours=2)}": "in the future",
        "Total,,52,": "event is empty",
    }
    text = "user_id,event,value,time\n" + "\n".join(rows).replace(",E,", f",{shop.event},")
    counts, errors = imported(upperhand, text)
    assert counts == [1, 0, 1, 8]
    for number, cause in enumerate(rows.values(), 2):
        assert not cause or any(f"row {number}" in x and cause in x for x in errors.splitlines())
    assert shop.column("reward_sum") == {"A": 10}


def test_an_experiments_refusal_is_explained(upperhand, shop):
    counts, errors = imported(upperhand, f"user_id,event\nann,{shop.event}\n")
    assert counts == [0, 0, 0, 1]
    assert f"row 2: {shop.name} refused it: its reward is an amount" in errors


def test_made_up_ids_never_change_and_number_alike_rows_across_batches(tmp_path):
    def ids(text):
        (path := tmp_path / "orders.csv").write_text(text)
        with Table(path, REQUIRED, OPTIONAL) as table:
            batches = OutcomeFile(table, UTC, None).batches(pytest.fail)
            return [outcome.body["event_id"] for batch in batches for outcome in batch]

    timed = ids("user_id,event,value,time\n" + "ann,buy,35,2026-01-01T00:00:00Z\n" * 2500)
    assert timed == [f"14104d06961a1cbe224833ae-{n}" for n in range(1, 2501)]
    assert ids("user_id,event\nzoë,buy\n") == ["0c452833f5a2d452a4ebfe7a-1"]


def test_an_event_that_matches_nothing_is_pointed_out(upperhand, shop):
    Path("orders.csv").write_text(f"user_id,event,value\nann,{shop.event.upper()},1\n")
    assert (
        f"No row matched a decision for '{shop.event.upper()}'"
        in upperhand("track", "orders.csv").stdout
    )
