"""The C interface through which CuTe DSL's host code reaches kopt. See cute_runtime.c."""

import ctypes
import functools
import threading
from collections.abc import Callable
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_size_t, c_uint, c_void_p
from typing import Any

from kopt._frontends.judge import is_run_error

__tracebackhide__ = is_run_error

_HANDLE, _INT = POINTER(c_void_p), POINTER(c_int)
SIGNATURES = {
    "_cudaGetDevice": CFUNCTYPE(c_int, _INT),
    "_cudaSetDevice": CFUNCTYPE(c_int, c_int),
    "_cudaDeviceGetAttribute": CFUNCTYPE(c_int, _INT, c_int, c_int),
    "_cudaLibraryLoadData": CFUNCTYPE(c_int, _HANDLE, c_void_p, *[c_void_p, c_void_p, c_uint] * 2),
    "_cudaLibraryGetKernel": CFUNCTYPE(c_int, _HANDLE, c_void_p, c_char_p),
    "_cuKernelGetAttribute": CFUNCTYPE(c_int, _INT, c_int, c_void_p, c_int),
    "_cudaFuncSetAttribute": CFUNCTYPE(c_int, c_void_p, c_int, c_int),
    "_cudaKernelSetAttributeForDevice": CFUNCTYPE(c_int, c_void_p, c_int, c_int, c_int),
    "_cudaOccupancyMaxActiveBlocksPerMultiprocessor": CFUNCTYPE(
        c_int, _INT, c_void_p, c_int, c_size_t
    ),
    "_cudaLaunchKernel": CFUNCTYPE(c_int, c_void_p, *[c_uint] * 6, _HANDLE, c_size_t, c_void_p),
    "_cudaLaunchKernelEx": CFUNCTYPE(c_int, c_void_p, c_void_p, _HANDLE),
    "cuda_dialect_init_library_once": CFUNCTYPE(
        c_int, _HANDLE, CFUNCTYPE(c_int, _HANDLE), CFUNCTYPE(c_int, _HANDLE, c_int), c_void_p
    ),
}
_LAUNCH_FAILURE = 719
_CLUSTER_DIMENSION = 4


class _Attribute(ctypes.Structure):
    """cudaLaunchAttribute"""

    _fields_ = (("id", c_int), ("padding", c_int), ("value", c_uint * 16))


class LaunchConfig(ctypes.Structure):
    """cudaLaunchConfig_t"""

    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("smem_bytes", c_size_t),
        ("stream", c_void_p),
        ("attributes", POINTER(_Attribute)),
        ("attribute_count", c_uint),
    )

    def find_cluster(self) -> tuple[int, ...] | None:
        for attribute in self.attributes[: self.attribute_count]:
            if attribute.id == _CLUSTER_DIMENSION:
                return tuple(attribute.value[:3])
        return None


GEOMETRY_BYTES = LaunchConfig.stream.offset


def read_fatbin(address: int) -> bytes:
    header_bytes = ctypes.c_uint16.from_address(address + 6).value
    return ctypes.string_at(address, header_bytes + c_size_t.from_address(address + 8).value)


class PendingError(threading.local):
    """Holds an exception until the host code returns, since it cannot propagate through C."""

    error: BaseException | None = None

    def catching(self, function: Callable[..., int]) -> Callable[..., int]:
        def call(*args: Any) -> int:
            try:
                return function(*args)
            except BaseException as error:
                self.error = error
                return _LAUNCH_FAILURE

        return call

    def raising(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call_and_raise(*args: Any, **kwargs: Any) -> Any:
            try:
                return function(*args, **kwargs)
            finally:
                if error := self.error:
                    self.error = None
                    raise error from None

        return call_and_raise
