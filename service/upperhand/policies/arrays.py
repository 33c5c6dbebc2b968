"""Arrays of numbers, and MessagePack for structs that hold them."""

from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
T = TypeVar("T")


def to_bytes(value: Any) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_flattened)


def from_bytes(data: bytes, kind: type[T]) -> T:
    return msgspec.msgpack.decode(data, type=kind, dec_hook=_restored)


def _flattened(array: NDArray[Any]) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def _restored(_: type, flattened: tuple[str, list[int], bytes]) -> NDArray[Any]:
    dtype, shape, data = flattened
    return np.frombuffer(data, dtype).reshape(shape)
