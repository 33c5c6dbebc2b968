"""Fixed-size binary records, defined once for both Python and Lua."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A field's type in Lua's struct, Python's struct and numpy. Only Lua has 3- and 6-byte numbers.
_TYPES = {
    "u1": ("B", "B", "u1"),
    "u2": ("H", "H", "<u2"),
    "u3": ("I3", "3s", "V3"),
    "u4": ("I4", "I", "<u4"),
    "u6": ("I6", "6s", "V6"),
    "u8": ("I8", "Q", "<u8"),
    "f8": ("d", "d", "<f8"),
}


class Layout:
    """Named little-endian fields, without padding."""

    def __init__(self, **fields: str) -> None:
        self.fields = fields
        _, python, numpy = zip(*(_TYPES[kind] for kind in fields.values()), strict=True)
        self.struct = struct.Struct("<" + "".join(python))
        self.dtype = np.dtype(list(zip(fields, numpy, strict=True)))
        self.size = self.struct.size

    def pack(self, **values: float) -> bytes:
        """Fields that are not given are 0."""
        return b"".join(
            struct.pack("<d", values.get(name, 0))
            if kind == "f8"
            else int(values.get(name, 0)).to_bytes(int(kind[1]), "little")
            for name, kind in self.fields.items()
        )

    def unpack(self, data: bytes, offset: int = 0) -> dict[str, Any]:
        values = zip(self.fields, self.struct.unpack_from(data, offset), strict=True)
        return {
            name: int.from_bytes(value, "little") if isinstance(value, bytes) else value
            for name, value in values
        }

    def array(self, data: bytes) -> np.ndarray:
        return np.frombuffer(data, self.dtype)

    def lua_format(self, *names: str) -> str:
        """For Lua's struct: of these fields, or of all."""
        return "<" + "".join(_TYPES[self.fields[name]][0] for name in names or self.fields)


def integers(column: np.ndarray) -> NDArray[np.int64]:
    """A whole-number column of `Layout.array`, of any width."""
    if column.dtype.kind != "V":
        return column.astype(np.int64)
    width = column.dtype.itemsize
    padded = np.zeros((len(column), 8), np.uint8)
    padded[:, :width] = np.ascontiguousarray(column).view(np.uint8).reshape(-1, width)
    return padded.view("<i8").ravel()
