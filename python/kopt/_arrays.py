"""Device arrays of any library, through DLPack or the CUDA array interface."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from kopt._driver import bindings, call, context_for, inside, order_streams

# DLPack's type codes, and MLIR's names for them.
_PREFIXES = {0: "i", 1: "i", 2: "f", 4: "bf"}
_NAMES = {6: "i1", 10: "f8E4M3FN", 12: "f8E5M2", 14: "f8E8M0FNU", 17: "f4E2M1FN"}
_NUMPY_NAMES = {"bool": "i1", "bfloat16": "bf16"}
_NUMPY_NAMES |= {"float8_e4m3fn": "f8E4M3FN", "float8_e5m2": "f8E5M2"}
_CPU_DEVICE, _CUDA_DEVICE, _PINNED_DEVICE = 1, 2, 3
_GPU_DEVICES = {2, 3, 13}
# The element type and size that DLPack reports for each PyTorch dtype.
_torch_elements: dict[Any, tuple[str, int]] = {}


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
    """The address and layout of an array, on the GPU or the CPU. Strides count elements."""

    address: int
    device: int
    element: str
    element_bytes: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    # Keeps the memory alive.
    capsule: Any
    is_writable: bool = True

    @property
    def span(self) -> int:
        """The bytes from its first element to the end of its last."""
        last = sum((size - 1) * step for size, step in zip(self.shape, self.strides, strict=True))
        return (last + 1) * self.element_bytes if all(self.shape) else 0


def is_array(value: Any) -> bool:
    return hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__")


def is_being_traced() -> bool:
    """Whether `torch.compile` is tracing this code instead of running it."""
    torch = sys.modules.get("torch")
    return torch is not None and torch.compiler.is_dynamo_compiling()


def stream_source(values: Sequence[Any]) -> Callable[[], int]:
    """Returns a function that gets the current stream of the arrays' library.

    The first PyTorch or CuPy array decides the library. With no such array, the stream is still
    PyTorch's or CuPy's, so that a CUDA graph also captures a launch on raw pointers.
    """
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    for value in values:
        if torch and isinstance(value, torch.Tensor) and value.is_cuda:
            # torch.cuda.current_stream takes longer than a launch.
            return partial(torch._C._cuda_getCurrentRawStream, value.get_device())
        if cupy and isinstance(value, cupy.ndarray):
            return partial(_cupy_stream, cupy, value.device.id)
    if torch and torch.cuda.is_initialized():
        views = (value.__dlpack_device__()[1] for value in values if hasattr(value, "__dlpack__"))
        return partial(torch._C._cuda_getCurrentRawStream, next(views, torch.cuda.current_device()))
    return partial(_cupy_stream, cupy, -1) if cupy else lambda: 0


def _cupy_stream(cupy: Any, device: int) -> int:
    return int(cupy.cuda.get_current_stream(device).ptr)


def _view_interface(value: Any, stream: int) -> DeviceArray:
    interface = value.__cuda_array_interface__
    (order, kind), size = interface["typestr"][:2], int(interface["typestr"][2:])
    shape, address = tuple(interface["shape"]), interface["data"][0]
    steps = interface.get("strides") or [step * size for step in row_major_strides(shape)]
    if order == ">" or interface.get("mask") is not None or any(step % size for step in steps):
        raise ValueError(
            "the array is big-endian or masked, or a stride is not a whole number of elements"
        )
    prefix = {"i": "i", "u": "i", "f": "f"}.get(kind, "opaque")
    element = "i1" if kind == "b" else f"{prefix}{8 * size}"
    ordinal = bindings().CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    with inside(context_for(None)):
        # An empty array has no address.
        device = int(
            call("cuPointerGetAttribute", ordinal, address) if address else call("cuCtxGetDevice")
        )
    if interface.get("stream") is not None:
        with inside(context_for(device)):
            order_streams(interface["stream"], stream)
    strides = tuple(step // size for step in steps)
    return DeviceArray(address, device, element, size, shape, strides, value)


def is_lazy(tensor: Any) -> bool:
    """Whether PyTorch has only marked the tensor as negated or conjugated."""
    return bool(tensor.is_neg() or tensor.is_conj())


def view_tensor(tensor: Any) -> DeviceArray:
    """Views a PyTorch tensor without its DLPack export, which is slow and waits for the stream."""
    if tensor.dtype not in _torch_elements:
        empty = sys.modules["torch"].empty(0, dtype=tensor.dtype, device="cpu")
        sample = _read_capsule(empty.__dlpack__())
        _torch_elements[tensor.dtype] = sample.element, sample.element_bytes
    element, size = _torch_elements[tensor.dtype]
    layout = tuple(tensor.shape), tensor.stride()
    return DeviceArray(
        tensor.data_ptr(), tensor.get_device(), element, size, *layout, tensor.untyped_storage()
    )


def _view_ordered_tensor(torch: Any, tensor: Any, stream: int) -> DeviceArray:
    """Views a tensor, and orders `stream` after the current one without breaking a capture."""
    if is_lazy(tensor):
        raise ValueError(
            "PyTorch has not yet negated or conjugated this tensor's memory; "
            "pass its resolve_neg() or resolve_conj()"
        )
    view = view_tensor(tensor)
    if (current := torch._C._cuda_getCurrentRawStream(view.device)) != stream:
        with inside(context_for(view.device)):
            order_streams(current, stream)
    return view


def view_array(value: Any, stream: int) -> DeviceArray:
    """Views a GPU array, and makes `stream` wait for the work that is pending on the array."""
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor) and value.is_cuda:
        return _view_ordered_tensor(torch, value, stream)
    if not is_array(value):
        raise TypeError(f"expected an array on the GPU, got {type(value).__name__}")
    if not hasattr(value, "__dlpack__"):
        return _view_interface(value, stream)
    if value.__dlpack_device__()[0] not in _GPU_DEVICES:
        raise ValueError("the array is not on the GPU")
    if getattr(value, "requires_grad", False):
        value = value.detach()
    # DLPack calls the default stream 1.
    return _read_capsule(value.__dlpack__(stream=stream or 1))


def is_on_host(value: Any) -> bool:
    return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] == _CPU_DEVICE


def is_on_gpu(value: Any) -> bool:
    if not hasattr(value, "__dlpack_device__"):
        return hasattr(value, "__cuda_array_interface__")
    return value.__dlpack_device__()[0] not in (_CPU_DEVICE, _PINNED_DEVICE)


def copy_to_host(view: DeviceArray, stream: int) -> tuple[int, Any]:
    """Copies the view's bytes. Returns the copy's address, and the object that owns the copy."""
    copy = ctypes.create_string_buffer(view.span)
    with inside(context_for(view.device)):
        call("cuMemcpyDtoHAsync", ctypes.addressof(copy), view.address, view.span, stream)
        call("cuStreamSynchronize", stream)
    return ctypes.addressof(copy), copy


def view_host_array(value: Any) -> DeviceArray:
    if not hasattr(value, "__dlpack_device__"):
        raise TypeError(f"expected an array on the CPU, got {type(value).__name__}")
    if value.__dlpack_device__()[0] not in (_CPU_DEVICE, _PINNED_DEVICE):
        raise ValueError("the array is not on the CPU")
    if not hasattr(value, "__array_interface__"):
        if hasattr(value, "is_neg") and is_lazy(value):
            raise ValueError("pass this tensor's resolve_neg() or resolve_conj()")
        return _read_capsule((value.detach() if hasattr(value, "detach") else value).__dlpack__())
    # NumPy's DLPack refuses an array that is read-only, or of one of ml_dtypes' types.
    size, (address, is_read_only) = value.itemsize, value.__array_interface__["data"]
    if not value.dtype.isnative or value.dtype.hasobject or any(s % size for s in value.strides):
        raise ValueError(
            "the array is big-endian or holds objects, "
            "or a stride is not a whole number of elements"
        )
    prefix = {"i": "i", "u": "i", "f": "f"}.get(value.dtype.kind, "opaque")
    element = _NUMPY_NAMES.get(value.dtype.name, f"{prefix}{8 * size}")
    strides = tuple(step // size for step in value.strides)
    return DeviceArray(address, 0, element, size, value.shape, strides, value, not is_read_only)


def export_as_gpu_memory(array: Any) -> Any:
    """Exports a CPU array as a DLPack capsule that claims to be on the first GPU."""
    capsule = (array.detach() if hasattr(array, "detach") else array).__dlpack__()
    _Tensor.from_address(_capsule_pointer(capsule, b"dltensor")).device_type = _CUDA_DEVICE
    return capsule


def _read_capsule(capsule: Any) -> DeviceArray:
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
