"""Faults that only a real launch shows, in what nvcc makes of CUDA C++."""

import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

import kopt
from support import ROOT, ids, run, run_kopt

SOURCE = ROOT / "test" / "Inputs" / "launches.cu"
LINES = {
    match[1]: number
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
    if (match := re.search(r"// fault: (\w+)", line))
}
BOTH = ("check", "run")
# The finding, the commands that have to make it, the grid, the block and the arguments.
FAULTY = {
    "rows": ("index-overflow", ["check"], 600000, 256, "f16[600000,4096] 4096"),
    "unsigned_rows": (
        "index-overflow",
        ["check"],
        5000,
        32,
        "u8[5000,1000000] 1000000 i32[160000]",
    ),
    "column_sums": ("index-overflow", ["check"], 1, 32, "f32[70,67108864] 70 67108864 f32[32]"),
    "lengths": ("global-out-of-bounds", BOTH, 1, 8, "i32[8]:iota i32[8]"),
    "last_block": ("global-race", BOTH, 4, 128, "i32[512]:iota i32[64]:zeros u32[1]:0 i32[1]:0"),
    "split_sums": ("global-race", BOTH, 3, 64, "f32[3,64]:ones f32[64]:zeros i32[1]:0"),
    "grid_maximum": ("global-race", BOTH, 3, 64, "i32[192]:iota i32[1]:0"),
    "locked": ("global-race", BOTH, 3, 32, "i32[1]:0 f32[1]:0"),
    "look_back": ("global-race", BOTH, 50, 32, "i32[50]:iota i32[1]:0 i32[50]:zeros i32[50]"),
    "row_scales": ("uninitialised-read", BOTH, 1, 128, "f32[128]:ones f32[128]"),
    "accumulate": ("uninitialised-read", ["run"], 1, 32, "f32[1]:1 f32[1]"),
    "dependent": ("dependency-wait-missing", BOTH, 1, 64, "f32[64]:ones f32[64]:ones f32[64]"),
}
CORRECT = {
    "grid_barrier": (264, 1024, "i32[1]:0"),
    "hashed": (9, 64, "u32[1000]:iota 1000 u32[576]"),
    "backwards": (1, 64, "f32[256]:iota -4 f32[64]"),
    "float_maximum": (3, 64, "f32[192]:random f32[1]:0"),
    "one_value": (3, 64, "f32[2]:random i32[1] f32[1]"),
}


@pytest.fixture(scope="module")
def builds(nvcc, tmp_path_factory):
    """The PTX with the faults, and that without."""
    paths = [tmp_path_factory.mktemp("launches") / "k.ptx" for _ in range(2)]
    for fixed, path in enumerate(paths):
        flags = ["-arch=sm_90a", "-std=c++17", "-ptx", "-lineinfo", f"-DFIXED={fixed}"]
        run(nvcc, *flags, SOURCE, "-o", path)
    return paths


@pytest.fixture(scope="module")
def kernels(builds):
    return kopt.compile(builds[1].read_text(), cache=False).kernels


def launch(command, ptx, name, grid, block, values, *options):
    """The report's `sync`, and the findings of that kernel."""
    options += ("--kernel", f"^{name}$", "--grid", grid, "--block", block)
    options += tuple(f"--arg={index}={value}" for index, value in enumerate(values.split()))
    options += ("--previous-writes", 1) * (name == "dependent")
    _, report = run_kopt(command, ptx, *options)
    findings = [f for f in report["diagnostics"] if f.get("kernel") in (name, None)]
    return report["kernels"][0]["sync"], findings


def places_of(finding):
    return " ".join(part["location"] or "" for part in [finding, *finding["notes"]])


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_is_found_at_its_line_and_its_cure_is_safe(builds, name):
    rule, commands, *shape = FAULTY[name]
    for command in commands:
        sync, findings = launch(command, builds[0], name, *shape)
        assert (sync["verdict"], findings[0]["id"]) == ("broken", rule)
        assert f"launches.cu:{LINES[name]}:" in places_of(findings[0])
        sync, findings = launch(command, builds[1], name, *shape)
        assert (sync["verdict"], findings) == ("safe", [])


@pytest.mark.parametrize("command", BOTH)
@pytest.mark.parametrize("name", CORRECT)
def test_correct_code_is_safe(builds, name, command):
    sync, findings = launch(command, builds[1], name, *CORRECT[name])
    assert (sync["verdict"], findings) == ("safe", [])


