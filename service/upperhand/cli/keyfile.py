"""Keys that are generated once and kept in the data directory."""

import os
import re
import secrets
from pathlib import Path

from upperhand.model.keys import ENVIRONMENT_ROLES

DATA_DIR = Path(".upperhand")
FILE = "keys.env"


def generate() -> dict[str, str]:
    return {role.variable: f"{role}-{secrets.token_hex(20)}" for role in ENVIRONMENT_ROLES}


def read(path: Path) -> dict[str, str]:
    lines = re.findall(r"""^\s*(?:export\s+)?(\w+)=["']?([^\s"']*)""", path.read_text(), re.M)
    return dict(lines)


def create(path: Path, keys: dict[str, str]) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.writelines(f"export {variable}={key}\n" for variable, key in keys.items())
