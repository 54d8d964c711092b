"""Intercepting the loads and launches of CuTe DSL's host code, through cute_runtime.c."""

import ctypes
import importlib.util
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from ctypes import c_void_p
from pathlib import Path
from typing import Any

from cutlass.base_dsl.jit_executor import JitExecutor
from cutlass.cute.runtime import _Tensor

from kopt._frontends import cute_on_cpu
from kopt._frontends.cute_arguments import SOURCE, find_distinguishing_bytes, split_parameters
from kopt._frontends.cute_runtime import (
    GEOMETRY_BYTES,
    SIGNATURES,
    LaunchConfig,
    PendingError,
    read_fatbin,
)
from kopt._frontends.judge import Judge, is_run_error
from kopt._frontends.launch import FrontendKernel, Launch, Unsupported
from kopt._frontends.patches import set_attribute
from kopt._frontends.seen_launches import SeenLaunches, forget_all_contents
from kopt._frontends.target import Target

__tracebackhide__ = is_run_error

# The grid, the block, the cluster and the shared bytes.
_Geometry = tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...] | None, int]

# These tables are global because compiled functions outlive a session. They map a cubin to its PTX,
# a library handle to its cubin, and a kernel handle to its name and cubin.
_sources: dict[bytes, str] = {}
_libraries: dict[int, bytes] = {}
_loaded: dict[int, tuple[str, bytes]] = {}


class _KeptFiles:
    """Reads the DSL's PTX files and cubins before a function of the same name overwrites them."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self._stamps: dict[Path, int] = {}

    def collect(self, *_: Any) -> None:
        for cubin in self._folder.glob("*.cubin"):
            stamp, ptx = cubin.stat().st_mtime_ns, cubin.with_suffix(".ptx")
            if self._stamps.get(cubin) != stamp and ptx.exists():
                self._stamps[cubin] = stamp
                _sources[cubin.read_bytes()] = ptx.read_text(encoding="utf-8").rstrip("\0")

    def find_cubin(self, fatbin: bytes) -> bytes:
        self.collect()
        return next((cubin for cubin in reversed(_sources) if cubin in fatbin), b"")


class _Kernel:
    """Checks or runs one kernel's launches. `hash_parameters` is None if they run on the CPU."""

    def __init__(self, code: FrontendKernel, judge: Judge, hash_parameters: Any) -> None:
        self.code, self._judge, self._hash = code, judge, hash_parameters
        self._seen = SeenLaunches(code, judge)
        self._pieces: Any = None

    def can_skip(self, shape: Hashable, pointers: Any) -> bool:
        """Whether an equal launch has passed. `shape` is a cheap key for the geometry."""
        pieces = self._pieces
        return pieces is not None and (shape, self._hash(pointers, pieces)) in self._seen.skippable

    def check(
        self, shape: Hashable, geometry: _Geometry, pointers: Any, stream: int | None
    ) -> None:
        try:
            sizes = self.code.properties.parameter_sizes or []
        except Unsupported:
            sizes = []
        parameters = list(map(ctypes.string_at, pointers[: len(sizes)], sizes))
        arguments, arrays = split_parameters(parameters)
        launch = Launch(self.code, *geometry, arguments)
        if not self._hash:
            return self._judge.run(self.code, lambda: launch)
        if self._pieces is None:
            self._pieces = find_distinguishing_bytes(launch, sizes)
        key = shape, self._hash(pointers, self._pieces)
        self._seen.check(key, (), arrays, lambda: launch, stream or 0)


