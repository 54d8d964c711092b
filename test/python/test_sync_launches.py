"""The launches that the synchronisation check invents, is given, and reports."""

import json
import os
import pickle
import re

import numpy
import pytest

import kopt
from support import EXAMPLES, KOPT, ROOT, ids, kernel, run, run_kopt
from sync_kernels import SIGNALS, check, init, load, outcome, repeat, source, wait

SYNC = "bar.sync 1, 64;"


def two_loops(first_trips, second_trips):
    return f"@first bra one_side; {repeat(SYNC, second_trips)} ret; one_side: {repeat(SYNC, first_trips)}"


# One side keeps its count in a byte.
NARROW_COUNT = "and.b32 y, n, 255;" + two_loops("n", "y")


def test_safe_says_for_which_launches():
    assert check(f"{SYNC} @one ret;", {"cluster": 1}).kernels[0].sync.any_launch
    report = check(repeat(SYNC), {"cluster": 1})
    sync = report.kernels[0].sync
    assert (sync.any_launch, sync.hang_free, "grid 1, count=1" in sync.launches) == (
        False,
        True,
        True,
    )
    assert f"no fault in {sync.launch_count} launches" in str(report)


def test_a_given_launch_decides():
    assert outcome(NARROW_COUNT, {"args": {"count": 200}}) == "safe"
    (finding,) = check(NARROW_COUNT, {"grid": (4, 2), "args": {1: 300}}).diagnostics
    assert (finding.id, finding.severity) == ("sync-deadlock", "error")
    assert "grid 4 x 2, count=300" in finding.notes[-1].message


def test_a_deadlock_that_a_precondition_may_exclude_is_a_warning():
    (finding,) = check("min.u32 y, n, 8;" + two_loops("n", "y")).diagnostics
    assert (finding.id, finding.severity) == ("sync-deadlock", "warning")


def test_two_copies_of_one_size_are_tied():
    sync = check("ld.param.u32 y, [pointer];" + two_loops("n", "y")).kernels[0].sync
    assert sync.verdict == "conditional"
    assert all(re.match("hangs if (count|pointer) ", text) for text in sync.preconditions)
    assert re.search(r"pointer=(\d+), count=\1\b", sync.launches[0])


def test_a_size_may_have_to_be_a_multiple_of_the_tile():
    rounded = "shr.u32 y, n, 6; add.u32 z, n, 63; shr.u32 z, z, 6; setp.eq.u32 p, y, 0; @p trap;"
    report = check(rounded + two_loops("y", "z"))
    assert report.kernels[0].sync.preconditions == ["hangs if count is not a multiple of 64"]
    assert [finding.severity for finding in report.diagnostics] == ["remark"]


def test_a_fault_for_some_invented_values_is_conditional():
    body = f"mad.lo.u32 y, n, 4, own; st.shared.u32 [own], t; st.shared.u32 [y], n; {repeat(SYNC)}"
    assert "races if count is from 1 to 62" in check(body).kernels[0].sync.preconditions
    assert outcome(body, {"args": {1: 64}}) == "safe"
    assert outcome(body, {"args": {1: 32}}) == "smem-race"


def test_the_cluster_is_the_smallest_that_no_rank_escapes():
    body = "mapa.shared::cluster.u32 z, own, 3; ld.shared::cluster.u32 x, [z];"
    body += "st.global.u32 [data], x; barrier.cluster.arrive; barrier.cluster.wait;"
    assert check(body).kernels[0].sync.launches == ["grid 4, cluster 4"]
    assert outcome(body, {"cluster": 2}) == "smem-out-of-bounds"


def test_a_bound_on_the_block_is_no_block():
    fits_less = {"bounds": ".maxntid 1024", "shared": ".shared .align 4 .b32 few[256];"}
    body = "mov.u32 y, few; mad.lo.u32 y, t, 4, y; st.shared.u32 [y], t;"
    (finding,) = check(body, **fits_less).diagnostics
    assert (finding.id, finding.severity) == ("smem-out-of-bounds", "warning")
    assert outcome(body, {"block": 256}, **fits_less) == "safe"
    assert outcome(body, {"block": 288}, **fits_less) == "smem-out-of-bounds"


