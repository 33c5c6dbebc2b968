"""Every background job. Those for experiments are also named in store/index.py."""

from functools import partial

from upperhand.jobs import erasure, upkeep
from upperhand.jobs.scheduler import Job
from upperhand.store.store import Store
from upperhand.store.users import ERASURE


def jobs(store: Store) -> list[Job]:
    return [
        Job("upkeep", partial(upkeep.visit, store)),
        Job(ERASURE, partial(erasure.visit, store)),
    ]
