"""The routes that make, list and revoke named keys."""

from flask import Blueprint, Response, request

from upperhand.model.keys import Permission
from upperhand.model.named_keys import KeyListing, NewKey
from upperhand.model.parsing import parse
from upperhand.store.store import Store
from upperhand.web.access import allow
from upperhand.web.bodies import no_content, read_body, reply


def blueprint(store: Store) -> Blueprint:
    routes = Blueprint("keys", __name__, url_prefix="/keys")

    @routes.post("")
    @allow(Permission.ADMINISTER)
    def create() -> Response:
        response = reply(store.keys.create(parse(read_body(request.environ), NewKey)), 201)
        response.cache_control.no_store = True
        return response

    @routes.get("")
    @allow(Permission.ADMINISTER)
    def listing() -> Response:
        return reply(KeyListing(store.keys.listing()))

    @routes.delete("/<name>")
    @allow(Permission.ADMINISTER)
    def revoke(name: str) -> Response:
        store.keys.revoke(name)
        return no_content()

    return routes
