"""The report, and findings as exceptions and warnings."""

import json
from typing import Any

from kopt import _native


class Record(dict[str, Any]):
    """An object of the JSON report. Each key is also an attribute."""

    def __getattr__(self, key: str) -> Any:
        try:
            return self[key]
        except KeyError:
            raise AttributeError(key) from None


class Finding(Record):
    id: str
    severity: str
    kernel: str | None
    location: str | None
    cause: str | None
    ptxas_code: str | None
    message: str
    fix: str | None
    notes: list[Record]

    def __str__(self) -> str:
        return _native.render(
            json.dumps({"schema": 1, "kernels": [], "diagnostics": [self]}), "diagnostics"
        ).rstrip()


class KernelProperties(Record):
    """A kernel's entry in the report. A figure that is not known is None."""

    name: str
    arch: str
    block: list[int] | None
    block_assumed: bool
    cluster: list[int] | None
    register_count: int | None
    local_memory_size: int | None
    spill_store_bytes: int | None
    spill_load_bytes: int | None
    spill_instructions: int | None
    static_smem_bytes: int | None
    dynamic_smem_bytes: int | None
    needs_smem_opt_in: bool | None
    blocks_per_sm: int | None
    parameter_sizes: list[int] | None
    parameter_types: list[str] | None
    parameter_alignments: list[int] | None
    parameter_writes: list[str] | None
    arguments: list[Record] | None
    smem: list[Record] | None
    setmaxnreg: Record
    wgmma: str
    requirements: list[Record]
    waits_for_previous_grid: bool | None
    sync: Record | None
    bank_conflicts: list[Record] | None
    tmem_columns: int | None
    tmem: list[Record] | None


class Report:
    """What kopt found out. `str` gives the table that the command prints."""

    def __init__(self, text: str) -> None:
        fields = json.loads(text, object_hook=Record)
        self.json = text
        self.ok: bool = fields.ok
        self.toolchain: Record = fields.toolchain
        self.kernels = [KernelProperties(kernel) for kernel in fields.kernels]
        self.diagnostics = [Finding(finding) for finding in fields.diagnostics]
        self.output: str = fields.get("output") or ""

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.diagnostics if finding.severity == "error"]

    def html(self) -> str:
        return _native.render(self.json, "html")

    def sarif(self) -> str:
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
    """The input has errors, or the toolchain is broken."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report
        self.diagnostics = report.diagnostics

    def __str__(self) -> str:
        return "\n".join(map(str, self.report.errors))


class RunError(Exception):
    """A launch has a fault, or its run on the CPU could not go on. No array has changed."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        return "\n".join(map(str, self.report.errors))


class KoptWarning(UserWarning):
    """A finding that does not stop the build."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding
