"""Refuses a Redis that is too old before the service starts."""

from contextlib import suppress

from redis import RedisCluster

from upperhand.model.keys import SettingsError
from upperhand.store.redis import errors, topology
from upperhand.store.redis.node import Node


def check_version(url: str) -> None:
    """A Redis that cannot be reached passes: it may come up later, and is checked then."""
    if url == topology.MEMORY:
        return
    with suppress(*errors.FAULTS), topology.connector(url)() as client:
        if isinstance(client, RedisCluster):
            client = client.get_redis_connection(client.get_default_node())
        try:
            Node(client, "", every_replica=False).survey()
        except errors.TooOld as error:
            raise SettingsError(errors.unavailable(error, {}).problem.detail) from None
