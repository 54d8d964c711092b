"""Launching a kernel on the GPU. Checked and encoded arguments are cached for later launches."""

import ctypes
import functools
import itertools
import struct
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

from kopt._arguments import check_element, declared_arguments, encode_argument, naming_argument
from kopt._array_use import ArrayUse
from kopt._arrays import DeviceArray, is_array, is_being_traced, is_lazy, stream_source, view_array
from kopt._cluster_waves import warn_of_cluster_waves
from kopt._driver import (
    DriverError,
    bindings,
    context_for,
    inside,
    is_capturing,
    launch_config,
    stream_handle,
)
from kopt._geometry import geometry_of
from kopt._image import Image
from kopt._launchers import LaunchShape, launchers
from kopt._report import KernelProperties, Record
from kopt._requirements import Requirements
from kopt._tensor_map import TensorMap, check_map, encode_map

# Old pickles look for these classes in this module.
__all__ = ["DriverError", "Image", "TensorMap"]

_MAX_CACHED = 1024
_handles = itertools.count()


def _remember(known: dict[Any, Any], key: Any, value: Any) -> Any:
    if len(known) >= _MAX_CACHED:
        known.clear()
    known[key] = value
    return value


def _is_device_value(value: Any) -> bool:
    # A NumPy scalar or structure has DLPack methods too, and goes by value.
    return is_array(value) and not (
        hasattr(value, "tobytes")
        and hasattr(value, "__dlpack__")
        and getattr(value, "ndim", 1) == 0
        and value.__dlpack_device__()[0] == 1
    )


def _arrays_of(values: Sequence[Any]) -> list[Any]:
    return [value.array if isinstance(value, TensorMap) else value for value in values]


def _count_address_copies(declared: Record | None) -> int:
    """How many copies of the address start an array's encoding.

    Returns 0 if the encoding depends on the address in any other way.
    """
    if declared is None or declared.kind == "pointer":
        return 1
    return min(declared.parameters, 2) if declared.kind == "memref" and not declared.offset else 0


class _Parameters:
    """The bytes of a kernel's parameters, and the table of pointers to them for the driver."""

    def __init__(self, kernel: KernelProperties) -> None:
        *starts, size = itertools.accumulate(kernel.parameter_sizes or [], initial=0)
        self.data = ctypes.create_string_buffer(size)
        base = ctypes.addressof(self.data)
        self._table = (ctypes.c_void_p * len(starts))(*(base + start for start in starts))
        self.address = ctypes.addressof(self._table) if starts else 0


class _ConfiguredKernel:
    """A kernel that is loaded in one context, with one launch geometry."""

    def __init__(
        self, launcher: "Launcher", device: int | None, stream: int, shape: LaunchShape
    ) -> None:
        *_, dependent = shape
        blocks, threads, smem_bytes = geometry_of(launcher.kernel, *shape)
        self.extents = blocks, threads
        self.context = context_for(device)
        with inside(self.context):
            may_wait = not is_capturing(stream) and not is_capturing(stream_source([])())
            self._function = launcher.image.function(launcher.kernel, smem_bytes, may_wait)
            warn_of_cluster_waves(launcher.kernel, self._function, blocks, threads, smem_bytes)
        self._configure = functools.partial(launch_config, blocks, threads, smem_bytes, dependent)
        self._launch = bindings().cuLaunchKernelEx
        self._current = bindings().cuCtxGetCurrent
        self._handle, self._loaded = int(self.context), launcher.image.loaded
        self._configs: dict[int, Any] = {}

    def launch(self, stream: int, parameters: int) -> None:
        if int(self._current()[1]) != self._handle:
            with inside(self.context):
                return self.launch(stream, parameters)
        config = self._configs.get(stream)
        if config is None:
            config = _remember(self._configs, stream, self._configure(stream))
        if stream and not self._loaded.is_captured and is_capturing(stream):
            self._loaded.is_captured = True
        (status,) = self._launch(config, self._function, parameters, 0)
        if status:
            raise DriverError(f"cuLaunchKernelEx failed with {status.name}")


