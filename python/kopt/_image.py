"""Loading and unloading a cubin."""

import math
import threading
import weakref
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from kopt._driver import bindings, call, context_for, inside
from kopt._report import KernelProperties, Record

_LARGEST_PORTABLE_CLUSTER = 8
_MOST_DROPPED = 256


@dataclass
class _Loaded:
    modules: list[tuple[Any, Any]] = field(default_factory=list)
    # A CUDA graph may launch its kernels for as long as the process lives.
    is_captured: bool = False


# Unloading waits for the GPU, which would stall or break whatever is running when Python collects a
# module. So collected modules queue here, and a later load unloads them.
_dropped: deque[_Loaded] = deque()
_unloading = threading.Lock()


def _unload_dropped() -> None:
    with _unloading:
        for _ in range(len(_dropped) if len(_dropped) >= _MOST_DROPPED else 0):
            for context, module in _dropped.popleft().modules:
                # The context may be gone, and then so is the module.
                if not bindings().cuCtxPushCurrent(context)[0]:
                    bindings().cuCtxSynchronize()
                    bindings().cuModuleUnload(module)
                    bindings().cuCtxPopCurrent()


def _drop(loaded: _Loaded) -> None:
    if loaded.modules and not loaded.is_captured:
        _dropped.append(loaded)


class Image:
    """A cubin, loaded into each context on first use."""

    def __init__(self, cubin: bytes) -> None:
        self._cubin = cubin
        self._lock = threading.Lock()
        self.loaded = _Loaded()
        weakref.finalize(self, _drop, self.loaded).atexit = False

    def function(self, kernel: KernelProperties, smem_bytes: int, may_wait: bool = False) -> Any:
        """Returns the kernel's CUfunction in the current context.

        Sets the attributes that the kernel's cluster size and `smem_bytes` need. With `may_wait`,
        the call may wait for the GPU in order to unload collected modules.
        """
        context, names = call("cuCtxGetCurrent"), bindings().CUfunction_attribute
        with self._lock:
            found = [module for owner, module in self.loaded.modules if int(owner) == int(context)]
            if not found:
                if may_wait:
                    _unload_dropped()
                found.append(call("cuModuleLoadData", self._cubin))
                self.loaded.modules.append((context, found[0]))
            function = call("cuModuleGetFunction", found[0], kernel.name.encode())
            limit = names.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            if smem_bytes > call("cuFuncGetAttribute", limit, function):
                call("cuFuncSetAttribute", function, limit, smem_bytes)
            if math.prod(kernel.cluster or ()) > _LARGEST_PORTABLE_CLUSTER:
                allowed = names.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
                call("cuFuncSetAttribute", function, allowed, 1)
        return function

    def __reduce__(self) -> tuple[Any, ...]:
        return Image, (self._cubin,)


def query(image: Image, kernel: KernelProperties) -> Record:
    names = {
        "register_count": "NUM_REGS",
        "local_memory_size": "LOCAL_SIZE_BYTES",
        "static_smem_bytes": "SHARED_SIZE_BYTES",
    }
    smem_bytes = kernel.dynamic_smem_bytes or 0
    with inside(context_for(None)):
        function = image.function(kernel, smem_bytes)
        attributes = bindings().CUfunction_attribute
        usage = Record(
            {
                key: call(
                    "cuFuncGetAttribute", getattr(attributes, f"CU_FUNC_ATTRIBUTE_{name}"), function
                )
                for key, name in names.items()
            }
        )
        usage["blocks_per_sm"] = kernel.block and call(
            "cuOccupancyMaxActiveBlocksPerMultiprocessor",
            function,
            math.prod(kernel.block),
            smem_bytes,
        )
    return usage
