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

# Struct parameters are described in fields of this size, except for the addresses of arrays.
_FIELD_BYTES = 4


class Unsupported(Exception):
    """kopt cannot check or run this launch. This does not mean that the kernel has a fault."""


class FrontendKernel:
    """A kernel's PTX, and the cubin that the frontend's own ptxas has assembled from it."""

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
        """The findings that need no launch, such as a setmaxnreg that ptxas has ignored."""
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
    """A PTX parameter or, if `offset` is set, a field of one."""

    position: int
    value: DeviceArray | bytes
    label: str = ""
    offset: int | None = None
    is_float: bool = False
    # For an array that is passed in a tensor map: the value of `--map`, and the element type.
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
    """A launch as the options and arrays of a check or a run.

    `contents` maps `Argument.which` to the host address of each array whose values are known. With
    `lends_storages`, the contents of the launch's storages are passed too.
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
        # Arrays that are lent in place need no `same:`, as their addresses show that they overlap.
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
