from prometheus_client.parser import text_string_to_metric_families

from tests.support.service import Service
from upperhand.web import experiment_metrics


def samples(api):
    text = api.send("GET", "/metrics").body.decode()
    return {
        (each.name.removeprefix("upperhand_"), *each.labels.values()): each.value
        for family in text_string_to_metric_families(text)
        for each in family.samples
    }


def by_experiment(api):
    return {key: value for key, value in samples(api).items() if key[0].startswith("experiment_")}


def test_each_experiment_has_its_own_counts_from_zero(local):
    busy, idle = local.create(), local.create()
    busy.rewards(busy.selects(5)[:2] * 2)
    idle.act("pause")
    local.send("POST", "/select", {"experiment": "made-up"})
    assert by_experiment(local) == {
        ("experiment_decisions_total", busy.name): 5,
        ("experiment_rewards_total", busy.name): 2,
        ("experiment_running", busy.name): 1,
        ("experiment_decisions_total", idle.name): 0,
        ("experiment_rewards_total", idle.name): 0,
        ("experiment_running", idle.name): 0,
    }


def test_labels_are_those_of_the_latest_experiments_to_decide(local, monkeypatch):
    monkeypatch.setattr(experiment_metrics, "MAX_EXPERIMENTS", 2)
    experiments = [local.create() for _ in range(4)]
    for each in experiments:
        local.advance(1)
        each.select()
    local.send("DELETE", experiments.pop().path)
    assert {name for _, name in by_experiment(local)} == {each.name for each in experiments[1:]}


def test_known_labels_start_at_zero():
    with Service("memory://", workers=1) as service:
        found = samples(service)
    for key in [
        ("refusals_total", "reward_out_of_range"),
        ("rewards_total", "counted"),
        ("decisions_total", "fallback"),
        ("request_seconds_count", "/reward"),
    ]:
        assert found[key] == 0
