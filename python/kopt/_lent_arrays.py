"""Host memory that Python lends to the native library for a check or a run."""

import ctypes
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class LentArray:
    """`which` identifies the argument as `--arg` does, and `owner` keeps the memory alive."""

    which: str
    address: int
    size: int
    is_writable: bool
    owner: Any


# A copy of some memory, and the name, offset, size and writability of each array in it.
_Region = tuple[bytes, list[tuple[str, int, int, bool]]]


class LentArrays(list[LentArray]):
    """Pickling copies the memory, and arrays that overlap still overlap in the copy."""

    def __reduce__(self) -> tuple[Any, ...]:
        groups: list[list[LentArray]] = []
        for array in sorted(self, key=lambda array: array.address):
            if not groups or array.address >= _end_of(groups[-1]):
                groups.append([])
            groups[-1].append(array)
        return _unpack, ([_pack(group) for group in groups],)


def _end_of(arrays: list[LentArray]) -> int:
    return max(array.address + array.size for array in arrays)


def _pack(arrays: list[LentArray]) -> _Region:
    start = arrays[0].address
    data = bytes((ctypes.c_char * (_end_of(arrays) - start)).from_address(start))
    return data, [(a.which, a.address - start, a.size, a.is_writable) for a in arrays]


def _unpack(regions: list[_Region]) -> LentArrays:
    arrays = LentArrays()
    for data, entries in regions:
        owner = ctypes.create_string_buffer(data)
        for which, offset, size, is_writable in entries:
            arrays.append(
                LentArray(which, ctypes.addressof(owner) + offset, size, is_writable, owner)
            )
    return arrays
