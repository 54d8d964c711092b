"""Running or checking one launch."""

import ctypes
import re
import struct
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kopt import _native
from kopt._argument_options import MAX_FETCHED_BYTES
from kopt._arrays import DeviceArray
from kopt._frontends.launch import Launch, LaunchOptions, Unsupported
from kopt._frontends.tensors import bytes_at, storage_of, storages_holding, without_overlaps
from kopt._report import Report

# Only in an array of at least this size can an offset overflow 32 bits.
_LARGE_ARRAY_BYTES = 1 << 31
_PAGE_BYTES = 4096
_UNUSED_ADDRESS = 1 << 62
_STRAY_ADDRESS = re.compile(r"the address (0x[0-9a-f]+), which is in no array")


def _stray_addresses(report: Report) -> list[int]:
    matches = (_STRAY_ADDRESS.search(finding.message) for finding in report.diagnostics)
    return [int(match[1], 16) for match in matches if match]


def _possible_pointers(launch: Launch, contents: Mapping[str, int]) -> set[int]:
    pieces = [arg.value for arg in launch.arguments if isinstance(arg.value, bytes)]
    for argument, view in launch.arrays:
        if contents.get(argument.which) and view.element[0] == "i":
            count = min(view.span, MAX_FETCHED_BYTES)
            pieces.append(ctypes.string_at(contents[argument.which], count))
    aligned = b"".join(piece[: len(piece) // 8 * 8] for piece in pieces)
    return {word for (word,) in struct.iter_unpack("<Q", aligned) if word >= _PAGE_BYTES}


def _execute(
    launch: Launch, contents: Mapping[str, int], options: Mapping[str, Any], in_place: bool
) -> Report:
    """Runs or checks the launch.

    If the kernel follows a pointer that it got as an integer, a second attempt adds the live tensor
    at that address.
    """

    def attempt(launch: Launch) -> Report:
        given, kernel = LaunchOptions(launch, contents, lends_storages=in_place), launch.kernel
        merged = {**given.with_geometry(), **options}
        call = _native.run_launch if in_place else _native.check_launch
        return Report(call(kernel.report_json, kernel.ptx, merged, given.arrays).report)

    report = attempt(launch)
    if not _stray_addresses(report):
        return report
    pointers = _possible_pointers(launch, contents)
    if found := storages_holding(pointers):
        launch = replace(launch, storages=without_overlaps([*launch.storages, *found]))
        report = attempt(launch)
    for address in _stray_addresses(report):
        pointer = max((start for start in pointers if start <= address), default=None)
        if (
            pointer is not None
            and address - pointer < _LARGE_ARRAY_BYTES
            and not any(0 <= pointer - lent.address < lent.span for lent in launch.storages)
        ):
            raise Unsupported("it follows a pointer to memory that belongs to no live tensor")
    return report


def check(launch: Launch, contents: Mapping[str, int], options: Mapping[str, Any]) -> Report:
    """Checks a launch. LaunchOptions describes `contents`. Raises Unsupported."""
    # With no array at all, kopt would not check global memory.
    if not launch.arrays:
        launch = replace(launch, storages=[bytes_at(_UNUSED_ADDRESS, 1)])
    return _execute(launch, contents, options, in_place=False)


def _with_whole_storages(launch: Launch) -> Launch:
    """Passes whole storages, so that an access outside a view finds what it would on a GPU."""
    arguments, storages = [], list(launch.storages)
    for argument in launch.arguments:
        if isinstance(argument.value, DeviceArray) and not argument.map:
            storages.append(storage_of(argument.value))
            argument = replace(argument, value=struct.pack("<Q", argument.value.address))
        arguments.append(argument)
    return replace(launch, arguments=arguments, storages=without_overlaps(storages))


def run(launch: Launch, options: Mapping[str, Any]) -> Report:
    """Runs a launch on the CPU, and writes its arrays in place. Raises Unsupported."""
    contents = {argument.which: view.address for argument, view in launch.arrays}
    # A meta tensor has only a size.
    if any(view.span and not view.address for _, view in launch.arrays):
        return check(launch, contents, options)
    # Check first: a run would take minutes to reach the last blocks, and a check starts with those.
    if any(view.span >= _LARGE_ARRAY_BYTES for _, view in launch.arrays):
        checked = check(launch, contents, options)
        if any(finding.id != "sync-unproven" for finding in checked.errors):
            return checked
    if "global-out-of-bounds" in options["allow"]:
        launch = _with_whole_storages(launch)
    report = _execute(launch, contents, options, in_place=True)
    print(report.output, end="")
    return report
