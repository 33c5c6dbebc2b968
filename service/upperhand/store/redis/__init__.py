"""Connections to Redis, and running scripts on them. Knows nothing of experiments."""
