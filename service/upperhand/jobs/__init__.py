"""Background work, each piece done by one worker at a time."""
