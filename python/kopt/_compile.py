"""Compiling and checking."""

import json
import os
import re
import threading
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from kopt import _native
from kopt._arrays import is_being_traced
from kopt._geometry import dimensions, geometry_of
from kopt._given_launch import CheckArguments, RunArguments
from kopt._image import Image, query
from kopt._launch import Launch, Launcher, trace_launch
from kopt._report import CompileError, KernelProperties, KoptWarning, Record, Report, RunError
from kopt._report_files import ReportFiles

Dimensions = int | Sequence[int]
"""The size of a grid or a block: one positive integer, or up to three for x, y and z."""


def _issue_warnings(report: Report) -> None:
    """Issues each warning at the user's line, which is two calls above this function."""
    for finding in report.diagnostics:
        if finding.severity == "warning":
            warnings.warn(KoptWarning(finding), stacklevel=3)


class Kernel:
    """One kernel of a `Module`. Only `launch`, `bind` and `query_driver` need a GPU."""

    # A kernel that the first release pickled has no PTX. `Module.__setstate__` supplies it.
    _ptx = ""

    def __init__(self, image: Image, properties: KernelProperties, ptx: str = "") -> None:
        self.name = properties.name
        """The kernel's symbol name."""
        self.properties = properties
        """The kernel's entry in the module's report, as `KernelProperties`."""
        self._image, self._ptx = image, ptx
        self._launcher = Launcher(image, properties, ptx)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in self.__dict__.items() if key != "_launcher"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._launcher = Launcher(self._image, self.properties, self._ptx)

    def launch(
        self,
        grid: Dimensions,
        *args: Any,
        stream: Any = None,
        block: Dimensions | None = None,
        extra_smem: int = 0,
        dependent: bool = False,
    ) -> None:
        """Checks the arguments against the kernel's parameters, and launches it on the GPU.

        - `grid` counts blocks, and must be a whole number of the kernel's clusters.
        - `args` has a value for each argument of the kernel: a number, a GPU array with DLPack or
          `__cuda_array_interface__`, a `TensorMap`, or the bytes of a struct.
        - `stream` is a stream object or a raw handle. The default is the current stream of the
          arrays' library.
        - `block` is the block size, for a kernel that does not state its own.
        - `extra_smem` adds bytes of dynamic shared memory, for `gpu.dynamic_shared_memory` or for a
          kernel from PTX.
        - With `dependent`, the kernel may start while the previous one on the stream still runs.
          The kernel must contain `kopt.grid.wait` or `griddepcontrol.wait`.

        Returns without waiting for the kernel. Raises `TypeError` or `ValueError` if an argument
        does not fit or the launch breaks a `kopt.require`, and `DriverError` if the driver fails.
        """
        shape = grid, block, extra_smem, dependent
        if is_being_traced():
            trace_launch(self._launcher, shape, args, stream)
        else:
            self._launcher.launch(shape, args, stream)

    def bind(
        self,
        grid: Dimensions,
        *args: Any,
        stream: Any = None,
        block: Dimensions | None = None,
        extra_smem: int = 0,
        dependent: bool = False,
    ) -> Callable[[], None]:
        """Checks and encodes a launch once, and returns a function that launches it.

        The arguments and errors are those of `launch`. The function keeps the arrays alive. Unless
        `stream` is given, each call uses the stream that is current at that call.
        """
        shape = grid, block, extra_smem, dependent
        if is_being_traced():
            return lambda: trace_launch(self._launcher, shape, args, stream)
        return Launch(self._launcher, shape, args, stream)

    def check(
        self,
        grid: Dimensions,
        *args: Any,
        stream: Any = None,
        block: Dimensions | None = None,
        extra_smem: int = 0,
        dependent: bool = False,
        **options: Any,
    ) -> Report:
        """Looks for faults in the launch that `launch` would make, and returns a `Report`.

        The arguments are those of `launch`, but an array may be on any device, or be only its
        shape. The check uses the values of arrays on the CPU, and of integer arrays of up to 16 MiB
        on a GPU. It changes no array. Pass `...` for an argument that kopt should make up. `stream`
        is ignored, and `options` are as for `compile`.

        A fault is a finding in the report, not an exception. Raises `TypeError` or `ValueError` if
        an argument does not fit.
        """
        files = ReportFiles(options)
        checked = LaunchCheck(self, grid, args, block, extra_smem, dependent)(files.options)
        files.write(checked)
        return checked

    def run(
        self,
        grid: Dimensions,
        *args: Any,
        stream: Any = None,
        block: Dimensions | None = None,
        extra_smem: int = 0,
        dependent: bool = False,
        **options: Any,
    ) -> Report:
        """Executes the launch on the CPU with all checks, and writes its arrays in place.

        The arguments are those of `launch`, with arrays on the CPU. `stream` is ignored, and
        `options` are as for `compile`. What the kernel prints goes to `sys.stdout`.

        Returns the `Report`, and issues a `KoptWarning` for each warning. Raises `RunError` if the
        report has an error, and `TypeError` or `ValueError` if an argument does not fit.
        """
        report, launch = self._describe(grid, block, extra_smem, dependent)
        given = RunArguments(self.properties, args)
        files = ReportFiles(launch | given.options | options)
        result = _native.run_launch(report, self._ptx, files.options, given.arrays)
        ran = Report(result.report)
        files.write(ran)
        print(result.output.decode(errors="replace"), end="")
        if not ran.ok:
            raise RunError(ran)
        _issue_warnings(ran)
        return ran

    def _describe(
        self, grid: Dimensions, block: Dimensions | None, extra_smem: int, dependent: bool
    ) -> tuple[str, dict[str, Any]]:
        """Returns a JSON report of only this kernel, and the options for the launch's geometry."""
        if not self._ptx:
            raise ValueError(f"'{self.name}' was stored without its PTX, so compile it again")
        blocks, threads, smem_bytes = geometry_of(
            self.properties, grid, block, extra_smem, dependent
        )
        report = json.dumps({"schema": 1, "kernels": [self.properties]})
        return report, {"grid": blocks, "block": threads, "dynamic_smem": smem_bytes}

    def query_driver(self) -> Record:
        """Loads the kernel on the GPU, and returns the resource usage that the driver reports.

        The keys are `register_count`, `local_memory_size`, `static_smem_bytes` and `blocks_per_sm`,
        as in `properties`. The last is None if the block size is unknown. Raises `DriverError`.
        """
        return query(self._image, self.properties)

    def __repr__(self) -> str:
        return f"<kopt.Kernel {self.name} for {self.properties.arch}>"


