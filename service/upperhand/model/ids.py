"""The ids that callers choose: of users, requests and events. They are compared exactly."""

from upperhand.model.errors import quoted
from upperhand.model.text import MAX_TEXT

# What programs print for a missing value. Taken as an id, one would make many people one.
PLACEHOLDERS = frozenset(
    {"undefined", "null", "NULL", "(null)", "None", "nil", "<nil>", "NaN", "nan", "<NA>", "UNSET"}
    | {"[object Object]", "AnonymousUser", "00000000-0000-0000-0000-000000000000"}
)


def as_text(field: str, value: str | int | None) -> str | None:
    """42 is "42"."""
    if not isinstance(value, int):
        return value
    if len(text := str(value)) > MAX_TEXT:
        raise ValueError(f"`{field}` may have {MAX_TEXT} characters")
    return text


def real_id(field: str, value: str | int) -> str:
    """As text, for a call that makes no sense with a placeholder."""
    if value in PLACEHOLDERS:
        cause = "which is how a program prints a missing value"
        raise ValueError(f"`{field}` is {quoted(str(value))}, {cause}. Send the real id")
    return as_text(field, value) or ""
