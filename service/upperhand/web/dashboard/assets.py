"""The scripts and styles. Their address changes when they do, so a browser may keep them."""

import hashlib
from functools import cache
from pathlib import Path

from flask import Response, send_from_directory

_FOLDER = Path(__file__).with_name("static")
_YEAR = 365 * 86400


@cache
def version() -> str:
    contents = (path.read_bytes() for path in sorted(_FOLDER.iterdir()))
    return hashlib.sha256(b"".join(contents)).hexdigest()[:12]


def send(asked_version: str, file: str) -> Response:
    """During an upgrade, another release's page may ask. What it gets must not be kept."""
    return send_from_directory(_FOLDER, file, max_age=_YEAR if asked_version == version() else None)
