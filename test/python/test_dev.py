"""./dev on systems that lack what it needs. Each case stops before it would build."""

import shutil

import pytest

from support import LLVM, ROOT, run

BASICS = (
    "bash",
    "cat",
    "dirname",
    "env",
    "grep",
    "head",
    "ln",
    "mkdir",
    "readlink",
    "realpath",
    "sed",
    "sort",
)


@pytest.fixture
def system(tmp_path):
    """A copy of ./dev, and a PATH with only the basics and the given scripts."""
    shutil.copy(ROOT / "dev", tmp_path)
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "bin").mkdir()
    for name in BASICS:
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))

    def run_on(script, tools=None, **environment):
        for name, body in (tools or {}).items():
            (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
            (tmp_path / "bin" / name).chmod(0o755)
        environment = {"PATH": tmp_path / "bin", "KOPT_LLVM": "", "CUDA_HOME": ""} | environment
        line = f"source ./dev help >/dev/null; {script}"
        return run("bash", "-c", line, cwd=tmp_path, env=environment, check=False)

    return run_on


def test_a_wrong_llvm_is_named(system, tmp_path):
    done = system("need_llvm", KOPT_LLVM=tmp_path)
    assert (done.returncode, "which is no LLVM 22" in done.stderr) == (2, True)


def test_without_apt_it_says_what_to_install(system):
    assert "set KOPT_LLVM" in system("is_llvm_22() { false; }; need_llvm").stderr
    done = system("need_llvm; need_header absent.h deb rpm-devel", KOPT_LLVM=LLVM)
    assert (done.returncode, "dnf install rpm-devel" in done.stderr) == (2, True)


def test_llvms_source_is_added_after_saying_so(system):
    tools = dict.fromkeys(["apt-get", "dpkg-query", "curl", "sudo"], "true") | {
        "apt-cache": "false"
    }
    done = system(
        'is_llvm_22() { false; }; as_root() { echo "root: $*" >&2; [[ $1 != tee ]] || cat >&2; }; need_llvm',
        tools,
    )
    steps = ["has no LLVM 22", "root: install", "-22 main", "apt-get install"]
    places = [done.stderr.index(step) for step in steps]
    assert (done.returncode, places) == (0, sorted(places))


@pytest.mark.parametrize(
    ("cmake", "ptxas", "is_old"), [("3.22.1", "11.5", True), ("4.0.0", "12.10", False)]
)
def test_tools_that_are_too_old_are_fetched(system, cmake, ptxas, is_old):
    tools = {"cmake": f"echo cmake version {cmake}", "ptxas": f"echo release {ptxas}, V0"}
    said = system('mkdir build; fetch() { echo "$@"; }; need_cmake; need_cuda', tools).stdout
    assert ("cmake==" in said, "nvidia-cuda-nvcc==" in said) == (is_old, is_old)
