"""A Redis of the service's own, on a private socket, with its data in a directory."""

import fcntl
import logging
import random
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

log = logging.getLogger(__name__)

PROGRAMS = ("redis-server", "valkey-server")
_CONFIG = {
    "port": "0",
    "unixsocketperm": "600",
    "save": "",
    "appendonly": "yes",
    # Under any other setting, Redis answers for a write that a full disk has refused.
    "appendfsync": "always",
    "auto-aof-rewrite-min-size": "256mb",
    "maxmemory-policy": "noeviction",
    "loglevel": "warning",
}

# Redis exits when it cannot write. Until there is room, it is told to demand a replica that it
# does not have, which refuses writes and leaves reads alone.
_HOLD = "min-replicas-to-write"
CAUSES = {"NOREPLICAS": "takes no writes, because the disk of the data directory is full"}
_ROOM = 4 * 2**20  # bytes; several seconds of writes
_NEARLY_FULL = 16 * _ROOM  # free bytes, below which the room is checked every second


class InUse(SettingsError):
    """Another process runs this directory's Redis."""


def find_program() -> str | None:
    """The first server on PATH that is Redis 7.0 or later, or any Valkey."""
    for program in filter(None, map(shutil.which, PROGRAMS)):
        banner = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
        if (version := re.search(r"v=(\d+)", banner)) and int(version[1]) >= 7:
            return program
    return None


class PrivateRedis:
    def __init__(self, directory: Path) -> None:
        self._directory = directory.resolve()
        # The socket lives elsewhere, because its path may have only about 100 bytes.
        self._link = self._directory / "redis.sock"
        self._process: subprocess.Popen[bytes] | None = None
        self._tended_at, self._holding = 0.0, False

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
        self._ask("SHUTDOWN")  # one left behind by a hard kill
        self._remove_socket()
        self._link.symlink_to(Path(tempfile.mkdtemp(prefix="upperhand-"), "redis.sock"))
        process = self._launch()
        while not self._ask("PING").startswith(b"+PONG"):  # a large file takes a while to load
            if process.poll() is not None:
                said = (self._directory / "redis.log").read_text(errors="replace").splitlines()
                raise SettingsError("\n".join([f"{program} stopped. Its log ends:", *said[-5:]]))
            time.sleep(0.02)

    def tend(self) -> None:
        """Call about once a second. Restarts a Redis that died, and watches the disk."""
        if not self._process or time.monotonic() - self._tended_at < 0.9:
            return
        self._tended_at, was_holding = time.monotonic(), self._holding
        if self._process.poll() is not None:
            log.error("Redis had stopped, and is restarted")
            self._launch()
        elif was_holding or shutil.disk_usage(self._directory).free < _NEARLY_FULL:
            hold = not self._has_room()
            if hold != was_holding and self._ask(f"CONFIG SET {_HOLD} {hold:d}") == b"+OK\r\n":
                self._holding = hold
        if self._holding and not was_holding:
            log.error("The disk of %s is full. Callers get fallbacks", self._directory)
        elif was_holding and not self._holding:
            log.info("The disk of %s has room again", self._directory)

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
        self._holding = not self._has_room()
        config = _CONFIG | {"unixsocket": str(self._link.resolve()), _HOLD: f"{self._holding:d}"}
        options = [word for name, value in config.items() for word in (f"--{name}", value)]
        with (
            (self._directory / "redis.lock").open("w") as lock,
            (self._directory / "redis.log").open("a") as output,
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
                stdout=output,
                stderr=output,
                pass_fds=[lock.fileno()],
                start_new_session=True,
                umask=0o077,  # its files hold user ids
            )
        return self._process

    def _has_room(self) -> bool:
        """Whether Redis's file could grow. Only trying also finds quotas and limits on size."""
        try:
            files = self._directory.glob("appendonlydir/*.incr.aof")
            with tempfile.TemporaryFile(dir=self._directory) as probe:
                probe.seek(max((file.stat().st_size for file in files), default=0))
                probe.write(random.randbytes(_ROOM))  # zeros would compress to nothing
        except FileNotFoundError:  # a rewrite has just replaced the file
            return not self._holding
        except OSError:
            return False
        return True

    def _ask(self, command: str) -> bytes:
        with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(5)
            connection.connect(str(self._link.resolve()))
            connection.sendall(f"{command}\r\n".encode())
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
