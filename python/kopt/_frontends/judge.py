"""Which findings stop a launch, and how they reach the user."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from operator import methodcaller
from typing import Any, NoReturn

from kopt import _native
from kopt._frontends import execute
from kopt._frontends.launch import FrontendKernel, Launch, Unsupported
from kopt._frontends.tally import (
    ALLOWED,
    ASSUMED,
    CLEAN,
    FAULTY,
    SAMPLED,
    UNCHECKED,
    WARNING,
    Tally,
)
from kopt._frontends.target import FrontendError
from kopt._report import Finding, Report, RunError

# Keeps a module's frames out of the traceback that pytest shows for a finding.
is_run_error = methodcaller("errisinstance", RunError)
__tracebackhide__ = is_run_error

_UNPROVEN, _UNSUPPORTED = "sync-unproven", "run-unsupported"
# These findings mean that kopt could not check a launch, not that the kernel has a fault.
_UNCHECKED_IDS = {_UNPROVEN, _UNSUPPORTED, "invalid-usage", "invalid-input", "toolchain-failed"}
# Prefixes of entries in the report's `not_checked`. The first group means that the check fell back
# on made-up values, which prove nothing about bounds. The second appears in most checks.
_INVENTED_VALUES_PREFIXES = "global memory", "some of global memory"
_ROUTINE_PREFIXES = "the other ", "reads of global memory that nothing has written"


def validate_options(options: Mapping[str, Any]) -> None:
    if problems := _native.find_bad_options(options):
        raise FrontendError("; ".join(error.message for error in Report(problems).errors))


def read_allowances(texts: Iterable[str]) -> list[tuple[str, str]]:
    """Parses each `ID` or `KERNEL:ID` into a glob for kernel names and a finding's id."""
    pairs = [(kernel or "*", rule) for kernel, _, rule in (t.rpartition(":") for t in texts)]
    validate_options({"allow": [rule for _, rule in pairs]})
    return pairs


def _make_finding(rule: str, severity: str, kernel: str | None, message: str) -> Finding:
    absent = dict.fromkeys(["location", "cause", "ptxas_code", "fix"])
    return Finding(absent, id=rule, severity=severity, kernel=kernel, message=message, notes=[])


@dataclass(frozen=True)
class Verdict:
    """What kopt has found in one launch, before anything is allowed."""

    findings: Sequence[Finding]
    # What the verdict assumes or leaves out, as pairs of a kind (ASSUMED or UNCHECKED) and a text.
    caveats: Sequence[tuple[str, str]] = ()
    # Some blocks of the grid were left out.
    is_sampled: bool = False
    # A run on the CPU has not written its results.
    has_stopped: bool = False

    @staticmethod
    def of(kernel: FrontendKernel, report: Report, needs_results: bool) -> "Verdict":
        def located(finding: Finding) -> Finding:
            location = finding.location or kernel.properties.get("location")
            return Finding(finding, kernel=kernel.name, location=location)

        findings = [*kernel.findings, *report.diagnostics]
        sync = report.kernels[0].sync if report.kernels else None
        caveats = [(ASSUMED, text) for text in sync.assumes] if sync else []
        for omission in sync.not_checked if sync else ():
            # Cut off the advice, which names options of the command line.
            text = re.split("; |, as no --", omission)[0]
            if omission.startswith(_INVENTED_VALUES_PREFIXES):
                findings.append(_make_finding(_UNPROVEN, "warning", kernel.name, text))
            elif not omission.startswith(_ROUTINE_PREFIXES):
                caveats.append((UNCHECKED, text))
        is_sampled = bool(sync and (sync.blocks_checked or 0) < (sync.blocks_in_grid or 0))
        has_stopped = needs_results and not report.ok
        return Verdict(list(map(located, findings)), caveats, is_sampled, has_stopped)

    @staticmethod
    def of_unsupported(kernel: FrontendKernel, why: Unsupported, needs_results: bool) -> "Verdict":
        finding = _make_finding(_UNSUPPORTED, "error", kernel.name, f"unsupported: {why}")
        return Verdict([finding], has_stopped=needs_results)

    @cached_property
    def has_faults(self) -> bool:
        return any(
            found.severity == "error" and found.id not in _UNCHECKED_IDS for found in self.findings
        )

    @cached_property
    def is_incomplete(self) -> bool:
        return any(finding.id in _UNCHECKED_IDS for finding in self.findings)

    @cached_property
    def is_conclusive(self) -> bool:
        """Whether the launch has passed, so that its floats and array contents cannot matter."""
        return not self.has_faults and not self.is_incomplete


