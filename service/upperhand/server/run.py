"""Runs gunicorn, and beside it a private Redis where there is no other."""

import errno
import os
import resource
import shutil
import socket
import tempfile
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter

from upperhand.model.keys import SettingsError
from upperhand.server import logs
from upperhand.server.private_redis import PrivateRedis
from upperhand.server.settings import Settings
from upperhand.store.redis.version import check_version

_CONNECTIONS = 4000  # for each worker


def run(
    environment: Mapping[str, str],
    *,
    host: str,
    port: int,
    workers: int,
    data_dir: Path,
    on_ready: Callable[[str], None],
) -> None:
    """Serve until stopped; `on_ready` gets the URL. Without REDIS_URL, data goes in `data_dir`."""
    redis = None if environment.get("REDIS_URL") else PrivateRedis(data_dir)
    # Workers map these files into memory, and would crash on writing one if its disk were full.
    in_memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    metrics = tempfile.mkdtemp(prefix="upperhand-metrics-", dir=in_memory)
    environment = {**environment, "PROMETHEUS_MULTIPROC_DIR": metrics}
    try:
        if redis:
            redis.start()
            environment = {**environment, "REDIS_URL": redis.url}
        settings = replace(Settings.from_environment(environment), private_redis=bool(redis))
        if not redis:
            check_version(settings.redis_url)
        listener = _listen(host, port)
        url = local_url(host, listener.getsockname()[1])
        # gevent warns about redis.asyncio, which redis-py imports and nothing here uses.
        warnings.filterwarnings("ignore", "Monkey-patching ssl after")
        _allow_open_files(2 * _CONNECTIONS)
        options = {
            "bind": f"fd://{listener.detach()}",
            "workers": workers,
            "worker_class": "upperhand.web.worker.Worker",
            "worker_connections": _CONNECTIONS,
            "worker_tmp_dir": in_memory,
            "graceful_timeout": 20,
            "control_socket_disable": True,
            "loglevel": "warning",
            "when_ready": lambda _: on_ready(url),
        }
        arbiter = _Supervisor(_Application(settings, options))
        arbiter.redis = redis
        logs.configure(settings.keys.texts)
        arbiter.run()
    finally:
        shutil.rmtree(metrics, ignore_errors=True)
        if redis:
            redis.stop()


class _Application(BaseApplication):  # type: ignore[misc]
    def __init__(self, settings: Settings, options: dict[str, Any]) -> None:
        self._settings, self._options = settings, options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> object:
        # In the worker, after gevent has patched.
        from upperhand.server.application import from_settings

        return from_settings(self._settings)


class _Supervisor(Arbiter):  # type: ignore[misc]
    redis: PrivateRedis | None = None

    def spawn_worker(self) -> Any:
        try:
            return super().spawn_worker()
        except SystemExit as leaving:
            if os.getpid() == self.pid:
                raise
            # A worker would unwind the stack it was forked on, and run its parent's clean-up.
            os._exit(leaving.code if isinstance(leaving.code, int) else 0)

    def manage_workers(self) -> None:
        super().manage_workers()
        if self.redis:
            self.redis.tend()


def local_url(host: str, port: int) -> str:
    """Where a caller on this machine reaches a server that listens on `host`."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    ipv4_too = host == "::" and socket.has_dualstack_ipv6()
    deadline = time.monotonic() + 3  # the workers of a killed service hold the port for a moment
    while True:
        try:
            return socket.create_server((host, port), family=family, dualstack_ipv6=ipv4_too)
        except OSError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() > deadline:
                cause = (error.strerror or str(error)).partition(" (while")[0]
                raise SettingsError(
                    f"Cannot listen on {host}:{port}: {cause}. Give another --port or --host."
                ) from None
        time.sleep(0.1)


def _allow_open_files(wanted: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < wanted:
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (min(wanted, hard) if hard > 0 else wanted, hard)
        )