class Launcher:
    """Launches one kernel."""

    def __init__(self, image: Image, kernel: KernelProperties, ptx: str) -> None:
        self.image, self.kernel, self._ptx = image, kernel, ptx
        self.handle = next(_handles)
        launchers[self.handle] = self
        arguments: Sequence[Record | None] = kernel.arguments or [None] * len(
            kernel.parameter_sizes or []
        )
        self._address_copies = [_count_address_copies(declared) for declared in arguments]
        self._uses = [ArrayUse.of(kernel, index) for index in range(len(arguments))]
        self.may_write = tuple(use.may_write for use in self._uses)
        # For each argument, the encodings of the tensors and integers that it has taken so far.
        self._encoded: list[dict[Any, bytes]] = [{} for _ in arguments]
        # The indices of the arguments that are known to encode a float in 32 bits.
        self._f32_arguments: set[int] = set()
        self._configured: dict[Any, _ConfiguredKernel] = {}
        self._parameters, self._lock = _Parameters(kernel), threading.Lock()

    @functools.cached_property
    def requirements(self) -> Requirements | None:
        return Requirements(self.kernel, self._ptx) if self.kernel.get("requirements") else None

    def encode(self, index: int, value: Any, stream: int) -> tuple[bytes, DeviceArray | None]:
        """Returns the argument's bytes, and a view of its array if it has one."""
        declared = self.kernel.arguments[index] if self.kernel.arguments else None
        with naming_argument(self.kernel, index):
            (array,) = _arrays_of([value])
            view = view_array(array, stream) if _is_device_value(array) else None
            if view:
                self._uses[index].check(view)
            elif isinstance(value, int):
                self._uses[index].check_address(value)
            takes_map = declared is not None and declared.kind == "tensor_map"
            if isinstance(value, TensorMap):
                if declared and takes_map:
                    check_map(value, declared)
            elif view and declared and takes_map:
                check_element(view.element, declared)
                value = encode_map(view, declared.shape, declared.box.swizzle or None)
            elif view:
                value = view
            return b"".join(encode_argument(self.kernel, index, value)), view

    def launch(self, shape: LaunchShape, values: Sequence[Any], stream: Any) -> None:
        torch = sys.modules.get("torch")
        if (
            torch is None
            or len(values) != len(self._encoded)
            or not self._launch_tensors(torch, shape, values, stream)
        ):
            Launch(self, shape, values, stream)()

    def _launch_tensors(
        self, torch: Any, shape: LaunchShape, values: Sequence[Any], stream: Any
    ) -> bool:
        """The fast path, for scalars and PyTorch tensors on one GPU.

        Returns False, having launched nothing, if the arguments need the general path.
        """
        parts, device, current = [], -1, 0
        for index, value in enumerate(values):
            kind, known = type(value), self._encoded[index]
            tensor = value.array if kind is TensorMap else value
            if kind is int:
                parts.append(known.get(value) or self._encode_and_cache(index, value, value, 0))
            elif kind is float and index in self._f32_arguments and abs(value) < 1e38:
                parts.append(struct.pack("<f", value))
            elif isinstance(tensor, torch.Tensor):
                tensor_device = tensor.get_device()
                if tensor_device < 0 or device not in (-1, tensor_device) or is_lazy(tensor):
                    return False
                if device < 0:
                    device, current = (
                        tensor_device,
                        torch._C._cuda_getCurrentRawStream(tensor_device),
                    )
                parts.append(self._encode_tensor(index, value, current))
            elif _is_device_value(tensor):
                return False
            else:
                parts.append(self.encode(index, value, 0)[0])
                if kind is float and len(parts[-1]) == 4:
                    self._f32_arguments.add(index)
        if device < 0 or (stream is not None and stream_handle(stream) != current):
            return False
        configured = self.configure(device, current, shape)
        data = b"".join(parts)
        if self.requirements:
            self.requirements.enforce(*configured.extents, data)
        with self._lock:
            self._parameters.data.raw = data
            configured.launch(current, self._parameters.address)
        return True

    def _encode_and_cache(self, index: int, key: Any, value: Any, stream: int) -> bytes:
        data: bytes = _remember(self._encoded[index], key, self.encode(index, value, stream)[0])
        return data

    def _encode_tensor(self, index: int, value: Any, stream: int) -> bytes:
        known, copies = self._encoded[index], self._address_copies[index]
        if type(value) is TensorMap:
            key: Any = value._bytes, value.element
        elif not copies:
            key = value.data_ptr(), value.shape, value.stride(), value.dtype
        else:
            address = value.data_ptr()
            key = value.shape, value.stride(), value.dtype, address % self._uses[index].alignment
            data = known.get(key) or self._encode_and_cache(index, key, value, stream)
            return struct.pack("<Q", address) * copies + data[8 * copies :]
        return known.get(key) or self._encode_and_cache(index, key, value, stream)

    def configure(self, device: int | None, stream: int, shape: LaunchShape) -> _ConfiguredKernel:
        # Unlike the values, their repr distinguishes 2 from 2.0 and is hashable even for a list.
        key = int(bindings().cuCtxGetCurrent()[1]), device, repr(shape)
        configured: _ConfiguredKernel = self._configured.get(key) or _remember(
            self._configured, key, _ConfiguredKernel(self, device, stream, shape)
        )
        return configured


class Launch:
    """A launch whose arguments are checked and encoded. It keeps the arguments alive."""

    def __init__(
        self, launcher: Launcher, shape: LaunchShape, values: Sequence[Any], stream: Any
    ) -> None:
        blocks, threads, _ = geometry_of(launcher.kernel, *shape)
        declared_arguments(launcher.kernel, values)
        self._stream: Callable[[], int] = (
            stream_source(_arrays_of(values)) if stream is None else stream_handle(stream).__int__
        )
        handle = self._stream()
        encoded = [launcher.encode(index, value, handle) for index, value in enumerate(values)]
        devices = {view.device for _, view in encoded if view}
        if len(devices) > 1:
            raise ValueError(f"the arrays are on different devices: {sorted(devices)}")
        self._parameters = _Parameters(launcher.kernel)
        self._parameters.data.raw = b"".join(data for data, _ in encoded)
        if launcher.requirements:
            launcher.requirements.enforce(blocks, threads, self._parameters.data.raw)
        self._kernel = launcher.configure(next(iter(devices), None), handle, shape)
        self._launcher, self._views = launcher, encoded
        self._given = shape, tuple(values), stream

    def __call__(self) -> None:
        if is_being_traced():
            return trace_launch(self._launcher, *self._given)
        self._kernel.launch(self._stream(), self._parameters.address)


def trace_launch(launcher: Launcher, *given: Any) -> None:
    # The import is here because it needs PyTorch. torch.compile's tracer executes an import
    # statement instead of tracing it, so this one registers the operator.
    import kopt._torch_operator as operator

    operator.record(launcher.handle, launcher.may_write, *given)
