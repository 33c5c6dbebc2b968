"""Lua scripts in the form that Redis takes."""

import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from upperhand.policies.bundle import bundle

# With this first line Redis refuses a script whole when it is full or a replica.
_FLAGS = {"inspect": "no-writes", "load": "no-writes"} | dict.fromkeys(
    ("announce", "delete", "fold", "lease", "snapshot", "sweep"), "allow-oom"
)


class Script(NamedTuple):
    """One run of store/lua/NAME.lua, or of a module elsewhere by its dotted name."""

    name: str
    keys: Sequence[str]
    args: Sequence[Any] = ()


class Program(NamedTuple):
    source: str
    digest: str
    writes: bool


@cache
def program(name: str, in_memory: bool) -> Program:
    if in_memory:  # fakeredis rejects the flags line
        first = files("upperhand.store.redis").joinpath("struct.lua").read_text("utf-8")
    else:
        first = f"#!lua flags={_FLAGS[name]}\n" if name in _FLAGS else "#!lua\n"
    source = first + bundle(name if "." in name else f"store.lua.{name}")
    digest = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()
    return Program(source, digest, writes="no-writes" not in source.partition("\n")[0])
