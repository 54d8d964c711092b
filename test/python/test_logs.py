"""Build logs, as tools print them and as people paste them."""

import random
import textwrap

import pytest

import kopt
from cubins import BOUNDED, UNBOUNDED, WGMMA, assemble, hold, roles
from support import ids

LONG_NAME = "_Z6kernelI" + "N5tiles5ShapeILi128ELi256ELi64EEE" * 9 + "EvPf"
SPILLS = roles((24, hold(60)), (240, ""), (240, ""))


def statuses(report):
    return {entry.name: entry.setmaxnreg.status for entry in report.kernels}


def facts(log):
    report = kopt.check(log.encode())
    figures = [
        (k.name, k.arch, k.register_count, k.spill_store_bytes, k.spill_load_bytes, k.wgmma)
        for k in report.kernels
    ]
    return figures, statuses(report), [(f.id, f.ptxas_code, f.kernel) for f in report.diagnostics]


@pytest.fixture(scope="module")
def logs(each_ptxas, tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "k"
    return {
        "drop": assemble(each_ptxas, UNBOUNDED, path),
        "clean": assemble(each_ptxas, BOUNDED.replace("split", "good"), path),
        "spill": assemble(each_ptxas, SPILLS.replace("entry k", f"entry {LONG_NAME}"), path),
        "serialized": assemble(each_ptxas, WGMMA, path, "-O0"),
    }


def wrapped_at_words(log, width):
    return "\n".join(textwrap.fill(line, width) for line in log.splitlines())


def wrapped_anywhere(log, width):
    return "\n".join(
        line[at : at + width] for line in log.splitlines() for at in range(0, len(line), width)
    )


def prefixed(log, prefix):
    return "".join(prefix.format(n) + line + "\n" for n, line in enumerate(log.splitlines(), 95))


PASTES = {
    "no-break spaces": lambda log: log.replace(" ", "\u00a0"),
    "curly quotes": lambda log: log.replace(" '", " \u2018").replace("'", "\u2019"),
    "collapsed spaces": lambda log: "\n".join(" ".join(x.split()) for x in log.splitlines()),
    "joined": lambda log: " ".join(log.split()),
    "joined with nothing": lambda log: log.replace("\n", ""),
    "joined, then wrapped": lambda log: textwrap.fill(log, 72),
    "in an exception": lambda log: f"RuntimeError({log.encode()!r})",
    "blank lines": lambda log: log.replace("\n", "\n\n"),
    "numbered": lambda log: prefixed(log, "{} "),
    "numbers between": lambda log: prefixed(log, "{}\n"),
    "quoted": lambda log: prefixed(wrapped_at_words(log, 70), "> "),
    "a job named ptxas": lambda log: prefixed(log, "ptxas tests\tbuild: step\t12:00:{}Z "),
    "wrapped, then timed": lambda log: prefixed(wrapped_anywhere(log, 60), "[12:00:{}] "),
    "timed, then wrapped": lambda log: wrapped_anywhere(prefixed(log, "#7 1.{} "), 80),
    "another name": lambda log: log.replace("ptxas ", "ptxas-blackwell "),
}


@pytest.mark.parametrize("paste", PASTES)
def test_a_pasted_log_reads_as_the_clean_one(logs, paste):
    log = "".join(logs.values())
    assert {"setmaxnreg-dropped", "register-spill", "wgmma-serialized"} <= set(ids(kopt.check(log)))
    assert facts(PASTES[paste](log)) == facts(log)


@pytest.mark.parametrize("wrap", [wrapped_at_words, wrapped_anywhere])
def test_a_log_may_be_wrapped_at_any_width(logs, wrap):
    log = "".join(logs.values())
    for width in range(40, 133):
        assert facts(wrap(log, width)) == facts(log), width


def test_no_fragment_loses_its_spills(logs):
    lines = logs["spill"].splitlines()
    (frame,) = (n for n, line in enumerate(lines) if "spill stores" in line)
    stored = kopt.check(logs["spill"]).kernels[0].spill_store_bytes
    for first in range(frame + 1):
        for last in range(frame, len(lines)):
            fragment = "\n".join(lines[first : last + 1]).encode()
            (finding,) = kopt.check(fragment).diagnostics
            assert (finding.id, f"{stored} bytes stored" in finding.message) == (
                "register-spill",
                True,
            )
            assert kopt.check(fragment, max_spill_bytes=0).errors


def test_a_note_needs_no_header():
    note = "(C7508) Potential Performance Loss: 'setmaxnreg' ignored; unable to determine register count at entry."
    assert facts(f"I get {note} Why?") == ([], {}, [("setmaxnreg-dropped", "C7508", None)])


@pytest.mark.parametrize("flags", [["-warn-spills"], ["-warn-spills", "-v"]])
def test_a_warning_on_spills_counts_once(each_ptxas, tmp_path, flags):
    log = assemble(each_ptxas, SPILLS, tmp_path / "k", "-warn-spills")
    (finding,) = kopt.check(log if "-v" in flags else log.split("ptxas info")[0]).diagnostics
    assert finding.message.startswith("'k' spills")


def test_a_parallel_build_gives_no_wrong_figure_and_hides_no_spill(logs):
    truth = {row[0]: row for name in logs for row in facts(logs[name])[0]}
    rng = random.Random(0)
    for _ in range(300):
        waiting, mixed = [log.splitlines() for log in logs.values()], []
        while waiting := [lines for lines in waiting if lines]:
            lines = rng.choice(waiting)
            mixed += [lines.pop(0) for _ in range(min(len(lines), rng.randint(1, 4)))]
        figures, _, findings = facts("\n".join(mixed))
        for row in figures:
            assert all(row[n] in (None, truth[row[0]][n]) for n in (2, 3, 4)), mixed
        assert {"register-spill", "setmaxnreg-dropped"} <= {finding[0] for finding in findings}
        if any(finding[0] == "log-ambiguous" for finding in findings):
            assert "dropped" not in facts("\n".join(mixed))[1].values()


def test_logs_as_build_tools_print_them(each_ptxas, tmp_path):
    log = assemble(each_ptxas, UNBOUNDED, tmp_path / "a") + assemble(
        each_ptxas, BOUNDED.replace("split", "_Z4goodPi"), tmp_path / "b"
    )
    clean = kopt.check(log.encode())
    assert statuses(clean) == {"split": "dropped", "_Z4goodPi": "unknown"}
    assert clean.kernels[1].register_count == 168
    assert "good(int*)" in str(clean)
    for prefix in ("  ", "2026-01-01T00:00:00Z ", "#12 3.456 ", "\x1b[1m\x1b[32m1>\x1b[0m"):
        assert (
            kopt.check("".join(f"{prefix}{line}\r\n" for line in log.splitlines()).encode())
            == clean
        )


def test_interleaved_logs_give_no_kernel_anothers_figures(ptxas, tmp_path):
    first, second = (
        assemble(ptxas, BOUNDED, tmp_path / "a"),
        assemble(ptxas, BOUNDED.replace("split", "other").replace("384", "256"), tmp_path / "b"),
    )
    report = kopt.check(
        "\n".join(
            line
            for pair in zip(first.splitlines(), second.splitlines(), strict=True)
            for line in pair
        )
    )
    assert ids(report) == ["log-ambiguous"] * 2
    assert [entry.register_count for entry in report.kernels] == [None, None]


def test_an_unknown_note_is_passed_on_whole():
    (finding,) = kopt.check(
        "[3/9] nvcc k.cu\nptxas info    : (C9999) Something new: a 'b' c\n"
    ).diagnostics
    assert (finding.id, finding.ptxas_code) == ("ptxas-note", "C9999")
    assert "Something new: a 'b' c" in finding.message


def test_a_debug_build_is_not_blamed_on_a_fence():
    lines = [
        "(C7505) Potential Performance Loss: 'setmaxnreg' ignored to allow debugging.",
        "(C7520) Potential Performance Loss: wgmma.mma_async instructions are serialized due to "
        "program dependence on compiler-inserted WG.AR in divergent path in the function 'k'",
        "Compiling entry function 'k' for 'sm_90a'",
    ]
    report = kopt.check("".join(f"ptxas info    : {line}\n" for line in lines))
    (finding,) = (found for found in report.diagnostics if found.id == "wgmma-serialized")
    assert finding.message.endswith("optimisation is off (C7520)")
