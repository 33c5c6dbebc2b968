"""Delivers notices to the operator's receiver, signed as Standard Webhooks prescribes.

A waiting notice is a subject of the job's schedule, so it outlives its experiment and any worker.
"""

import logging
import re
import ssl
from base64 import b64decode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, HTTPSHandler, OpenerDirector, Request, build_opener

import msgspec
from standardwebhooks import Webhook

from upperhand.model.finish import Notice
from upperhand.model.keys import SettingsError
from upperhand.store.index import Index
from upperhand.threads import aside

log = logging.getLogger(__name__)

JOB = "webhook"
URL, SECRET = "UPPERHAND_WEBHOOK_URL", "UPPERHAND_WEBHOOK_SECRET"
TIMEOUT = 15  # seconds, as the standard advises
LEASE = TIMEOUT + 5
_GIVE_UP = 3 * 86400  # seconds: a receiver that breaks on Friday can be mended on Monday
_SHORTEST_SECRET = 24  # bytes, as the standard requires


class _NoRedirects(HTTPRedirectHandler):
    """Following one would turn the POST into a GET, and count as delivered."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


@cache
def _opener() -> OpenerDirector:
    """Made once and off the loop, since loading the trusted certificates is slow."""
    return build_opener(_NoRedirects, HTTPSHandler(context=aside(ssl.create_default_context)))


@dataclass(frozen=True)
class Receiver:
    """Neither field is ever logged: an address often holds a token."""

    url: str = field(repr=False)
    secret: bytes = field(repr=False)

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Receiver | None":
        url, text = (environment.get(name, "").strip() for name in (URL, SECRET))
        if not url:
            return None
        if not _is_address(url):
            raise SettingsError(
                f"{URL} must be an address such as https://ops.example/hook, with no user name."
            )
        secret = b""
        with suppress(ValueError):
            secret = b64decode(text.removeprefix("whsec_") + "=" * (-len(text) % 4 + 2))
        if len(secret) < _SHORTEST_SECRET or not re.fullmatch(r"(whsec_)?[A-Za-z0-9+/]+=*", text):
            raise SettingsError(
                f"{URL} needs {SECRET}: whsec_ and at least {_SHORTEST_SECRET} random bytes in "
                "base64. Make one with: echo whsec_$(openssl rand -base64 32)"
            )
        return cls(url, secret)

    def deliver(self, body: str) -> float | None:
        """Returns the seconds until the next attempt, if one is needed."""
        notice, now = msgspec.json.decode(body, type=Notice), datetime.now(UTC)
        headers = {
            "Content-Type": "application/json",
            "User-Agent": "upperhand",
            "webhook-id": notice.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(self.secret).sign(notice.id, now, body),
        }
        try:
            request = Request(self.url, body.encode(), headers)
            _opener().open(request, timeout=TIMEOUT).close()
            return None
        except HTTPError as error:
            with error:
                cause = f"answered {error.code}"
        except (OSError, HTTPException) as error:
            cause = f"gave no answer ({type(getattr(error, 'reason', error)).__name__})"
        age = (now - notice.timestamp).total_seconds()
        about = {"experiment": notice.data.get("experiment")}
        if age > _GIVE_UP:
            log.error("Gave up the webhook %s: the receiver %s", notice.type, cause, extra=about)
            return None
        log.warning("Will retry the webhook %s: the receiver %s", notice.type, cause, extra=about)
        return max(age, 1.0)  # so each wait doubles, up to the longest that any job waits


def enqueue(index: Index, notices: Sequence[Notice]) -> None:
    for notice in notices:
        index.schedule(JOB, msgspec.json.encode(notice).decode(), 0)


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        plain = re.fullmatch(r"[!-~]+", url) and "@" not in parts.netloc
        return bool(
            plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        )
    except ValueError:
        return False
