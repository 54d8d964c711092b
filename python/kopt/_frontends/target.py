"""The GPU that kopt emulates, and whether there is a real one."""

import ctypes
import json
import subprocess
import sys
from dataclasses import dataclass

from kopt import _native
from kopt._report import Report

_PRINT_FIRST_GPU = """
import ctypes
cuda, major, minor = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_int()
if not cuda.cuInit(0) and not cuda.cuDeviceComputeCapability(*map(ctypes.byref, (major, minor)), 0):
    print(10 * major.value + minor.value)
"""


class FrontendError(RuntimeError):
    """`enable` or `allow` has an invalid argument, or no supported frontend is installed."""


@dataclass(frozen=True)
class Target:
    sm: int
    multiprocessors: int
    threads_per_sm: int
    registers_per_sm: int
    smem_bytes_per_sm: int
    smem_bytes_per_block: int
    smem_bytes_without_opt_in: int

    @staticmethod
    def named(arch: str) -> "Target":
        result = _native.describe_arch(arch)
        if not result.output:
            raise FrontendError(Report(result.report).errors[0].message)
        return Target(**json.loads(result.output))

    @property
    def arch(self) -> str:
        return f"sm_{self.sm}{'a' if self.sm >= 90 else ''}"

    @property
    def capability(self) -> tuple[int, int]:
        return divmod(self.sm, 10)


def find_gpu() -> int | None:
    """The architecture of the first GPU, such as 90."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    # Ask a child process: once this one has started the driver, it can neither fork nor choose its
    # GPUs.
    command = [sys.executable, "-I", "-S", "-c", _PRINT_FIRST_GPU]
    answer = subprocess.run(command, capture_output=True, check=True).stdout
    return int(answer) if answer else None
