"""Launching on NVIDIA's cuda-bindings, which is imported only when a GPU is needed."""

import ctypes
import importlib
import math
import operator
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from kopt._arguments import check_element, declared_arguments, encode_arguments, naming_argument
from kopt._arrays import DeviceArray, current_stream, is_array, view_array
from kopt._report import KernelProperties, Record

_TENSOR_MAP_BYTES = 128
_TENSOR_MAP_TYPES = {"f16": "FLOAT16", "bf16": "BFLOAT16", "f32": "FLOAT32", "f64": "FLOAT64"}


class DriverError(RuntimeError):
    """The CUDA driver is missing, or has refused a call."""


@cache
def _driver() -> Any:
    try:
        driver = importlib.import_module("cuda.bindings.driver")
        (status,) = driver.cuInit(0)
    except (ImportError, RuntimeError) as error:
        raise DriverError(
            f"this needs a GPU, its driver, and the package cuda-bindings: {error}"
        ) from error
    if status:
        raise DriverError(f"this needs a GPU: cuInit failed with {status.name}")
    return driver


def _call(function: str, *arguments: Any) -> Any:
    status, *results = getattr(_driver(), function)(*arguments)
    if status:
        raise DriverError(f"{function} failed with {status.name}")
    return results[0] if results else None


@cache
def _primary_context(device: int) -> Any:
    return _call("cuDevicePrimaryCtxRetain", _call("cuDeviceGet", device))


def _context_for(device: int | None) -> Any:
    """The current context if it is on that device, or else the device's primary one."""
    current = _call("cuCtxGetCurrent")
    if int(current) and device in (None, int(_call("cuCtxGetDevice"))):
        return current
    return _primary_context(device or 0)


@contextmanager
def _inside(context: Any) -> Iterator[None]:
    _call("cuCtxPushCurrent", context)
    try:
        yield
    finally:
        _call("cuCtxPopCurrent")


def dimensions(extent: int | Sequence[int], what: str) -> tuple[int, ...]:
    sizes = [
        operator.index(size) for size in (extent if isinstance(extent, Sequence) else [extent])
    ]
    if not 1 <= len(sizes) <= 3 or min(sizes) < 1:
        raise ValueError(f"the {what} must be one to three positive sizes, got {extent}")
    return (*sizes, 1, 1)[:3]


def _stream_handle(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    return int(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream)))


def _unload(context: Any, module: Any) -> None:
    # A launch from the module may still be running. An error here has no one to go to.
    driver = _driver()
    if not driver.cuCtxPushCurrent(context)[0]:
        driver.cuCtxSynchronize()
        driver.cuModuleUnload(module)
        driver.cuCtxPopCurrent()


class Image:
    """A cubin, loaded into each context on first use."""

    def __init__(self, cubin: bytes) -> None:
        self._cubin = cubin
        self._modules: dict[int, Any] = {}
        self._lock = threading.Lock()

    def function(self, name: str, smem_bytes: int) -> Any:
        """The kernel in the current context, allowed that much dynamic shared memory."""
        context = _call("cuCtxGetCurrent")
        with self._lock:
            if int(context) not in self._modules:
                module = self._modules[int(context)] = _call("cuModuleLoadData", self._cubin)
                weakref.finalize(self, _unload, context, module).atexit = False
            function = _call("cuModuleGetFunction", self._modules[int(context)], name.encode())
            limit = _driver().CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            if smem_bytes > _call("cuFuncGetAttribute", limit, function):
                _call("cuFuncSetAttribute", function, limit, smem_bytes)
        return function

    def __reduce__(self) -> tuple[Any, ...]:
        return Image, (self._cubin,)


