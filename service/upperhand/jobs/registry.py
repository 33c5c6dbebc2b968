"""Every background job. Those for experiments are also named in store/index.py."""

from functools import partial

from upperhand.jobs import catalog, erasure, finishing, upkeep, webhooks
from upperhand.jobs.scheduler import Job
from upperhand.store.index import CATALOG_JOB
from upperhand.store.store import Store
from upperhand.store.users import ERASURE


def jobs(store: Store, receiver: webhooks.Receiver | None = None) -> list[Job]:
    finisher = finishing.Finishing(store, notify=bool(receiver))
    every = [
        Job("upkeep", partial(upkeep.visit, store)),
        Job(CATALOG_JOB, partial(catalog.visit, store)),
        Job(ERASURE, partial(erasure.visit, store)),
        Job("finishing", finisher.visit, finishing.LEASE),
    ]
    if receiver:
        every.append(Job(webhooks.JOB, receiver.deliver, webhooks.LEASE, at_once=1))
    return every
