"""Files as people save them, and a broken toolchain."""

import gzip
import os
import re
import signal
import subprocess
import sys
import time

import pytest

import kopt
from support import BUILD, KOPT, ROOT, SMALL, kernel, run, run_kopt, stand_in

COMPILE = ("compile", SMALL, "--arch=sm_90a")
BANNER = (
    'case "$1" in --version) echo "Cuda compilation tools, release 13.0, V13.0.88"; exit;; esac\n'
)


def only_message(report):
    (finding,) = report["diagnostics"]
    return finding["message"]


@pytest.mark.parametrize("source", [SMALL, ROOT / "test/Inputs/split.ptx"])
@pytest.mark.parametrize(
    ("encoding", "line_end"),
    [
        ("utf-8-sig", "\r\n"),
        ("utf-16", "\r\n"),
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


@pytest.mark.parametrize("source", [SMALL, ROOT / "test/Inputs/split.ptx"])
@pytest.mark.parametrize(
    ("pattern", "pasted"), [(r"[ \t]", "\u00a0"), (r'"|\w+', "\x1b[1;32m\\g<0>\x1b[m")]
)
def test_text_from_a_page_or_a_terminal_gives_the_clean_files_result(source, pattern, pasted):
    text = source.read_text()
    clean, copied = (kopt.compile(t, "sm_90a") for t in (text, re.sub(pattern, pasted, text)))
    assert (copied.report, copied.cubin) == (clean.report, clean.cubin)


def test_a_string_keeps_its_no_break_spaces_and_colour_codes():
    text = SMALL.read_text().replace('"tile"', r'"\"' + '\u00a0\x1b[1m"')
    (buffer,) = kopt.compile(text, "sm_90a").report.kernels[0].smem
    assert buffer.name == '"\u00a0\x1b[1m'


LOG = """ptxas info    : Compiling entry function 'k' for 'sm_90a'
ptxas info    : Used 168 registers
"""
REMOVAL = (
    "ptxas info    : (C7508) Potential Performance Loss: 'setmaxnreg' ignored; "
    "unable to determine register count at entry.\n"
)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (LOG.encode("utf-16") + REMOVAL.encode(), "mixes encodings"),
        (LOG.encode("utf-16") + REMOVAL.encode() + b"\n", "mixes encodings"),
        (LOG.encode("utf-32") + REMOVAL.encode() + LOG.encode("utf-32"), "mixes encodings"),
        (LOG.encode() + REMOVAL.encode("utf-16"), "NUL byte"),
        ((LOG + REMOVAL).encode("utf-16-le"), "no byte-order mark"),
        ((LOG + REMOVAL).encode("utf-32-be"), "no byte-order mark"),
        ((LOG + REMOVAL).encode("utf-16")[:-1], "cut short"),
        (gzip.compress((LOG + REMOVAL).encode()), "compressed"),
    ],
    ids=range(8),
)
def test_a_log_that_cannot_be_read_never_passes_in_silence(tmp_path, data, cause):
    (tmp_path / "build.log").write_bytes(data)
    (error,) = kopt.check(tmp_path / "build.log").errors
    assert cause in error.message
    # In a folder the file may be anybody's log, so it is only a warning.
    assert any(cause in finding.message for finding in kopt.check(tmp_path).diagnostics)


def test_japanese_in_utf16_is_not_taken_for_mixed_encodings(tmp_path):
    path = tmp_path / "k.mlir"
    path.write_text(
        "// " + "これはとてもながいかなだけのことば" * 4 + "\n" + SMALL.read_text(), "utf-16"
    )
    assert kopt.compile(path, "sm_90a").report.ok


def test_a_linked_file_that_cannot_be_read_says_why(tmp_path):
    (tmp_path / "f.ll").write_text("define void @f() { ret void }\n", "utf-16-le")
    with pytest.raises(kopt.CompileError, match=r"f\.ll:1:2.*no byte-order mark"):
        kopt.compile(SMALL, "sm_90a", link=[tmp_path / "f.ll"])


def test_ptx_gets_the_last_line_end_that_ptxas_needs():
    module = kopt.compile(".version 8.4\n.target sm_90a\n.address_size 64\n.entry k() { ret; }")
    assert module.ptx.endswith("}\n")


def test_bytecode_from_another_version(tmp_path):
    run(KOPT, SMALL, "--emit-bytecode", "-o", tmp_path / "k.mlirbc")
    bytecode = (tmp_path / "k.mlirbc").read_bytes()
    assert kopt.compile(bytecode, "sm_90a").report.ok
    with pytest.raises(kopt.CompileError, match=r"cannot read this bytecode.*another MLIR version"):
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


@pytest.mark.parametrize("stacks", [0, 1])
def test_a_refused_thread_is_not_the_fault_of_the_input(stacks):
    """There is room for no stack of 256 MiB, or for the first and not the code generator's."""
    capped = f'ulimit -d {(200 + 256 * stacks) * 1024}; exec "$@"'
    done = run("sh", "-c", capped, "sh", KOPT, *COMPILE, check=False)
    assert done.returncode == 2
    assert "kopt cannot start a thread" in done.stderr
    assert "ulimit" in done.stderr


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


def test_the_fuzzers_replay_their_corpus(tmp_path):
    run(sys.executable, ROOT / "test/fuzz/corpus.py", tmp_path)
    for folder in tmp_path.iterdir():
        inputs = sorted(folder.iterdir())
        assert (
            run(BUILD / f"replay/bin/fuzz-{folder.name}", *inputs).stderr.count("Executed ")
            == len(inputs)
            > 2
        )


@pytest.mark.parametrize(
    "fault",
    [
        "ld.shared.wide x, [at];",
        "cvta.to.shared.u64 at;",
        "cp.async.bulk.tensor.1d.shared::cluster.global [at], [at, {0}], [at];",
    ],
)
def test_ptx_that_ptxas_rejects_gets_its_message(fault, tmp_path):
    """The proofs read the PTX before ptxas has judged it."""
    (source := tmp_path / "k.ptx").write_text(
        ".version 8.4\n.target sm_90a\n.address_size 64\n.entry k() .reqntid 32 {\n"
        ".shared .align 4 .b32 word; .reg .b32 x; .reg .b64 at;\n"
        "mov.u64 at, word; cvta.shared.u64 at, at; cvta.to.shared.u64 at, at;\n"
        f"{fault} st.shared.u32 [at], 0; }}\n"
    )
    done = run(KOPT, "compile", source, check=False)
    assert (done.returncode, "k.ptx:7" in done.stderr, "Assert" in done.stderr) == (1, True, False)
    assert "[ptxas-failed]" in done.stderr