def test_dynamic_bytes_and_boxes_can_be_given():
    assert outcome(load("arena+4096"), {"dynamic_smem": 4100}) == "safe"
    assert outcome(load("arena+4096"), {"dynamic_smem": 4096}) == "smem-out-of-bounds"
    body = f"""{init(1)} @one mbarrier.arrive.expect_tx.shared.b64 _, [bars], 256;
      @one cp.async.bulk.tensor.1d.shared::cluster.global.{SIGNALS} [tile], [data, {{n}}], [bars];
      {wait(0)}"""
    assert outcome(body, {"copy_bytes": {0: 256}}) == "safe"
    assert outcome(body, {"copy_bytes": {0: 128}}) == "sync-deadlock"


@pytest.mark.parametrize(
    ("flag", "said"),
    [
        ("--arg=7=1", "has 2 arguments, and none is '7'"),
        ("--arg=count+4=1", "has only 4 bytes"),
        ("--arg=1=5000000000", "has only 4 bytes"),
        ("--arg=count", "expected WHICH=VALUE"),
        ("--arg=1=many", "expected a number"),
        ("--grid=1,2,3,4", "expected X, X,Y or X,Y,Z"),
        ("--previous-writes=count", "takes a number there, and no array"),
        ("--warn=bank-conflicts", "did you mean bank-conflict"),
    ],
)
def test_a_launch_that_does_not_fit_is_wrong_usage(flag, said):
    status, report = run_kopt("check", "-", flag, input=source(SYNC))
    assert (status, said in report["diagnostics"][0]["message"]) == (2, True)


def test_a_triton_cache_gives_its_launch(tmp_path):
    ptx = source(load("arena+4096"), bounds=".maxntid 64")
    (tmp_path / "k.ptx").write_text(ptx)
    (tmp_path / "k.cubin").write_bytes(kopt.compile(ptx).cubin)
    for shared, found in [(8192, []), (4096, ["smem-out-of-bounds"]), (240000, ["smem-capacity"])]:
        (tmp_path / "k.json").write_text(json.dumps({"num_warps": 1, "shared": shared}))
        report = kopt.check(tmp_path)
        figures = report.kernels[0]
        assert (ids(report), figures.block, figures.dynamic_smem_bytes) == (
            found,
            [32, 1, 1],
            shared,
        )
    (tmp_path / "k.json").write_text("[something else")
    assert kopt.check(tmp_path).kernels[0].dynamic_smem_bytes is None


def test_a_finding_stands_in_the_kernel_and_notes_the_inlined_lines():
    body = f""".loc 1 10 3\n{init(2)}\n.loc 1 20 5
      .loc 2 7 1, function_name name, inlined_at 1 20 5\n{wait(0)}"""
    tail = '\n.file 1 "kernel.cu"\n.file 2 "library.h"\n.section .debug_str { name: .b8 0 }'
    (finding,) = kopt.check(source(body) + tail).diagnostics
    assert (finding.location, finding.notes[0].location) == ("kernel.cu:20:5", "library.h:7:1")


def test_kopt_ptxas_fails_on_a_deadlock(tmp_path, ptxas):
    (tmp_path / "k.ptx").write_text(source("@first ret; bar.sync 1, 64;"))
    command = [KOPT.with_name("kopt-ptxas"), "-arch=sm_90a", "k.ptx", "-o", "k.cubin"]
    done = run(*command, cwd=tmp_path, env={"KOPT_PTXAS": ptxas}, check=False)
    assert (done.returncode, "sync-deadlock" in done.stderr) == (1, True)


