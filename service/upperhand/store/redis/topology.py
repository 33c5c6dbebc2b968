"""Builds a redis-py client for the topology that a URL names."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from redis import Redis, RedisCluster, Sentinel
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.connection import parse_url
from redis.retry import Retry

from upperhand.model.keys import SettingsError

Client = Redis | RedisCluster

MEMORY = "memory://"
_SCHEMES = "redis, rediss, unix, redis+cluster, rediss+cluster, redis+sentinel, rediss+sentinel"
_OPTIONS: dict[str, Any] = {
    "retry": Retry(NoBackoff(), 0),  # a retry after a lost reply would run a script twice
    "socket_connect_timeout": 0.5,
    "socket_timeout": 1.5,
    "max_connections": 1000,
    "protocol": 2,
}


def connector(url: str) -> Callable[[], Client]:
    """Checks `url` now, but connects only when called: a cluster may be down at start-up."""
    try:
        return _connector(url)
    except (ValueError, TypeError) as error:
        # urllib's messages quote the part that it could not read, which may be the password.
        cause = "check its port, and percent-encode its password" if "Port" in str(error) else error
        raise SettingsError(f"The Redis URL is not usable: {cause}.") from None


def _connector(url: str) -> Callable[[], Client]:
    if url == MEMORY:
        return _in_memory
    parts = urlsplit(url)
    scheme, _, topology = parts.scheme.partition("+")
    if parts.scheme not in _SCHEMES.split(", "):
        raise ValueError(f"its scheme must be one of {_SCHEMES}")
    if not topology:
        client = Redis.from_url(url, **_OPTIONS)
        client.connection_pool.make_connection()  # refuses unknown options, and does not connect
        return lambda: client

    credentials, at, hosts = parts.netloc.rpartition("@")
    seeds = [urlsplit(f"//{host}") for host in hosts.split(",")]
    if not all(seed.hostname for seed in seeds):
        raise ValueError("it must name host:port, or several with commas between")
    options = _OPTIONS | parse_url(f"{scheme}://{credentials}{at}?{parts.query}")
    if options.pop("connection_class", None):
        options["ssl"] = True
    if topology == "cluster":
        nodes = [(seed.hostname, seed.port or 6379) for seed in seeds]
        return lambda: RedisCluster(
            startup_nodes=[ClusterNode(*node) for node in nodes],
            require_full_coverage=False,
            topology_refresh_min_interval=0.25,
            **options,
        )
    name, _, database = parts.path.strip("/").partition("/")
    if not name:
        raise ValueError("it must end with the group's name: redis+sentinel://host:port/name")
    sentinels = [(seed.hostname, seed.port or 26379) for seed in seeds]
    client = _through_sentinel(sentinels, name, {"db": int(database or 0), **options})
    return lambda: client


def _in_memory() -> Redis:
    import fakeredis  # slow to import, and rarely needed

    return fakeredis.FakeRedis(server=fakeredis.FakeServer(), **_OPTIONS)


def _through_sentinel(addresses: list[Any], name: str, options: dict[str, Any]) -> Redis:
    own = {part: options.pop(f"sentinel_{part}", None) for part in ("username", "password")}
    shared = {part: options.get(part) for part in own}
    transport = {
        option: value
        for option, value in options.items()
        if option.startswith("ssl") or option in _OPTIONS
    } | {"socket_timeout": 0.5}
    # Sentinels commonly have no password, or the data nodes' one. The first that answers is kept.
    logins = [own] if own["password"] or not shared["password"] else [own, shared]
    groups = [Sentinel(addresses, sentinel_kwargs=transport | login) for login in logins]
    groups[0].sentinels = [each for group in groups for each in group.sentinels]
    client: Redis = groups[0].master_for(name, **options)
    return client
