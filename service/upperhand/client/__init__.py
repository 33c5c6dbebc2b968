"""Upperhand's Python client. Importing it loads no Flask, Redis or numpy."""

from upperhand.client.bodies import Decision
from upperhand.client.client import Client
from upperhand.client.errors import Unavailable, UpperhandError
from upperhand.model.errors import Problem

__all__ = ["Client", "Decision", "Problem", "Unavailable", "UpperhandError"]
