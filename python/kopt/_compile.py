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


def _issue_warnings(report: Report) -> None:
    """Issues each warning at the user's line, which is two calls above this function."""
    for finding in report.diagnostics:
        if finding.severity == "warning":
            warnings.warn(KoptWarning(finding), stacklevel=3)


class Kernel:
    """One kernel of a module. Only `launch`, `bind` and `query_driver` need a GPU."""

    # A kernel that version 0.1.0 pickled has no PTX. `Module.__setstate__` supplies it.
    _ptx = ""

    def __init__(self, image: Image, properties: KernelProperties, ptx: str = "") -> None:
        self.name = properties.name
        self.properties = properties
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
        """Checks the arguments against the kernel's parameters, and launches it.

        The default stream is the current one of the arrays' library. `block` is for a kernel
        that does not give its own. `extra_smem` adds bytes for `gpu.dynamic_shared_memory`.
        With `dependent`, the kernel may start while the one before it on the stream still runs.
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
        """Does all the work of `launch` but the launch, and returns a function that does that.

        Unless a stream is given, each call uses the one that is current then.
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
        """Looks for faults in the launch that `launch` would make, and changes no array.

        An array may be on any device, or be just its shape. Those on the CPU give their values,
        and so do small ones of integers on a GPU. `...` lets kopt invent an argument. The
        findings are in the report. `stream` is ignored, and the options are the command's.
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

        The arguments are those of `launch`, with arrays on the CPU. What the kernel prints goes to
        `sys.stdout`. Raises RunError, and issues a KoptWarning for each warning. `stream` is
        ignored, and the options are the command's.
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
        """The driver's own figures, under the keys of `properties`."""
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
    """A verified cubin. `output` is what the `emit` option names."""

    def __init__(self, result: _native.Result) -> None:
        self.report = Report(result.report)
        self.output, self.cubin, self.ptx = result.output, result.cubin, result.ptx
        image = Image(result.cubin)
        self.kernels = {entry.name: Kernel(image, entry, self.ptx) for entry in self.report.kernels}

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
    """Compiles MLIR or PTX, given as text, bytes, a path or a host's module.

    The options are the command's: `smem_layout="pack"`, `link=[...]`, `allow=[...]`,
    `ptxas_args=[...]`, `cache=False` and so on. Raises CompileError, and issues a KoptWarning
    for each warning.
    """
    module = compile_quietly(*read_source(source), {"arch": arch, **options})
    _issue_warnings(module.report)
    return module


def check(source: Any, **options: Any) -> Report:
    """Checks a file, a folder, a list of them, bytes or text. Findings are in the report."""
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
    """A source with a variant for each target and block, each compiled on first request.

    `source` is what `compile` takes, or a function from the target and the block to that.
    """

    def __init__(self, source: Any, **options: Any) -> None:
        self._source, self._options = source, options
        self._variants: dict[tuple[Any, ...], Module] = {}
        self._locks: dict[tuple[Any, ...], threading.Lock] = {}

    def variant(self, arch: str | None = None, block: Dimensions | None = None) -> Module:
        shape = None if block is None else dimensions(block, "block")
        with self._locks.setdefault((arch, shape), threading.Lock()):
            if (arch, shape) not in self._variants:
                source = self._source(arch, shape) if callable(self._source) else self._source
                self._variants[arch, shape] = compile(source, arch, block=shape, **self._options)
            return self._variants[arch, shape]

    def properties(
        self, kernel: str, arch: str | None = None, block: Dimensions | None = None
    ) -> KernelProperties:
        found = self.variant(arch, block).kernels[kernel].properties
        if block is not None and found.block != list(dimensions(block, "block")):
            raise ValueError(f"'{kernel}' has a fixed block size of {found.block}")
        return found

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_locks": {}}
