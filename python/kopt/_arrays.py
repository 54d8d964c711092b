"""Device arrays of any library, through DLPack."""

import ctypes
import sys
from dataclasses import dataclass
from typing import Any

# DLPack's type codes, and MLIR's names for them.
_PREFIXES = {0: "i", 1: "i", 2: "f", 4: "bf"}
_NAMES = {6: "i1", 10: "f8E4M3FN", 12: "f8E5M2", 14: "f8E8M0FNU", 17: "f4E2M1FN"}
_GPU_DEVICES = {2, 3, 13}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@dataclass(frozen=True)
class DeviceArray:
    address: int
    device: int
    element: str
    element_bytes: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    # Keeps the memory alive.
    capsule: Any


def is_array(value: Any) -> bool:
    return hasattr(value, "__dlpack__")


def current_stream(value: Any) -> int | None:
    """The stream that the array's library is working on, if it has such a notion."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(value, torch.Tensor) and value.is_cuda:
        return int(torch.cuda.current_stream(value.device).cuda_stream)
    if cupy and isinstance(value, cupy.ndarray):
        return int(cupy.cuda.get_current_stream().ptr)
    return None


def view_array(value: Any, stream: int) -> DeviceArray:
    """Work that is pending on the array is ordered before what comes next on `stream`."""
    if not is_array(value):
        raise TypeError(f"expected an array on the GPU, got {type(value).__name__}")
    if value.__dlpack_device__()[0] not in _GPU_DEVICES:
        raise ValueError("the array is not on the GPU")
    if getattr(value, "requires_grad", False):
        value = value.detach()
    # DLPack calls the default stream 1.
    capsule = value.__dlpack__(stream=stream or 1)
    tensor = _Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    shape = tuple(tensor.shape[: tensor.rank])
    strides = tuple(tensor.strides[: tensor.rank]) if tensor.strides else row_major_strides(shape)
    element = _NAMES.get(tensor.code) or f"{_PREFIXES.get(tensor.code, 'opaque')}{tensor.bits}"
    size = tensor.bits * tensor.lanes // 8
    return DeviceArray(
        tensor.data + tensor.byte_offset, tensor.device_id, element, size, shape, strides, capsule
    )


def row_major_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    strides = [1] * len(shape)
    for dimension in reversed(range(1, len(shape))):
        strides[dimension - 1] = strides[dimension] * shape[dimension]
    return tuple(strides)