class LaunchCheck:
    """The check of one launch, as a callable that can be pickled for another process."""

    def __init__(
        self,
        kernel: Kernel,
        grid: Dimensions,
        args: Sequence[Any],
        block: Dimensions | None,
        extra_smem: int,
        dependent: bool,
    ) -> None:
        self._report, shape = kernel._describe(grid, block, extra_smem, dependent)
        given = CheckArguments(kernel.properties, args)
        self._ptx, self._options, self._arrays = kernel._ptx, shape | given.options, given.arrays

    def __call__(self, options: dict[str, Any], stop: threading.Event | None = None) -> Report:
        merged = self._options | options
        return Report(
            _native.check_launch(self._report, self._ptx, merged, self._arrays, stop).report
        )


class Module:
    """The result of `compile`: a verified cubin and its kernels. It can be pickled."""

    def __init__(self, result: _native.Result) -> None:
        self.report = Report(result.report)
        """The `Report` of the compilation."""
        self.output = result.output
        """The bytes that the `emit` option asks for, by default the cubin."""
        self.cubin = result.cubin
        """The bytes of the cubin."""
        self.ptx = result.ptx
        """The text of the PTX."""
        image = Image(result.cubin)
        self.kernels = {entry.name: Kernel(image, entry, self.ptx) for entry in self.report.kernels}
        """A dictionary of each `Kernel` by its name."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        for kernel in self.kernels.values():
            kernel._ptx = self.ptx


def _is_path(source: Any) -> bool:
    """A string is a path unless it looks like code."""
    if isinstance(source, str):
        return (
            bool(source)
            and not re.search(r"[\n{\0]", source)
            and (os.path.exists(source) or not re.search(r"\s", source))
        )
    return isinstance(source, os.PathLike)


def read_source(source: Any) -> tuple[bytes, str]:
    """Returns the bytes of a path, text or an MLIR module, and a file name for locations."""
    if _is_path(source):
        return Path(source).read_bytes(), os.fspath(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source), "<bytes>"
    # Text is the only form that different versions of MLIR can exchange.
    if hasattr(source, "operation"):
        source = source.operation.get_asm(enable_debug_info=True)
    if not isinstance(source, str):
        raise TypeError(
            f"expected text, bytes, a path or an MLIR module, got {type(source).__name__}"
        )
    return source.encode(errors="replace"), "<string>"


def compile_quietly(
    data: bytes, name: str, options: dict[str, Any], stop: threading.Event | None = None
) -> Module:
    """Compiles without issuing warnings. Setting `stop` cancels the call."""
    files = ReportFiles(options, [name])
    module = Module(_native.compile_bytes(data, name, files.options, stop))
    files.write(module.report)
    if not module.report.ok:
        raise CompileError(module.report)
    return module


def compile(source: Any, arch: str | None = None, **options: Any) -> Module:
    """Compiles MLIR or PTX, verifies the machine code, and returns a `Module`.

    - `source` is a path, text, bytes, or a module from any MLIR's Python bindings.
    - `arch` is the target, such as `"sm_90a"`. It may be left out if the source names one.
    - `options` are those of the `kopt` command, with underscores for hyphens. Examples are
      `smem_layout="pack"`, `link=[...]`, `allow=[...]`, `ptxas_args=[...]`, `params={...}` and
      `cache=False`. `html` and `sarif` name files to write the report to.

    Issues a `KoptWarning` for each warning. Raises `CompileError` for an error in the source or the
    options, and `OSError` if the file cannot be read.
    """
    module = compile_quietly(*read_source(source), {"arch": arch, **options})
    _issue_warnings(module.report)
    return module


def check(source: Any, **options: Any) -> Report:
    """Checks MLIR, PTX, binaries or build logs as `kopt check` does, and returns a `Report`.

    `source` is the path of a file or a folder, a list of paths, text, bytes or an MLIR module.
    `options` are as for `compile`. Findings raise no exception or warning, so test `Report.ok`. An
    unreadable file and an unknown option are findings too.
    """
    paths = source if isinstance(source, list | tuple) else [source] if _is_path(source) else None
    files = ReportFiles(options, paths or ())
    report = Report(
        _native.check_bytes(*read_source(source), files.options).report
        if paths is None
        else _native.check_paths(paths, files.options).report
    )
    files.write(report)
    return report


class Program:
    """A source with a variant for each target and block size, each compiled on first request.

    `source` is what `compile` takes, or a function that returns such a source when it is called
    with the target and the block size (three integers, or None). `arch` and `block` are the
    defaults for a variant that does not give its own. `options` go to `compile`.
    """

    def __init__(
        self,
        source: Any,
        *,
        arch: str | None = None,
        block: Dimensions | None = None,
        **options: Any,
    ) -> None:
        self._source, self._options = source, {"arch": arch, "block": block, **options}
        self._variants: dict[tuple[Any, ...], Module] = {}
        self._locks: dict[tuple[Any, ...], threading.Lock] = {}

    def _with_defaults(
        self, arch: str | None, block: Dimensions | None
    ) -> tuple[str | None, tuple[int, ...] | None]:
        arch = self._options.get("arch") if arch is None else arch
        block = self._options.get("block") if block is None else block
        return arch, None if block is None else dimensions(block, "block")

    def variant(self, arch: str | None = None, block: Dimensions | None = None) -> Module:
        """Returns the `Module` for this target and block size. Raises what `compile` raises."""
        arch, shape = self._with_defaults(arch, block)
        with self._locks.setdefault((arch, shape), threading.Lock()):
            if (arch, shape) not in self._variants:
                source = self._source(arch, shape) if callable(self._source) else self._source
                options: dict[str, Any] = self._options | {"arch": arch, "block": shape}
                self._variants[arch, shape] = compile(source, **options)
            return self._variants[arch, shape]

    def properties(
        self, kernel: str, arch: str | None = None, block: Dimensions | None = None
    ) -> KernelProperties:
        """Returns the properties of the named kernel in this variant.

        Raises `KeyError` if there is no such kernel, `ValueError` if the kernel states a block size
        other than the variant's, and what `compile` raises.
        """
        arch, shape = self._with_defaults(arch, block)
        found = self.variant(arch, shape).kernels[kernel].properties
        if shape is not None and found.block != list(shape):
            raise ValueError(f"'{kernel}' has a fixed block size of {found.block}")
        return found

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_locks": {}}
