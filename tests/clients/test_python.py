import json
import logging
import ssl
import subprocess
import sys
import textwrap
import uuid
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.clients.gate import Gate
from tests.support.api import KEYS, in_parallel
from upperhand.client import Client, Decision, Problem, Unavailable, UpperhandError


def run_python(service, code):
    command = [sys.executable, "-W", "ignore", "-c", textwrap.dedent(code)]
    done = subprocess.run(command, env=service.environment, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode()


def test_importing_it_loads_no_server_library(service):
    loaded = run_python(service, "import sys, upperhand.client; print(*sys.modules)").split()
    assert "upperhand.client" in loaded
    assert not {"flask", "werkzeug", "redis", "numpy", "gevent"} & set(loaded)


def test_a_select_is_sticky_and_has_a_plain_payload(service, client):
    payload = {"colour": "赤", "sizes": [1, 2.5, None], "big": 2**70}
    name = service.create([{"name": "A", "payload": payload}, "B"]).name
    first, again = (client.select(name, user_id=42, default="B") for _ in range(2))
    assert (first.arm, first.payload, first.reason) == ("A", payload, "policy")
    assert (again.decision_id, again.reason) == (first.decision_id, "sticky")
    assert client.select(name, eligible=iter("B"), preview=True).arm == "B"


def test_every_form_of_reward_counts_once(service, client):
    experiment = service.create("A", reward={"max": 100})
    name, user = experiment.name, uuid.UUID(int=7)
    first, second, third, _ = (client.select(name, each) for each in (1, np.int64(2), "3", user))
    assert client.reward(first, Decimal("49.5")) == "counted"
    assert client.reward(second.decision_id, np.float32(0.5)) == "counted"
    assert client.reward(experiment=name, user_id=str(user), reward=10) == "counted"
    assert client.reward(name, 10, user_id=2) == "duplicate"
    assert client.reward(client.select(name, preview=True), 1) == client.reward(None) == "ignored"
    assert client.reward(third, 7, background=True) == "queued"
    assert client.flush(10)
    assert experiment.column("reward_sum") == {"A": 67}


@pytest.mark.parametrize("reward", [2, float("nan"), None, "1", object()])
def test_a_bad_reward_is_logged_and_not_raised(service, client, caplog, reward):
    experiment = service.create()
    assert client.reward(client.select(experiment.name), reward) == "refused"
    assert [record.levelno for record in caplog.records] == [logging.ERROR]
    assert "`reward`" in caplog.text
    assert sum(experiment.column("rewards").values()) == 0


def test_a_buyer_who_never_took_part_is_no_fault_but_a_made_up_id_is(service, client, caplog):
    name = service.create().name
    with caplog.at_level(logging.INFO, "upperhand.client"):
        assert client.reward(name, user_id="stranger") == client.reward(name) == "refused"
    assert [record.levelname for record in caplog.records] == ["INFO", "ERROR"]


def test_rank_and_batches(service, client):
    name = service.create().name
    assert [(x.arm, x.position) for x in client.rank(name, 2)] == [("A", 1), ("B", 2)]
    answers = client.select_batch([{"experiment": name}] * 1200 + [{"experiment": "absent"}])
    assert [type(answer) for answer in answers] == [Decision] * 1200 + [Problem]
    ids = [answer.decision_id for answer in answers[:-1]]
    *results, refused = client.reward_batch({"decision_id": each} for each in [*ids, ids[0], "?"])
    assert (results, refused.code) == (["counted"] * 1200 + ["duplicate"], "unknown_decision")
    assert [row.reward for row in client.decisions(name)] == [None] * 2 + [1] * 1200


@pytest.mark.parametrize("age", [0, 3600, np.float32(3600), -1, "soon", None, True])
def test_a_batch_of_rewards_with_ages_gets_what_http_gets(service, client, age):
    experiment = service.create("A")
    experiment.selects([{"user_id": "client"}, {"user_id": "http"}])
    call = {"experiment": experiment.name, "age_seconds": age}
    (result,) = client.reward_batch([call | {"user_id": "client"}])
    plain = call | {"user_id": "http", "age_seconds": np.array(age).item()}
    expected = service.send("POST", "/reward", plain).json
    assert getattr(result, "code", result) == (expected.get("result") or expected["code"])
    assert (result == "counted") == (age == 0)


def test_administration(client):
    name = f"admin-{uuid.uuid4().hex}"
    definition = client.put(name, {"arms": ["A", "B"]}, policy="uniform")
    assert client.get(name) == definition == client.put(name, definition)
    assert name in [summary.name for summary in client.experiments()]
    client.select(name)
    assert client.results(name).total_pulls == 1
    assert client.pause(name).state == "paused"
    assert client.pin(name, "B").pinned == "B"
    assert client.resume(name).state == "running"
    assert not client.disable(name, "B").arms[1].enabled
    assert client.enable(name, "B").arms[1].enabled
    with pytest.raises(UpperhandError, match="must be 1 to 64"):
        client.pause(f"{name}/reset?")
    assert client.stats(name).total_pulls == 1
    assert client.reset(name).total_pulls == 0
    client.delete(name)
    for call in (client.get, lambda name: list(client.decisions(name))):
        with pytest.raises(UpperhandError) as caught:
            call(name)
        assert (caught.value.status, caught.value.code) == (404, "unknown_experiment")


@pytest.mark.parametrize(
    ("key", "code"), [("wrong-key", "unauthorized"), (KEYS.client, "unknown_experiment")]
)
def test_a_mistake_gives_the_default_and_is_logged_loudly(service, connect, caplog, key, code):
    client = connect(service.url, key)
    for _ in range(5):
        decision = client.select("absent", default="A", default_payload={"x": 1})
        assert decision == Decision("absent", "A", {"x": 1}, None, "fallback")
    assert [record.levelno for record in caplog.records] == [logging.ERROR]
    assert code in caplog.text
    assert key not in caplog.text
    with pytest.raises(UpperhandError):
        client.select("absent")


def test_a_default_stays_within_eligible(client):
    assert client.select("absent", default="A", eligible=["B", "C"]).arm == "B"
    ranked = client.rank(
        "absent", 2, default=[*"ABCD"], default_payloads={"C": 7}, eligible={*"DCB"}
    )
    assert [(x.arm, x.payload, x.position) for x in ranked] == [("B", None, 1), ("C", 7, 2)]


def is_missing(value):
    """JSON has only null for these, and NaN is how pandas writes a missing id."""
    return isinstance(value, float) and not np.isfinite(value)


def test_one_name_stands_for_a_list_of_it(service, client):
    name = service.create(["plain", "bold"]).name
    assert client.select(name, eligible="bold").arm == "bold"
    assert [each.arm for each in client.rank(name, 2, eligible="bold")] == ["bold"]
    assert [each.arm for each in client.rank("missing", 2, default="bold")] == ["bold"]


def test_nothing_that_a_visitor_brings_raises(service, client):
    name = service.create().name
    brought = st.text(st.characters(), max_size=300) | st.integers() | st.floats() | st.binary()

    @settings(max_examples=60, suppress_health_check=list(HealthCheck))
    @given(brought | st.just("\ud800") | st.just("x" * 5_000_000), brought)
    def check(user, segment):
        assert client.select(name, user, segment=segment, default="A").arm in "ABC"
        assert client.reward(user, 1) == ("ignored" if is_missing(user) else "refused")

    check()


def test_fields_of_a_newer_service_are_skipped(service, gate, connect):
    name, client = service.create().name, connect(gate.url)
    gate.rewrite = lambda body: json.dumps(
        json.loads(body, object_hook=lambda fields: fields | {"novel": [1]})
    ).encode()
    assert client.reward(client.select(name)) == "counted"
    assert client.select_batch([{"experiment": name}])[0].arm == "B"
    assert client.stats(name).total_pulls == client.results(name).total_pulls == 2


def test_threads_share_a_few_connections(service, gate, connect):
    experiment, client = service.create(), connect(gate.url)

    def visit(user):
        first = client.select(experiment.name, user)
        return first.decision_id == client.select(experiment.name, user).decision_id

    assert all(in_parallel(visit, 100, threads=8))
    assert experiment.stats()["total_pulls"] == 100
    assert len(gate.connections) <= 12


def test_a_fork_shares_no_connection_and_no_queued_reward(service):
    experiment = service.create("A")
    run_python(
        service,
        f"""
        import multiprocessing
        from upperhand.client import Client

        def visit(who):
            for user in range(30):
                decision = client.select({experiment.name!r}, f"{{who}}/{{user}}")
                assert decision.reason == "policy"
                client.reward(decision, background=True)

        def child(who):
            assert client.pending_rewards == 0
            visit(who)

        client = Client(timeout=10)
        visit("before")
        fork = multiprocessing.get_context("fork")
        children = [fork.Process(target=child, args=[who]) for who in range(3)]
        for each in children:
            each.start()
        visit("during")
        for each in children:
            each.join()
        visit("after")
        """,
    )
    assert experiment.column("pulls") == experiment.column("rewards") == {"A": 180}


def test_it_works_and_flushes_on_exit_under_gevent(service):
    experiment = service.create("A")
    run_python(
        service,
        f"""
        from upperhand.client import Client
        client = Client(timeout=10)

        # As in a gunicorn worker with --preload.
        import sys, time
        from gevent import monkey, pool
        blocking = time.sleep
        monkey.patch_all()
        ours = [each for name, each in sys.modules.items() if name.startswith("upperhand")]
        assert not any(value is blocking for each in ours for value in vars(each).values())

        visit = lambda user: client.reward(client.select({experiment.name!r}), background=True)
        pool.Pool(10).map(visit, range(50))
        """,
    )
    assert experiment.column("rewards") == {"A": 50}


def test_tls_behind_a_path_prefix(service, connect, program, tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = ["-keyout", key, "-out", certificate, "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([program("openssl"), *request.split(), *files], check=True, capture_output=True)
    served = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    served.load_cert_chain(certificate, key)
    name = service.create().name
    with Gate(service, prefix="/tools/upperhand", tls=served) as gate:
        client = connect(f"{gate.url}/", ssl_context=ssl.create_default_context(cafile=certificate))
        assert [client.select(name).arm for _ in range(3)] == ["A", "B", "C"]
        assert len(gate.connections) == 1
        with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
            connect(gate.url).select(name)


@pytest.mark.parametrize(
    "settings",
    [
        {"url": "upperhand:8000"},
        {"url": "http://user:password@upperhand"},
        {"url": "http://upperhand:port"},
        {"key": "one\r\nX-Two: three"},
        {"timeout": 0},
    ],
)
def test_bad_settings_are_refused_at_once(settings):
    with pytest.raises(ValueError, match=r"URL|Port|key|timeout"):
        Client(**settings)