@pytest.mark.parametrize("command", BOTH)
def test_blocks_that_wait_for_each_other_must_fit_the_gpu(builds, command):
    _, (finding,) = launch(command, builds[1], "grid_barrier", 265, 1024, "i32[1]:0")
    assert finding["id"] == "sync-deadlock"
    assert "264 of the grid's 265 blocks" in finding["message"]
    smaller = ("--multiprocessors", 114)
    _, (finding,) = launch(command, builds[1], "grid_barrier", 264, 1024, "i32[1]:0", *smaller)
    assert "228 of the grid's 264 blocks" in finding["message"]


def test_a_check_says_how_many_blocks_it_has_seen(builds):
    few, more = (
        launch("check", builds[1], "rows", *FAULTY["rows"][2:], "--max-steps", steps)[0]
        for steps in (1, 4)
    )
    assert 2 <= few["blocks_checked"] < more["blocks_checked"] < more["blocks_in_grid"] == 600000
    assert f"the other {600000 - few['blocks_checked']:,} blocks" in few["not_checked"][0]


def test_unknown_indices_are_said_aloud(builds):
    sync, (finding,) = launch("check", builds[1], "gather", 1, 4, "f32[8] i32[4] f32[4]")
    assert (sync["verdict"], finding["id"]) == ("unknown", "sync-unproven")
    assert finding["fix"] == "give the values of argument 1 with --arg"


def test_unknown_values_that_are_stored_together_are_no_race(builds):
    sync, findings = launch("check", builds[1], "one_value", 3, 64, "f32[2] i32[1] f32[1]")
    assert (sync["verdict"], findings) == ("safe", [])


@pytest.mark.parametrize(
    ("fixed", "name", "options", "severities"),
    [
        (0, "hoisted", [], ["warning"]),
        (0, "hoisted", ["--previous-writes", 0], ["error"]),
        (0, "hoisted", ["--previous-writes", 1], []),
        (0, "hoisted", ["--no-line-info"], ["warning"]),
        (1, "hoisted", [], []),
        (1, "prefetch", [], []),
    ],
)
def test_a_load_that_ptxas_moves_above_the_wait(builds, fixed, name, options, severities):
    _, report = run_kopt("check", builds[fixed], "--kernel", name, "--block", 64, *options)
    found = [(finding["id"], finding["severity"]) for finding in report["diagnostics"]]
    assert found == [("load-moved-above-wait", severity) for severity in severities]


def gather_arguments(last):
    return np.zeros(8, np.float32), np.array([0, 3, 7, last], np.int32), np.ones(4, np.float32)


def test_check_uses_the_values_of_arrays_and_changes_none(kernels):
    arguments = gather_arguments(7)
    assert kernels["gather"].check(1, *arguments, block=4).kernels[0].sync.verdict == "safe"
    assert arguments[2].tolist() == [1] * 4
    report = kernels["gather"].check(1, *gather_arguments(8), block=4)
    assert ids(report) == ["global-out-of-bounds"]


def test_check_takes_what_has_only_a_shape_and_a_type(kernels):
    class Sized:
        shape, dtype = (600000, 4096), np.dtype(np.float16)

    assert kernels["rows"].check(600000, Sized(), 4096, block=256, max_steps=1).ok
    assert not kernels["rows"].check(600001, Sized(), 4096, block=256, max_steps=1).ok
    assert ids(kernels["rows"].check((1, 65536), Sized(), 4096, block=256)) == ["launch-invalid"]


def test_one_sized_object_for_two_arguments_is_one_array(kernels):
    class Sized:
        shape, dtype = (64,), np.dtype(np.float32)

    data, indices = Sized(), np.arange(64, dtype=np.int32)[::-1].copy()
    assert kernels["gather"].check(1, data, indices, Sized(), block=64).ok
    assert set(ids(kernels["gather"].check(1, data, indices, data, block=64))) == {"global-race"}


def sweep(kernels, executor):
    jobs = [
        kopt.LaunchJob(kernels["gather"], 1, *gather_arguments(last), block=4, tag=last)
        for last in (-1, 0, 7, 8)
    ]
    # Thread 0 reads what thread 1 writes, but only if the two arrays still overlap.
    data = np.arange(65, dtype=np.float32)
    indices = np.arange(64, dtype=np.int32)
    jobs.append(kopt.LaunchJob(kernels["gather"], 1, data[1:], indices, data[:64], block=64))
    outcomes = kopt.check_many(jobs, executor)
    assert [outcome.job.tag for outcome in outcomes if outcome.ok] == [0, 7]
    assert ids(outcomes[-1].report) == ["global-race"]


def test_a_sweep_of_launches_on_threads_and_on_processes(kernels):
    sweep(kernels, None)
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        sweep(kernels, pool)


def test_a_sweep_of_launches_on_dask(kernels):
    from distributed import Client

    with Client(
        n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"
    ) as client:
        sweep(kernels, client.get_executor())
