"""Periods, expiry and exports."""

import csv
import io
from random import Random

import numpy as np
import pandas as pd

from upperhand.model.evidence import GAIN, PULLS

SHORT = {"reward": {"window_seconds": 60}, "retention_seconds": 60, "sticky_seconds": 120}


def stored_bytes(experiment):
    fields = experiment.api.store.backend.client.hgetall(f"upperhand:{{{experiment.name}}}")
    fields.pop(b"archive", None)  # bounded by the analysis, whose tests show it
    return sum(len(field) + len(value) for field, value in fields.items())


def by_period(periods, column):
    return np.bincount(periods.period, periods.counts[:, column]).tolist()


def test_a_reward_is_credited_to_the_period_of_its_decision(api):
    experiment = api.create(period_seconds=100)
    early = experiment.selects(3)
    api.advance(101)
    experiment.selects(2)
    experiment.rewards(early, 0.5)
    periods = api.store.evidence(experiment.name).periods
    assert (by_period(periods, PULLS), by_period(periods, GAIN)) == ([3, 2], [1.5, 0])


def test_a_period_also_closes_when_full_and_on_a_change(api):
    experiment = api.create()
    experiment.selects(700)
    experiment.act("disable", "B")
    experiment.selects(5)
    assert by_period(api.store.evidence(experiment.name).periods, PULLS) == [500, 200, 5]


def test_periods_grow_with_the_experiment(local):
    experiment = local.create()
    for _ in range(70):
        experiment.selects(1000)
    sizes = by_period(local.store.evidence(experiment.name).periods, PULLS)
    assert sizes[:100] == [500] * 100
    assert sizes[-2] == np.ceil(sum(sizes[:-1]) / 100) > 680


def test_every_eligible_list_is_kept_with_its_decisions(api):
    arms, random = [str(n) for n in range(1, 41)], Random(0)
    experiment, lists = api.create(arms), [random.sample(arms, 15) for _ in range(300)]
    decisions = experiment.selects([{"eligible": each} for each in lists])
    experiment.rewards(decisions)
    periods = api.store.evidence(experiment.name).periods
    assert periods.counts[:, PULLS].tolist() == periods.counts[:, GAIN].tolist() == [1] * 300
    holds = {arm: periods.sets.containing(int(arm)) for arm in arms}
    stored = [[arm for arm in arms if holds[arm][number]] for number in periods.eligible]
    assert sorted(zip(periods.arm.tolist(), stored, strict=True)) == sorted(
        (int(decision["arm"]), sorted(each, key=int))
        for decision, each in zip(decisions, lists, strict=True)
    )
    assert all(holds[arm][periods.enabled].all() for arm in arms)


def test_pending_counts_only_what_can_still_be_rewarded(api):
    experiment = api.create("AB", reward={"window_seconds": 100})
    experiment.selects(20)
    api.advance(60)
    experiment.rewards(experiment.selects(20)[:6:2])
    assert api.store.evidence(experiment.name).pending.tolist() == [17, 20]
    api.advance(60)
    assert api.store.evidence(experiment.name).pending.tolist() == [7, 10]
    api.advance(60)
    assert api.store.evidence(experiment.name).pending.tolist() == [0, 0]


def test_memory_levels_off_and_totals_remain(api):
    experiment, sizes = api.create(period_seconds=30, **SHORT), []
    for minute in range(20):
        calls = [{"user_id": f"{minute:02}-{n}", "request_id": f"{minute}-{n}"} for n in range(40)]
        experiment.rewards(experiment.selects(calls)[::4])
        api.advance(61)
        api.upkeep()
        sizes.append(stored_bytes(experiment))
    assert max(sizes[10:]) <= max(sizes[:10])
    api.advance(1000)
    api.upkeep()
    assert stored_bytes(experiment) < 1500 < min(sizes)
    assert experiment.stats()["total_pulls"] == 800
    assert sum(experiment.column("rewards").values()) == 200
    assert sum(arm["pulls"] for arm in experiment.results()["arms"]) == 800


def test_expiry_spares_users_whose_time_is_not_up(local):
    experiment = local.create(**SHORT)
    for start in range(0, 5000, 1000):
        experiment.selects([{"user_id": n} for n in range(start, start + 1000)])
    local.advance(100)
    recent = [{"user_id": f"recent {n}"} for n in range(1000)]
    arms = [each["arm"] for each in experiment.selects(recent)]
    local.advance(70)
    local.upkeep()
    assert stored_bytes(experiment) < 40 * 1000
    back = experiment.selects(recent)
    assert [(each["arm"], each["reason"]) for each in back] == [(arm, "returning") for arm in arms]


def test_exported_rows_add_up_to_the_stats(api):
    experiment = api.create(holdout=0.2, segments=["s"], reward={"max": 9})
    decisions = experiment.selects([{"user_id": n or None, "segment": "s"} for n in range(600)])
    experiment.rewards(decisions[::7], 2.5)
    table = pd.read_csv(io.BytesIO(api.send("GET", f"{experiment.path}/decisions.csv").body))
    assert table.decision_id.tolist() == [each["decision_id"] for each in decisions]
    assert table.decision_id.tolist() == [row["decision_id"] for row in experiment.log()]
    assert table.user_id[1:].tolist() == list(range(1, 600))
    assert pd.to_datetime(table.time).is_monotonic_increasing
    rewards = table[table.reason == "policy"].groupby("arm").reward
    assert rewards.size().to_dict() == experiment.column("pulls")
    assert rewards.count().to_dict() == experiment.column("rewards")
    assert rewards.sum().to_dict() == experiment.column("reward_sum")


def test_a_spreadsheet_reads_users_text_as_text(local):
    texts = ["=1+1", " @GAIN(A1)", "+1", "-1", 'a,"b"', "赤"]
    experiment = local.create(texts, segments=texts, reward={"min": -1})
    experiment.rewards(experiment.selects([{"user_id": t, "segment": t} for t in texts]), -1)
    body = local.send("GET", f"{experiment.path}/decisions.csv").body
    assert body.startswith(b"\xef\xbb\xbf")
    rows = list(csv.DictReader(io.StringIO(body.decode("utf-8-sig"))))
    guarded = [f"'{text}" for text in texts[:4]] + texts[4:]
    for column in ("user_id", "segment"):
        assert [row[column] for row in rows] == guarded
    assert {row["arm"] for row in rows} <= set(guarded)
    assert {row["reward"] for row in rows} == {"-1.0"}
    assert [row["user_id"] for row in experiment.log()] == texts
