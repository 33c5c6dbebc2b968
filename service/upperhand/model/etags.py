"""A definition's entity tag, by which a change can say what it was made from."""

from collections.abc import Container
from hashlib import blake2s

import msgspec

from upperhand.model.definition import Definition
from upperhand.model.errors import Refusal


def etag_of(definition: Definition) -> str:
    return blake2s(msgspec.json.encode(definition), digest_size=12).hexdigest()


def check_etag(definition: Definition | None, if_match: Container[str] | None) -> None:
    """`definition` is the present one, if there is any."""
    if if_match is not None and (definition is None or etag_of(definition) not in if_match):
        cause = "does not exist" if definition is None else "has changed since it had that ETag"
        raise Refusal("precondition_failed", f"`If-Match`: the experiment {cause}. Read it again.")
