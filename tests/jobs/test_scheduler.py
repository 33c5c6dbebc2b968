"""Leases, following changes, and a clock that goes wrong."""

import pytest

from tests.support.api import LocalApi
from upperhand.jobs.scheduler import Job, Scheduler
from upperhand.store import layout
from upperhand.store.redis.backend import Unavailable

DAY = 86400


def test_a_lease_keeps_other_workers_off_until_it_runs_out(local):
    name, index = local.create().name, local.store.index
    assert index.lease("upkeep", 20, 30).subjects == [name]
    waiting = index.lease("upkeep", 20, 30)
    assert (waiting.subjects, 20 < waiting.wait <= 30) == ([], True)
    local.advance(31)
    assert index.lease("upkeep", 20, 30).subjects == [name]


def test_a_change_during_a_visit_brings_another(local):
    experiment, visits = local.create(), []

    def visit(name):
        visits.append(name)
        experiment.act("pause")
        return 500

    Scheduler(local.store, [Job("upkeep", visit)]).drain()
    assert visits == [experiment.name] * 2


def test_a_change_that_could_not_be_read_is_read_again(local, redis_url, monkeypatch):
    experiment = local.create()
    with LocalApi(redis_url) as other:
        other.store.index.poll()
        experiment.act("pin", "C")
        with monkeypatch.context() as patch, pytest.raises(Unavailable):
            patch.setattr(other.store.backend, "run_all", lambda some: [Unavailable()] * len(some))
            other.store.index.poll()
        other.store.index.poll()
        assert other.store.experiments.known[experiment.name].state.pinned == "C"


def test_time_goes_on_once_a_clock_that_ran_ahead_is_right_again(local):
    experiment = local.create(reward={"window_seconds": 60}, retention_seconds=2 * DAY)
    local.advance(DAY)
    experiment.selects(600)
    local.upkeep()
    local.advance(-DAY)
    decision = experiment.select()
    local.advance(61)
    assert experiment.try_reward(decision).status == 410
    local.upkeep()
    assert experiment.results()["settled_pulls"] == 601
    assert local.store.backend.client.hexists(layout.key(experiment.name), "archive")
