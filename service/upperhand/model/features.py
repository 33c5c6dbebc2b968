"""What is known about a visitor (`context`) or an arm (`features`): a flat object of any values."""

from typing import Annotated, Any

from msgspec import Meta

from upperhand.model.errors import quoted
from upperhand.model.text import MAX_TEXT

MAX_FEATURES = 200
MAX_LIST = 1536  # the length of the most widely used text embeddings
MAX_VALUE_TEXT = 2000  # room for a page's address or a user agent
MAX_SIZE = 32_768  # characters and numbers in all, which bounds what one decision stores
_WHOLE_NUMBERS = range(-(2**63), 2**64)  # what MessagePack can store

_TEXT = {"type": "string", "maxLength": MAX_VALUE_TEXT}
_SCHEMA = {
    "maxProperties": MAX_FEATURES,
    "propertyNames": {"maxLength": MAX_TEXT},
    "additionalProperties": {
        "anyOf": [
            _TEXT,
            {"type": ["number", "boolean", "null"]},
            {"type": "array", "maxItems": MAX_LIST, "items": _TEXT},
            {"type": "array", "maxItems": MAX_LIST, "items": {"type": "number"}},
        ]
    },
}

# The values are checked by `check_features`, since msgspec's own messages leave out a dict's keys.
Features = Annotated[dict[str, Any], Meta(extra_json_schema=_SCHEMA)]


def check_features(field: str, features: Features) -> None:
    """Raise a ValueError that names the feature at fault. It never quotes a value."""
    if len(features) > MAX_FEATURES:
        extra = quoted([*features][MAX_FEATURES])
        raise ValueError(f"`{field}` may have {MAX_FEATURES} features, and {extra} is one too many")
    size = 0
    for name, value in features.items():
        try:
            if len(name) > MAX_TEXT:
                raise ValueError(f"may have a name of {MAX_TEXT} characters")
            size += len(name) + (1 if type(value) is float else _size(value))
            if size > MAX_SIZE:
                raise ValueError(f"takes it past {MAX_SIZE:,} characters and numbers in all")
        except ValueError as fault:
            raise ValueError(f"In `{field}`, the feature {quoted(name)} {fault}") from None


def is_tags_or_embedding(items: list[Any]) -> bool:
    kinds = set(map(type, items))
    return kinds == {str} or kinds <= {int, float}


def _size(value: Any) -> int:
    kind = type(value)
    if kind is str:
        if len(value) > MAX_VALUE_TEXT:
            raise ValueError(f"may have text of {MAX_VALUE_TEXT:,} characters")
        return len(value) + 1
    if kind is list:
        return _list_size(value)
    if kind is int and value not in _WHOLE_NUMBERS:
        raise ValueError("has a whole number of more than 64 bits. Send it as text")
    if kind in (int, float, bool) or value is None:
        return 1
    raise ValueError(
        "must be text, a number, a boolean, null or a list. "
        'Flatten an object into names such as "user.plan"'
    )


def _list_size(items: list[Any]) -> int:
    if len(items) > MAX_LIST:
        raise ValueError(f"may list {MAX_LIST:,} values")
    if set(map(type, items)) <= {float}:
        return len(items)
    if is_tags_or_embedding(items):
        return sum(map(_size, items))
    raise ValueError("must list only text (tags) or only numbers (an embedding)")
