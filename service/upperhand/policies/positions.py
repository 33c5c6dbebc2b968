"""What the models assume of a ranking's slots, until there is evidence."""

import numpy as np

from upperhand.policies.arrays import Floats, Ints


def usually_seen(positions: Ints) -> Floats:
    """How often each is seen, as a share of the top one. Position 0 is a select."""
    seen: Floats = 1 / np.sqrt(np.maximum(positions, 1))
    return seen
