"""Upperhand: a multi-armed bandit service."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flask import Flask


def create_app() -> "Flask":
    """The WSGI application, configured from the environment."""
    # Imported here so that `upperhand.client` loads no Flask, Redis or numpy.
    from upperhand.server.application import from_environment

    return from_environment()