class TensorMap:
    """Tells TMA how to move boxes of an array. `box` is in the array's order of dimensions."""

    def __init__(self, array: Any, box: Sequence[int], swizzle: int | None = None) -> None:
        self.array = array
        view = view_array(array, current_stream(array) or 0)
        if len(box) != len(view.shape) or view.strides[-1] != 1:
            raise ValueError(
                "the box needs a size for each dimension, and the last must be contiguous"
            )
        if swizzle not in (None, 32, 64, 128):
            raise ValueError(f"swizzle must be 32, 64, 128 or None, got {swizzle}")
        self.box, self.swizzle, self.element = tuple(box), swizzle, view.element
        self.box_bytes = math.prod(box) * view.element_bytes
        driver = _driver()
        element = _TENSOR_MAP_TYPES.get(view.element, f"UINT{8 * view.element_bytes}")
        with _inside(_context_for(view.device)):
            encoded = _call(
                "cuTensorMapEncodeTiled",
                getattr(driver.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_{element}"),
                len(box),
                view.address,
                [driver.cuuint64_t(size) for size in reversed(view.shape)],
                # The driver reads no stride for one dimension, but wants a list.
                [
                    driver.cuuint64_t(stride * view.element_bytes)
                    for stride in view.strides[-2::-1] or [0]
                ],
                [driver.cuuint32_t(size) for size in reversed(box)],
                [driver.cuuint32_t(1)] * len(box),
                driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
                getattr(
                    driver.CUtensorMapSwizzle,
                    f"CU_TENSOR_MAP_SWIZZLE_{f'{swizzle}B' if swizzle else 'NONE'}",
                ),
                driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
                driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            )
        self._bytes = ctypes.string_at(encoded.getPtr(), _TENSOR_MAP_BYTES)

    def __bytes__(self) -> bytes:
        return self._bytes


def check_map(given: TensorMap, declared: Record) -> None:
    check_element(given.element, declared)
    swizzle = declared.box.swizzle or None
    if (list(given.box), given.swizzle) != (declared.shape, swizzle):
        raise ValueError(
            f"expected the box {declared.shape} and the swizzle {swizzle}, "
            f"got {list(given.box)} and {given.swizzle}; pass the array itself"
        )


def _with_maps(kernel: KernelProperties, values: Sequence[Any]) -> Iterator[Any]:
    """The values, with a map for each array that goes to a `!kopt.tensor_map`."""
    for index, (value, declared) in enumerate(declared_arguments(kernel, values)):
        passed = value
        if declared and declared.kind == "tensor_map":
            with naming_argument(kernel, index):
                if is_array(value):
                    passed = TensorMap(value, declared.shape, declared.box.swizzle or None)
                if isinstance(passed, TensorMap):
                    check_map(passed, declared)
        yield passed


def _block_of(kernel: KernelProperties, given: int | Sequence[int] | None) -> tuple[int, ...]:
    if given is None and kernel.block is None:
        raise ValueError(f"'{kernel.name}' does not give its block size, so pass block=")
    block = dimensions(kernel.block or () if given is None else given, "block")
    if kernel.block and not kernel.block_assumed and list(block) != kernel.block:
        raise ValueError(f"'{kernel.name}' needs the block {kernel.block}, got {list(block)}")
    if (
        kernel.block
        and kernel.setmaxnreg.status == "kept"
        and math.prod(block) != math.prod(kernel.block)
    ):
        raise ValueError(f"the register split of '{kernel.name}' is proven only for {kernel.block}")
    return block


def geometry_of(
    kernel: KernelProperties,
    grid: int | Sequence[int],
    block: int | Sequence[int] | None,
    extra_smem: int,
) -> tuple[tuple[int, ...], tuple[int, ...], int]:
    """The grid, the block and the dynamic shared bytes of a launch. Raises ValueError."""
    blocks, threads = dimensions(grid, "grid"), _block_of(kernel, block)
    if any(size % unit for size, unit in zip(blocks, kernel.cluster or (), strict=False)):
        raise ValueError(f"the grid {list(blocks)} must be whole clusters of {kernel.cluster}")
    if operator.index(extra_smem) < 0:
        raise ValueError(f"extra_smem must not be negative, got {extra_smem}")
    return blocks, threads, (kernel.dynamic_smem_bytes or 0) + extra_smem


def _is_device_value(value: Any) -> bool:
    # A NumPy scalar or structure has DLPack methods too, and goes by value.
    return is_array(value) and not (
        hasattr(value, "tobytes")
        and getattr(value, "ndim", 1) == 0
        and value.__dlpack_device__()[0] == 1
    )


class Launch:
    """A launch whose arguments are checked and encoded. It keeps them alive."""

    def __init__(
        self,
        image: Image,
        kernel: KernelProperties,
        grid: int | Sequence[int],
        block: int | Sequence[int] | None,
        extra_smem: int,
        values: Sequence[Any],
        stream: Any,
    ) -> None:
        blocks, threads, smem_bytes = geometry_of(kernel, grid, block, extra_smem)
        values = list(_with_maps(kernel, values))
        mapped = [value.array for value in values if isinstance(value, TensorMap)]
        if stream is None:
            streams = (current_stream(value) for value in (*values, *mapped))
            stream = next((handle for handle in streams if handle is not None), 0)
        handle = _stream_handle(stream)

        viewed = [
            view_array(value, handle) if _is_device_value(value) else value
            for value in (*values, *mapped)
        ]
        parameters = [
            ctypes.create_string_buffer(data)
            for data in encode_arguments(kernel, viewed[: len(values)])
        ]
        devices = {value.device for value in viewed if isinstance(value, DeviceArray)}
        if len(devices) > 1:
            raise ValueError(f"the arrays are on different devices: {sorted(devices)}")
        pointers = (ctypes.c_void_p * len(parameters))(*map(ctypes.addressof, parameters))

        self._context = _context_for(next(iter(devices), None))
        with _inside(self._context):
            function = image.function(kernel.name, smem_bytes)
        self._arguments = (
            function,
            *blocks,
            *threads,
            smem_bytes,
            handle,
            ctypes.addressof(pointers) if parameters else 0,
            0,
        )
        self._kept = (image, viewed, parameters, pointers)

    def __call__(self) -> None:
        with _inside(self._context):
            _call("cuLaunchKernel", *self._arguments)


def query(image: Image, kernel: KernelProperties) -> Record:
    names = {
        "register_count": "NUM_REGS",
        "local_memory_size": "LOCAL_SIZE_BYTES",
        "static_smem_bytes": "SHARED_SIZE_BYTES",
    }
    smem_bytes = kernel.dynamic_smem_bytes or 0
    with _inside(_context_for(None)):
        function = image.function(kernel.name, smem_bytes)
        attributes = _driver().CUfunction_attribute
        figures = Record(
            {
                key: _call(
                    "cuFuncGetAttribute", getattr(attributes, f"CU_FUNC_ATTRIBUTE_{name}"), function
                )
                for key, name in names.items()
            }
        )
        figures["blocks_per_sm"] = kernel.block and _call(
            "cuOccupancyMaxActiveBlocksPerMultiprocessor",
            function,
            math.prod(kernel.block),
            smem_bytes,
        )
    return figures
