"""The cache of compiles."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import kopt
from gemm_variants import SOURCE, Variant
from support import ROOT, SMALL, ids, kernel, run_kopt, stand_in


def counter(folder, ptxas, test):
    """Compiles with a ptxas that counts some of its runs, and returns the outcome and the count."""
    (runs := folder / "runs").touch()
    tool = stand_in(folder, f'[ "$1" {test} --version ] && echo >> "{runs}"; exec "{ptxas}" "$@"')

    def compile_counting(source=SMALL, **options):
        (outcome,) = kopt.compile_many([source], arch="sm_90a", ptxas=tool, **options)
        return outcome, len(runs.read_text())

    compile_counting.tool = tool
    return compile_counting


@pytest.fixture
def counted(tmp_path, ptxas):
    """Counts compiles, each of which asks for the version."""
    return counter(tmp_path, ptxas, "=")


@pytest.fixture
def assembled(tmp_path, ptxas):
    return counter(tmp_path, ptxas, "!=")


def test_a_hit_replays_the_findings(counted):
    (first, _), (second, runs) = (counted(kernel("kopt.reg.alloc 200")) for _ in range(2))
    assert (runs, ids(second.report)) == (1, ["register-split-useless"])
    assert (second.report, second.module.cubin) == (first.report, first.module.cubin)


def test_the_key_covers_what_the_result_depends_on(counted, tmp_path):
    (helper := tmp_path / "helper.ll").write_text("")
    assert [counted(link=[helper])[1], counted(link=[helper])[1]] == [1, 1]
    helper.write_text("; changed")
    assert counted(link=[helper])[1] == 2
    assert [
        counted()[1],
        counted(bare_pointers=True)[1],
        counted(cache=False)[1],
        counted()[1],
    ] == [3, 4, 5, 5]
    with open(tmp_path / "stand in; ptxas", "a") as tool:
        tool.write("# upgraded")
    assert counted()[1] == 6


def test_the_files_that_a_target_links_count(counted, tmp_path):
    (helper := tmp_path / "helper.ll").write_text("")
    target = f'[#nvvm.target<chip = "sm_90a", link\n= ["{helper}"]>]'
    source = kernel("").replace("@kernels", f"@kernels {target}")
    assert [counted(source)[1], counted(source)[1]] == [1, 1]
    helper.write_text("; changed")
    assert counted(source)[1] == 2


def test_an_options_file_counts(counted, tmp_path):
    (flags := tmp_path / "flags").write_text("-O3")
    options = {"ptxas_args": ["-optf", str(flags)]}
    assert [counted(**options)[1], counted(**options)[1]] == [1, 1]
    flags.write_text("-c")
    assert "setmaxnreg-dropped" in ids(counted(**options)[0].report)


@pytest.mark.parametrize("form", ["--controls={}", "--controls {}"])
def test_any_file_that_an_argument_names_counts(tmp_path, ptxas, form):
    controls = tmp_path / "controls"
    script = f"""for word; do shift
        case $word in --controls) ;; *{controls}) set -- "$@" "$(cat {controls})";; *) set -- "$@" "$word";; esac
        done; exec {ptxas} "$@" """
    options = {"ptxas": stand_in(tmp_path, script), "ptxas_args": form.format(controls).split()}
    found = []
    for flag in (None, "-O3", "-c", "-O3"):
        if flag:
            controls.write_text(flag)
        found.append(ids(kopt.compile_many([SMALL], arch="sm_90a", **options)[0].report)[:1])
    assert found == [["toolchain-failed"], [], ["setmaxnreg-dropped"], []]


@pytest.mark.parametrize(
    "fault",
    [
        "echo 'ptxas fatal   : Memory allocation failure' >&2; exit 255",
        "echo 'ptxas error   : caught a signal' >&2; exit 139",
        "kill -KILL $$",
    ],
)
def test_a_passing_fault_is_not_remembered(tmp_path, ptxas, fault):
    (marker := tmp_path / "broken").touch()
    tool = stand_in(
        tmp_path,
        f'if [ "$1" != --version -a -e "{marker}" ]; then {fault}; fi; exec "{ptxas}" "$@"',
    )
    line = ("compile", SMALL, "--arch=sm_90a", "--ptxas", tool, "-o", tmp_path / "k.cubin")
    assert run_kopt(*line)[0] == 2
    marker.unlink()
    assert run_kopt(*line)[0] == 0


def test_a_damaged_or_unwritable_cache_only_costs_time(counted, cache_folder, monkeypatch):
    good, _ = counted()
    for entry in cache_folder.glob("llvmcache-*"):
        entry.write_bytes(entry.read_bytes().replace(b"168", b"169"))
    for expected_runs in (2, 3):
        outcome, runs = counted()
        assert (outcome.report, runs) == (good.report, expected_runs)
        monkeypatch.setenv("KOPT_CACHE_DIR", "/dev/null/cache")


def test_the_cache_is_bounded_under_concurrent_processes(cache_folder):
    def compile_one(index):
        source = kernel(f"%a = kopt.smem.alloc : memref<{index % 20 + 1}xi8, 3>")
        _, report = run_kopt(
            "compile", "-", "--arch=sm_90a", input=source, env={"KOPT_CACHE_MAX_BYTES": 50_000}
        )
        return report["kernels"][0]["dynamic_smem_bytes"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(compile_one, range(40))) == [index % 20 + 1 for index in range(40)]
    assert 0 < sum(entry.stat().st_size for entry in cache_folder.iterdir()) <= 50_000


def test_the_same_ptx_is_assembled_once(assembled):
    text = SMALL.read_text()
    (first, _), (second, runs) = assembled(text), assembled(text + "// An edit.")
    assert (runs, second.report, second.module.cubin) == (1, first.report, first.module.cubin)
    assert assembled(text.replace("addf", "mulf"))[1] == 2
    assert assembled(text, ptxas_args=["-O1"])[1] == 3
    assert assembled(text, cache=False)[1] == 4
    with open(assembled.tool, "a") as tool:
        tool.write("# upgraded")
    assert assembled(text)[1] == 5


def test_a_parameter_is_part_of_the_key(assembled):
    deep, shallow = (assembled(SOURCE, params={"stages": stages})[0] for stages in (4, 3))
    assert deep.report.kernels[0].dynamic_smem_bytes > shallow.report.kernels[0].dynamic_smem_bytes


def test_each_trial_of_a_search_is_kept(assembled):
    spills = (
        SOURCE.read_text()
        .replace("1 registers auto", "1 registers 88")
        .replace("2 registers auto", "2 registers 208")
    )
    params = Variant(256, 192, 3).params
    first, runs = assembled(spills, params=params)
    second, later_runs = assembled(spills + "// An edit.", params=params)
    assert (runs > 1, later_runs, second.report) == (True, runs, first.report)


def test_check_keeps_nothing(cache_folder):
    for source in (SMALL, ROOT / "test/Inputs/split.ptx"):
        assert kopt.check(source, arch="sm_90a").kernels
    assert not list(cache_folder.iterdir())


def test_a_truncated_cubin_is_not_remembered(tmp_path, ptxas):
    (marker := tmp_path / "broken").touch()
    tool = stand_in(
        tmp_path,
        f'"{ptxas}" "$@"; if [ "$1" != --version -a -e "{marker}" ]; then truncate -s 500 "$5"; fi',
    )
    line = ("compile", SMALL, "--arch=sm_90a", "--ptxas", tool)
    assert run_kopt(*line)[0] == 2
    marker.unlink()
    assert run_kopt(*line)[0] == 0


def test_a_proof_on_a_wrong_guess_is_made_again():
    """Beside ptxas, the proof guesses that setmaxnreg is kept. After a hit it has no need to."""
    hangs = kopt.compile(SMALL, "sm_90a").ptx.replace("232;", "240;")
    for options, verdict in (({}, "broken"), ({"relocatable": True}, "safe")):
        early, late = (
            kopt.compile_many([hangs], deny=deny, **options)[0].report
            for deny in ([], ["register-spill"])
        )
        assert (early.kernels[0].sync.verdict, early) == (verdict, late)


def test_without_lines_a_cubin_does_not_tell_when_its_source_changed(tmp_path):
    (source := tmp_path / "k.mlir").write_text(SMALL.read_text())
    before = kopt.compile(source, "sm_90a", line_info=False, cache=False).cubin
    os.utime(source, (1, 1))
    assert kopt.compile(source, "sm_90a", line_info=False, cache=False).cubin == before
