"""Finishes an erasure whose worker was interrupted."""

from upperhand.store.store import Store


def visit(store: Store, user: str) -> None:
    store.users.erase(user)
