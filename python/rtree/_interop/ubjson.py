"""A reader of Universal Binary JSON, as far as XGBoost writes it. Arrays of one type become numpy's."""

from typing import Any

import numpy as np

from .foreign import require

_NUMBERS = {
    mark.encode(): np.dtype(code)
    for mark, code in zip("iUIlLdD", ["i1", "u1", ">i2", ">i4", ">i8", ">f4", ">f8"], strict=True)
}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def read_ubjson(data: bytes) -> Any:
    reader = _Reader(data)
    value = reader.value()
    require(reader.position == len(data), "there are bytes after its end")
    return value


class _Reader:
    """Every item takes at least a byte, so no count can make it run or allocate beyond the data's size."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.position = 0

    def value(self) -> Any:
        mark = self._take(1)
        if mark in _NUMBERS:
            return self._numbers(mark, 1).item()
        if mark == b"S":
            return self._text()
        if mark == b"[":
            return self._array()
        if mark == b"{":
            members = {}
            while not self._skips(b"}"):
                key = self._text()
                members[key] = self.value()
            return members
        require(mark in _CONSTANTS, f"byte {self.position - 1} is not the start of a value")
        return _CONSTANTS[mark]

    def _array(self) -> Any:
        if self._skips(b"$"):
            mark = self._take(1)
            require(mark in _NUMBERS and self._skips(b"#"), "an array is of an unknown type")
            return self._numbers(mark, self._length())
        if self._skips(b"#"):
            return [self.value() for _ in range(self._length())]
        items = []
        while not self._skips(b"]"):
            items.append(self.value())
        return items

    def _length(self) -> int:
        mark = self._take(1)
        require(mark in b"iUIlL", f"byte {self.position - 1} is not the start of a length")
        return int.from_bytes(self._take(_NUMBERS[mark].itemsize))  # one that is negative is then too long

    def _text(self) -> str:
        return self._take(self._length()).decode()

    def _numbers(self, mark: bytes, count: int) -> Any:
        return np.frombuffer(self._take(count * _NUMBERS[mark].itemsize), _NUMBERS[mark])

    def _skips(self, mark: bytes) -> bool:
        is_next = self._data.startswith(mark, self.position)
        self.position += is_next
        return is_next

    def _take(self, n_bytes: int) -> bytes:
        start, self.position = self.position, self.position + n_bytes
        require(self.position <= len(self._data), "it ends in the middle of a value")
        return self._data[start : self.position]
