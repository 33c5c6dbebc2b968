"""The routes about one person. Ids go in the body, since URLs end up in logs."""

from flask import Blueprint, Response, request

from upperhand.model.keys import Permission
from upperhand.model.parsing import parse
from upperhand.model.users import Alias, Linked, User
from upperhand.store.store import Store
from upperhand.web.access import allow
from upperhand.web.bodies import read_body, reply


def blueprint(store: Store) -> Blueprint:
    routes = Blueprint("users", __name__, url_prefix="/users")

    def user_id() -> str:
        return str(parse(read_body(request.environ), User).user_id)

    @routes.post("/alias")
    @allow(Permission.ALIAS)
    def alias() -> Response:
        call = parse(read_body(request.environ), Alias)
        is_new = store.aliases.link(str(call.user_id), str(call.alias))
        return reply(Linked("linked" if is_new else "duplicate"))

    @routes.post("/lookup")
    @allow(Permission.ADMINISTER)
    def lookup() -> Response:
        return reply(store.users.lookup(user_id()))

    @routes.post("/erase")
    @allow(Permission.ADMINISTER)
    def erase() -> Response:
        return reply(store.users.erase(user_id()))

    return routes
