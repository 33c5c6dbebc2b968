"""Cuts a long list into pages, and writes the addresses of its other views."""

from collections.abc import Sequence
from math import ceil
from typing import Generic, TypeVar
from urllib.parse import urlencode

from flask import request

T = TypeVar("T")


class Page(Generic[T]):
    """The page of `items` that the address asks for, or the nearest."""

    def __init__(self, items: Sequence[T], size: int) -> None:
        self.total, self.pages = len(items), max(ceil(len(items) / size), 1)
        self.number = min(max(request.args.get("page", 1, int), 1), self.pages)
        self.items = items[(self.number - 1) * size : self.number * size]

    def link(self, number: int) -> str:
        return "?" + urlencode(request.args.to_dict() | {"page": number})


def search() -> str:
    return request.args.get("q", "").strip()


def matches(words: str, text: str) -> bool:
    """Whether `text` holds every word, in any letter case."""
    return all(word in text.casefold() for word in words.casefold().split())
