"""Checking each distinct launch of Triton's, before its own launcher makes it."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from operator import itemgetter
from typing import Any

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

# The words of bookkeeping between the grid and the arguments.
_FIRST_ARGUMENT = 9


def _picker(parameters: Sequence[Parameter]) -> Callable[[Sequence[Any]], tuple[Any, ...]]:
    """From all that a launcher gets to the values of these parameters, as fast as may be."""
    if len(parameters) > 1 and all(len(parameter.path) == 1 for parameter in parameters):
        return itemgetter(*(_FIRST_ARGUMENT + parameter.path[0] for parameter in parameters))
    if not parameters:
        return itemgetter(slice(0))
    if len(parameters) == 1 and len(parameters[0].path) == 1:
        index = _FIRST_ARGUMENT + parameters[0].path[0]
        return itemgetter(slice(index, index + 1))
    return lambda given: tuple([own.pick(given[_FIRST_ARGUMENT:]) for own in parameters])


def _address_and_layout(value: Any) -> tuple[Any, Any]:
    """Of a descriptor, or of a pointer that may be no plain tensor."""
    if hasattr(value, "block_shape"):
        base = tensor_behind(value)
        room = (
            base is None or base.untyped_storage().nbytes() - base.storage_offset() * base.itemsize
        )
        return value.base.data_ptr(), (room, *value.shape, *value.strides)
    if (tensor := tensor_behind(value)) is not None:
        return tensor.data_ptr(), (tensor.shape, tensor.stride())
    address = value.data_ptr() if hasattr(value, "data_ptr") else value
    return address, address


class _Checks:
    """Those of one kernel."""

    def __init__(self, launcher: WatchedLauncher) -> None:
        self._launcher, parameters = launcher, launcher.parameters
        self._seen = SeenLaunches(launcher.kernel, launcher.judge)
        self._memories = [own for own in parameters if own.is_pointer or own.is_descriptor]
        numbers = [own for own in parameters if own not in self._memories]
        self._pick_memories = _picker(self._memories)
        self._pick_floats = _picker([own for own in numbers if own.is_float])
        self._pick_integers = _picker([own for own in numbers if not own.is_float])
        self._pick_written = _picker(self._find_written_integers())

    def _find_written_integers(self) -> list[Parameter]:
        parameters = self._launcher.parameters
        try:
            writes = self._launcher.kernel.properties.parameter_writes
        except Unsupported:
            writes = None
        # A descriptor takes several parameters of the PTX, so positions no longer match.
        if not writes or any(parameter.is_descriptor for parameter in parameters):
            writes = ["unknown"] * len(parameters)
        return [
            parameter
            for parameter, write in zip(parameters, writes, strict=False)
            if parameter in self._memories
            and write != "none"
            and parameter.type.removeprefix("tensordesc<").lstrip("*k")[0] in "iu"
        ]

    def __call__(self, given: Sequence[Any]) -> None:
        memories = self._pick_memories(given)
        try:
            addresses = [tensor.data_ptr() for tensor in memories]
            # The shape of a dense tensor does not matter, and takes long to get.
            layouts = [
                tensor.numel() if tensor.is_contiguous() else (tensor.shape, tensor.stride())
                for tensor in memories
            ]
        except AttributeError:
            described = list(map(_address_and_layout, memories))
            addresses, layouts = [own[0] for own in described], [own[1] for own in described]
        if len(set(addresses)) < len(addresses):
            layouts += map(addresses.index, addresses)
        sizes = given[:3], self._pick_integers(given), *layouts
        if sizes not in self._seen.settled and min(given[:3]) > 0:
            tensors = map(tensor_behind, memories)
            arrays = [tensor for tensor in tensors if tensor is not None]
            floats = self._pick_floats(given)
            self._seen.see(sizes, floats, arrays, lambda: self._describe(given), given[3])
        if written := self._pick_written(given):
            forget_contents(map(tensor_behind, written))

    def _describe(self, given: Sequence[Any]) -> Launch:
        launcher, grid, args = self._launcher, given[:3], given[_FIRST_ARGUMENT:]
        values = [(parameter, parameter.pick(args)) for parameter in launcher.parameters]
        counts = [scratch_bytes(launcher.metadata, grid, kind) for kind in ("global", "profile")]
        scratches = list(map(size_only, counts))
        return describe_launch(launcher.kernel, launcher.metadata, grid, values, scratches)


def _use_tritons_launcher(undo: ExitStack) -> None:
    """Inductor has one of its own, which no hook of Triton's sees."""
    # The setting is part of the key of Inductor's cache, and the hook holds in every thread.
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

    class Launcher(plain, WatchedLauncher):  # type: ignore[misc, valid-type]
        checks: _Checks | None = None

        def __init__(self, source: Any, metadata: Any) -> None:
            super().__init__(source, metadata)
            kernels.watch(self, source, metadata)

        def __call__(self, *given: Any) -> Any:
            if self.checks is None:
                self.checks = _Checks(self)
            self.checks(given)
            return plain.__call__(self, *given)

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
