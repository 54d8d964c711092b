"""kopt-ptxas checks whatever ptxas assembles, however the PTX reaches it."""

import shlex

import pytest

from cubins import BOUNDED, INPUTS, UNBOUNDED, WRAPPER, assemble
from support import EXAMPLES, run

HANGING = BOUNDED.replace("u32 232;", "u32 240;")
WAYS = {
    "a file": "TOOL -arch=sm_90a k.ptx -o k.cubin",
    "standard input": "cat k.ptx | TOOL -arch=sm_90a - -o k.cubin",
    "/dev/stdin": "TOOL -arch=sm_90a /dev/stdin -o k.cubin < k.ptx",
    "a pipe": "TOOL -arch=sm_90a <(cat k.ptx) --output-file=k.cubin",
    "a string": 'TOOL -arch=sm_90a --input-as-string "$(cat k.ptx)" -o k.cubin',
    "an options file": """echo '-arch sm_90a\n"k.ptx" -o k.cubin' > a; TOOL -optf a""",
    "nested files": "echo k.ptx > a; echo -optf a > b; echo -o k.cubin > c;"
    "TOOL -arch=sm_90a --options-file=b,c",
    "a pipe as output": "TOOL -arch=sm_90a k.ptx -o /dev/fd/3 3>&1 | cat > k.cubin",
    "standard output": "TOOL -arch=sm_90a k.ptx -o /dev/stdout > k.cubin",
    "nvcc's prefix": "TOOL $KOPT_PTXAS -arch=sm_90a k.ptx -o k.cubin",
}


@pytest.fixture
def shell(tmp_path, ptxas):
    def run_with(ptx, line, **environment):
        (tmp_path / "k.ptx").write_text(ptx)
        line = "set -o pipefail;" + line.replace("TOOL", shlex.quote(str(WRAPPER)))
        environment["KOPT_PTXAS"] = ptxas
        return run("bash", "-c", line, cwd=tmp_path, env=environment, check=False)

    return run_with


def test_the_wrapper_changes_no_byte(each_ptxas, tmp_path, monkeypatch):
    monkeypatch.setenv("KOPT_PTXAS", str(each_ptxas))
    assert run(WRAPPER, "--version").stdout == run(each_ptxas, "--version").stdout
    assemble(each_ptxas, BOUNDED, tmp_path / "k")
    direct = (tmp_path / "k.cubin").read_bytes()
    assert "Used 168 registers" in assemble(WRAPPER, BOUNDED, tmp_path / "k")
    assert (tmp_path / "k.cubin").read_bytes() == direct

    dropping = (WRAPPER, "--gpu-name", "sm_90a", INPUTS / "split.ptx", "-o", tmp_path / "k.cubin")
    done = run(*dropping, check=False)
    assert (done.returncode, "[setmaxnreg-dropped]" in done.stderr) == (1, True)
    run(*dropping, env={"KOPT_OPTIONS": "--allow setmaxnreg-dropped"})


@pytest.mark.parametrize("way", WAYS)
def test_each_way_in_is_checked(shell, ptxas, tmp_path, way):
    cubin = tmp_path / "k.cubin"
    done = shell(BOUNDED, WAYS[way])
    run(ptxas, "-arch=sm_90a", "k.ptx", "-o", "direct", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert cubin.read_bytes() == (tmp_path / "direct").read_bytes()

    done = shell(HANGING, WAYS[way])
    assert (done.returncode, "[register-pool-exceeded]" in done.stderr) == (1, True)
    assert not cubin.exists() or not cubin.read_bytes()


def test_output_that_is_thrown_away_is_checked(shell):
    line = "TOOL -arch=sm_90a k.ptx -o /dev/null"
    assert [shell(ptx, line).returncode for ptx in (BOUNDED, HANGING, UNBOUNDED)] == [0, 1, 1]


def test_a_second_make_fails_too(shell, tmp_path):
    line = "test -e k.cubin || " + WAYS["a file"]
    assert [shell(UNBOUNDED, line).returncode for _ in range(2)] == [1, 1]


def test_ptx_for_the_driver_is_proven(shell):
    line = "TOOL -arch=compute_90a k.ptx"
    assert shell(BOUNDED, line, KOPT_OPTIONS="--max-spill-bytes 0").returncode == 0
    assert "[register-pool-exceeded]" in shell(HANGING, line).stderr


def test_ptx_that_was_not_read_fails_a_gate(shell):
    line = "sed s/split/other/ k.ptx > l.ptx; TOOL -arch=sm_90a k.ptx l.ptx -o k.cubin"
    assert "[code-skipped]" in shell(BOUNDED, line).stderr
    assert shell(BOUNDED, line, KOPT_OPTIONS="--deny register-pool-unproven").returncode != 0


def test_ptxas_names_the_callers_input(shell):
    done = shell(BOUNDED.replace("ret;", "retire;"), WAYS["/dev/stdin"])
    assert (done.returncode, "ptxas /dev/stdin, line" in done.stderr) == (255, True)


def test_nvcc_leaves_the_object_the_same(nvcc, tmp_path):
    line = [nvcc, "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]", "-c", "-o", "k.o"]
    line += ["--objdir-as-tempdir", "-frandom-seed=1", EXAMPLES / "rdc" / "roles.cu"]
    checked = {"NVCC_APPEND_FLAGS": f"--ptxas-prefix={WRAPPER}"}
    objects = []
    for environment in ({}, checked):
        run(*line, cwd=tmp_path, env=environment)
        objects.append((tmp_path / "k.o").read_bytes())
    assert objects[0] == objects[1]
    done = run(*line, "-rdc=true", cwd=tmp_path, env=checked, check=False)
    assert (done.returncode, "[setmaxnreg-dropped]" in done.stderr) == (1, True)


def test_cmake_takes_the_line(nvcc, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.24)\nproject(k CUDA)\n"
        f"add_library(k {EXAMPLES}/rdc/roles.cu)\n"
        "set_target_properties(k PROPERTIES CUDA_SEPARABLE_COMPILATION ON)"
    )
    checked = {"NVCC_APPEND_FLAGS": f"--ptxas-prefix={WRAPPER}", "CUDACXX": nvcc}
    run("cmake", "-Bb", "-GNinja", "-DCMAKE_CUDA_ARCHITECTURES=90a", cwd=tmp_path, env=checked)
    done = run("cmake", "--build", "b", cwd=tmp_path, env=checked, check=False)
    assert (done.returncode, "[setmaxnreg-dropped]" in done.stdout) == (1, True)