def _raise_at(error: RunError, finding: Finding) -> NoReturn:
    """Ends the traceback in a frame at the kernel's line, where tools look for the cause."""
    location = re.fullmatch(r"(.+?):(\d+)(?::\d+)?", finding.location or "")
    if not location:
        raise error
    code = compile("raise error", location[1], "exec")
    name = finding.kernel or "kernel"
    exec(code.replace(co_name=name, co_firstlineno=int(location[2])), {"error": error})
    raise error


class Judge:
    """Decides whether each launch may go on. `options` go to every check and run."""

    def __init__(self, allow: Iterable[str], options: Mapping[str, Any]) -> None:
        validate_options(options)
        self.options, self.tally = options, Tally()
        # The report of each error that was raised, in case the user's code has caught the error.
        self.raised: list[Report] = []
        self._allowances = read_allowances(allow)

    @contextmanager
    def allowing(self, texts: Iterable[str]) -> Iterator[None]:
        added = read_allowances(texts)
        self._allowances += added
        try:
            yield
        finally:
            for allowance in added:
                self._allowances.remove(allowance)

    def allowed_in(self, kernel: FrontendKernel) -> set[str]:
        return {rule for glob, rule in self._allowances if fnmatchcase(kernel.name, glob)}

    def run(self, kernel: FrontendKernel, describe: Callable[[], Launch]) -> None:
        """Executes a launch on the CPU, and judges it."""
        # A run keeps its results only if its faults are allowed.
        allowed = self.allowed_in(kernel)
        denied = set(self.options["deny"]) - allowed
        options = {**self.options, "allow": sorted(allowed), "deny": sorted(denied)}
        try:
            verdict = Verdict.of(kernel, execute.run(describe(), options), needs_results=True)
        except Unsupported as why:
            verdict = Verdict.of_unsupported(kernel, why, needs_results=True)
        self.judge(kernel, verdict)

    def may_stop(self, verdict: Verdict) -> bool:
        """Whether `judge` could raise, in a test that allows nothing."""
        return verdict.has_faults or (verdict.is_incomplete and _UNPROVEN in self.options["deny"])

    def _kind_of(self, finding: Finding, allowed: set[str]) -> str | None:
        if finding.id in _UNCHECKED_IDS:
            return UNCHECKED
        if finding.id in allowed:
            return ALLOWED
        return {"error": FAULTY, "warning": WARNING}.get(finding.severity)

    def judge(self, kernel: FrontendKernel, verdict: Verdict) -> None:
        """Counts the launch. Raises RunError if it must not go on."""
        allowed, kinds, errors = self.allowed_in(kernel), set(), []
        denies_unchecked = _UNPROVEN in self.options["deny"] and _UNPROVEN not in allowed
        for finding in verdict.findings:
            if kind := self._kind_of(finding, allowed):
                kinds.add(kind)
                self.tally.note(kind, finding)
            stops_run = verdict.has_stopped and finding.severity == "error"
            if kind == FAULTY or stops_run or (kind == UNCHECKED and denies_unchecked):
                errors.append(Finding(finding, severity="error"))
        for kind, text in verdict.caveats:
            self.tally.remark(kind, text, kernel.name)
        outcome = next((kind for kind in (FAULTY, UNCHECKED, ALLOWED) if kind in kinds), CLEAN)
        self.tally.kernels.add(kernel.name)
        self.tally.launches[outcome] += 1
        self.tally.launches[SAMPLED] += verdict.is_sampled and outcome == CLEAN
        if errors:
            fields = {"schema": 1, "ok": False, "toolchain": {}, "kernels": []}
            self.raised.append(report := Report(json.dumps(fields | {"diagnostics": errors})))
            _raise_at(RunError(report), errors[0])
