"""Reads request bodies within limits, and writes JSON answers."""

import threading
from wsgiref.types import WSGIEnvironment

import msgspec
from flask import Response

from upperhand.model.errors import Problem, Refusal

CALL_LIMIT = 1024 * 1024
BULK_LIMIT = 4 * 1024 * 1024  # a batch or a definition

_SMALL = 64 * 1024
_large_reads = threading.BoundedSemaphore(16)  # caps the memory that slow senders can hold


def read_body(environ: WSGIEnvironment, limit: int = CALL_LIMIT) -> bytes:
    """The body, whatever its Content-Type."""
    chunked = "HTTP_TRANSFER_ENCODING" in environ
    size = limit if chunked else int(environ.get("CONTENT_LENGTH") or 0)
    if size <= limit:
        try:
            body = _read(environ, size + chunked)
        except OSError:
            raise Refusal("request_timeout", "The body was cut short or came too slowly.") from None
        if len(body) <= limit:
            return body
    raise Refusal("too_large", f"The body may take {limit // 1024} KiB. Send less at once.")


def _read(environ: WSGIEnvironment, size: int) -> bytes:
    stream = environ["wsgi.input"]
    start: bytes = stream.read(min(size, _SMALL))
    if size <= _SMALL or len(start) < _SMALL:
        return start
    if not _large_reads.acquire(timeout=1):
        raise Refusal("unavailable", "Too many large bodies are arriving. Try again in a second.")
    try:
        return start + bytes(stream.read(size - _SMALL))
    finally:
        _large_reads.release()


def no_content() -> Response:
    response = Response(status=204)
    del response.headers["Content-Type"]
    return response


def as_json(value: object) -> bytes:
    return msgspec.json.encode(value) + b"\n"


def reply(value: object, status: int = 200) -> Response:
    """`value` as JSON; a problem brings its own status."""
    body = as_json(value)
    if not isinstance(value, Problem):
        return Response(body, status, content_type="application/json")
    response = Response(body, value.status, content_type="application/problem+json")
    if value.status == 503:
        response.headers["Retry-After"] = "1"
    elif value.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
