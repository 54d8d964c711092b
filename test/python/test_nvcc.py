"""What nvcc produces, and the recipes for a project that needs -rdc."""

import pytest

import kopt
from support import EXAMPLES, ids, run

TARGET = "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]"
SOURCES = EXAMPLES / "rdc"


def roles(report):
    return [entry.setmaxnreg.status for entry in report.kernels if "roles" in entry.name]


@pytest.mark.parametrize("mode", ["none", "speed", "size"])
def test_each_compression(nvcc, tmp_path, mode):
    run(
        nvcc,
        TARGET,
        f"--compress-mode={mode}",
        "-Xfatbin=-compress-all",
        "-fatbin",
        SOURCES / "roles.cu",
        "-o",
        tmp_path / "k",
    )
    report = kopt.check(tmp_path / "k")
    assert (ids(report), roles(report), report.kernels[0].setmaxnreg.pool) == ([], ["kept"], "safe")


def test_lto_is_named(nvcc, tmp_path):
    run(
        nvcc,
        "-gencode=arch=compute_90a,code=lto_90a",
        "-dc",
        SOURCES / "roles.cu",
        "-o",
        tmp_path / "k.o",
    )
    assert ids(kopt.check(tmp_path / "k.o")) == ["setmaxnreg-unverified"]


def test_rdc_drops_it_and_the_recipe_keeps_it(nvcc, tmp_path):
    others = [SOURCES / "caller.cu", SOURCES / "callee.cu"]
    log = run(
        nvcc,
        TARGET,
        "-rdc=true",
        "-shared",
        "-Xcompiler=-fPIC",
        SOURCES / "roles.cu",
        *others,
        "-o",
        tmp_path / "all.so",
    ).stderr
    for report in (kopt.check(tmp_path / "all.so"), kopt.check(log.encode())):
        assert [finding.ptxas_code for finding in report.errors] == ["C7504"]
    assert roles(kopt.check(tmp_path / "all.so")) == ["dropped"]

    run("cmake", "-S", SOURCES, "-B", tmp_path / "build", f"-DCMAKE_CUDA_COMPILER={nvcc}")
    run("cmake", "--build", tmp_path / "build")
    report = kopt.check(tmp_path / "build" / "libproject.so", require_setmaxnreg="roles")
    assert (report.ok, roles(report)) == (True, ["kept"])