def test_python_checks_a_launch_from_shapes_and_scalars():
    body = """%tile = kopt.smem.alloc {name = "tile"} : memref<128xf32, 3>
      %rows = memref.dim %in, %c0 : memref<?x4xf32>
      %is_one = arith.constant 1.0 : f32
      %scales = arith.cmpf one, %scale, %is_one : f32
      %at = arith.select %scales, %rows, %c0 : index
      memref.store %is_one, %tile[%tid] : memref<128xf32, 3>
      gpu.barrier
      %x = memref.load %tile[%at] : memref<128xf32, 3>
      memref.store %x, %in[%c0, %c0] : memref<?x4xf32>"""
    with pytest.warns(kopt.KoptWarning, match="in.size0"):
        module = kopt.compile(kernel(body, "%in: memref<?x4xf32>, %scale: f32"), "sm_90a")
    k = pickle.loads(pickle.dumps(module)).kernels["k"]
    assert k.check(2, (127, 4), 2).kernels[0].sync.verdict == "safe"
    assert k.check(2, (500, 4), 1.0).ok
    assert ids(k.check(2, numpy.zeros((128, 4), numpy.float32), 0.5)) == ["smem-out-of-bounds"]
    assert k.check((2, 3), ..., ...).kernels[0].sync.launches[0].startswith("grid 2 x 3")
    with pytest.raises(ValueError, match="argument 0 of 'k': expected the shape"):
        k.check(1, (8, 5), 1.0)


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.mlir")))
def test_the_examples_are_safe(name):
    report = kopt.check(EXAMPLES / name, arch="sm_100a" if "blackwell" in name else "sm_90a")
    assert (report.kernels[0].sync.verdict, report.diagnostics) == ("safe", [])


def test_the_mistake_in_the_manual_has_its_symptom_and_its_page(tmp_path):
    page = (ROOT / "docs" / "synchronisation.md").read_text()
    script, shown = re.search(r"(?s)```sh\n(.*?)```.*?```text\n(.*?)```", page).groups()
    for name in ("build", "examples", "test"):
        (tmp_path / name).symlink_to(ROOT / name)
    done = run(
        "bash",
        "-c",
        script,
        cwd=tmp_path,
        env={"PATH": f"{KOPT.parent}:{os.environ['PATH']}"},
        check=False,
    )
    assert set(shown.splitlines()) - {"..."} <= set(done.stderr.splitlines())
    html = (tmp_path / "run.html").read_text()
    assert all(part in html for part in ("&apos;producer&apos;", "mark wait", "mark fault"))


def test_a_size_that_leaves_the_array_only_in_later_code_is_conditional():
    """The smallest launch skips the load, and the others that get there leave the array."""
    body = f"{SYNC} setp.lt.u32 p, n, 5; @p ret; mad.lo.u32 y, n, 2048, own; {load('y')}"
    report = check(body)
    assert (report.ok, report.kernels[0].sync.verdict) == (True, "conditional")


def test_an_index_far_beyond_the_array_is_out_of_bounds():
    assert outcome(load("own+0x3000000")) == "smem-out-of-bounds"


def test_with_no_stated_block_only_a_missing_barrier_is_a_warning():
    def severities(body):
        return {(f.id, f.severity) for f in check(body, bounds=" ").diagnostics}

    assert severities(f"st.shared.u32 [own], t; {load()}") == {("smem-race", "warning")}
    assert severities("st.shared.u32 [tile], t;") == {("smem-race", "remark")}


def test_minus_one_is_tried_for_an_index_of_eight_bytes():
    body = "ld.global.u64 a, [data]; setp.lt.and.s64 p, a, 0, first; @p ret;" + SYNC
    assert check(body).kernels[0].sync.preconditions == ["hangs if pointer[0] is -1"]


def test_a_wait_that_no_launch_gets_past_is_a_warning_among_many_inputs():
    """Nothing arrives, so only a launch that waits for no phase gets away."""
    flags = "".join(f"ld.param.u32 x, [flag{i}]; setp.eq.u32 p, x, 7; @p ret;" for i in range(5))
    steps = "setp.ne.u32 p, n, 0; selp.u32 z, 0, 1, p;" + wait(0, "z")
    parameters = "".join(f", .param .u32 flag{i}" for i in range(5))
    text = source(init(1) + flags + steps).replace("count)", f"count{parameters})")
    (finding,) = kopt.check(text).diagnostics
    assert (finding.id, finding.severity) == ("sync-deadlock", "warning")
