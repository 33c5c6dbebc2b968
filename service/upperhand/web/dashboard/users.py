"""Finds and erases what is stored about one person. Ids go in forms, since URLs end up in logs."""

import msgspec
from flask import Blueprint, Response, request

from upperhand.model.errors import Refusal
from upperhand.model.keys import Permission
from upperhand.model.parsing import parse
from upperhand.model.text import MAX_TEXT
from upperhand.model.users import User
from upperhand.store.store import Store
from upperhand.web.access import allow
from upperhand.web.bodies import reply
from upperhand.web.dashboard.rendering import FormRefusal, page, part

_USERS = "/dashboard/users"


def add(routes: Blueprint, store: Store) -> None:
    @routes.get(_USERS)
    @allow(Permission.ADMINISTER, query=None)
    def users() -> Response:
        return page("users/page")

    @routes.post(f"{_USERS}/lookup")
    @allow(Permission.ADMINISTER, query=None)
    def look_up() -> Response:
        return part("users/record", record=store.users.lookup(_typed_id()))

    @routes.post(f"{_USERS}/download")
    @allow(Permission.ADMINISTER, query=None)
    def download() -> Response:
        response = reply(store.users.lookup(_typed_id()))
        response.headers["Content-Disposition"] = 'attachment; filename="user.json"'
        return response

    @routes.post(f"{_USERS}/erase")
    @allow(Permission.ADMINISTER, query=None)
    def erase() -> Response:
        user = _typed_id()
        return part("users/erased", user=user, erased=store.users.erase(user))


def _typed_id() -> str:
    body = msgspec.json.encode({"user_id": request.form.get("user_id", "")})
    try:
        return str(parse(body, User).user_id)
    except Refusal:
        mistake = f"Enter a real user’s id, of up to {MAX_TEXT} characters."
        raise FormRefusal("invalid_request", {"user_id": mistake}, detail="") from None
