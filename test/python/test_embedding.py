"""Each way to embed kopt, from outside the checkout."""

import json
import subprocess
import sys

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
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    assert wheel.stat().st_size < 45 * 2**20
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(tmp_path / "venv/bin/pip", "install", "-q", f"{wheel}[ptxas]")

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
