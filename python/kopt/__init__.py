"""Compile GPU kernels whose shared memory and register split are verified."""

from kopt._builders import (
    Array,
    SmemAllocator,
    Struct,
    StructView,
    Union,
    warpgroup_reg_alloc,
    warpgroup_reg_dealloc,
)
from kopt._compile import Kernel, Module, Program, check, compile
from kopt._driver import DriverError
from kopt._frontends.session import Session, allow, enable
from kopt._frontends.target import FrontendError
from kopt._kernel_builder import Builder, Ring, Role, Tile
from kopt._native import version as _version
from kopt._packing import Buffer, Plan, pack_buffers
from kopt._report import CompileError, Finding, KernelProperties, KoptWarning, Report, RunError
from kopt._sweep import Job, LaunchJob, LaunchOutcome, Outcome, check_many, compile_many
from kopt._tensor_map import TensorMap

__version__ = _version()

__all__ = [
    "Array",
    "Buffer",
    "Builder",
    "CompileError",
    "DriverError",
    "Finding",
    "FrontendError",
    "Job",
    "Kernel",
    "KernelProperties",
    "KoptWarning",
    "LaunchJob",
    "LaunchOutcome",
    "Module",
    "Outcome",
    "Plan",
    "Program",
    "Report",
    "Ring",
    "Role",
    "RunError",
    "Session",
    "SmemAllocator",
    "Struct",
    "StructView",
    "TensorMap",
    "Tile",
    "Union",
    "allow",
    "check",
    "check_many",
    "compile",
    "compile_many",
    "enable",
    "pack_buffers",
    "warpgroup_reg_alloc",
    "warpgroup_reg_dealloc",
]