class _Runtime:
    """The replacements for functions of the DSL's runtime. Each then calls `underlying`."""

    def __init__(self, judge: Judge, files: _KeptFiles, hash_parameters: Any) -> None:
        self.underlying: dict[str, Callable[..., int]] = {}
        self._judge, self._files, self._hash = judge, files, hash_parameters
        # A function that is called directly is compiled and loaded anew each time.
        self._kernels: dict[tuple[str, bytes], _Kernel] = {}

    def load_library(self, handle: Any, fatbin: int, *rest: Any) -> int:
        if not (status := self.underlying["_cudaLibraryLoadData"](handle, fatbin, *rest)):
            _libraries[handle[0]] = self._files.find_cubin(read_fatbin(fatbin))
        return status

    def get_kernel(self, handle: Any, library: int, name: bytes) -> int:
        if not (status := self.underlying["_cudaLibraryGetKernel"](handle, library, name)):
            _loaded[handle[0]] = name.decode(), _libraries.get(library, b"")
        return status

    def kernel_of(self, handle: int) -> _Kernel:
        name, cubin = key = _loaded.get(handle, ("a kernel of CuTe DSL", b""))
        if not (kernel := self._kernels.get(key)):
            code = FrontendKernel(name, _sources.get(cubin, ""), cubin, self._judge.options)
            kernel = self._kernels[key] = _Kernel(code, self._judge, self._hash)
        return kernel

    def launch(self, handle: int, *rest: Any) -> int:
        *sizes, pointers, smem_bytes, stream = rest
        geometry = tuple(sizes[:3]), tuple(sizes[3:]), None, smem_bytes
        if not (kernel := self.kernel_of(handle)).can_skip(geometry, pointers):
            kernel.check(geometry, geometry, pointers, stream)
        forget_all_contents()
        return self.underlying["_cudaLaunchKernel"](handle, *rest)

    def launch_with_config(self, address: int, handle: int, pointers: Any) -> int:
        config = LaunchConfig.from_address(address)
        # The key leaves out the cluster, which never changes for a kernel and is slow to find.
        shape = bytes(config)[:GEOMETRY_BYTES]
        if not (kernel := self.kernel_of(handle)).can_skip(shape, pointers):
            sizes = tuple(config.grid), tuple(config.block), config.find_cluster()
            kernel.check(shape, (*sizes, config.smem_bytes), pointers, config.stream)
        forget_all_contents()
        return self.underlying["_cudaLaunchKernelEx"](address, handle, pointers)


def _remember_sources(undo: ExitStack, disguise: Callable[[Any], Any]) -> None:
    """Stores its source array on each `cute.Tensor`, as a kernel may get only the address."""
    construct = _Tensor.__init__

    def construct_and_remember(self: Any, tensor: Any, *args: Any, **kwargs: Any) -> None:
        construct(self, disguise(tensor), *args, **kwargs)
        setattr(self, SOURCE, tensor)

    set_attribute(undo, _Tensor, "__init__", construct_and_remember)


def _entry_points() -> list[tuple[type, str]]:
    """The methods through which Python calls host code."""
    points = [(JitExecutor, "run_compiled_program")]
    if importlib.util.find_spec("tvm_ffi"):
        from cutlass.cutlass_dsl import tvm_ffi_provider as provider

        kinds = provider.TVMFFIJitCompiledFunction, provider.TVMFFIJitCompiledFunctionWithKwargs
        points += [(kind, "__call__") for kind in kinds]
    return points


def install(
    undo: ExitStack, judge: Judge, target: Target | None, dsl: Any, slots: Any, real: Any
) -> None:
    """`slots` is the library built from cute_runtime.c, and `real` is the DSL's own runtime."""
    files, pending = _KeptFiles(dsl.envar.dump_dir), PendingError()
    slots.koptHashParameters.restype = ctypes.c_uint64
    runtime = _Runtime(judge, files, None if target else slots.koptHashParameters)
    originals = {name: signature((name, real)) for name, signature in SIGNATURES.items()}
    runtime.underlying = dict(originals)
    if target:
        runtime.underlying = cute_on_cpu.fake_runtime_functions(
            target, lambda handle: runtime.kernel_of(handle).code
        )
        cute_on_cpu.install(undo, target)
    handlers: dict[str, Any] = runtime.underlying | {
        "_cudaLibraryLoadData": runtime.load_library,
        "_cudaLibraryGetKernel": runtime.get_kernel,
        "_cudaLaunchKernel": runtime.launch,
        "_cudaLaunchKernelEx": runtime.launch_with_config,
    }

    def fill(name: str, function: Any, *_: Any) -> None:
        c_void_p.in_dll(slots, f"slot{name}").value = ctypes.cast(function, c_void_p).value

    for name, handler in handlers.items():
        is_own = handler is not originals[name]
        callback = SIGNATURES[name](pending.catching(handler)) if is_own else handler
        fill(name, callback)
        # The last argument keeps the callback alive.
        undo.callback(fill, name, originals[name], callback)
    for owner, name in _entry_points():
        set_attribute(undo, owner, name, pending.raising(getattr(owner, name)))
    _remember_sources(undo, cute_on_cpu.as_gpu_memory if target else lambda tensor: tensor)
    # The DSL warns about the PTX that kopt asks for, which would fail a suite under `-W error`.
    warn = dsl.print_warning
    set_attribute(undo, dsl, "print_warning", lambda text: "generate PTX" in text or warn(text))
    dsl.register_trace_finalize_hook(files.collect)
    undo.callback(dsl._trace_finalize_hooks.remove, files.collect)
