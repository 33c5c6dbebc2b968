"""Puts a worker together: the store, serving, background jobs and the routes."""

import os

from flask import Flask

from upperhand.jobs.upkeep import Upkeep
from upperhand.server import logs
from upperhand.server.settings import Settings
from upperhand.serving.dispatcher import Dispatcher
from upperhand.store.store import Store
from upperhand.web.access import Access
from upperhand.web.app import build


def from_environment() -> Flask:
    return from_settings(Settings.from_environment(os.environ))


def from_settings(settings: Settings) -> Flask:
    logs.configure(settings.keys.texts)
    store = Store(settings.redis_url)
    Upkeep(store).start()
    return build(store, Dispatcher(store), settings.keys, Access(settings.keys, settings.origins))
