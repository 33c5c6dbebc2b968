"""Signed notices, against a receiver on this machine."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from tests.support.receiver import Hook
from tests.support.service import Service
from tests.support.waiting import eventually
from upperhand.jobs.registry import jobs
from upperhand.jobs.scheduler import Scheduler
from upperhand.jobs.webhooks import SECRET, URL, Receiver
from upperhand.model.finish import Notice
from upperhand.model.keys import SettingsError


@pytest.fixture
def hook():
    with Hook() as running:
        yield running


def test_a_notice_is_retried_until_it_is_taken_though_its_experiment_is_gone(api, hook):
    scheduler = Scheduler(api.store, jobs(api.store, Receiver.from_environment(hook.environment)))
    experiment = api.create(finish={"after_seconds": 5, "delete_after_seconds": 5})
    for hook.status in (500, 302, 204, 204):
        api.advance(20)
        scheduler.drain()
    assert api.send("GET", experiment.path).status == 404
    (notice,) = hook.accepted
    assert hook.attempts == [notice["id"]] * 3
    assert notice["type"] == "experiment.finished"
    assert notice["data"].pop("summary").startswith("Finished after 5 seconds")
    wanted = {"arm": "A", "proven": False, "condition": "after_seconds"}
    assert notice["data"] == {"experiment": experiment.name, **wanted}


def test_a_tripped_guardrail_is_announced(local, hook):
    guard = {"event": "complaint", "guardrail": "lower", "disable": True}
    experiment = local.create(policy="uniform", metrics=[guard])
    angry = [each["decision_id"] for each in experiment.selects(900) if each["arm"] == "C"]
    requests = [{"decision_id": each, "event": "complaint"} for each in angry]
    local.ok("POST", "/reward/batch", {"requests": requests})
    Scheduler(local.store, jobs(local.store, Receiver.from_environment(hook.environment))).drain()
    (notice,) = hook.accepted
    assert notice["type"] == "guardrail.tripped"
    assert (notice["data"]["arm"], notice["data"]["disabled"]) == ("C", True)


def test_a_receiver_that_hangs_delays_nothing_and_a_restart_loses_nothing(hook):
    hook.status = None
    with Service(workers=2, **hook.environment) as service:
        first = service.create(finish={"after_seconds": 0.1})
        eventually(lambda: hook.attempts)
        hook.status = 503
        others = [service.create(finish={"after_seconds": 0.1}) for _ in range(5)]
        eventually(lambda: all(each.stats()["state"] == "finished" for each in others), 10)
        assert first.select()["reason"] == "pinned"
        hook.closing.set()
        eventually(lambda: hook.attempts.count(hook.attempts[0]) > 1)
        service.stop()
        hook.status = 204
        service.start()
        names = {each.name for each in (first, *others)}
        eventually(lambda: {each["data"]["experiment"] for each in hook.accepted} == names, 40)
        assert len({each["id"] for each in hook.accepted}) == 6
        assert "Will retry the webhook" in service.output
        assert "hush" not in service.output


def test_waits_grow_and_end_after_three_days(hook):
    receiver, hook.status = Receiver.from_environment(hook.environment), 500

    def wait(**age):
        notice = Notice("msg_1", "test", datetime.now(UTC) - timedelta(**age), {})
        return receiver.deliver(msgspec.json.encode(notice).decode())

    assert wait(seconds=0) < wait(seconds=100) < wait(days=2)
    assert wait(days=4) is None


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (URL, "ops.example/hook"),
        (URL, "https://me:pw@ops.example"),
        (SECRET, ""),
        (SECRET, "hush!" * 9),
    ],
)
def test_a_bad_setting_stops_the_start(hook, name, text):
    with pytest.raises(SettingsError, match=name):
        Receiver.from_environment(hook.environment | {name: text})
