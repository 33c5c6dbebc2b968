"""The training process, and the worker's end of the pipe to it.

A thread would not do: it would take turns at Python's global lock with the calls being served.
The process does no I/O but on its pipes, and ends when the worker does.
"""

import os
import pickle
import signal
import subprocess
import sys
import traceback
from contextlib import suppress

from threadpoolctl import threadpool_limits

from upperhand.jobs.training.updates import LogTrainer, Progress, Update

_NICENESS = 10  # serving comes first, yet a busy machine still leaves training a tenth of a core


class TrainingFailed(Exception):
    """Its text names the place of the fault, and never a value, which could be personal."""


class TrainingProcess:
    """Started when it is first needed. It is for one thread at a time."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def train(self, name: str, update: Update, keep: set[str]) -> Progress:
        """The process forgets every experiment but those in `keep`."""
        if not self._process:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        try:
            pickle.dump((name, update, keep), requests)
            requests.flush()
            reply: Progress | str = pickle.load(replies)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.stop()
            raise TrainingFailed("the training process ended") from None
        if isinstance(reply, str):
            raise TrainingFailed(reply)
        return reply

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


def main() -> None:
    os.nice(_NICENESS)
    threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group
    trainers: dict[str, LogTrainer] = {}
    while True:
        name, update, keep = pickle.load(sys.stdin.buffer)
        trainers = {each: trainers[each] for each in trainers if each in keep}
        reply: Progress | str
        try:
            if update.tuning is not None:
                trainers[name] = LogTrainer(update.tuning)
            reply = trainers[name].learn(update)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            reply = f"{type(error).__name__} at {place.filename}:{place.lineno}"
        pickle.dump(reply, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):  # the worker has gone
        main()
