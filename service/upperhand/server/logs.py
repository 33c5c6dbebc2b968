"""Logs as one JSON object a line, so that users' text cannot forge an entry."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec

_EXTRAS = ("experiment", "action")


class JsonFormatter(logging.Formatter):
    def __init__(self, secrets: Sequence[str]) -> None:
        super().__init__()
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        texts = {"message": record.getMessage()}
        texts |= {name: str(getattr(record, name)) for name in _EXTRAS if hasattr(record, name)}
        if record.exc_info:
            texts["traceback"] = self.formatException(record.exc_info)
        for secret in self._secrets:
            texts = {name: text.replace(secret, "[key]") for name, text in texts.items()}
        time = datetime.fromtimestamp(record.created, UTC)
        entry = {"time": time, "level": record.levelname.lower(), "pid": record.process, **texts}
        return msgspec.json.encode(entry).decode()


def configure(secrets: Sequence[str]) -> None:
    """Send this package's and gunicorn's logs to standard error."""
    formatter, handler = JsonFormatter(secrets), logging.StreamHandler()
    own = logging.getLogger("upperhand")
    own.handlers, own.propagate = [handler], False
    own.setLevel(logging.INFO)
    for each in (handler, *logging.getLogger("gunicorn.error").handlers):
        each.setFormatter(formatter)
