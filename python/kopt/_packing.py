"""Placing buffers in as few bytes as possible."""

from collections.abc import Iterable
from dataclasses import dataclass

from kopt._host import checked_integer
from kopt._native import library

_NO_CAPACITY = 2**64 - 1


@dataclass(frozen=True)
class Buffer:
    """A buffer for `pack_buffers`. It is live over the half-open time range [start, end)."""

    size: int
    """The size in bytes."""
    alignment: int = 1
    """The offset must be a multiple of this power of two."""
    start: int = 0
    """The first time at which the buffer is live."""
    end: int = 1
    """The first time at which the buffer is no longer live."""


@dataclass(frozen=True)
class Plan:
    """The result of `pack_buffers`."""

    offsets: list[int]
    """The offset of each buffer, in the order of the input."""
    size: int
    """The bytes that the buffers need together."""
    optimal: bool
    """Whether it is proven that no plan is smaller."""


def pack_buffers(
    buffers: Iterable[Buffer],
    capacity: int | None = None,
    *,
    conflicts: Iterable[tuple[int, int]] = (),
    effort: float = 1.0,
) -> Plan:
    """Gives each buffer an aligned offset, so that no two which are live together overlap.

    - `capacity` is the number of bytes available. With it the search tries harder, and still
      returns its best plan if none fits, so compare `Plan.size` with it.
    - `conflicts` has further pairs of buffers, by index, that must not overlap.
    - `effort` scales the length of the search.

    Returns a `Plan`. Raises `ValueError` for an invalid size, alignment, lifetime, index or effort.
    """
    if not effort >= 0:
        raise ValueError(f"effort must not be negative, got {effort}")
    packing = library.koptPackingCreate()
    try:
        count = 0
        # ctypes would silently truncate an integer that is out of range.
        for buffer in buffers:
            start = checked_integer(buffer.start, "start", -(2**63))
            library.koptPackingAddBuffer(
                packing,
                checked_integer(buffer.size, "size", 0),
                checked_integer(buffer.alignment, "alignment", 1),
                start,
                checked_integer(buffer.end, "end", start),
            )
            count += 1
        for pair in conflicts:
            if not library.koptPackingAddConflict(
                packing, *(checked_integer(index, "an index", 0) for index in pair)
            ):
                raise ValueError(f"the conflict {pair} has a buffer index that is out of range")
        limit = _NO_CAPACITY if capacity is None else checked_integer(capacity, "capacity", 0)
        if problem := library.koptPackingSolve(packing, limit, effort):
            raise ValueError(problem.decode())
        offsets = [library.koptPackingOffset(packing, index) for index in range(count)]
        return Plan(
            offsets, library.koptPackingSize(packing), library.koptPackingIsOptimal(packing)
        )
    finally:
        library.koptPackingDestroy(packing)
