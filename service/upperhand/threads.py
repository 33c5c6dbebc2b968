"""Keeps long computations from holding up a gevent worker's other requests."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

import gevent
from gevent import monkey

P = ParamSpec("P")
T = TypeVar("T")


def aside(compute: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run `compute`, which must do no I/O, on a real thread if this one serves others too."""
    if not monkey.is_module_patched("socket"):
        return compute(*args, **kwargs)
    result: T = gevent.get_hub().threadpool.apply(compute, args, kwargs)
    return result
