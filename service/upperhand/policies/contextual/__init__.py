"""The `contextual` policy, as plain Python that does no I/O."""
