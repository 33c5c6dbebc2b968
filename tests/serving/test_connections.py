"""Passwords, ACL users and TLS, on each topology."""

import subprocess

import pytest

from tests.support.api import LocalApi
from tests.support.redis_servers import RedisServer, cluster, free_port
from tests.support.service import Service
from tests.support.waiting import eventually
from upperhand.model.keys import SettingsError
from upperhand.store.redis.topology import connector

# The rules that docs/deploying.md gives.
USER = "user app on >secret ~upperhand:* +@all -@dangerous +info"
SENTINEL_USER = "user app on >secret +sentinel|masters"


@pytest.fixture(scope="module")
def tls(program, tmp_path_factory):
    """redis.conf lines that serve TLS on a port, and the URL options that trust it."""
    folder = tmp_path_factory.mktemp("tls")
    command = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key -out cert -addext"
    arguments = [program("openssl"), *command.split(), "subjectAltName=IP:127.0.0.1"]
    subprocess.run(arguments, cwd=folder, check=True, capture_output=True)
    files = {"cert": "cert", "key": "key", "ca-cert": "cert"}
    lines = ["tls-auth-clients no", *(f"tls-{k}-file {folder / v}" for k, v in files.items())]
    return lambda port: [f"tls-port {port}", *lines], f"ssl_ca_certs={folder / 'cert'}"


def works(api):
    experiment = api.create()
    assert experiment.reward(experiment.select(user_id="u")) == "counted"
    assert api.send("GET", "/readyz").status == 200
    assert api.send("DELETE", experiment.path).status == 204


def test_tls_with_an_acl_user(tls):
    (config, trust), port = tls, free_port()
    with RedisServer(USER, *config(port), password="other"):
        with Service(f"rediss://app:secret@127.0.0.1:{port}/2?{trust}", workers=1) as service:
            works(service)
            assert "Warning" not in service.output
        with LocalApi(f"rediss://app:secret@127.0.0.1:{port}") as untrusting:
            assert untrusting.send("GET", "/readyz").status == 503


def test_a_cluster_with_an_acl_user_and_a_dead_first_seed():
    with cluster(USER, password="other") as (_, nodes):
        seeds = f"127.0.0.1:{free_port()},127.0.0.1:{nodes[1].port}"
        with LocalApi(f"redis+cluster://app:secret@{seeds}") as api:
            works(api)


def test_sentinel_with_an_acl_user():
    with RedisServer(USER, password="other") as primary:
        monitor = [
            f"sentinel monitor main 127.0.0.1 {primary.port} 1",
            "sentinel auth-pass main other",
        ]
        with (
            RedisServer(*monitor, SENTINEL_USER, sentinel=True, password="another") as sentinel,
            LocalApi(f"redis+sentinel://app:secret@127.0.0.1:{sentinel.port}/main") as api,
        ):
            works(api)


@pytest.mark.parametrize(("address", "option"), [("1", ""), ("2", "&ssl_check_hostname=false")])
def test_a_cluster_over_tls_whose_node_announces_an_address_in_its_certificate_or_not(
    tls, address, option
):
    (config, trust), port = tls, free_port()
    lines = ["cluster-enabled yes", f"cluster-port {free_port()}", "tls-cluster yes"]
    lines += [f"cluster-announce-ip 127.0.0.{address}", "bind 127.0.0.1 -127.0.0.2"]
    with RedisServer(*lines, *config(port)) as node:
        node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        eventually(lambda: b"state:ok" in node.client.execute_command("CLUSTER", "INFO"))
        with LocalApi(f"rediss+cluster://127.0.0.1:{port}?{trust}{option}") as api:
            works(api)


@pytest.mark.parametrize(
    ("password", "option"), [("secret", ""), ("own", "&sentinel_password=own")]
)
def test_sentinel_over_tls_with_a_password_of_its_own_or_the_same(tls, password, option):
    (config, trust), port, watch = tls, free_port(), free_port()
    monitor = [f"sentinel monitor main 127.0.0.1 {port} 1", "sentinel auth-pass main secret"]
    url = f"rediss+sentinel://:secret@127.0.0.1:{watch}/main?{trust}{option}"
    with (
        RedisServer(*config(port), password="secret"),
        RedisServer(
            *monitor, *config(watch), "tls-replication yes", sentinel=True, password=password
        ),
        LocalApi(url) as api,
    ):
        works(api)


def test_a_wrong_password_is_named_and_never_shown():
    with (
        RedisServer(password="right") as redis,
        Service(f"redis://:wr0ng@127.0.0.1:{redis.port}", workers=1) as service,
    ):
        assert "password" in service.send("GET", "/readyz").json["detail"]
        assert "wr0ng" not in service.output


@pytest.mark.parametrize(
    ("url", "named"),
    [
        ("localhost:6379", "scheme"),
        ("redis://:hunter/2@host", "percent-encode"),
        ("redis://host?timout=1", "timout"),
        ("redis+cluster://", "host:port"),
        ("redis+sentinel://host:26379", "name"),
    ],
)
def test_a_bad_url_says_what_is_wrong(url, named):
    with pytest.raises(SettingsError, match=named) as raised:
        connector(url)
    assert "hunter" not in str(raised.value)
