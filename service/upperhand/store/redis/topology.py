"""Builds a redis-py client for the topology that a URL names."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from redis import ConnectionPool, Redis, RedisCluster, Sentinel
from redis.backoff import NoBackoff
from redis.cluster import PRIMARY, ClusterNode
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
}
# The shape of replies is not the URL's to change.
_REPLIES: dict[str, Any] = {"protocol": 2, "decode_responses": False}


class _Cluster(RedisCluster):
    def get_node(self, host: Any = None, port: Any = None, node_name: Any = None) -> Any:
        """A node that is importing its first slot is in no slot map, yet ASK redirects name it."""
        node = self.nodes_manager.get_node(host, port, node_name)
        if node is None and host:
            node = ClusterNode(host, port, PRIMARY)
            node = self.nodes_manager.nodes_cache.setdefault(node.name, node)
        return node


class _Sentinel(Sentinel):
    def check_master_state(self, state: dict[str, Any], service_name: str) -> bool:
        """A primary that is being replaced still takes writes, and will lose them."""
        usable = super().check_master_state(state, service_name)  # type: ignore[no-untyped-call]
        return bool(usable) and "failover_in_progress" not in state["flags"]


def as_cluster(url: str) -> str:
    return url.replace("://", "+cluster://", 1)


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
        client = Redis.from_pool(ConnectionPool(**_OPTIONS | parse_url(url) | _REPLIES))
        client.connection_pool.make_connection()  # refuses unknown options, and does not connect
        return lambda: client

    credentials, at, hosts = parts.netloc.rpartition("@")
    seeds = [urlsplit(f"//{host}") for host in hosts.split(",")]
    if not all(seed.hostname for seed in seeds):
        raise ValueError("it must name host:port, or several with commas between")
    options = _OPTIONS | parse_url(f"{scheme}://{credentials}{at}?{parts.query}") | _REPLIES
    if options.pop("connection_class", None):
        options["ssl"] = True
    if topology == "cluster":
        nodes = [(seed.hostname, seed.port or 6379) for seed in seeds]
        return lambda: _Cluster(
            startup_nodes=[ClusterNode(*node) for node in nodes],
            dynamic_startup_nodes=False,  # the seeds must outlive the addresses that they gave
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

    return fakeredis.FakeRedis(server=fakeredis.FakeServer(), **_OPTIONS | _REPLIES)


def _through_sentinel(addresses: list[Any], name: str, options: dict[str, Any]) -> Redis:
    own = {part: options.pop(f"sentinel_{part}", None) for part in ("username", "password")}
    shared = {part: options.get(part) for part in own}
    transport = {
        option: value
        for option, value in options.items()
        if option.startswith("ssl") or option in _OPTIONS | _REPLIES
    } | {"socket_timeout": 0.5}
    # Sentinels commonly have no password, or the data nodes' one. The first that answers is kept.
    logins = [own] if own["password"] or not shared["password"] else [own, shared]
    groups = [_Sentinel(addresses, sentinel_kwargs=transport | login) for login in logins]
    groups[0].sentinels = [each for group in groups for each in group.sentinels]
    client: Redis = groups[0].master_for(name, **options)
    return client
