"""Builds the client from the service's own source files, so that there is one copy of each."""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PARTS = ("__init__.py", "py.typed", "client", "model")


class SharedSource(BuildHookInterface):
    def initialize(self, version, build_data):
        here = Path(self.root)
        if (here / "PKG-INFO").exists():  # a source distribution holds them already
            return
        files = {here.parent / "service" / "upperhand" / part: part for part in PARTS}
        files[here.parent / "LICENSE"] = "client/LICENSE"
        build_data["force_include"] |= {str(at): f"upperhand/{to}" for at, to in files.items()}
