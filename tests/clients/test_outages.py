"""Each outage here lasts a minute or until it is ended, so a call that returns has given up."""

import socket
import threading
from time import monotonic

import pytest

from tests.clients.gate import OUTAGES
from tests.support.api import in_parallel
from tests.support.redis_servers import free_port
from tests.support.waiting import eventually
from upperhand.client import Unavailable

DEADLINE, SLACK = 0.1, 2  # the slack is for a busy machine; benchmarks/client.py measures it


def falls_back(client, name="any"):
    started = monotonic()
    decision = client.select(name, default="safe")
    return decision.arm == "safe" and monotonic() - started < DEADLINE + SLACK


def client_threads():
    return sum(thread.name == "upperhand-client" for thread in threading.enumerate())


@pytest.mark.parametrize("outage", OUTAGES)
def test_an_outage_gives_the_default_in_time_and_passes(service, gate, connect, caplog, outage):
    name, client = service.create().name, connect(gate.url, timeout=DEADLINE)
    gate.mode = outage
    assert all(falls_back(client, name) for _ in range(5))
    assert [record.levelname for record in caplog.records] == ["WARNING"]
    assert [each.arm for each in client.rank(name, 1, default=["C", "B"])] == ["C"]
    with pytest.raises(Unavailable):
        client.select(name)
    gate.mode = "forward"
    eventually(lambda: client.select(name, default="safe").reason == "policy")


def test_a_closed_port_gives_the_default(connect):
    assert falls_back(connect(f"http://127.0.0.1:{free_port()}", timeout=DEADLINE))


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_server_that_never_accepts_gives_the_default(connect, scheme):
    with socket.create_server(("127.0.0.1", 0), backlog=0) as deaf:
        client = connect(f"{scheme}://127.0.0.1:{deaf.getsockname()[1]}", timeout=DEADLINE)
        assert all(falls_back(client) for _ in range(4))


def test_a_hung_name_lookup_holds_no_page_and_few_threads(service, connect, monkeypatch):
    answered, resolve, lookups = threading.Event(), socket.getaddrinfo, []

    def hung(host, *rest):
        if host == "upperhand.test":
            lookups.append(host)
            answered.wait(60)
        return resolve("127.0.0.1", *rest)

    monkeypatch.setattr(socket, "getaddrinfo", hung)
    name, before = service.create().name, client_threads()
    client = connect(f"http://upperhand.test:{service.port}", timeout=DEADLINE)
    assert all(in_parallel(lambda _: falls_back(client), 300))
    assert len(lookups) <= 4
    assert client_threads() <= before + 5
    answered.set()
    eventually(lambda: client.select(name, default="safe").reason == "policy")


def test_only_the_first_pages_wait_for_a_hung_service(gate, connect):
    client, gate.mode = connect(gate.url, timeout=DEADLINE), "hang"
    assert all(falls_back(client) for _ in range(500))
    eventually(lambda: sum(b"preview" in body for body in gate.bodies) >= 2)
    assert falls_back(client)
    assert sum(b"preview" not in body for body in gate.bodies) <= 3


def test_a_closed_idle_connection_fails_no_call(service, gate, connect):
    name, client = service.create().name, connect(gate.url)
    for call in (client.select, client.pause, client.resume):
        call(name)
        gate.cut_connections()
    assert client.select(name).arm == "B"


def test_a_lost_reply_counts_nothing_twice(service, gate, connect):
    experiment, client = service.create("A"), connect(gate.url)
    name = experiment.name
    for call in (
        lambda: client.select(name),
        lambda: client.rank(name, 1),
        lambda: client.select_batch([{"experiment": name}]),
        lambda: client.select(name, "user"),
        lambda: client.reward(experiment=name, user_id="user"),
    ):
        gate.to_lose = 1
        call()
        assert gate.to_lose == 0
    assert (experiment.column("pulls"), experiment.column("rewards")) == ({"A": 4}, {"A": 1})


def test_a_lost_reply_counts_once_for_a_user_who_is_not_sticky(service, gate, connect):
    experiment, client = service.create("A", sticky_seconds=0), connect(gate.url)
    gate.to_lose = 1
    client.select(experiment.name, "user")
    assert (gate.to_lose, experiment.column("pulls")) == (0, {"A": 1})
    gate.to_lose = 1
    client.select_batch([{"experiment": experiment.name, "user_id": "user"}])
    assert (gate.to_lose, experiment.column("pulls")) == (0, {"A": 2})


def test_a_retried_reward_by_user_keeps_to_its_decision(service, gate, connect):
    experiment, client = service.create(), connect(gate.url)
    experiment.select(user_id="user")
    gate.to_lose, gate.after_losing = 1, lambda: experiment.select(user_id="user", eligible=["B"])
    assert client.reward(experiment=experiment.name, user_id="user") == "counted"
    assert experiment.column("rewards") == {"A": 1, "B": 0, "C": 0}


def test_a_queued_reward_by_user_credits_no_later_decision(service, gate, connect):
    experiment, client = service.create(), connect(gate.url)
    experiment.selects([{"user_id": "moves"}, {"user_id": "stays"}])
    gate.mode = "bad_gateway"
    for user in ("moves", "stays"):
        assert client.reward(experiment=experiment.name, user_id=user) == "queued"
    eventually(lambda: gate.paths.count("/reward/batch") >= 5)
    experiment.select(user_id="moves", eligible=["C"])
    gate.mode = "forward"
    assert client.flush(15)
    assert experiment.column("rewards") == {"A": 1, "B": 1, "C": 0}


def test_rewards_of_a_ten_second_outage_each_count_once(service, gate, connect):
    experiment, client = service.create("A"), connect(gate.url, timeout=DEADLINE)
    decisions = experiment.selects([{"user_id": user} for user in range(1000)])
    decisions += experiment.selects([{"user_id": user} for user in range(1000, 1400)])
    started = monotonic()
    for user, decision in enumerate(decisions):
        gate.mode = OUTAGES[user // 200]
        by_user = {"experiment": experiment.name, "user_id": user}
        how = by_user if user % 2 else {"decision": decision["decision_id"]}
        assert client.reward(**how, reward=0.5, background=user % 3 == 0) == "queued"
        if user % 200 == 199:
            assert not client.flush(started + 10 * (user + 1) / 1400 - monotonic())
    assert (client.pending_rewards, experiment.column("rewards")) == (1400, {"A": 0})
    gate.to_lose, gate.mode = 3, "forward"
    assert client.flush(30)
    assert (experiment.column("rewards"), experiment.column("reward_sum")["A"]) == (
        {"A": 1400},
        700,
    )


def test_a_full_queue_refuses_loudly_and_keeps_the_rest(service, gate, connect, caplog):
    experiment, client = service.create("A"), connect(gate.url, queue_size=3)
    ids = ["forged", *(decision["decision_id"] for decision in experiment.selects(3))]
    gate.mode = "bad_gateway"
    assert [client.reward(each, background=True) for each in ids] == ["queued"] * 3 + ["refused"]
    assert "Raise `queue_size`" in caplog.text
    gate.mode = "forward"
    assert client.flush(15)
    assert experiment.column("rewards") == {"A": 2}


def test_closing_in_an_outage_says_what_was_lost_and_leaves_no_thread(gate, connect, caplog):
    before, client = client_threads(), connect(gate.url, timeout=DEADLINE)
    gate.mode = "hang_up"
    assert [client.reward(f"id-{n}") for n in range(4)] == ["queued"] * 4
    client.close(0.1)
    assert "Gave up on 4 queued rewards" in caplog.text
    eventually(lambda: client_threads() <= before)
