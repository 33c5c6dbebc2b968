"""Lua scripts in the form that Redis takes."""

import hashlib
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from upperhand.policies.bundle import bundle, source_of
from upperhand.store.inlining import inline

_FLAGS = re.compile(r"^-- Flags: (.*)$", re.MULTILINE)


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
    module = name if "." in name else f"store.lua.{name}"
    if in_memory:  # fakeredis rejects the flags line
        first = files("upperhand.store.redis").joinpath("struct.lua").read_text("utf-8")
    else:
        # With this line, Redis refuses a script whole when it is full or a replica.
        flags = _FLAGS.search(source_of(module))
        first = f"#!lua flags={flags[1]}\n" if flags else "#!lua\n"
    source = first + inline(bundle(module))
    digest = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()
    return Program(source, digest, writes="no-writes" not in source.partition("\n")[0])
