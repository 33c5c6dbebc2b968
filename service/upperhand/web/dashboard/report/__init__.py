"""Lays out an experiment's results for its page."""
