"""What machine code tells with no PTX and no log."""

import re

import pytest

import kopt
from cubins import WGMMA, assemble, cubin_of, hold, roles
from support import BUILD, EXAMPLES, ids, run


def test_waits_after_each_wgmma_are_found(each_ptxas, tmp_path):
    assert ids(kopt.check(cubin_of(each_ptxas, WGMMA, tmp_path))) == []
    report = kopt.check(cubin_of(each_ptxas, WGMMA, tmp_path, "-O0"))
    assert (ids(report), report.kernels[0].wgmma) == (["wgmma-serialized"], "serialized")


def test_one_wgmma_that_is_waited_for_is_not_serialized(ptxas, tmp_path):
    single = re.sub(r"wgmma.mma_async[^;]*%other[^;]*;", "", WGMMA)
    report = kopt.check(cubin_of(ptxas, single, tmp_path))
    assert (ids(report), report.kernels[0].wgmma) == ([], "unknown")


def test_a_drop_is_suspected_only_with_every_mark(ptxas, tmp_path):
    gemm = kopt.compile(EXAMPLES / "gemm.mlir", emit="ptx").ptx
    assert ids(kopt.check(cubin_of(ptxas, gemm, tmp_path))) == []
    calls = WGMMA.replace(
        "// HOOK",
        "{ .param .b64 a; st.param.b64 [a], %tile; s: .callprototype _(.param .b64 _); call %address, (a), s; }",
    )
    assert "C7506" in assemble(ptxas, calls, tmp_path / "k")
    assert "setmaxnreg-suspected-drop" in ids(kopt.check(cubin_of(ptxas, calls, tmp_path)))
    smaller = calls.replace(".reqntid 384", ".reqntid 256")
    assert "setmaxnreg-suspected-drop" not in ids(kopt.check(cubin_of(ptxas, smaller, tmp_path)))
    never_asked = re.sub("setmaxnreg.*", "", WGMMA)
    assert ids(kopt.check(cubin_of(ptxas, never_asked, tmp_path))) == []


@pytest.mark.parametrize(
    ("counts", "pool"),
    [
        ((120, 120, 120, 160), "hangs"),
        ((120, 120, 120, 152), "unknown"),
        ((None, None, 176), "hangs"),
        ((40, 240, 240), "unknown"),
    ],
)
def test_counts_that_fit_in_no_assignment_are_an_error(ptxas, tmp_path, counts, pool):
    report = kopt.check(cubin_of(ptxas, roles(*((count, "") for count in counts)), tmp_path))
    assert report.kernels[0].setmaxnreg.pool == pool
    assert ids(report) == ["register-pool-exceeded"] * (pool == "hangs")


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_89", "sm_90a", "sm_100a", "sm_120a"])
@pytest.mark.parametrize("shape", ["once", "loop", "before"])
def test_spills_are_counted_and_their_loop_is_found(nvdisasm, tmp_path, arch, shape):
    ptx = roles((None, hold(60, shape)), arch=arch, bounds=".maxnreg 32", version="9.0")
    ptxas = next((BUILD / "ptxas-newest").rglob("ptxas"))
    report = kopt.check(cubin_of(ptxas, ptx, tmp_path, arch=arch))
    listed = re.findall(r"\b(?:STL|LDL)\b", run(nvdisasm, tmp_path / "alone.cubin").stdout)
    assert report.kernels[0].spill_instructions == len(listed) > 0
    assert ids(report) == ["register-spill"]
    said = "are in a loop" if shape == "loop" else "no spill is in a loop"
    assert said in report.diagnostics[0].message


def test_an_old_cubin_does_not_list_its_spills(tmp_path):
    ptxas = next((BUILD / "ptxas-oldest").rglob("ptxas"))
    report = kopt.check(cubin_of(ptxas, roles((None, hold(60)), bounds=".maxnreg 32"), tmp_path))
    (kernel,) = report.kernels
    assert (kernel.spill_instructions, kernel.spill_store_bytes) == (None, None)
