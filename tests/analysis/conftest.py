import random

import pytest


@pytest.fixture(autouse=True)
def seeded_service():
    """The service seeds its policies from Python's generator, so this makes a run repeatable."""
    state = random.getstate()
    random.seed(1)
    yield
    random.setstate(state)
