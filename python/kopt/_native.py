"""The C API, through ctypes, which releases the GIL for each call."""

import ctypes
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future, wait
from ctypes import c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any

from _kopt_command import load_library
from kopt._lent_arrays import LentArray


class _Bytes(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("size", c_size_t))


_SIGNATURES: dict[str, list[Any]] = {
    "koptVersion": [c_char_p],
    "koptOptionsCreate": [c_void_p],
    "koptOptionsSet": [c_bool, c_void_p, c_char_p, c_char_p],
    "koptOptionIsFlag": [c_bool, c_char_p],
    "koptOptionsSetArray": [None, c_void_p, c_char_p, c_void_p, c_size_t, c_bool],
    "koptOptionsCancel": [None, c_void_p],
    "koptOptionsDestroy": [None, c_void_p],
    "koptCompile": [c_void_p, _Bytes, c_char_p, c_void_p],
    "koptCheck": [c_void_p, _Bytes, c_char_p, c_void_p],
    "koptCheckPaths": [c_void_p, c_void_p, c_size_t, c_void_p],
    "koptCheckAssembled": [c_void_p, _Bytes, _Bytes, c_char_p, c_void_p],
    "koptCheckLaunch": [c_void_p, _Bytes, _Bytes, c_void_p],
    "koptRunLaunch": [c_void_p, _Bytes, _Bytes, c_void_p],
    "koptLayOut": [c_void_p, c_char_p, c_char_p],
    "koptDescribeArch": [c_void_p, c_char_p],
    "koptResultStatus": [c_int, c_void_p],
    "koptResultOutput": [_Bytes, c_void_p],
    "koptResultCubin": [_Bytes, c_void_p],
    "koptResultPtx": [_Bytes, c_void_p],
    "koptResultReport": [_Bytes, c_void_p, c_char_p],
    "koptResultFromJson": [c_void_p, _Bytes],
    "koptResultDestroy": [None, c_void_p],
    "koptRequirementsCreate": [c_void_p, _Bytes, c_char_p],
    "koptRequirementsFindBroken": [c_char_p, c_void_p, c_void_p, c_void_p, c_void_p],
    "koptRequirementsRead": [c_bool, c_void_p, c_size_t],
    "koptRequirementsDestroy": [None, c_void_p],
    "koptPackingCreate": [c_void_p],
    "koptPackingAddBuffer": [c_size_t, c_void_p, c_uint64, c_uint64, c_int64, c_int64],
    "koptPackingAddConflict": [c_bool, c_void_p, c_size_t, c_size_t],
    "koptPackingSolve": [c_char_p, c_void_p, c_uint64, c_double],
    "koptPackingOffset": [c_uint64, c_void_p, c_size_t],
    "koptPackingSize": [c_uint64, c_void_p],
    "koptPackingIsOptimal": [c_bool, c_void_p],
    "koptPackingDestroy": [None, c_void_p],
}

POLL_SECONDS = 0.05

# The keyword arguments whose names differ from those of their options.
_OPTION_NAMES = {"ptxas_args": "ptxas-arg", "kernels": "kernel", "args": "arg", "params": "param"}


def _load() -> ctypes.CDLL:
    loaded = load_library()
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded


library = _load()


@dataclass(frozen=True)
class Result:
    """A copy of the contents of a KoptResult."""

    report: str
    output: bytes
    cubin: bytes
    ptx: str


def version() -> str:
    return str(library.koptVersion().decode())


def c_strings(strings: Sequence[bytes]) -> "ctypes.Array[c_char_p]":
    return (c_char_p * (len(strings) + 1))(*strings, None)


def _c_string(text: "str | os.PathLike[str]") -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"{text!r} has a NUL in it")
    return encoded


def _view(data: bytes) -> _Bytes:
    view = _Bytes(ctypes.cast(c_char_p(data), c_void_p), len(data))
    # A cancelled call can outlive its caller, so the view keeps the data alive.
    view.owner = data
    return view


def _copy(view: _Bytes) -> bytes:
    return ctypes.string_at(view.data, view.size)


def _take(handle: int) -> Result:
    try:
        return Result(
            _copy(library.koptResultReport(handle, b"json")).decode(),
            _copy(library.koptResultOutput(handle)),
            _copy(library.koptResultCubin(handle)),
            _copy(library.koptResultPtx(handle)).decode(errors="replace"),
        )
    finally:
        library.koptResultDestroy(handle)


