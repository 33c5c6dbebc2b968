"""A call's `filter`: for each feature that it names, the values that an arm may have."""

from typing import Annotated

from msgspec import Meta

from upperhand.model.features import Features

MAX_FILTER_FEATURES = 20
MAX_FILTER_VALUES = 1000

Value = str | int | float | bool
Filter = Annotated[dict[str, list[Value] | Value], Meta(max_length=MAX_FILTER_FEATURES)]
Clauses = dict[str, list[str]]


def spelled(value: Value) -> str:
    """A value as JSON spells it, so that a filter for 7 matches 7, 7.0 and "7"."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(int(value) if value == int(value) else value)


def check_filter(wanted: Filter) -> None:
    if sum(len(each) if type(each) is list else 1 for each in wanted.values()) > MAX_FILTER_VALUES:
        raise ValueError(f"`filter` may hold {MAX_FILTER_VALUES:,} values in all")


def clauses_of(wanted: Filter | None) -> Clauses:
    return {
        feature: [*map(spelled, values)] if isinstance(values, list) else [spelled(values)]
        for feature, values in (wanted or {}).items()
    }


def values_of(value: object) -> set[str]:
    """What a filter can match in a feature: its value, or each of its tags."""
    if isinstance(value, list):
        return set(value) if value and type(value[0]) is str else set()
    return {spelled(value)} if isinstance(value, Value) else set()


def passes(features: Features, clauses: dict[str, set[str]]) -> bool:
    return all(
        not values_of(features.get(name)).isdisjoint(any_of) for name, any_of in clauses.items()
    )
