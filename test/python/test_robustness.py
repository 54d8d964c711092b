"""Files as people save them, a broken toolchain, and the cache."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import kopt
from support import BUILD, KOPT, ROOT, SMALL, ids, kernel, run, run_kopt

COMPILE = ("compile", SMALL, "--arch=sm_90a")
BANNER = (
    'case "$1" in --version) echo "Cuda compilation tools, release 13.0, V13.0.88"; exit;; esac\n'
)


def stand_in(folder, script):
    path = folder / "stand in; ptxas"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def only_message(report):
    (finding,) = report["diagnostics"]
    return finding["message"]


@pytest.mark.parametrize("source", [SMALL, ROOT / "test/Inputs/split.ptx"])
@pytest.mark.parametrize(
    ("encoding", "line_end"),
    [
        ("utf-8-sig", "\r\n"),
        ("utf-16", "\r\n"),
        ("utf-16-be", "\n"),
        ("utf-32", "\n"),
        ("utf-8", "\r"),
        ("latin-1", "\n"),
    ],
)
def test_any_encoding_gives_the_clean_files_result(tmp_path, source, encoding, line_end):
    path, text = tmp_path / "größe 100% $(x).txt", "// Größe\n" + source.read_text()
    results = []
    for data in (text.encode(), text.replace("\n", line_end).encode(encoding)):
        path.write_bytes(data)
        results.append(kopt.compile(path, "sm_90a").report)
    assert results[0] == results[1]
    assert results[0].kernels[0].setmaxnreg.status == "kept"


def test_ptx_gets_the_last_line_end_that_ptxas_needs():
    module = kopt.compile(".version 8.4\n.target sm_90a\n.address_size 64\n.entry k() { ret; }")
    assert module.ptx.endswith("}\n")


def test_bytecode_from_another_version(tmp_path):
    run(KOPT, SMALL, "--emit-bytecode", "-o", tmp_path / "k.mlirbc")
    bytecode = (tmp_path / "k.mlirbc").read_bytes()
    assert kopt.compile(bytecode, "sm_90a").report.ok
    with pytest.raises(kopt.CompileError, match=r"written by 'MLIR19.*another MLIR version"):
        kopt.compile(
            bytecode.replace(b"MLIR22", b"MLIR19").replace(b"thread_id", b"thread_no"), "sm_90a"
        )


def test_input_past_the_limits_is_refused(tmp_path):
    assert "deeper" in kopt.check(kernel("scf.execute_region {\n" * 100_000)).errors[0].message
    assert (
        "nested"
        in kopt.check(".version 8.0 .target sm_90a .entry k()" + "{" * 100_000).errors[0].message
    )
    with open(tmp_path / "huge", "wb") as huge:
        huge.truncate(1 << 30)
    capped = run(
        "sh",
        "-c",
        'ulimit -d 500000; exec "$@"',
        "sh",
        KOPT,
        "compile",
        huge.name,
        "--arch=sm_90a",
        check=False,
    )
    assert (capped.returncode, "limit of 256 MiB" in capped.stderr) == (1, True)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("exit 0", "does not print a ptxas version"),
        ('echo "release 11.8, V11.8.89"', "is too old"),
        (BANNER + "sleep 60", "timed out"),
        (BANNER + "exec >&- 2>&-; sleep 60", "timed out"),
        (BANNER + "kill -SEGV $$", "killed by signal 11"),
        (BANNER + "exit 0", "wrote no cubin"),
        (BANNER + "exit 3", "status 3 and no message"),
        (BANNER + 'echo nonsense > "$5"', "wrote a bad file"),
    ],
)
def test_a_broken_ptxas(tmp_path, script, message):
    output = tmp_path / "out"
    output.write_text("earlier")
    status, report = run_kopt(
        *COMPILE, "--ptxas", stand_in(tmp_path, script), "--ptxas-timeout=1", "-o", output
    )
    assert (status, output.read_text()) == (2, "earlier")
    assert message in only_message(report)


@pytest.mark.parametrize(
    ("arguments", "environment", "message"),
    [
        (["--ptxas=/missing"], {}, "'/missing' is not an executable ptxas"),
        ([], {"KOPT_PTXAS": "/missing"}, "'/missing' is not an executable ptxas"),
        ([], {"TMPDIR": "/missing"}, "cannot write to the temporary folder"),
        (["-o", "/missing/out"], {}, "cannot write '/missing/out'"),
        (["-o", "/dev/full"], {}, "No space left"),
    ],
)
def test_a_broken_environment(arguments, environment, message):
    status, report = run_kopt(*COMPILE, *arguments, env=environment)
    assert status == 2
    assert message in only_message(report)


def test_a_full_temporary_folder():
    done = run("sh", "-c", 'ulimit -f 1; exec "$@"', "sh", KOPT, *COMPILE, check=False)
    assert (done.returncode, "temporary folder" in done.stderr) == (2, True)


def test_libdevice_is_needed_only_when_it_is_used(monkeypatch):
    monkeypatch.setenv("KOPT_LIBDEVICE", "/missing")
    assert kopt.compile(SMALL, "sm_90a").report.ok
    with pytest.raises(kopt.CompileError, match="cannot find libdevice"):
        kopt.compile(
            kernel(
                "%y = math.sin %x : f32\nllvm.store %y, %out : f32, !llvm.ptr",
                "%x: f32, %out: !llvm.ptr",
            ),
            "sm_90a",
        )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_file(tmp_path, number):
    (scratch := tmp_path / "scratch").mkdir()
    slow = stand_in(tmp_path, f'{BANNER}touch "{tmp_path}/started"; exec sleep 60')
    process = subprocess.Popen(
        [KOPT, *COMPILE, "--ptxas", slow, "-o", scratch / "out"],
        env=os.environ | {"TMPDIR": str(scratch)},
        # A shell starts background jobs with SIGINT ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    while process.poll() is None and not (tmp_path / "started").exists():
        time.sleep(0.01)
    assert len(list(scratch.iterdir())) == 2
    process.send_signal(number)
    assert process.wait() == -number
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("kind", ["cubin", "ptx", "fatbin", "mlir", "nvvm", "llvm"])
def test_output_is_the_same_each_time(tmp_path, kind):
    (source := tmp_path / "many.mlir").write_text(
        "".join(f"module {{ {SMALL.read_text()} }}" for _ in range(24))
    )
    for name, prefix in (("all", []), ("one", ["taskset", "-c", min(os.sched_getaffinity(0))])):
        run(
            *prefix,
            KOPT,
            "compile",
            source,
            "--arch=sm_90a",
            "--no-cache",
            f"--emit={kind}",
            "-o",
            tmp_path / name,
        )
    assert (tmp_path / "all").read_bytes() == (tmp_path / "one").read_bytes()


@pytest.fixture
def counted(tmp_path, ptxas):
    """Compiles with a ptxas that counts its runs, and returns the module and the count."""
    tool = stand_in(
        tmp_path, f'[ "$1" = --version ] || echo >> "{tmp_path}/runs"; exec "{ptxas}" "$@"'
    )

    def compile_counting(source=SMALL, **options):
        (outcome,) = kopt.compile_many([source], arch="sm_90a", ptxas=tool, **options)
        return outcome, len((tmp_path / "runs").read_text())

    return compile_counting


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
    (entry,) = cache_folder.glob("llvmcache-*")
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


def test_the_fuzzers_replay_their_corpus(tmp_path):
    run(sys.executable, ROOT / "test/fuzz/corpus.py", tmp_path)
    for parser in ("log", "ptx", "cubin", "fatbin"):
        inputs = sorted((tmp_path / parser).iterdir())
        assert (
            run(BUILD / f"fuzz/bin/fuzz-{parser}", *inputs).stderr.count("Executed ")
            == len(inputs)
            > 2
        )