def _format_option(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yields the command-line options, as names and values, for one keyword argument."""
    option = _OPTION_NAMES.get(name, name.replace("_", "-"))
    if value is None:
        return
    if library.koptOptionIsFlag(_c_string(option)):
        opposite = option.removeprefix("no-") if option.startswith("no-") else f"no-{option}"
        yield option if value else opposite, ""
    elif name in ("block", "cluster", "grid") and isinstance(value, tuple | list):
        yield option, ",".join(map(str, value))
    elif isinstance(value, Mapping):
        yield from ((option, f"{which}={number}") for which, number in value.items())
    else:
        for item in value if isinstance(value, tuple | list | set | frozenset) else [value]:
            yield option, item if isinstance(item, os.PathLike) else str(item)


class _Options:
    def __init__(self, options: Mapping[str, Any], arrays: Sequence[LentArray]) -> None:
        self.handle, self.arrays = library.koptOptionsCreate(), arrays
        for array in arrays:
            library.koptOptionsSetArray(
                self.handle, _c_string(array.which), array.address, array.size, array.is_writable
            )
        weakref.finalize(self, library.koptOptionsDestroy, self.handle).atexit = False
        self.are_valid = True
        for keyword, given in options.items():
            for name, value in _format_option(keyword, given):
                self.are_valid &= library.koptOptionsSet(
                    self.handle, _c_string(name), _c_string(value)
                )


def _call(
    function: Callable[..., int],
    arguments: Sequence[Any],
    options: Mapping[str, Any],
    stop: threading.Event | None = None,
    arrays: Sequence[LentArray] = (),
) -> Result:
    """Calls the function on another thread, as Python handles Ctrl-C only between C calls."""
    given = _Options(options, arrays)
    result: Future[Result] = Future()

    def work() -> None:
        try:
            result.set_result(_take(function(*arguments, given.handle)))
        except BaseException as error:
            result.set_exception(error)

    worker = threading.Thread(target=work, name="kopt", daemon=True)
    try:
        worker.start()
        while not wait([result], POLL_SECONDS).done:
            if stop and stop.is_set():
                raise CancelledError
    except BaseException:
        library.koptOptionsCancel(given.handle)
        # The call needs a moment to kill ptxas and remove its files. If it has arrays, wait until
        # it ends, since a run must restore them.
        wait([result], None if arrays and worker.is_alive() else 5 * POLL_SECONDS)
        raise
    return result.result()


def find_bad_options(options: Mapping[str, Any]) -> str | None:
    """Returns a JSON report of the invalid options, or None if all are valid."""
    if _Options(options, ()).are_valid:
        return None
    return check_paths([], options).report


def compile_bytes(
    data: bytes, name: str, options: Mapping[str, Any], stop: threading.Event | None = None
) -> Result:
    return _call(library.koptCompile, (_view(data), _c_string(name)), options, stop)


def check_bytes(data: bytes, name: str, options: Mapping[str, Any]) -> Result:
    return _call(library.koptCheck, (_view(data), _c_string(name)), options)


def check_paths(paths: Sequence["str | os.PathLike[str]"], options: Mapping[str, Any]) -> Result:
    names = c_strings([_c_string(path) for path in paths])
    return _call(library.koptCheckPaths, (names, len(paths)), options)


def check_assembled(cubin: bytes, ptx: str, name: str, options: Mapping[str, Any]) -> Result:
    arguments = _view(cubin), _view(ptx.encode()), _c_string(name)
    return _call(library.koptCheckAssembled, arguments, options)


def check_launch(
    report: str,
    ptx: str,
    options: Mapping[str, Any],
    arrays: Sequence[LentArray] = (),
    stop: threading.Event | None = None,
) -> Result:
    arguments = _view(report.encode()), _view(ptx.encode())
    return _call(library.koptCheckLaunch, arguments, options, stop, arrays)


def run_launch(
    report: str, ptx: str, options: Mapping[str, Any], arrays: Sequence[LentArray]
) -> Result:
    arguments = _view(report.encode()), _view(ptx.encode())
    return _call(library.koptRunLaunch, arguments, options, arrays=arrays)


def read_requirements(ptx: str, kernel: str) -> int:
    """Returns the handle of a KoptRequirements, which the caller must destroy."""
    handle: int = library.koptRequirementsCreate(_view(ptx.encode()), _c_string(kernel))
    if not handle:
        raise ValueError(f"the PTX has no kernel '{kernel}'")
    return handle


def lay_out(mlir_type: str, attributes: str) -> Result:
    return _take(library.koptLayOut(_c_string(mlir_type), _c_string(attributes)))


def describe_arch(arch: str) -> Result:
    return _take(library.koptDescribeArch(_c_string(arch)))


def render(report: str, form: str) -> str:
    data = report.encode()
    handle = library.koptResultFromJson(_view(data))
    try:
        return _copy(library.koptResultReport(handle, form.encode())).decode()
    finally:
        library.koptResultDestroy(handle)
