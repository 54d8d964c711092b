"""The report, and findings as exceptions and warnings."""

import json
from typing import Any

from kopt import _native


class Record(dict[str, Any]):
    """An object of the JSON report, as a dictionary. Each key can also be read as an attribute."""

    def __getattr__(self, key: str) -> Any:
        try:
            return self[key]
        except KeyError:
            raise AttributeError(key) from None


class Finding(Record):
    """One error, warning or remark. `str` formats it as the `kopt` command does."""

    id: str
    """The kind of finding, such as `"smem-race"`. `kopt explain ID` describes it."""
    severity: str
    """`"error"`, `"warning"` or `"remark"`."""
    kernel: str | None
    """The name of the kernel, if the finding is about one."""
    location: str | None
    """The location in the source, if it is known."""
    cause: str | None
    """For `invalid-input`, the kind of mistake."""
    ptxas_code: str | None
    """The code of ptxas's message, if the finding has one."""
    message: str
    """What is wrong."""
    fix: str | None
    """What to change, if kopt has advice."""
    notes: list[Record]
    """Further details, each with a `location` and a `message`."""

    def __str__(self) -> str:
        return _native.render(
            json.dumps({"schema": 1, "kernels": [], "diagnostics": [self]}), "diagnostics"
        ).rstrip()


class KernelProperties(Record):
    """A kernel's entry in the report. A value that is not known is None.

    The entry has every key of a kernel in the JSON report, including those without a type here.
    """

    name: str
    """The kernel's symbol name."""
    arch: str
    """The target, such as `"sm_90a"`."""
    block: list[int] | None
    """The block size in x, y and z."""
    block_assumed: bool
    """Whether `block` is only an upper bound."""
    cluster: list[int] | None
    """The cluster size in x, y and z."""
    register_count: int | None
    """The registers of each thread at entry."""
    local_memory_size: int | None
    """The bytes of local memory of each thread."""
    spill_store_bytes: int | None
    """The bytes of spill stores, including those of callees."""
    spill_load_bytes: int | None
    """The bytes of spill loads, including those of callees."""
    spill_instructions: int | None
    """The number of stores and loads that spill."""
    static_smem_bytes: int | None
    """The bytes of static shared memory."""
    dynamic_smem_bytes: int | None
    """The bytes of dynamic shared memory that a launch must pass."""
    needs_smem_opt_in: bool | None
    """Whether shared memory exceeds 48 KiB, which needs `MaxDynamicSharedMemorySize`."""
    blocks_per_sm: int | None
    """How many blocks fit on one SM at once."""
    parameter_sizes: list[int] | None
    """The size in bytes of each PTX parameter."""
    parameter_types: list[str] | None
    """The type of each parameter as the PTX declares it, such as `"f32"`."""
    parameter_alignments: list[int] | None
    """The alignment that the kernel states for the address in each parameter, or else 1."""
    parameter_writes: list[str] | None
    """How each parameter's array is written: `"none"`, `"atomic"`, `"store"` or `"unknown"`."""
    arguments: list[Record] | None
    """The arguments as MLIR declares them. One argument may take several parameters."""
    smem: list[Record] | None
    """The `name`, `offset`, `size`, `alignment` and `location` of each shared buffer."""
    setmaxnreg: Record
    """Whether ptxas kept `setmaxnreg` (`status`), and the register pool's verdict (`pool`)."""
    wgmma: str
    """`"none"`, `"pipelined"`, `"serialized"` or `"unknown"`."""
    requirements: list[Record]
    """The `message` and `location` of each `kopt.require`."""
    waits_for_previous_grid: bool | None
    """Whether the PTX has a `griddepcontrol.wait`, which a dependent launch needs."""
    sync: Record | None
    """The result of the synchronisation check, with its `verdict`. None if there is no PTX."""
    bank_conflicts: list[Record] | None
    """The `location`, `ways` and `fix` of each access that has a bank conflict."""
    tmem_columns: int | None
    """The most columns of tensor memory that a block holds at once."""
    tmem: list[Record] | None
    """The buffers in tensor memory, described as in `smem` but in columns."""


class Report:
    """The result of a compilation, a check or a run.

    `text` is the JSON that the `kopt` command prints with `--json`. `str` returns the table that
    the command prints by default. Two reports are equal if their JSON is.
    """

    def __init__(self, text: str) -> None:
        fields = json.loads(text, object_hook=Record)
        self.json = text
        """The report as JSON text."""
        self.ok: bool = fields.ok
        """Whether no finding is an error."""
        self.toolchain: Record = fields.toolchain
        """The version of ptxas, as `ptxas`, and its path, as `ptxas_path`."""
        self.kernels = [KernelProperties(kernel) for kernel in fields.kernels]
        """A list with the `KernelProperties` of each kernel."""
        self.diagnostics = [Finding(finding) for finding in fields.diagnostics]
        """A list of every `Finding`."""
        self.output: str = fields.get("output") or ""
        """The text that the kernel printed in a run on the CPU, or else an empty string."""

    @property
    def errors(self) -> list[Finding]:
        """The findings whose severity is `"error"`."""
        return [finding for finding in self.diagnostics if finding.severity == "error"]

    def html(self) -> str:
        """Returns the report as an HTML page."""
        return _native.render(self.json, "html")

    def sarif(self) -> str:
        """Returns the findings as SARIF text."""
        return _native.render(self.json, "sarif")

    def __str__(self) -> str:
        return _native.render(self.json, "table")

    def __repr__(self) -> str:
        return f"<kopt.Report of {len(self.kernels)} kernels, ok={self.ok}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Report) and self.json == other.json

    def __hash__(self) -> int:
        return hash(self.json)

    def __reduce__(self) -> tuple[Any, ...]:
        return Report, (self.json,)


class CompileError(Exception):
    """The source or the options have errors, or the toolchain is broken. `str` lists the errors."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report
        """The `Report` of the failed compilation."""
        self.diagnostics = report.diagnostics
        """Every `Finding` of the report, including warnings."""

    def __str__(self) -> str:
        return "\n".join(map(str, self.report.errors))


class RunError(Exception):
    """A launch has a fault, or its run on the CPU could not continue. No array has changed."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report
        """The `Report` that has the errors."""

    def __str__(self) -> str:
        return "\n".join(map(str, self.report.errors))


class KoptWarning(UserWarning):
    """The warning that kopt issues for a finding that is not an error."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding
        """The `Finding`."""
