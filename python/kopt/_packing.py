"""Placing buffers in as few bytes as possible."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass

from kopt._native import library

_NO_CAPACITY = 2**64 - 1


@dataclass(frozen=True)
class Buffer:
    """It is live over the half-open range [start, end)."""

    size: int
    alignment: int = 1
    start: int = 0
    end: int = 1


@dataclass(frozen=True)
class Plan:
    offsets: list[int]
    size: int
    # Whether it is proven that no plan is smaller.
    optimal: bool


def _checked(value: int, what: str, least: int = 0) -> int:
    # ctypes would silently truncate a value that is out of range.
    if not least <= operator.index(value) < 2**63:
        raise ValueError(f"{what} must be at least {least} and below 2**63, got {value}")
    return operator.index(value)


def pack_buffers(
    buffers: Iterable[Buffer],
    capacity: int | None = None,
    *,
    conflicts: Iterable[tuple[int, int]] = (),
    effort: float = 1.0,
) -> Plan:
    """Gives each buffer an aligned offset, so that no two which are live together overlap.

    `conflicts` names more pairs, by index, that must not overlap. Given a `capacity` it searches
    harder, and returns its best plan if none fits. `effort` scales the search.
    """
    if not effort >= 0:
        raise ValueError(f"effort must not be negative, got {effort}")
    packing = library.koptPackingCreate()
    try:
        count = 0
        for buffer in buffers:
            start = _checked(buffer.start, "start", -(2**63))
            library.koptPackingAddBuffer(
                packing,
                _checked(buffer.size, "size"),
                _checked(buffer.alignment, "alignment", 1),
                start,
                _checked(buffer.end, "end", start),
            )
            count += 1
        for pair in conflicts:
            if not library.koptPackingAddConflict(
                packing, *(_checked(index, "an index") for index in pair)
            ):
                raise ValueError(f"the conflict {pair} has a buffer index that is out of range")
        limit = _NO_CAPACITY if capacity is None else _checked(capacity, "capacity")
        if problem := library.koptPackingSolve(packing, limit, effort):
            raise ValueError(problem.decode())
        offsets = [library.koptPackingOffset(packing, index) for index in range(count)]
        return Plan(
            offsets, library.koptPackingSize(packing), library.koptPackingIsOptimal(packing)
        )
    finally:
        library.koptPackingDestroy(packing)
