"""A driver for Triton that runs each launch on kopt's executor."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any

from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase
from triton.backends.nvidia.driver import ty_to_cpp
from triton.compiler import CompiledKernel
from triton.runtime import JITFunction, _allocation, driver

from kopt import _native
from kopt._frontends import fake_streams
from kopt._frontends.judge import Judge, is_run_error
from kopt._frontends.target import Target
from kopt._frontends.tensors import live_instances
from kopt._frontends.triton_arguments import WARP_SIZE, describe_launch, scratch_bytes
from kopt._frontends.triton_kernels import LoadedKernels, WatchedLauncher
from kopt._report import Report

__tracebackhide__ = is_run_error

_MAX_THREADS, _REGISTER_GRANULE, _PARTITIONS = 1024, 8, 4


class _Launcher(WatchedLauncher):
    def __call__(self, x: int, y: int, z: int, stream: int, function: Any, *rest: Any) -> None:
        _, launch_metadata, enter_hook, exit_hook, *args = rest
        if enter_hook:
            enter_hook(launch_metadata)
        if min(x, y, z) > 0:
            self._run((x, y, z), stream, args)
        if exit_hook:
            exit_hook(launch_metadata)

    def _run(self, grid: Sequence[int], stream: int, args: Sequence[Any]) -> None:
        def allocate(kind: str, allocator: Any) -> Any:
            count = scratch_bytes(self.metadata, grid, kind)
            alignment = getattr(self.metadata, f"{kind}_scratch_align")
            return allocator.get()(count, alignment, stream) if count else None

        scratches = [
            allocate("global", _allocation._allocator),
            allocate("profile", _allocation._profile_allocator),
        ]
        values = [(parameter, parameter.pick(args)) for parameter in self.parameters]
        self.judge.run(
            self.kernel,
            lambda: describe_launch(self.kernel, self.metadata, grid, values, scratches),
        )


class _Utils:
    def __init__(self, target: Target) -> None:
        self._target = target

    def load_binary(self, name: str, cubin: bytes, shared: int, device: int) -> tuple[Any, ...]:
        """Returns a module, a function, the registers, the spills and the largest block size."""
        kernels = Report(_native.check_bytes(cubin, name, {}).report).kernels
        usage = next(kernel for kernel in kernels if kernel.name == name)
        registers, spills = usage.register_count or 1, (usage.local_memory_size or 0) // 4
        per_thread = -(-registers // _REGISTER_GRANULE) * _REGISTER_GRANULE
        group = _PARTITIONS * WARP_SIZE
        threads = self._target.registers_per_sm // (per_thread * group) * group
        return name, name, registers, spills, min(threads, _MAX_THREADS)

    def unload_module(self, module: Any) -> None:
        pass

    def set_printf_fifo_size(self, count: int) -> None:
        pass

    def get_device_properties(self, device: int) -> dict[str, int]:
        return {
            "max_shared_mem": self._target.smem_bytes_per_block,
            "max_num_regs": self._target.registers_per_sm,
            "multiprocessor_count": self._target.multiprocessors,
            "warpSize": WARP_SIZE,
        }


def _launch_once(call: Callable[[], Any], quantiles: Any = None, **_: Any) -> Any:
    """The autotuner's benchmark. Each configuration runs, and the first one wins."""
    call()
    return [1.0] * len(quantiles) if quantiles else 1.0


class _Driver(DriverBase):  # type: ignore[misc]
    def __init__(self, target: Target, launcher: Callable[..., Any], device: str) -> None:
        self._target, self._device = target, device
        self.utils, self.launcher_cls = _Utils(target), launcher

    @classmethod
    def is_active(cls) -> bool:
        return True

    def map_python_to_cpp_type(self, kind: str) -> Any:
        return ty_to_cpp(kind)

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", self._target.sm, WARP_SIZE)

    def get_device_capability(self, device: Any = None) -> tuple[int, int]:
        return self._target.capability

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: Any) -> None:
        pass

    def get_current_stream(self, device: Any = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device(self._device)

    def get_device_interface(self) -> Any:
        return SimpleNamespace(
            Event=fake_streams.Event, synchronize=lambda *_: None, current_device=lambda: 0
        )

    def get_benchmarker(self) -> Any:
        return _launch_once

    def get_empty_cache_for_benchmark(self) -> None:
        pass

    def clear_cache(self, cache: None) -> None:
        pass


def _unload_kernels() -> None:
    """Unloads the kernels, which hold this driver's launchers and were compiled for its target."""
    for kernel in live_instances(CompiledKernel):
        if isinstance(kernel._run, _Launcher):
            kernel.module = kernel._run = None
    for function in live_instances(JITFunction):
        function.device_caches.clear()


def install(undo: ExitStack, judge: Judge, target: Target, device: str) -> None:
    """`device` is the device that Triton reports as the active one for tensors."""
    kernels = LoadedKernels(undo, judge)
    undo.callback(driver.set_active, driver._active)
    undo.callback(_unload_kernels)
    launcher = lambda source, metadata: kernels.watch(_Launcher(), source, metadata)  # noqa: E731
    driver.set_active(_Driver(target, launcher, device))
