"""The stored form of a context. It is exact, and the names of its features are stored only once.

    3 bytes    a checksum of its shape, which is the list of names, in MessagePack
    n/8 bytes  a bit for each feature, set if it is a float
    8 × floats
    the other values, as one list in MessagePack

lua/records/contexts.lua keeps the shapes. Where it cannot, the checksum gives way to `INLINE` and
the shape itself.
"""

import struct
from collections.abc import Iterable
from functools import lru_cache
from itertools import compress
from zlib import crc32

from msgspec import msgpack

from upperhand.model.errors import Refusal
from upperhand.model.features import Features
from upperhand.store import layout
from upperhand.store.redis.backend import Backend

_CHECKSUM = layout.SHAPE_CHECKSUM_SIZE
_INLINE = bytes(_CHECKSUM)
_CACHED = 256

Shapes = dict[bytes, list[str]]  # by checksum


def pack(context: Features) -> tuple[bytes, bytes]:
    """The shape, and the context in its stored form."""
    values = context.values()
    shape, checksum = _shape(tuple(context))
    bits, is_float, is_other, floats = _split(tuple(map(type, values)))
    others = msgpack.encode([*compress(values, is_other)]) if is_other else b""
    return shape, checksum + bits + floats.pack(*compress(values, is_float)) + others


def unpack(stored: bytes, shapes: Shapes) -> Features:
    if not stored:
        return {}
    if (checksum := stored[:_CHECKSUM]) == _INLINE:
        start = _CHECKSUM + layout.INLINE_SHAPE.size
        at = start + layout.INLINE_SHAPE.unpack(stored, _CHECKSUM)["length"]
        names: list[str] = msgpack.decode(stored[start:at])
    else:
        names, at = shapes[checksum], _CHECKSUM
    start = at + _bytes_of_bits(len(names))
    order, floats = _joining(stored[at:start], len(names))
    others = stored[start + floats.size :]
    values = [*floats.unpack_from(stored, start), *(msgpack.decode(others) if others else ())]
    return dict(zip(names, map(values.__getitem__, order), strict=True))


def read_shapes(backend: Backend, key: str, contexts: Iterable[bytes], known: Shapes) -> Shapes:
    """Adds to `known` the shapes that these stored contexts need, and returns it."""
    if missing := [*{each[:_CHECKSUM] for each in contexts} - known.keys() - {_INLINE}]:
        found = backend.call("HMGET", key, *(layout.SHAPE.encode() + each for each in missing))
        for checksum, shape in zip(missing, found, strict=True):
            if not shape:
                raise Refusal("conflict", "The experiment was reset while its log was being read.")
            known[checksum] = msgpack.decode(shape)
    return known


@lru_cache(_CACHED)
def _shape(names: tuple[str, ...]) -> tuple[bytes, bytes]:
    shape = msgpack.encode(names)
    return shape, (1 + crc32(shape) % (256**_CHECKSUM - 1)).to_bytes(_CHECKSUM)


@lru_cache(_CACHED)
def _split(kinds: tuple[type, ...]) -> tuple[bytes, list[bool], list[bool], struct.Struct]:
    is_float = [kind is float for kind in kinds]
    is_other = [] if all(is_float) else [not each for each in is_float]
    bits = sum(each << at for at, each in enumerate(is_float))
    floats = struct.Struct(f"<{sum(is_float)}d")
    return bits.to_bytes(_bytes_of_bits(len(kinds)), "little"), is_float, is_other, floats


@lru_cache(_CACHED)
def _joining(packed_bits: bytes, count: int) -> tuple[list[int], struct.Struct]:
    """Each feature's place among the floats followed by the others."""
    bits = int.from_bytes(packed_bits, "little")
    stored_order = sorted(range(count), key=lambda at: not bits >> at & 1)
    return sorted(range(count), key=stored_order.__getitem__), struct.Struct(
        f"<{bits.bit_count()}d"
    )


def _bytes_of_bits(count: int) -> int:
    return -(-count // 8)
