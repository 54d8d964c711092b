"""What each verdict does to the build, and that every view of it agrees."""

import ctypes
import json
import shlex
import struct

import pytest

import kopt
from kopt._requirements import Requirements
from support import BUILD, EXAMPLES, KOPT, ROOT, SMALL, ids, kernel, run, run_kopt
from sync_kernels import check, repeat, source

HANGS = "@first ret; bar.sync 1, 64;"
HANGS_FOR_ZERO = "setp.eq.and.u32 p, n, 0, first; @p ret; bar.sync 1, 64;"
UNKNOWN = "ld.global.f32 f0, [data]; sqrt.rn.f32 f0, f0; setp.gt.f32 q, f0, f1; @q bar.sync 0;"
BODIES = {
    "safe": repeat("bar.sync 0;"),
    "conditional": HANGS_FOR_ZERO,
    "unknown": UNKNOWN,
    "broken": HANGS,
}


def module_of(**bodies):
    header, _ = source("").split(".visible")
    entries = (source(body).removeprefix(header) for body in bodies.values())
    return header + "\n".join(
        entry.replace(" k(", f" {name}(") for name, entry in zip(bodies, entries, strict=True)
    )


@pytest.mark.parametrize(
    ("verdict", "severities", "title"),
    [
        ("safe", [], "passed"),
        ("conditional", ["remark"], "no error, but 1 kernel is conditional"),
        ("unknown", ["remark"], "no error, but 1 kernel is unknown"),
        ("broken", ["error"], "failed"),
    ],
)
def test_the_report_and_the_page_agree_with_the_verdict(verdict, severities, title):
    report = check(BODIES[verdict])
    assert report.kernels[0].sync.verdict == verdict
    assert [finding.severity for finding in report.diagnostics] == severities
    assert report.ok == (verdict != "broken")
    assert f"<h1>kopt: {title}" in report.html()


def test_a_race_stops_the_build_unless_it_is_allowed(tmp_path):
    racy = source("st.shared.u32 [tile], t;")
    assert run_kopt("compile", "-", "-o", tmp_path / "k.cubin", input=racy)[0] == 1
    assert not (tmp_path / "k.cubin").exists()
    with pytest.warns(kopt.KoptWarning, match="smem-race"):
        assert kopt.compile(racy, allow="smem-race").report.kernels[0].sync.verdict == "broken"


def test_options_raise_and_lower_what_is_not_broken():
    def severity(body, **options):
        return check(body, options).diagnostics[0].severity

    assert severity(HANGS_FOR_ZERO, warn="sync-deadlock") == "warning"
    assert severity(HANGS_FOR_ZERO, deny="sync-deadlock") == "error"
    assert severity(HANGS_FOR_ZERO, args={"count": 0}) == "error"
    assert severity(UNKNOWN, grid=1) == "warning"
    assert severity(UNKNOWN, grid=1, allow="sync-unproven") == "remark"


@pytest.mark.parametrize("worse", ["conditional", "unknown", "broken"])
def test_a_worse_verdict_is_a_regression(worse, tmp_path):
    safe, later = tmp_path / "safe.json", tmp_path / "later.json"
    safe.write_text(check(BODIES["safe"]).json)
    later.write_text(check(BODIES[worse]).json)

    def regressions(body, baseline):
        return " ".join(f.message for f in check(body, {"baseline": baseline}).errors)

    assert f"sync safe -> {worse}" in regressions(BODIES[worse], safe)
    assert "sync" not in regressions(BODIES["safe"], later)


def test_the_summary_counts_each_verdict():
    counts = {"safe": 20, "conditional": 3, "unknown": 2, "broken": 1}
    bodies = {f"{name}{i}": BODIES[name] for name, count in counts.items() for i in range(count)}
    done = run(KOPT, "check", "-", input=module_of(**bodies), check=False)
    headings, row = done.stdout.splitlines()[:2]
    assert headings.split()[2:-1] == ["sync", *counts]
    assert row.split()[2:-1] == list(map(str, counts.values()))
    assert done.stderr.count("[sync-unproven]") == 2


def test_options_can_be_given_for_one_kernel():
    def verdicts(*flags):
        text = module_of(add=HANGS_FOR_ZERO, add2=HANGS_FOR_ZERO)
        status, report = run_kopt("check", "-", *flags, input=text)
        return status, [entry["sync"]["verdict"] for entry in report["kernels"]]

    assert verdicts("--arg=add:count=0") == (1, ["broken", "conditional"])
    assert verdicts("--arg=count=0", "--arg=add2:count=1") == (1, ["broken", "safe"])
    assert verdicts("--arg=add*:1=5", "--grid=add2:3,2") == (0, ["safe", "safe"])
    assert verdicts("--grid=ad:3")[0] == verdicts("--grid=add:x")[0] == 2


def test_the_cache_tells_one_kernel_s_options_apart():
    assert kopt.compile(source(HANGS_FOR_ZERO), args={"k:count": 1}).cubin
    with pytest.raises(kopt.CompileError):
        kopt.compile(source(HANGS_FOR_ZERO), args={"k:count": 0})


