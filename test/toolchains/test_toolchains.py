"""kopt on what Triton, CuTe DSL and CUTLASS produce. An optional suite: see CONTRIBUTING.md."""

import sys
from pathlib import Path

import cutlass_library

import kopt
from support import BUILD, ids, run

HERE = Path(__file__).parent


def compile_with_cute(name, folder):
    run(
        sys.executable,
        HERE / "cute_kernels.py",
        name,
        cwd=folder,
        env={"CUTE_DSL_DUMP_DIR": folder},
    )
    return next(folder.glob("*.ptx"))


def test_cute_dsl_loses_a_lone_alloc_and_kopt_restores_it(tmp_path):
    ptx = compile_with_cute("alone", tmp_path)
    assert "setmaxnreg.inc" in ptx.read_text()
    for evidence in (tmp_path, ptx):
        assert [finding.ptxas_code for finding in kopt.check(evidence).errors] == ["C7508"]
    (cured,) = kopt.compile_many([ptx])
    assert cured.report.kernels[0].setmaxnreg.sass == [{"op": "inc", "count": 200}]


def test_a_correct_cute_dsl_kernel_is_proven(tmp_path):
    compile_with_cute("roles", tmp_path)
    report = kopt.check(tmp_path)
    assert (ids(report), report.kernels[0].setmaxnreg.pool) == ([], "safe")


def test_triton_compiles_through_the_wrapper(tmp_path):
    environment = {"TRITON_PTXAS_PATH": BUILD / "bin/kopt-ptxas", "TRITON_CACHE_DIR": tmp_path}
    run(sys.executable, HERE / "triton_kernels.py", env=environment)
    report = kopt.check(tmp_path)
    assert report.ok
    assert sorted(entry.setmaxnreg.status for entry in report.kernels) == ["kept", "none"]

    strict = environment | {"TRITON_ALWAYS_COMPILE": 1, "KOPT_OPTIONS": "--max-registers 16"}
    failed = run(sys.executable, HERE / "triton_kernels.py", env=strict, check=False)
    assert failed.returncode != 0
    assert "limit-exceeded" in failed.stderr


def test_cutlass_loses_it_under_rdc_and_keeps_it_without(tmp_path):
    headers = Path(cutlass_library.__file__).parent / "source/include"
    command = [
        "nvcc",
        "-std=c++17",
        "--expt-relaxed-constexpr",
        f"-I{headers}",
        "-c",
        HERE / "cutlass_gemm.cu",
        "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]",
        "-o",
        tmp_path / "gemm.o",
    ]
    log = run(*command, "-rdc=true").stderr
    assert {finding.ptxas_code for finding in kopt.check(log.encode()).diagnostics} == {
        "C7504",
        "C7509",
    }
    report = kopt.check(tmp_path / "gemm.o")
    assert [finding.ptxas_code for finding in report.errors] == ["C7504"]
    assert report.kernels[0].wgmma == "serialized"

    run(*command, "-DNDEBUG")
    report = kopt.check(tmp_path / "gemm.o")
    (entry,) = report.kernels
    assert (ids(report), entry.setmaxnreg.status, entry.setmaxnreg.pool, entry.wgmma) == (
        [],
        "kept",
        "safe",
        "pipelined",
    )
