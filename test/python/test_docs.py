"""The docs say what is true, and what users have stored still opens."""

import re
from pathlib import Path

import pytest

import kopt
from kopt import _native
from support import BUILD, KOPT, LLVM, ROOT, SMALL, kernel, run

DOCS = ROOT / "docs"
STORED = ROOT / "test" / "Inputs" / "stored"


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def test_generated_pages_are_current():
    assert (DOCS / "findings.md").read_text() == run(KOPT, "explain", "--markdown").stdout
    for name in ("ops.md", "passes.md"):
        assert (DOCS / name).read_text() == (BUILD / "include/kopt" / name).read_text()


def test_every_example_in_the_op_reference_parses():
    examples = blocks(DOCS / "ops.md", "mlir")
    assert len(examples) >= 17
    # The kernel around each example defines %c0 already.
    bodies = [example.replace("%c0 = arith.constant 0 : index", "") for example in examples]
    kernels = [kernel(body, "%i: index") for body in bodies]
    run(KOPT, "--split-input-file", input="// -----\n".join(kernels))


def test_the_kernel_on_the_tensor_memory_page_is_safe():
    (body,) = blocks(DOCS / "tensor-memory.md", "mlir")
    assert kopt.compile(kernel(body), "sm_100a").report.kernels[0].sync.verdict == "safe"


def test_the_readme_shows_the_small_example_and_its_report(small):
    readme = ROOT / "README.md"
    assert blocks(readme, "mlir")[0] == SMALL.read_text()
    assert str(small.report).split("\n", 1)[1] in readme.read_text()


def test_every_option_and_report_key_is_documented(small):
    options = set(re.findall(r"(?m)^  (--?[a-z-]+)", run(KOPT, "--help").stdout))
    assert {
        option for option in options if f"`{option}" not in (DOCS / "cli.md").read_text()
    } == set()
    keys = set(re.findall(r'"(\w+)":', small.report.json))
    assert {key for key in keys if f"`{key}`" not in (DOCS / "report.md").read_text()} == set()


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *DOCS.glob("*.md")]:
        for target in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_page_on_parameters_works():
    page = DOCS / "parameters.md"
    body = "%ring = kopt.ring.alloc : !ring"
    assert "!kopt.ring<8 x" in run(KOPT, input=blocks(page, "mlir")[0] + kernel(body)).stdout
    assert "clusters of 1 x" in run("bash", "-ec", blocks(page, "sh")[0], cwd=ROOT).stdout


@pytest.mark.parametrize("page", ["python.md", "inference.md"])
def test_the_python_examples_run(monkeypatch, page):
    monkeypatch.chdir(ROOT)
    examples = [example for example in blocks(DOCS / page, "python") if "torch" not in example]
    assert examples
    exec("\n".join(examples), {})


@pytest.mark.parametrize("page", ["cpp.md", "c.md", "plugin.md"])
def test_the_shell_examples_run(page, tmp_path, ptxas):
    """cpp.md's builds the example frontend against an installed kopt, and runs its suite."""
    (script,) = blocks(DOCS / page, "sh")
    run("bash", "-ec", script, cwd=ROOT, env={"TMPDIR": tmp_path, "KOPT_PTXAS": ptxas})


def test_the_page_on_launches_shows_its_finding(tmp_path):
    page = DOCS / "launches.md"
    (tmp_path / "build").symlink_to(ROOT / "build")
    done = run("bash", "-ec", blocks(page, "sh")[0], cwd=tmp_path)
    assert blocks(page, "text")[0] in done.stderr


def test_the_page_on_hangs_shows_its_remark(tmp_path):
    page = DOCS / "hangs.md"
    for folder in "build", "examples":
        (tmp_path / folder).symlink_to(ROOT / folder)
    done = run("bash", "-ec", blocks(page, "sh")[0], cwd=tmp_path)
    for excerpt in blocks(page, "text")[1].split("...\n"):
        assert excerpt in done.stderr


def run_whole_program_steps(count, folder, **env):
    steps = blocks(DOCS / "whole-programs.md", "sh")[:count]
    run("bash", "-eo", "pipefail", "-c", "".join(steps), cwd=ROOT, env={"TMPDIR": folder, **env})


def test_a_whole_program_lowers_with_stock_mlir(tmp_path):
    run_whole_program_steps(1, tmp_path)
    assert b"mgpuTensorMapEncodeTiledMemref" in (tmp_path / "host.o").read_bytes()


def test_a_whole_program_runs_on_the_gpu(torch, nvcc, tmp_path):
    if not LLVM.exists():
        pytest.skip("needs MLIR's tools")
    run_whole_program_steps(3, tmp_path, CUDA_HOME=Path(nvcc).resolve().parents[1])


@pytest.mark.parametrize("name", ["all-ops.mlir", "all-ops.mlirbc"])
def test_stored_modules_still_open(name):
    assert run(KOPT, STORED / name).stdout == run(KOPT, STORED / "all-ops.mlir").stdout
    assert "kopt.warp_specialize" in run(KOPT, STORED / name).stdout


def test_a_stored_report_still_opens_whole():
    stored = (STORED / "report.json").read_text()
    before, after = kopt.Report(stored), kopt.Report(_native.render(stored, "json"))
    for old, new in zip(
        before.kernels + before.diagnostics, after.kernels + after.diagnostics, strict=True
    ):
        assert old.items() <= new.items()
