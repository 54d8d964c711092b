"""Each way to embed kopt, from outside the checkout."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from support import BUILD, EXAMPLES, ROOT, SMALL, run


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", folder, "--strip")
    if (BUILD / "nvidia").exists():
        (folder / "nvidia").symlink_to(BUILD / "nvidia")
    return folder


def test_a_c_program_links_with_the_installed_library(prefix, tmp_path):
    run(
        "cc",
        ROOT / "test/capi/CApiTest.c",
        f"-I{prefix}/include",
        f"-L{prefix}/lib",
        "-lkopt",
        "-o",
        tmp_path / "program",
    )
    run(tmp_path / "program", env={"LD_LIBRARY_PATH": prefix / "lib"})


def test_the_library_exports_only_the_c_api():
    symbols = run(
        "nm", "-D", "--defined-only", "--format=just-symbols", BUILD / "lib/libkopt.so"
    ).stdout.split()
    header = (ROOT / "include/kopt-c/Kopt.h").read_text()
    assert len(symbols) == header.count("KOPT_API") - 1
    assert all(f"{symbol}(" in header for symbol in symbols)


def test_the_language_server_knows_the_dialect():
    document = {
        "uri": "file:///k.mlir",
        "languageId": "mlir",
        "version": 1,
        "text": "kopt.reg.alloc 7",
    }
    messages = [
        {"id": 0, "method": "initialize", "params": {"capabilities": {}}},
        {"method": "textDocument/didOpen", "params": {"textDocument": document}},
        {"id": 1, "method": "shutdown"},
        {"method": "exit"},
    ]
    bodies = [json.dumps({"jsonrpc": "2.0", **message}) for message in messages]
    session = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    assert "must be a multiple of 8" in run(BUILD / "bin/kopt-lsp-server", input=session).stdout


def test_the_wheel_works_in_a_clean_environment(tmp_path):
    wheel = Path(run(ROOT / "dev", "test-wheel").stdout.strip())
    audit = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).stdout.split())
    assert int(re.search(r'platform tag: "manylinux_2_(\d+)', audit)[1]) <= 28
    licences = {Path(name).stem for name in ZipFile(wheel).namelist() if "/licenses/" in name}
    assert licences >= {"LICENSE", "llvm", "zlib", "zstd", "lz4", "libstdc++"}
    assert wheel.stat().st_size < 45 * 2**20
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(tmp_path / "venv/bin/pip", "install", "-q", f"{wheel}[ptxas,lit]")

    def clean(tool, *arguments):
        command = [tmp_path / "venv/bin" / tool, *arguments]
        return subprocess.run(
            command,
            env={"PATH": "/nowhere"},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=True,
        ).stdout

    report = json.loads(clean("kopt", "compile", EXAMPLES / "gemm.mlir", "--json", "--no-cache"))
    assert report["kernels"][0]["setmaxnreg"]["status"] == "kept"
    assert report["toolchain"]["ptxas_path"].startswith(str(tmp_path))
    assert "Cuda compilation tools" in clean("kopt-ptxas", "--version")
    assert "168" in clean(
        "python", "-c", f"import kopt; print(kopt.compile('{SMALL}', 'sm_90a', cache=False).report)"
    )

    (tmp_path / "suite").mkdir()
    (tmp_path / "suite/lit.cfg.py").write_text("import kopt.lit; kopt.lit.configure(config)")
    for name, expected in (("right", "setmaxnreg.inc"), ("wrong", "setmaxnreg.up")):
        lines = f"// REQUIRES: ptxas\n// RUN: %kopt-compile %s --emit ptx | FileCheck %s\n// CHECK: {expected}\n"
        (tmp_path / f"suite/{name}.mlir").write_text(lines + SMALL.read_text())
    assert "PASS" in clean("lit", "suite/right.mlir")
    with pytest.raises(subprocess.CalledProcessError):
        clean("lit", "suite/wrong.mlir")

    shutil.copy(ROOT / "test/Run/same-value-stores.ptx", tmp_path / "stores.ptx")
    (tmp_path / "suite/runs.mlir").write_text(
        "// RUN: kopt run %S/../stores.ptx --block 64 --arg '0=u32[2]:7,7' --print 0 | FileCheck %s\n"
        "// CHECK: 7 7\n"
    )
    assert "PASS" in clean("lit", "suite/runs.mlir")

    # pip's ptxas stands in for a system's that is too old.
    (old := tmp_path / "cuda/bin/ptxas").parent.mkdir(parents=True)
    old.write_text("#!/bin/sh\necho 'Cuda compilation tools, release 11.5, V11.5.119'")
    old.chmod(0o755)
    command = (tmp_path / "venv/bin/kopt", "compile", SMALL, "--arch=sm_90a", "--json")
    report = json.loads(run(*command, env={"CUDA_HOME": tmp_path / "cuda"}).stdout)
    assert "/venv/" in report["toolchain"]["ptxas_path"]
