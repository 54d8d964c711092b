"""A ptxas that starts before its PTX exists gives what any other gives, and leaves nothing."""

import os
import sys

import pytest

import kopt
from support import EXAMPLES, ROOT, SMALL, kernel, run


@pytest.mark.parametrize("source", [SMALL, EXAMPLES / "gemm.mlir"], ids=["small", "gemm"])
def test_the_cubin_is_that_of_an_ordinary_run(ptxas, tmp_path, source):
    # kopt starts no script early.
    script = tmp_path / "ptxas"
    script.write_text(f'#!/bin/sh\nexec {ptxas} "$@"\n')
    script.chmod(0o755)
    early, late = (
        kopt.compile(source, "sm_90a", ptxas=one, cache=False) for one in (ptxas, script)
    )
    assert early.cubin == late.cubin


def test_a_compile_that_stops_before_ptxas_leaves_no_file_or_process(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    unsupported = kernel('llvm.call_intrinsic "llvm.nvvm.tcgen05.wait.ld"() : () -> ()')
    for _ in range(2):
        descriptors = len(os.listdir("/proc/self/fd"))
        with pytest.raises(kopt.CompileError, match="not available on sm_90a"):
            kopt.compile(unsupported, "sm_90a", cache=False)
    assert len(os.listdir("/proc/self/fd")) == descriptors
    assert not list(tmp_path.iterdir())
    commands = run("sh", "-c", "cat /proc/[0-9]*/cmdline", check=False).stdout
    assert f"-o\0{tmp_path}" not in commands


def test_it_works_where_ptxas_may_not_open_kopts_descriptors():
    """A process that cannot be dumped hides its descriptors from all but root."""
    script = (
        "import ctypes, kopt; ctypes.CDLL(None).prctl(4, 0);"
        f"assert kopt.compile({str(SMALL)!r}, 'sm_90a', cache=False).cubin"
    )
    run(sys.executable, "-c", script, env={"PYTHONPATH": ROOT / "python"})
