"""Checking each distinct Triton launch before Triton's own launcher sends it to the GPU."""

import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import reduce
from operator import getitem, itemgetter
from typing import Any

from torch import Tensor
from triton import knobs
from triton.compiler import CompiledKernel
from triton.runtime import driver

from kopt._frontends.judge import Judge, is_run_error
from kopt._frontends.launch import Launch, Unsupported
from kopt._frontends.patches import set_attribute, set_variable
from kopt._frontends.seen_launches import SeenLaunches, forget_contents
from kopt._frontends.tensors import live_instances
from kopt._frontends.triton_arguments import (
    Parameter,
    describe_launch,
    scratch_bytes,
    size_only,
    tensor_behind,
)
from kopt._frontends.triton_kernels import LoadedKernels, WatchedLauncher

__tracebackhide__ = is_run_error

# The position of the kernel's first argument in a launcher's call, after the grid, the stream and
# Triton's bookkeeping.
_FIRST_ARGUMENT = 9
_address_of, _is_dense, _count_of = Tensor.data_ptr, Tensor.is_contiguous, Tensor.numel


def _layout_of(tensor: Any) -> Any:
    return tensor.shape, tensor.stride()


def _make_getter(paths: Sequence[Sequence[int]]) -> Callable[[Sequence[Any]], tuple[Any, ...]]:
    """Returns the fastest function that picks the values at these paths from a launcher's call."""
    if any(len(path) > 1 for path in paths):
        return lambda given: tuple([reduce(getitem, path, given) for path in paths])
    if len(paths) > 1:
        return itemgetter(*(index for (index,) in paths))
    return itemgetter(slice(paths[0][0], paths[0][0] + 1) if paths else slice(0))


def _argument_paths(parameters: Iterable[Parameter]) -> list[tuple[int, ...]]:
    return [(_FIRST_ARGUMENT + param.path[0], *param.path[1:]) for param in parameters]


def _address_and_layout(value: Any) -> tuple[Any, Any]:
    """The address and layout of a descriptor, or of a pointer that need not be a plain tensor."""
    if hasattr(value, "block_shape"):
        base = tensor_behind(value)
        room = (
            base is None or base.untyped_storage().nbytes() - base.storage_offset() * base.itemsize
        )
        return value.base.data_ptr(), (room, *value.shape, *value.strides)
    if (tensor := tensor_behind(value)) is not None:
        return tensor.data_ptr(), _layout_of(tensor)
    address = value.data_ptr() if hasattr(value, "data_ptr") else value
    return address, address


class _Checks:
    """Checks the launches of one kernel."""

    def __init__(self, launcher: WatchedLauncher) -> None:
        self._launcher, parameters = launcher, launcher.parameters
        self._seen = SeenLaunches(launcher.kernel, launcher.judge)
        self._memories = [param for param in parameters if param.is_pointer or param.is_descriptor]
        numbers = [param for param in parameters if param not in self._memories]
        self._pick_memories = _make_getter(_argument_paths(self._memories))
        self._pick_floats = _make_getter(
            _argument_paths(param for param in numbers if param.is_float)
        )
        integers = _argument_paths(param for param in numbers if not param.is_float)
        self._pick_grid_and_integers = _make_getter([(0,), (1,), (2,), *integers])
        self._pick_written = _make_getter(_argument_paths(self._find_written_integers()))
        self._are_tensors = not any(param.is_descriptor for param in parameters)

    def _find_written_integers(self) -> list[Parameter]:
        parameters = self._launcher.parameters
        try:
            writes = self._launcher.kernel.properties.parameter_writes
        except Unsupported:
            writes = None
        # A descriptor takes several parameters of the PTX, so positions no longer match.
        if not writes or any(param.is_descriptor for param in parameters):
            writes = ["unknown"] * len(parameters)
        return [
            parameter
            for parameter, write in zip(parameters, writes, strict=False)
            if parameter in self._memories
            and write != "none"
            and parameter.type.removeprefix("tensordesc<").lstrip("*k")[0] in "iu"
        ]

    def check(self, given: Sequence[Any]) -> None:
        """Every launch runs this, so it makes as few Python calls as it can."""
        memories = self._pick_memories(given)
        if self._are_tensors:
            try:
                addresses = [*map(_address_of, memories)]
                # The shape of a dense tensor does not matter, and takes long to get.
                is_dense = all(map(_is_dense, memories))
                layouts = [*map(_count_of if is_dense else _layout_of, memories)]
            except TypeError:
                self._are_tensors = False
        if not self._are_tensors:
            described = [*map(_address_and_layout, memories)]
            addresses, layouts = [item[0] for item in described], [item[1] for item in described]
        if len({*addresses}) < len(addresses):
            layouts += map(addresses.index, addresses)
        sizes = self._pick_grid_and_integers(given), *layouts
        if sizes not in self._seen.skippable and min(given[:3]) > 0:
            arrays = memories
            if not self._are_tensors:
                arrays = tuple(item for item in map(tensor_behind, memories) if item is not None)
            floats = self._pick_floats(given)
            self._seen.check(sizes, floats, arrays, lambda: self._describe(given), given[3])
        for written in self._pick_written(given):
            forget_contents(tensor_behind(written))

    def _describe(self, given: Sequence[Any]) -> Launch:
        launcher, grid, args = self._launcher, given[:3], given[_FIRST_ARGUMENT:]
        values = [(parameter, parameter.pick(args)) for parameter in launcher.parameters]
        counts = [scratch_bytes(launcher.metadata, grid, kind) for kind in ("global", "profile")]
        scratches = list(map(size_only, counts))
        return describe_launch(launcher.kernel, launcher.metadata, grid, values, scratches)


def _use_tritons_launcher(undo: ExitStack) -> None:
    """Turns off Inductor's own launcher, which bypasses Triton's hooks."""
    # The variable is part of Inductor's cache key, and the hook takes effect in every thread.
    set_variable(undo, "TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER", "0")
    knobs.runtime.launch_enter_hook.add(id)
    undo.callback(knobs.runtime.launch_enter_hook.remove, id)
    if config := sys.modules.get("torch._inductor.config"):
        undo.enter_context(config.patch(use_static_cuda_launcher=False))
    if "torch._inductor.codecache" in sys.modules:
        sys.modules["torch"].compiler.reset()
        sys.modules["torch._inductor.utils"].clear_caches()


def install(undo: ExitStack, judge: Judge) -> None:
    kernels, plain = LoadedKernels(undo, judge), driver.active.launcher_cls
    launch = plain.__call__

    class Launcher(plain, WatchedLauncher):  # type: ignore[misc, valid-type]
        checks: _Checks | None = None

        def __init__(self, source: Any, metadata: Any) -> None:
            super().__init__(source, metadata)
            kernels.watch(self, source, metadata)

        def __call__(self, *given: Any) -> Any:
            if self.checks is None:
                self.checks = _Checks(self)
            self.checks.check(given)
            return launch(self, *given)

    def restore_launchers() -> None:
        for launcher in live_instances(Launcher):
            launcher.checks, launcher.__class__ = None, plain

    # Kernels that ran before kopt was switched on have their launchers already.
    for kernel in live_instances(CompiledKernel):
        if type(kernel._run) is plain:
            kernel._run.__class__ = Launcher
            kernels.watch(kernel._run, kernel.src, kernel.metadata)
            kernels.on_load(None, None, kernel.name, kernel.metadata_group, kernel.hash)
    undo.callback(restore_launchers)
    set_attribute(undo, driver.active, "launcher_cls", Launcher)
    _use_tritons_launcher(undo)
