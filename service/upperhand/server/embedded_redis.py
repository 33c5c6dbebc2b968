"""A Redis of the service's own, on a private socket, with its data in a directory."""

import fcntl
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO
from urllib.parse import quote

from upperhand.model.keys import SettingsError

PROGRAMS = ("redis-server", "valkey-server")
_CONFIG = {
    "port": "0",
    "unixsocketperm": "600",
    "save": "",
    "appendonly": "yes",
    # With "everysec", a slow disk makes Redis answer before it has written, and a kill loses that.
    # With "no" it always writes first, and `tend` flushes to disk once a second.
    "appendfsync": "no",
    "auto-aof-rewrite-min-size": "256mb",
    "maxmemory-policy": "noeviction",
    "loglevel": "warning",
}


class InUse(SettingsError):
    """Another process runs this directory's Redis."""


def find_program() -> str | None:
    """The first server on PATH that is Redis 7.0 or later, or any Valkey."""
    for program in filter(None, map(shutil.which, PROGRAMS)):
        banner = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
        if (version := re.search(r"v=(\d+)", banner)) and int(version[1]) >= 7:
            return program
    return None


class EmbeddedRedis:
    def __init__(self, directory: Path) -> None:
        self._directory = directory.resolve()
        # The socket lives elsewhere, because its path may have only about 100 bytes.
        self._link = self._directory / "redis.sock"
        self._process: subprocess.Popen[bytes] | None = None
        self._synced_at = 0.0

    @property
    def url(self) -> str:
        return f"unix://{quote(str(self._link.resolve()))}"

    @property
    def has_data(self) -> bool:
        return (self._directory / "appendonlydir").is_dir()

    def start(self) -> None:
        """Raises InUse, after which `url` names the running one, or another SettingsError."""
        self._directory.mkdir(0o700, parents=True, exist_ok=True)
        # Unlike flock, lockf is not inherited by workers, which can outlive a killed parent.
        self._owner = (self._directory / "owner.lock").open("w")
        if not _locked(fcntl.lockf, self._owner):
            self._owner.close()
            raise InUse(
                f"Another Upperhand is using {self._directory}. Stop it, or change --data-dir."
            )
        if not (program := find_program()):
            raise SettingsError(
                "No redis-server (7.0 or later) or valkey-server is on PATH. Install one "
                "(`apt install redis-server`, `brew install valkey`, `conda install -c conda-forge "
                "valkey-server`), or give --redis-url. To try the service with data that is lost "
                "on exit, use `upperhand serve --in-memory`."
            )
        self._program = program
        self._ask(b"SHUTDOWN")  # one left behind by a hard kill
        self._remove_socket()
        self._link.symlink_to(Path(tempfile.mkdtemp(prefix="upperhand-"), "redis.sock"))
        process = self._launch()
        while not self._ask(b"PING").startswith(b"+PONG"):  # a large file takes a while to load
            if process.poll() is not None:
                log = (self._directory / "redis.log").read_text(errors="replace").splitlines()
                raise SettingsError("\n".join([f"{program} stopped. Its log ends:", *log[-5:]]))
            time.sleep(0.02)

    def tend(self) -> bool:
        """Call about once a second. Flushes to disk; true if Redis had died and is restarted."""
        if time.monotonic() - self._synced_at < 0.9:
            return False
        self._synced_at = time.monotonic()
        for path in self._directory.glob("appendonlydir/*.incr.aof"):
            with suppress(OSError), path.open("rb") as file:
                os.fsync(file)
        if self._process and self._process.poll() is not None:
            self._launch()
            return True
        return False

    def stop(self) -> None:
        if self._process:
            self._process.send_signal(signal.SIGTERM)
            try:
                self._process.wait(30)
            except subprocess.TimeoutExpired:
                self._process.kill()  # loses nothing: all that it acknowledged is written
            self._process = None
            self._remove_socket()
            self._owner.close()

    def _launch(self) -> "subprocess.Popen[bytes]":
        config = _CONFIG | {"unixsocket": str(self._link.resolve())}
        options = [word for name, value in config.items() for word in (f"--{name}", value)]
        with (
            (self._directory / "redis.lock").open("w") as lock,
            (self._directory / "redis.log").open("a") as log,
        ):
            # Redis inherits this lock, so two can never append to one file.
            deadline = time.monotonic() + 15
            while not _locked(fcntl.flock, lock):
                if time.monotonic() > deadline:
                    raise SettingsError(
                        f"An earlier Redis still runs in {self._directory}. End it."
                    )
                time.sleep(0.02)
            # In a session of its own, so that Ctrl-C lets the workers finish first.
            self._process = subprocess.Popen(
                [self._program, *options],
                cwd=self._directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
                umask=0o077,  # its files hold user ids
            )
        return self._process

    def _ask(self, command: bytes) -> bytes:
        with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(5)
            connection.connect(str(self._link.resolve()))
            connection.sendall(command + b"\r\n")
            return connection.recv(64)
        return b""

    def _remove_socket(self) -> None:
        if self._link.is_symlink():
            with suppress(OSError):
                self._link.readlink().unlink(missing_ok=True)
                self._link.readlink().parent.rmdir()
            self._link.unlink()


def _locked(lock: Callable[[IO[str], int], object], file: IO[str]) -> bool:
    try:
        lock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
