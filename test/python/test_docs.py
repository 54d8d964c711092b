"""The docs say what is true, and what users have stored still opens."""

import os
import re
import sys
from pathlib import Path

import pytest

import kopt
from kopt import _native
from support import BUILD, KOPT, LLVM, ROOT, SMALL, kernel, run

README = ROOT / "README.md"
DOCS = ROOT / "docs"
STORED = ROOT / "test" / "Inputs" / "stored"
CODE_BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```")


def headings(page):
    """The anchor, the level and the offset of each heading."""
    prose = CODE_BLOCK.sub(lambda block: " " * len(block[0]), page.read_text())
    return [
        (re.sub(r"[^\w -]", "", found[2].lower()).replace(" ", "-"), len(found[1]), found.start())
        for found in re.finditer(r"(?m)^(#+) (.*)", prose)
    ]


def section(page, anchor):
    """The text under a heading, with its subsections."""
    ((level, start),) = [(level, at) for name, level, at in headings(page) if name == anchor]
    end = next((at for _, other, at in headings(page) if at > start and other <= level), None)
    return page.read_text()[start:end]


def blocks(page, language, anchor=None):
    text = section(page, anchor) if anchor else page.read_text()
    return [code for own, code in CODE_BLOCK.findall(text) if own == language]


def shell(script, folder, check=True, **env):
    """Runs a script with `kopt` and `python` on the PATH, as they are once the wheel is installed."""
    path = os.pathsep.join([str(KOPT.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {"PATH": path, "PYTHONPATH": ROOT / "python", **env}
    return run("bash", "-ec", script, cwd=folder, env=env, check=check)


def assert_shows(shown, done):
    """In what a page shows, `...` is any text."""
    pattern = ".*".join(map(re.escape, re.split(r"(?m)^\.\.\.\n|\.\.\.", shown)))
    assert re.search(pattern, done.stdout + done.stderr, re.S), done.stdout + done.stderr


def follow(page, folder, skip):
    """Saves each kernel and pastes each command in order, but for commands with a word in `skip`."""
    parts = CODE_BLOCK.findall(page.read_text())
    assert {language for language, _ in parts} <= {"mlir", "sh", "text"}
    for (language, code), (next_language, shown) in zip(parts, [*parts[1:], ("", "")], strict=True):
        if language == "mlir":
            (folder / "step.mlir").write_text(code)
        elif language == "sh" and not any(word in code for word in skip):
            shown = shown if next_language == "text" else ""
            done = shell(code, folder, check=False)
            assert done.returncode == (1 if "error:" in shown else 0), code + done.stderr
            assert_shows(shown, done)


@pytest.fixture
def checkout(tmp_path):
    """A folder that looks like a built checkout, for commands that write files."""
    for name in "build", "examples":
        (tmp_path / name).symlink_to(ROOT / name)
    return tmp_path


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


def test_the_readme_shows_the_small_example():
    assert SMALL.read_text() in blocks(README, "sh", "an-example")[0]


@pytest.mark.parametrize("page", [README, DOCS / "tutorial.md"], ids=lambda page: page.name)
def test_the_commands_work_as_pasted_in_an_empty_folder(page, tmp_path):
    # test/frontends runs `pytest --kopt`, which needs Triton or CuTe DSL.
    follow(page, tmp_path, skip=["./dev", "pytest --kopt", "torch"])


def test_the_readme_launches_on_the_gpu(torch, tmp_path):
    follow(README, tmp_path, skip=["./dev", "pytest --kopt"])


def test_every_option_and_report_key_is_documented(small):
    helps = "".join(run(KOPT, command, "--help").stdout for command in ("compile", "check", "run"))
    options = set(re.findall(r"(?m)^  (--?[a-z-]+)", helps))
    assert {"-o", "--kernel", "--save"} < options
    assert {
        option for option in options if f"`{option}" not in (DOCS / "cli.md").read_text()
    } == set()
    keys = set(re.findall(r'"(\w+)":', small.report.json))
    assert {key for key in keys if f"`{key}`" not in (DOCS / "report.md").read_text()} == set()


def test_links_lead_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *DOCS.glob("*.md")]:
        prose = CODE_BLOCK.sub("", page.read_text())
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in [h[0] for h in headings(target)]):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_examples_of_parameters_work():
    (aliases,) = blocks(DOCS / "cli.md", "mlir", "parameters")
    body = "%ring = kopt.ring.alloc : !ring"
    assert "!kopt.ring<8 x" in run(KOPT, input=aliases + kernel(body)).stdout
    (script,) = blocks(DOCS / "cli.md", "sh", "parameters")
    assert "clusters of 1 x" in shell(script, ROOT).stdout


@pytest.mark.parametrize("page", ["python.md", "inference.md"])
def test_the_python_examples_run(monkeypatch, page):
    monkeypatch.chdir(ROOT)
    examples = [example for example in blocks(DOCS / page, "python") if "torch" not in example]
    assert examples
    exec("\n".join(examples), {})


@pytest.mark.parametrize("anchor", ["c-library", "c-api", "the-mlir-opt-plugin"])
def test_the_examples_of_embedding_run(anchor, tmp_path, ptxas):
    """The one for C++ builds the example frontend against an installed kopt, and runs its suite."""
    (script,) = blocks(DOCS / "embedding.md", "sh", anchor)
    shell(script, ROOT, TMPDIR=tmp_path, KOPT_PTXAS=ptxas)


@pytest.mark.parametrize(
    ("page", "anchor"),
    [("running.md", "checking-a-real-launch"), ("synchronisation.md", "where-it-fails")],
)
def test_a_faulty_example_gets_the_finding_that_is_shown(page, anchor, checkout):
    (script,), (shown,) = (blocks(DOCS / page, language, anchor) for language in ("sh", "text"))
    assert_shows(shown, shell(script, checkout))


def run_whole_program_steps(count, folder, **env):
    steps = blocks(DOCS / "embedding.md", "sh", "programs-with-host-code")[:count]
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