def test_the_command_in_a_finding_reproduces_it(tmp_path):
    text = (ROOT / "test/Checks/require.mlir").read_text().replace("    kopt.require", "//")
    (tmp_path / "it's here.mlir").write_text(text)
    _, report = run_kopt("check", "it's here.mlir", "--arch=sm_90a", cwd=tmp_path)
    witness = report["kernels"][0]["sync"]["witness"]
    status, again = run_kopt(*shlex.split(witness["command"])[1:], cwd=tmp_path)
    assert (status, again["kernels"][0]["sync"]["witness"]["hang"]) == (1, witness["hang"])


def test_arguments_go_by_the_names_of_the_source():
    body = """%tile = kopt.smem.alloc : memref<128xf32, 3>
      %rows = memref.dim %in, %c0 : memref<?x4xf32>
      %at = arith.addi %rows, %skip : index
      %x = memref.load %tile[%at] : memref<128xf32, 3>
      memref.store %x, %in[%c0, %c0] : memref<?x4xf32>"""
    text = kernel(body, "%in: memref<?x4xf32>,\n\t%skip: index, %arg2: i32")
    report = kopt.check(text, arch="sm_90a", args={"in.size0": 100, "skip": 28})
    assert "in.size0=100, skip=28" in report.errors[0].notes[-1].message
    assert [argument.get("name") for argument in report.kernels[0].arguments] == [
        "in",
        "skip",
        None,
    ]
    (error,) = kopt.check(text, arch="sm_90a", args={"skips": 1}).errors
    assert "did you mean 'skip'?" in error.message


def test_a_requirement_may_tie_a_size_to_the_grid():
    sync = kopt.check(EXAMPLES / "attention.mlir").kernels[0].sync
    assert (sync.verdict, len(sync.not_checked)) == ("safe", 1)


def requirements_of(module):
    (only,) = module.kernels.values()
    return Requirements(only.properties, module.ptx)


def test_a_launch_is_held_to_its_requirements():
    enforce = requirements_of(kopt.compile(EXAMPLES / "attention.mlir")).enforce
    for blocks, length in [(4, 512), (1, 128), (4, 512)]:
        enforce((blocks, 8, 1), (384, 1, 1), bytes(512) + struct.pack("<i?", length, True))
    for blocks, length in [(4, 500), (5, 512)] * 2:
        with pytest.raises(ValueError, match="length is 128 times the grid along x"):
            enforce((blocks, 8, 1), (384, 1, 1), bytes(512) + struct.pack("<i?", length, True))


def test_a_requirement_may_differ_by_thread_and_block_and_not_by_memory():
    body = """%block = gpu.block_id x
      %start = arith.muli %block, %c128 : index
      %own = arith.addi %start, %tid : index
      %fits = arith.cmpi ult, %own, %n : index
      kopt.require %fits, "every thread has an element"
      %flag = llvm.load %flags : !llvm.ptr -> i1
      kopt.require %flag, "the flag is set"
    """
    module = kopt.compile(kernel(body, "%flags: !llvm.ptr, %n: index"), "sm_90a")
    enforce, null = requirements_of(module).enforce, bytes(ctypes.c_void_p())
    enforce((3, 1, 1), (128, 1, 1), null + struct.pack("<q", 384))
    with pytest.raises(ValueError, match="every thread"):
        enforce((3, 1, 1), (128, 1, 1), null + struct.pack("<q", 383))
    assert ids(module.kernels["k"].check(3, ..., 383)) == ["launch-invalid"]


def test_launch_and_bind_refuse_what_breaks_a_requirement(torch):
    attention = kopt.compile(EXAMPLES / "attention.mlir").kernels["attention"]
    arrays = [torch.zeros(256, 128, dtype=torch.bfloat16, device="cuda") for _ in range(4)]
    attention.launch((2, 1), *arrays, 256, True)
    for start in (attention.launch, attention.bind):
        with pytest.raises(ValueError, match="length is 128 times"):
            start((2, 1), *arrays, 0, True)
    torch.cuda.synchronize()


NEWEST = {"ptxas": next((BUILD / "ptxas-newest").rglob("ptxas"), None)}


@pytest.mark.parametrize("arch", ["sm_107a", "sm_107f"])
def test_sm_107_is_a_target(arch):
    report = kopt.compile(SMALL, arch, **NEWEST).report
    assert (report.kernels[0].arch, report.kernels[0].setmaxnreg.status) == (arch, "kept")
    assert json.loads(report.json)["kernels"][0]["sync"]["verdict"] == "safe"


def test_a_modifier_that_kopt_does_not_know_gives_unknown():
    module = kopt.compile(source("bar.sync 0; fence.acq_rel.cta;"))
    module.kernels["k"]._ptx = module.ptx.replace("acq_rel.cta", "acq_rel.cta.novel")
    sync = module.kernels["k"].check(1, ..., ...).kernels[0].sync
    assert (sync.verdict, ".novel" in sync.reason) == ("unknown", True)
