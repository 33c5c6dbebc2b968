"""Signing in and out.

The cookie names the person's key and is signed with the admin key, so every worker accepts it.
It stops working when that key is revoked, the admin key changes or the person signs out.
"""

import hashlib
import re
import secrets
from typing import NamedTuple
from urllib.parse import urlsplit

from flask import Blueprint, Response, g, request
from itsdangerous import BadData, TimestampSigner

from upperhand.model.errors import Refusal
from upperhand.model.keys import Caller, Keys, Permission
from upperhand.store.sessions import EndedSessions
from upperhand.web.access import Access, act_as, allow
from upperhand.web.bodies import BULK_LIMIT
from upperhand.web.dashboard.rendering import FormRefusal, from_script, page, refused, see

LIFETIME = 7 * 86400
_SIGN_IN_BYTES = 64 * 1024
_OWN_PAGE = re.compile(r"/(dashboard/[A-Za-z0-9._/-]+)?(\?[\w%&=+.*~-]*)?")


class Session(NamedTuple):
    id: str
    caller: Caller


class Sessions:
    def __init__(self, keys: Keys, access: Access, ended: EndedSessions) -> None:
        self._access, self._ended = access, ended
        self._signer = TimestampSigner(
            keys.admin, "upperhand dashboard", digest_method=hashlib.sha256
        )

    def add(self, public: Blueprint, private: Blueprint) -> None:
        """Adds signing in and out to `public`, and lets only the signed-in reach `private`."""
        public.before_request(_refuse_other_sites)
        # These stand at the top, since a cookie without a path covers the folder that set it:
        # the whole service, under whatever prefix, and nothing else on the host.
        public.post("/sign-in")(self.sign_in)
        public.post("/sign-out")(self.sign_out)
        private.before_request(self.admit)

    @allow(None, query=None)
    def sign_in(self) -> Response:
        request.max_content_length = _SIGN_IN_BYTES
        who = self._access.identify(request.form.get("key", "").strip())
        if who is None:
            raise FormRefusal("unauthorized", {"key": "That key is not known here."}, detail="")
        if not who.may(Permission.READ):
            mistake = f"That is a {who.role} key. Use an admin’s, an editor’s or a viewer’s."
            raise FormRefusal("forbidden", {"key": mistake}, detail="")
        target = request.form.get("next", "")
        response = see(target if _OWN_PAGE.fullmatch(target) else "/")
        _set_cookie(response, self._signer.sign(f"{secrets.token_hex(16)}:{who.digest}"), LIFETIME)
        return response

    @allow(None, query=None)
    def sign_out(self) -> Response:
        if session := self._from_cookie():
            self._ended.add(session.id, LIFETIME)
        response = see("/")
        _set_cookie(response, b"", 0)
        return response

    def admit(self) -> Response | None:
        """Takes the request as its session's, or else as that of a key in a header."""
        session = self._from_cookie()
        try:
            live = session if session and session.id not in self._ended else None
            who = live.caller if live else self._access.authenticate(request.environ)
        except Refusal as refusal:
            return _ask_to_sign_in(refusal) if refusal.problem.status == 401 else refused(refusal)
        g.signed_in = who
        act_as(who)
        # Percent-encoding can triple a definition.
        request.max_content_length = request.max_form_memory_size = 3 * BULK_LIMIT
        return None

    def _from_cookie(self) -> Session | None:
        try:
            text = self._signer.unsign(request.cookies.get(_cookie(), ""), LIFETIME).decode()
        except BadData:
            return None
        session, _, digest = text.partition(":")
        who = self._access.find(digest)
        return Session(session, who) if who else None


def _refuse_other_sites() -> None:
    # Browsers name the site only over HTTPS and on localhost.
    own_origin = (request.origin or "").partition("://")[2] == request.host
    site = request.headers.get("Sec-Fetch-Site")
    ours = site == "same-origin" if site else from_script() or own_origin
    if request.method == "POST" and not ours:
        raise Refusal("forbidden", "That form did not come from the dashboard. Reload and retry.")


def _ask_to_sign_in(refusal: Refusal) -> Response:
    if from_script():
        return refused(refusal)
    target = request.full_path.removesuffix("?") if request.method == "GET" else ""
    response = page("sign_in", 200 if request.path == "/" else 401, target=target)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _set_cookie(response: Response, value: bytes, seconds: int) -> None:
    response.set_cookie(
        _cookie(),
        value.decode(),
        seconds,
        path=None,
        httponly=True,
        samesite="Lax",
        # Behind a proxy that ends TLS, only the browser's own word says so.
        secure=request.is_secure or (request.origin or "").startswith("https:"),
    )


def _cookie() -> str:
    """Browsers share cookies between ports, so two services on one host need two names."""
    return f"upperhand{urlsplit(request.host_url).port or ''}"
