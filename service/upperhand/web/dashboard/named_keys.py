"""The page of named keys."""

import re
from typing import get_args

import msgspec
from flask import Blueprint, Response, request

from upperhand.model.keys import Permission
from upperhand.model.named_keys import KeyRole, NewKey
from upperhand.model.parsing import parse
from upperhand.model.text import KEY_NAME_PATTERN, KEY_NAME_RULE, SCOPE_PATTERN
from upperhand.store.store import Store
from upperhand.web.access import allow
from upperhand.web.dashboard.rendering import FormRefusal, gone_is_fine, page, part, see

_KEYS = "/dashboard/keys"


def add(routes: Blueprint, store: Store) -> None:
    @routes.get(_KEYS)
    @allow(Permission.ADMINISTER, query=None)
    def keys() -> Response:
        return page("keys/page", keys=store.keys.listing(), created=None)

    @routes.post(_KEYS)
    @allow(Permission.ADMINISTER, query=None)
    def create_key() -> Response:
        new = _typed_key()
        keys = store.keys.listing()
        if any(each.name == new.name for each in keys):
            raise FormRefusal("conflict", {"name": "A key has this name. Choose another."})
        created = store.keys.create(new)
        # From what was read before, since a failure now would lose the only copy of the secret.
        return part("keys/list", keys=[created, *keys], created=created)

    @routes.get(f"{_KEYS}/<key_name>/revoke")
    @allow(Permission.ADMINISTER, query=None)
    def confirm_revoking(key_name: str) -> Response:
        return page("keys/revoke", key_name=key_name)

    @routes.post(f"{_KEYS}/<key_name>/revoke")
    @allow(Permission.ADMINISTER, query=None)
    def revoke_key(key_name: str) -> Response:
        with gone_is_fine():
            store.keys.revoke(key_name)
        return see(_KEYS)


def _typed_key() -> NewKey:
    name, role = request.form.get("name", "").strip(), request.form.get("role")
    patterns = request.form.get("experiments", "").replace(",", " ").split()
    mistakes = {}
    if not re.match(KEY_NAME_PATTERN, name):
        mistakes["name"] = f"Use {KEY_NAME_RULE}."
    if role not in get_args(KeyRole):
        mistakes["role"] = "Choose one from the list."
    if not all(re.match(SCOPE_PATTERN, each) for each in patterns):
        mistakes["experiments"] = "List names of experiments, in which * stands for any text."
    if mistakes:
        raise FormRefusal("invalid_request", mistakes)
    body = {"name": name, "role": role, "experiments": patterns or None}
    return parse(msgspec.json.encode(body), NewKey)
