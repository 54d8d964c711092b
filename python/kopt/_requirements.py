"""Refusing a launch that breaks one of its kernel's `kopt.require`s."""

import ctypes
import itertools
import operator
import threading
import weakref
from typing import Any

from kopt import _native
from kopt._report import KernelProperties

_MAX_CACHED = 4096
Extent = tuple[int, ...]


class Requirements:
    """Evaluates the requirements once for each geometry and value of the parameters they read."""

    def __init__(self, kernel: KernelProperties, ptx: str) -> None:
        library = _native.library
        self._name, self._handle = kernel.name, _native.read_requirements(ptx, kernel.name)
        weakref.finalize(self, library.koptRequirementsDestroy, self._handle).atexit = False
        starts = list(itertools.accumulate(kernel.parameter_sizes or [], initial=0))
        self._starts = starts[:-1]
        read = [
            slice(start, end)
            for position, (start, end) in enumerate(itertools.pairwise(starts))
            if library.koptRequirementsRead(self._handle, position)
        ]
        self._inputs_in = operator.itemgetter(slice(0), *read)
        self._passed: set[Any] = set()
        self._lock = threading.Lock()

    def enforce(self, grid: Extent, block: Extent, parameters: bytes) -> None:
        """Raises ValueError if one fails. `parameters` has all parameters' bytes, unpadded."""
        key = grid, block, self._inputs_in(parameters)
        if key in self._passed:
            return
        data = ctypes.create_string_buffer(parameters)
        table = (ctypes.c_void_p * len(self._starts))(
            *(ctypes.addressof(data) + start for start in self._starts)
        )
        extents = [(ctypes.c_uint * 3)(*extent) for extent in (grid, block)]
        with self._lock:
            broken = _native.library.koptRequirementsFindBroken(self._handle, *extents, table)
        if broken is not None:
            message = broken.decode(errors="replace")
            raise ValueError(f"this launch of '{self._name}' breaks its requirement '{message}'")
        if len(self._passed) >= _MAX_CACHED:
            self._passed.clear()
        self._passed.add(key)
