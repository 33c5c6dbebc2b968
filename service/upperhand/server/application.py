"""Puts a worker together: the store, serving, background jobs and the routes."""

import os
import sys
import tempfile
from pathlib import Path

import gevent
from flask import Flask
from threadpoolctl import threadpool_limits

from upperhand.jobs.registry import jobs
from upperhand.jobs.scheduler import Scheduler
from upperhand.jobs.training.training import Training
from upperhand.server import logs, private_redis
from upperhand.server.settings import Settings
from upperhand.serving.dispatcher import Dispatcher
from upperhand.store.store import Store
from upperhand.web import metrics
from upperhand.web.access import Access
from upperhand.web.app import build


def from_environment() -> Flask:
    settings = Settings.from_environment(os.environ)
    app = from_settings(settings)

    # `gunicorn --preload` forks its workers after this, and no thread survives a fork.
    def start_afresh() -> None:
        app.wsgi_app = from_settings(settings).wsgi_app  # type: ignore[method-assign]

    if "gunicorn.workers.ggevent" in sys.modules:  # its threads must start after it has patched
        os.register_at_fork(after_in_child=lambda: gevent.spawn(start_afresh))
    else:
        os.register_at_fork(after_in_child=start_afresh)
    return app


def from_settings(settings: Settings) -> Flask:
    logs.configure(settings.keys.texts)
    # The workers of one gunicorn have one parent.
    by_parent = Path(tempfile.gettempdir(), f"upperhand-metrics-{os.getuid()}-{os.getppid()}")
    metrics.share(Path(settings.metrics_folder or by_parent))
    threadpool_limits(1)  # there is a worker for each core, so numpy's own threads only collide
    store = Store(settings.redis_url)
    if settings.private_redis:
        store.backend.causes |= private_redis.CAUSES
    Scheduler(store, jobs(store, settings.webhook)).start()
    Training(store).start()
    access = Access(settings.keys, settings.origins, store.keys)
    return build(store, Dispatcher(store), settings.keys, access)
