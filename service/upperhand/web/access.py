"""Who is calling, and what a route asks of them.

A route declares its needs with `allow`, and `Access.admit` checks them before it runs.
"""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl
from wsgiref.types import WSGIEnvironment

from flask import Response, request
from msgspec import Struct

from upperhand.model.calls import NoFields
from upperhand.model.errors import Refusal, quoted
from upperhand.model.keys import ACTOR, HOLDERS, Caller, Keys, Permission, digest_of
from upperhand.model.named_keys import PREFIX
from upperhand.model.parsing import parse_query
from upperhand.store.keys import NamedKeys

View = TypeVar("View", bound=Callable[..., Any])

_CALLER = "upperhand.caller"
_PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, If-None-Match, X-API-Key",
    "Access-Control-Max-Age": "7200",
}


class Needs(NamedTuple):
    permission: Permission | None
    query: type[Struct] | None
    filters: bool


def allow(
    permission: Permission | None, *, query: type[Struct] | None = NoFields, filters: bool = False
) -> Callable[[View], View]:
    """Declares who may call a route: those with `permission`, or with None anyone.

    A `<name>` in the path is an experiment, which the key must reach. Any other route refuses
    keys that are limited to some experiments, unless it `filters` by `caller().reaches` itself.

    `query` lists the query parameters, and the view gets them as its argument `query`. Any other
    parameter is refused. None ignores them all, for addresses that people and caches decorate.
    """

    def declare(view: View) -> View:
        view.needs = Needs(permission, query, filters)  # type: ignore[attr-defined]
        return view

    return declare


def needs_of(view: Callable[..., Any]) -> Needs:
    """A route that declares nothing is for unlimited admins only."""
    return getattr(view, "needs", None) or Needs(Permission.ADMINISTER, NoFields, False)


def caller(environ: WSGIEnvironment | None = None) -> Caller:
    """Who made this request, or the one in `environ`."""
    found: Caller = (environ or request.environ)[_CALLER]
    return found


def act_as(signed_in: Caller) -> None:
    """Take this request as that of a signed-in person, in place of a key."""
    request.environ[_CALLER] = signed_in
    ACTOR.set(signed_in.name)


def out_of_reach(experiment: str) -> Refusal:
    return Refusal("forbidden", f"This key is not for the experiment {quoted(experiment)}.")


class Access:
    def __init__(
        self, keys: Keys, origins: Collection[str] = (), named: NamedKeys | None = None
    ) -> None:
        self._origins, self._named = origins, named
        self._from_environment = {each.digest: each for each in keys.callers}

    def identify(self, key: str) -> Caller | None:
        digest = digest_of(key)
        return self.find(digest) if key.startswith(PREFIX) else self._from_environment.get(digest)

    def find(self, digest: str) -> Caller | None:
        """The caller whose key has this digest, for as long as that key works."""
        known = self._from_environment.get(digest)
        return self._named.find(digest) if self._named and not known else known

    def admit(
        self, environ: WSGIEnvironment, needs: Needs, arguments: dict[str, Any]
    ) -> dict[str, Any]:
        """Refuses the request, or returns its view's arguments."""
        text = environ.get("QUERY_STRING")
        parameters = parse_qsl(text, keep_blank_values=True) if text else []
        if needs.permission:
            who = environ.get(_CALLER) or self.authenticate(environ, dict(parameters).get("key"))
            _authorize(who, needs.permission, arguments.get("name"), needs.filters)
            environ[_CALLER] = who
            ACTOR.set(who.name)
        if needs.query is None or (needs.query is NoFields and not parameters):
            return arguments
        query = parse_query([pair for pair in parameters if pair[0] != "key"], needs.query)
        return arguments if needs.query is NoFields else {**arguments, "query": query}

    def authenticate(self, environ: WSGIEnvironment, key_in_url: str | None = None) -> Caller:
        scheme, _, key = environ.get("HTTP_AUTHORIZATION", "").partition(" ")
        key = key.strip() if scheme.lower() == "bearer" else environ.get("HTTP_X_API_KEY")
        who = self.identify(key or key_in_url or "")
        # URLs end up in logs, so only the public key works in one.
        if who is None or not (key or who.is_browser):
            raise Refusal(
                "unauthorized",
                "Send a valid key as `Authorization: Bearer KEY` or `X-API-Key: KEY`.",
            )
        # A page can send text/plain without a preflight, so headers alone would refuse too late.
        origin = environ.get("HTTP_ORIGIN") if who.is_browser else None
        if origin and not (
            self._lists(origin) or origin.endswith(f"://{environ.get('HTTP_HOST')}")
        ):
            raise Refusal("forbidden", "Add this page's origin to UPPERHAND_CORS_ORIGINS.")
        return who

    def share(self, environ: WSGIEnvironment, response: Response) -> None:
        """Let a listed origin read `response`. Cookies are never shared."""
        response.vary.add("Origin")
        if self._lists(origin := environ["HTTP_ORIGIN"]):
            response.headers["Access-Control-Allow-Origin"] = origin
            response.headers["Access-Control-Expose-Headers"] = "ETag, Retry-After"
            if environ["REQUEST_METHOD"] == "OPTIONS":
                response.headers.update(_PREFLIGHT)

    def _lists(self, origin: str) -> bool:
        return origin in self._origins or "*" in self._origins


def _authorize(who: Caller, permission: Permission, experiment: str | None, filters: bool) -> None:
    if who.role not in HOLDERS[permission]:
        roles = " or ".join(HOLDERS[permission])
        detail = f"This {who.role} key may not {permission.value}. That needs the role {roles}."
        raise Refusal("forbidden", detail)
    if who.experiments is None:
        return
    if not who.may(permission) or (experiment is None and not filters):
        raise Refusal("forbidden", "This call needs a key that is for all experiments.")
    if experiment is not None and not who.reaches(experiment):
        raise out_of_reach(experiment)
