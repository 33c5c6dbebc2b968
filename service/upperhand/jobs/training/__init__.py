"""Trains the models of `contextual` experiments, in a process beside the worker."""
