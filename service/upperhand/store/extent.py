"""How many decisions an experiment has made, and how many of them an export would hold."""

from bisect import bisect_left
from typing import NamedTuple

from upperhand.store.binary import integers
from upperhand.store.log import read_log
from upperhand.store.store import Store


class Extent(NamedTuple):
    decisions: int  # of every pool
    exportable: int


def extent(store: Store, name: str) -> Extent:
    view = store.experiments.view(name)
    compiled, head = view.compiled, view.head

    def is_kept(number: int) -> bool:
        (page,) = read_log(store.backend, compiled, number, number + 1)
        return bool((integers(page.records["time"]) >= view.kept_from).any())

    # The log is in time order.
    numbers = range(head.first, head.next)
    return Extent(head.decisions, len(numbers) - bisect_left(numbers, True, key=is_kept))
