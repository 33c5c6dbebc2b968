"""Arms that come and go: a call reads only the listed ones, and nothing is forgotten."""

from random import Random

import pytest

from upperhand.store import layout


def churn(experiment, names, stays=()):
    for start in range(0, names, 990):
        experiment.put([*stays, *(f"old {n}" for n in range(start, start + 990))])


def test_names_have_no_lifetime_limit_and_ids_are_wide(local):
    experiment = local.create(["first"])
    experiment.select()
    churn(experiment, 66_000, ["first"])
    experiment.put(["first", "last"])
    decision = experiment.select(user_id="u", eligible=["last"])
    assert experiment.select(user_id="u") == decision | {"reason": "sticky"}
    forged = decision["decision_id"][:-4]
    assert experiment.try_reward({"decision_id": forged}).status == 404
    assert experiment.reward(decision) == "counted"
    assert experiment.log()[-1]["decision_id"] == decision["decision_id"]
    first, last, *left_out = experiment.stats()["arms"]
    assert (first["pulls"], last["pulls"], last["reward_sum"], len(left_out)) == (1, 1, 1, 66_330)
    assert experiment.results()["total_pulls"] == 2


def test_a_select_reads_no_more_after_names_have_come_and_gone(local):
    redis, arms = local.store.backend.client, [str(n) for n in range(20)]

    def fields_read(experiment):
        experiment.selects(2)
        before = redis.info("commandstats")["cmdstat_hget"]["calls"]
        experiment.select()
        return redis.info("commandstats")["cmdstat_hget"]["calls"] - before

    fresh, worn = local.create(arms), local.create(arms[:1])
    for kept in range(1, 4):
        worn.put([*arms[:kept], *(f"old {kept} {n}" for n in range(900))])
        worn.selects(100)
    worn.put(arms)
    assert (
        fields_read(worn) <= fields_read(fresh) + 2
    )  # the arms lie in different buckets of counts


@pytest.mark.parametrize("seed", range(3))
def test_an_arm_keeps_its_record_however_it_is_moved(local, seed):
    """Without exploration, a score is the mean that the policy believes."""
    random, arms = Random(seed), [str(n) for n in range(70)]
    policy = {"name": "ucb1", "exploration": 0}
    experiment, waiting = local.create(arms, policy=policy, segments=["s"]), []
    for _ in range(12):
        experiment.put(random.sample(arms, random.randint(1, 70)), policy=policy, segments=["s"])
        waiting += experiment.selects([{"segment": random.choice(["s", None])} for _ in range(60)])
        random.shuffle(waiting)
        assert len(experiment.rewards(waiting[-30:], random.random())) == 30
        del waiting[-30:]
    experiment.put(arms, policy=policy, segments=["s"])
    assert experiment.column("score") == pytest.approx(experiment.column("mean"))
    experiment.select()
    experiment.select(segment="s")
    parked = [
        x for x in local.store.backend.client.hkeys(layout.key(experiment.name)) if x[:1] == b"q"
    ]
    assert parked == []


def test_a_call_that_stops_short_loses_no_command(local):
    segments = [str(n) for n in range(40)]
    experiment = local.create([str(n) for n in range(400)], segments=segments)
    decisions = experiment.selects([{"segment": each} for each in segments * 2])
    assert [row["decision_id"] for row in experiment.log()] == [x["decision_id"] for x in decisions]
    assert [row["segment"] for row in experiment.log()] == segments * 2
