"""The backup file: gzipped JSON lines. A header, runs of fields and of aliases, then an end."""

import fcntl
import gzip
import hashlib
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from upperhand.model.errors import Refusal
from upperhand.model.text import Name
from upperhand.store import layout
from upperhand.store.copies import Unreadable

_LONGEST_LINE = 256 * 1024 * 1024
_DRAFT = ".upperhand-backup-"


class _Header(Struct, tag="upperhand-backup"):
    format: int
    created: datetime | None = None


class Run(Struct, tag="fields"):
    """Some fields of an experiment's hash. JSON has them in base64."""

    experiment: Name
    fields: list[tuple[bytes, bytes]]


class Links(Struct, tag="aliases"):
    """Some aliases: each is a user, their alias, and when the two were linked."""

    links: list[tuple[str, str, int]]


class _End(Struct, tag="end"):
    runs: int


def write(path: Path, runs: Iterable[Run | Links]) -> None:
    """`path` is replaced only by a whole backup, which only its owner can read."""
    _remove_abandoned_drafts(path.parent)
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=_DRAFT)
    draft, count = Path(name), 0
    try:
        with os.fdopen(handle, "wb") as raw:
            fcntl.flock(raw, fcntl.LOCK_EX)
            with gzip.open(raw, "wb", compresslevel=1) as file:
                file.write(msgspec.json.encode(_Header(layout.FORMAT, datetime.now(UTC))) + b"\n")
                for run in runs:
                    file.write(msgspec.json.encode(run) + b"\n")
                    count += 1
                file.write(msgspec.json.encode(_End(count)) + b"\n")
            raw.flush()
            os.fsync(raw)
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _remove_abandoned_drafts(folder: Path) -> None:
    """A backup that is alive holds a lock on its draft."""
    for draft in folder.glob(f"{_DRAFT}*"):
        with suppress(OSError), draft.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            draft.unlink()


def digest(path: Path) -> str:
    """Tells one backup from another, whatever its name."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def read(path: Path) -> Iterator[Run | Links]:
    """Damage may show only at the end, where gzip keeps its checksum."""
    try:
        with gzip.open(path) as file:
            header = msgspec.json.decode(file.readline(4096), type=_Header)
            if header.format > layout.FORMAT:
                raise Unreadable.format(str(path), header.format)
            decode, count = msgspec.json.Decoder(Run | Links | _End).decode, 0
            while not isinstance(line := decode(file.readline(_LONGEST_LINE)), _End):
                yield line
                count += 1
            if line.runs != count or file.read(1):
                raise EOFError("its end does not match its contents")
    except (gzip.BadGzipFile, zlib.error, EOFError, msgspec.DecodeError, UnicodeError) as error:
        raise damaged(path, str(error)) from None


def damaged(path: Path, cause: str) -> Refusal:
    return Refusal(
        "invalid_request", f"{path} is damaged, or is not an Upperhand backup ({cause})."
    )
