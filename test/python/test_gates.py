"""Each gate fails where it could not look."""

import re

import pytest

import kopt
from cubins import BOUNDED, UNBOUNDED, WGMMA, assemble, cubin_of, hold, roles
from support import SMALL, ids, run

LIMITS = [{"max_registers": 255}, {"max_local_bytes": 9999}, {"max_spill_bytes": 9999}]
SPILLING = roles((None, hold(60)), bounds=".maxnreg 32")


def assert_blind(report, said):
    assert {finding.id for finding in report.errors} == {"gate-unevaluated"}
    assert said in report.errors[0].message


def object_with(nvcc, folder, code, *flags, source="__global__ void k(int *p) { *p = 1; }"):
    folder.mkdir(exist_ok=True)
    (folder / "k.cu").write_text(source)
    target = f"-gencode=arch=compute_90a,code={code}"
    run(nvcc, target, *(flags or ["-c"]), folder / "k.cu", "-o", folder / "k.o")
    return folder / "k.o"


@pytest.mark.parametrize(
    "gate", [*LIMITS, {"deny": ["register-spill"]}, {"deny": ["wgmma-serialized"]}]
)
def test_ptx_and_lto_alone_pass_no_gate(nvcc, tmp_path, gate):
    assert kopt.check(object_with(nvcc, tmp_path, "sm_90a"), **gate).ok
    assert_blind(kopt.check(object_with(nvcc, tmp_path, "compute_90a"), **gate), "only PTX")
    assert_blind(kopt.check(object_with(nvcc, tmp_path, "lto_90a", "-dc"), **gate), "LTO IR")


def test_lto_has_no_setmaxnreg_to_require(nvcc, tmp_path):
    lto = object_with(nvcc, tmp_path, "lto_90a", "-dc")
    assert_blind(kopt.check(lto, require_setmaxnreg="k"), "LTO IR")
    assert kopt.check(lto, require_setmaxnreg="k", allow=["gate-unevaluated"]).ok


@pytest.mark.parametrize("gate", LIMITS)
def test_a_log_without_figures_passes_no_limit(gate):
    cut = b"ptxas info : Compiling entry function 'k' for 'sm_90a'"
    assert_blind(kopt.check(cut, **gate), "the log does not show")
    assert_blind(kopt.check(b"ptxas info : (C9999) A note", **gate), "names no kernel")


def test_a_limit_needs_machine_code():
    with pytest.raises(kopt.CompileError, match="makes no machine code"):
        kopt.compile(SMALL, "sm_90a", emit="llvm", max_registers=255)


def test_a_small_frame_does_not_bound_the_spills(ptxas, tmp_path):
    assert_blind(kopt.check(cubin_of(ptxas, SPILLING, tmp_path), max_spill_bytes=9999), "spills")


@pytest.mark.parametrize(
    "denied", ["smem-race", "register-pool-exceeded", "bank-conflict", "smem-capacity"]
)
def test_a_denial_needs_the_ptx(ptxas, tmp_path, denied):
    assert kopt.check(BOUNDED, deny=[denied]).ok
    assert_blind(kopt.check(cubin_of(ptxas, BOUNDED, tmp_path), deny=[denied]), "no PTX")


@pytest.mark.parametrize("denied", ["global-race", "index-overflow"])
def test_a_denial_about_global_memory_needs_a_launch(denied):
    assert_blind(kopt.check(SMALL, arch="sm_90a", deny=[denied]), "only in a launch that you give")
    arrays = ["in=f32[128]", "out=f32[384]"]
    assert kopt.check(SMALL, arch="sm_90a", deny=[denied], grid=1, arg=arrays).ok


def test_a_kernel_with_no_proof_fails_the_denial_of_hangs(ptxas, tmp_path):
    spin = """.version 8.4
        .target sm_90a
        .address_size 64
        .entry k(.param .u64 flag) .reqntid 32 {
          .reg .b64 %a; .reg .b32 %x; .reg .pred %p;
          ld.param.u64 %a, [flag];
        again:
          ld.volatile.global.u32 %x, [%a];
          setp.eq.u32 %p, %x, 0;
          @%p bra again;
          ret;
        }"""
    deny = ["hang-unproven"]
    assert kopt.check(SMALL, arch="sm_90a", deny=deny).ok
    assert kopt.check(spin).ok
    for unproven in spin, cubin_of(ptxas, BOUNDED, tmp_path):
        assert [error.id for error in kopt.check(unproven, deny=deny).errors] == deny


def test_what_a_cubin_leaves_open_is_not_passed(ptxas, tmp_path):
    lost = cubin_of(ptxas, UNBOUNDED, tmp_path)
    assert_blind(kopt.check(lost, deny=["setmaxnreg-dropped"]), "no PTX")
    single = cubin_of(ptxas, re.sub(r"wgmma.mma_async[^;]*%other[^;]*;", "", WGMMA), tmp_path)
    assert_blind(
        kopt.check(single, deny=["wgmma-serialized"]),
        "does not show whether its wgmma are serialized",
    )


def test_a_pool_with_no_proof_fails_its_denial(ptxas, tmp_path):
    deny = ["register-pool-unproven"]
    assert ids(kopt.check(cubin_of(ptxas, BOUNDED, tmp_path), deny=deny)) == deny
    assert_blind(kopt.check(assemble(ptxas, BOUNDED, tmp_path / "k"), deny=deny), "no PTX")


def test_a_baseline_must_pair_a_kernel_and_keep_its_figures(ptxas, tmp_path):
    old = tmp_path / "old.json"
    old.write_text(kopt.check(BOUNDED).json)
    assert kopt.check(BOUNDED, baseline=old).ok
    assert_blind(kopt.check(BOUNDED.replace("split", "renamed"), baseline=old), "none with the")
    assert_blind(kopt.check(cubin_of(ptxas, BOUNDED, tmp_path), baseline=old), "dynamic shared")


def test_a_baseline_compares_the_spills_of_cubins(ptxas, tmp_path):
    old = tmp_path / "old.json"
    old.write_text(kopt.check(cubin_of(ptxas, SPILLING, tmp_path)).json)
    worse = cubin_of(ptxas, roles((None, hold(90)), bounds=".maxnreg 32"), tmp_path)
    assert "spill instructions" in kopt.check(worse, baseline=old).errors[0].message


@pytest.mark.parametrize("mode", ["-c", "-dc"])
@pytest.mark.parametrize("template", ["namespace {{ {} }}", "static {}"])
def test_kernels_of_internal_linkage_pair_across_checkouts(nvcc, tmp_path, mode, template):
    def build(checkout, size):
        body = f"__shared__ int s[{size}]; s[*p] = 1; __syncthreads(); *p = s[p[1]];"
        source = template.format(f"__global__ void k(int *p) {{ {body} }}")
        source += "\nvoid go(int *p) { k<<<1, 1>>>(p); }"
        return object_with(nvcc, tmp_path / checkout, "sm_90a", mode, source=source)

    old = tmp_path / "old.json"
    old.write_text(kopt.check(build("one", 64)).json)
    assert kopt.check(build("other", 64), baseline=old).ok
    (finding,) = kopt.check(build("third", 128), baseline=old).errors
    assert finding.id == "baseline-regression"
