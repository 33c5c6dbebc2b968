"""Simulated visitors over HTTP."""
