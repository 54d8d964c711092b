"""Faking a GPU for CuTe DSL, when launches run on the CPU."""

import importlib.util
import itertools
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from cutlass.base_dsl.runtime import cuda as cuda_helpers
from cutlass.cutlass_dsl.cuda_jit_executor import CudaDialectJitCompiledFunction
from cutlass.utils import HardwareInfo

from kopt._arrays import export_as_gpu_memory, is_on_host
from kopt._frontends.launch import FrontendKernel, Unsupported
from kopt._frontends.patches import set_attribute
from kopt._frontends.target import Target

_SHARED_SIZE_BYTES = 1
_handles = itertools.count(1)


def _device_attribute(target: Target, attribute: int) -> int:
    """`attribute` is a value of cudaDeviceAttr."""
    major, minor = target.capability
    known = {
        8: target.smem_bytes_without_opt_in,
        16: target.multiprocessors,
        39: target.threads_per_sm,
        75: major,
        76: minor,
        81: target.smem_bytes_per_sm,
        82: target.registers_per_sm,
        97: target.smem_bytes_per_block,
    }
    if attribute not in known:
        raise Unsupported(f"without a GPU, kopt has no value for the device attribute {attribute}")
    return known[attribute]


def fake_runtime_functions(
    target: Target, kernel_of: Callable[[int], FrontendKernel]
) -> dict[str, Callable[..., int]]:
    """An implementation that needs no GPU for each function of cute_runtime.c."""

    def returning(answer: Callable[..., int]) -> Callable[..., int]:
        def write(result: Any, *args: Any) -> int:
            result[0] = answer(*args)
            return 0

        return write

    def static_bytes(handle: int) -> int:
        kernel = kernel_of(handle)
        return (kernel.ptx and kernel.properties.static_smem_bytes) or 0

    def kernel_attribute(attribute: int, handle: int, device: int) -> int:
        if attribute != _SHARED_SIZE_BYTES:
            raise Unsupported(f"kopt has no value for the kernel attribute {attribute}")
        return static_bytes(handle)

    def occupancy(handle: int, threads: int, smem_bytes: int) -> int:
        return kernel_of(handle).blocks_per_sm(threads, smem_bytes)

    def load_once(library: Any, load: Any, prepare: Any, _: Any) -> int:
        return 0 if library[0] else int(load(library) or prepare(library, 0))

    succeeding = ["_cudaSetDevice", "_cudaFuncSetAttribute", "_cudaKernelSetAttributeForDevice"]
    return {
        **dict.fromkeys([*succeeding, "_cudaLaunchKernel", "_cudaLaunchKernelEx"], lambda *_: 0),
        "_cudaGetDevice": returning(lambda: 0),
        "_cudaDeviceGetAttribute": returning(lambda which, _: _device_attribute(target, which)),
        "_cudaLibraryLoadData": returning(lambda *_: next(_handles)),
        "_cudaLibraryGetKernel": returning(lambda *_: next(_handles)),
        "_cuKernelGetAttribute": returning(kernel_attribute),
        "_cudaOccupancyMaxActiveBlocksPerMultiprocessor": returning(occupancy),
        "cuda_dialect_init_library_once": load_once,
    }


class _GpuMemory:
    def __init__(self, array: Any) -> None:
        self._array = array

    def __dlpack__(self, **_: Any) -> Any:
        return export_as_gpu_memory(self._array)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 2, 0


def as_gpu_memory(array: Any) -> Any:
    """Makes a CPU array claim to be on the GPU.

    The DSL compiles different code for a CPU tensor, and TMA cannot access one.
    """
    return _GpuMemory(array) if hasattr(array, "__dlpack__") and is_on_host(array) else array


def install(undo: ExitStack, target: Target) -> None:
    set_attribute(undo, CudaDialectJitCompiledFunction, "num_devices", 1)
    set_attribute(
        undo,
        cuda_helpers,
        "get_device_attribute",
        lambda attribute, *_: _device_attribute(target, attribute),
    )
    set_attribute(undo, cuda_helpers, "initialize_cuda_context", lambda *_, **__: None)
    count = target.multiprocessors
    for name, answer in {
        "__init__": lambda *_, **__: None,
        "get_device_multiprocessor_count": lambda _: count,
        "get_max_active_clusters": lambda _, cluster_size, stream=None: count // cluster_size,
    }.items():
        set_attribute(undo, HardwareInfo, name, answer)
    if importlib.util.find_spec("tvm_ffi") and importlib.util.find_spec("torch"):
        import torch
        import tvm_ffi

        # TVM-FFI tries this method first when it converts an argument.
        convert = lambda tensor: tvm_ffi.from_dlpack(_GpuMemory(tensor))  # noqa: E731
        set_attribute(undo, torch.Tensor, "__tvm_ffi_object__", convert)
