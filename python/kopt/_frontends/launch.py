"""A kernel that a frontend has compiled and a launch of it, in terms that all frontends share."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kopt import _native
from kopt._argument_options import ArgumentOptions
from kopt._arrays import DeviceArray
from kopt._report import Finding, KernelProperties, Report

# kopt takes a struct's field to be this wide, unless it must be wider.
_FIELD_BYTES = 4


class Unsupported(Exception):
    """kopt cannot follow this launch. It is no fault of the kernel's."""


class FrontendKernel:
    """`cubin` is what the frontend's own ptxas has made of `ptx`."""

    def __init__(self, name: str, ptx: str, cubin: bytes, options: Mapping[str, Any]) -> None:
        self.name, self.ptx = name, ptx
        self._cubin, self._options = cubin, options

    @cached_property
    def _report(self) -> Report:
        if not self.ptx:
            raise Unsupported("it was compiled elsewhere, and its PTX was not kept")
        result = _native.check_assembled(self._cubin, self.ptx, f"{self.name}.ptx", self._options)
        return Report(result.report)

    @cached_property
    def properties(self) -> KernelProperties:
        """Raises Unsupported."""
        for kernel in self._report.kernels:
            if kernel.name == self.name:
                return kernel
        errors = self._report.errors
        raise Unsupported(errors[0].message if errors else "its cubin has no such kernel")

    @property
    def findings(self) -> list[Finding]:
        """Those that need no launch, such as a dropped setmaxnreg."""
        return [found for found in self._report.diagnostics if found.kernel in (None, self.name)]

    def blocks_per_sm(self, threads: int, smem_bytes: int) -> int:
        options = {"kernels": [self.name], "block": threads, "dynamic_smem": smem_bytes}
        result = _native.check_assembled(self._cubin, self.ptx, self.name, options)
        return next((kernel.blocks_per_sm or 0 for kernel in Report(result.report).kernels), 0)

    @cached_property
    def report_json(self) -> str:
        return json.dumps({"schema": 1, "kernels": [self.properties]})


@dataclass(frozen=True)
class Argument:
    """A parameter of the PTX, or with `offset` a field of one."""

    position: int
    value: DeviceArray | bytes
    label: str = ""
    offset: int | None = None
    is_float: bool = False
    # For an array that is passed in a tensor map: the values of `--map`, and its type.
    map: str = ""
    element: str | None = None

    @property
    def which(self) -> str:
        return f"{self.position}" if self.offset is None else f"{self.position}+{self.offset}"


@dataclass(frozen=True)
class Launch:
    kernel: FrontendKernel
    grid: tuple[int, ...]
    block: tuple[int, ...]
    cluster: tuple[int, ...] | None
    smem_bytes: int
    arguments: Sequence[Argument]
    # Memory that the kernel reaches by its real addresses.
    storages: Sequence[DeviceArray] = ()

    @property
    def arrays(self) -> list[tuple[Argument, DeviceArray]]:
        return [(arg, arg.value) for arg in self.arguments if isinstance(arg.value, DeviceArray)]


class LaunchOptions(ArgumentOptions):
    """A launch as a check or a run takes it.

    `contents` has, by `which`, the host's address of each array whose values are given. Storages
    are lent with `lends_storages`.
    """

    def __init__(self, launch: Launch, contents: Mapping[str, int], lends_storages: bool) -> None:
        super().__init__()
        self.options["label"] = []
        self._launch = launch
        self._first_uses: dict[tuple[Any, ...], str] = {}
        for argument in launch.arguments:
            try:
                self._add(argument, contents.get(argument.which))
            except (TypeError, ValueError) as error:
                raise Unsupported(f"'{argument.label or argument.which}': {error}") from None
        for storage in launch.storages:
            which = hex(storage.address)
            self.options["arg"].append(f"{which}=u8[{storage.span}]")
            if lends_storages:
                self.lend(which, storage.address, storage, storage)

    def _add(self, argument: Argument, contents: int | None) -> None:
        which, value = argument.which, argument.value
        if argument.label:
            self.options["label"].append(f"{which}={argument.label}")
        if argument.map:
            self.options["map"].append(f"{which}={argument.map}")
        if isinstance(value, DeviceArray):
            self._add_array(argument, value, contents)
        elif argument.offset is None:
            self.set_bytes(argument.position, 0, value)
        else:
            for start in range(0, len(value), _FIELD_BYTES):
                field = value[start : start + _FIELD_BYTES]
                self.set_bytes(argument.position, argument.offset + start, field)

    def _add_array(self, argument: Argument, view: DeviceArray, contents: int | None) -> None:
        which = argument.which
        identity = view.address, argument.element or view.element, view.shape, view.strides
        first = self._first_uses.setdefault(identity, which) if view.address else which
        # Memory that is lent in place shows by itself which arrays overlap.
        if first != which and contents != view.address:
            self.options["arg"].append(f"{which}=same:{first}")
            return
        self.describe(which, view, argument.element)
        if contents:
            self.lend(which, contents, view, view)

    def with_geometry(self) -> dict[str, Any]:
        launch = self._launch
        geometry = {"grid": launch.grid, "block": launch.block, "cluster": launch.cluster}
        return {**geometry, "dynamic_smem": launch.smem_bytes, **self.options}
