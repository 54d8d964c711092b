"""What the command shows to people and to code scanning."""

import json
import re

import pytest

import kopt
from cubins import INPUTS, UNBOUNDED, WGMMA, assemble, cubin_of
from support import KOPT, SMALL, run, run_kopt


def long_name(tile, kind):
    """launch<Gemm<SomeVeryLongPolicy, TILE, KIND, SomeVeryLongPolicy>>()"""
    policy = "300" + "P" * 300
    return f"_Z6launchI4GemmI{policy}Li{tile}E{kind}{policy}EEvv"


@pytest.fixture(scope="module")
def library(ptxas, tmp_path_factory):
    """Thirty kernels with long names, all serialized."""
    folder = tmp_path_factory.mktemp("library")
    head, body = WGMMA.replace(".reqntid 384", ".reqntid 256").split(".visible")
    names = [long_name(tile, kind) for tile in range(8, 128, 8) for kind in "fd"]
    ptx = head + "".join(".visible" + body.replace("multiply", name) for name in names)
    (folder / "library").write_bytes(cubin_of(ptxas, ptx, folder, "-O0"))
    return folder / "library"


def shown(*arguments):
    done = run(KOPT, "check", *arguments, check=False)
    return done.stdout + done.stderr


def test_many_kernels_are_summarised(library):
    text = shown(library)
    assert len(text.splitlines()) < 15
    assert max(map(len, text.splitlines())) <= 200
    assert "warning: 30 kernels [wgmma-serialized]" in text
    assert "and 27 more" in text
    names = re.findall(r"Gemm<\.\.(\d+)\.\.(float|double)\.\.>@\w{6}", text)
    assert len(set(names)) == 3


def test_all_a_filter_and_the_json_give_everything(library):
    for flag in ("--all", "--kernel=Gemm"):
        assert shown(library, flag).count("[wgmma-serialized]") == 30
    _, report = run_kopt("check", library)
    assert len(report["kernels"]) == len(report["diagnostics"]) == 30
    short = re.search(r"Gemm<\S*(@\w{6})", shown(library))
    for pattern in short.group(0, 1):
        assert len(run_kopt("check", library, "--kernel", pattern)[1]["kernels"]) == 1


def test_the_page_is_summarised_too(library, tmp_path):
    shown(library, "--html", tmp_path / "brief.html")
    shown(library, "--html", tmp_path / "whole.html", "--all")
    assert (tmp_path / "brief.html").read_text().count("<h2>") == 1
    assert (tmp_path / "whole.html").read_text().count("<h2>") == 30


def test_errors_come_first_and_many_files_share_a_row(library, ptxas, tmp_path):
    for index in range(40):
        (tmp_path / f"{index}.bin").write_bytes(library.read_bytes())
    assemble(ptxas, UNBOUNDED, tmp_path / "lost")
    done = run(KOPT, "check", tmp_path, check=False)
    assert done.stderr.startswith("error: 1 kernel [setmaxnreg-dropped]")
    assert done.stdout.splitlines()[1].endswith("lost.cubin")
    assert "(25 more files)" in done.stdout


def sarif_of(folder, *arguments):
    done = run(KOPT, "check", *arguments, "--sarif", "-", cwd=folder, check=False)
    return json.loads(done.stdout)["runs"][0]


def places(sarif):
    found = [
        location["physicalLocation"]
        for result in sarif["results"]
        for location in [result["locations"][0], *result["relatedLocations"]]
    ]
    return [(place["artifactLocation"]["uri"], place["region"]["startLine"]) for place in found]


def test_sarif_points_at_the_line(tmp_path):
    (tmp_path / "a b.ptx").write_text(UNBOUNDED)
    sarif = sarif_of(tmp_path, tmp_path / "a b.ptx")
    assert [(r["ruleId"], r["level"]) for r in sarif["results"]] == [
        ("setmaxnreg-dropped", "error")
    ]
    assert {uri for uri, line in places(sarif) if line > 1} == {"a%20b.ptx"}


def test_sarif_falls_back_to_a_file_that_exists(tmp_path):
    options = {"emit": "fatbin", "pin_registers": False, "allow": ["setmaxnreg-dropped"]}
    with pytest.warns(kopt.KoptWarning):
        (tmp_path / "k").write_bytes(kopt.compile(UNBOUNDED, **options).output)
    run("ar", "rc", "k.a", "k", cwd=tmp_path)
    sarif = sarif_of(tmp_path, "k.a", "--require-setmaxnreg", "typo")
    assert (len(sarif["results"]), set(places(sarif))) == (2, {("k.a", 1)})
    assert "k.a(k)(sm_90a.ptx):" in sarif["results"][0]["message"]["text"]


def test_sarif_has_no_result_without_a_place(tmp_path):
    sarif = sarif_of(tmp_path, "missing.so")
    (invocation,) = sarif["invocations"]
    assert (sarif["results"], invocation["executionSuccessful"]) == ([], False)
    assert "missing.so" in invocation["toolExecutionNotifications"][0]["message"]["text"]


@pytest.mark.parametrize("flags", [[], ["--json"], ["--sarif=-"], ["--max-registers=1"]])
@pytest.mark.parametrize("copies", [1, 6, 30])
def test_control_characters_reach_no_terminal(ptxas, tmp_path, flags, copies):
    evil = "a\x1b[2J\u009b\x7f\r\n\u202e\a!"
    plain = "x" * len(evil.encode())
    cubin = cubin_of(ptxas, UNBOUNDED.replace("split", plain), tmp_path)
    (tmp_path / "scan").mkdir()
    for index in range(copies):
        (tmp_path / "scan" / f"{index}{evil}").write_bytes(
            cubin.replace(plain.encode(), evil.encode())
        )
    text = shown(tmp_path / "scan", *flags)
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|\n\\??\\??!", text)
    if flags == ["--json"]:
        assert json.loads(text)["kernels"][0]["name"] == evil


@pytest.mark.parametrize(
    ("command", "meant"),
    [
        ("chek FILE", "`kopt check`"),
        ("complie FILE --arch sm_90a -o x", "`kopt compile`"),
        ("verify FILE", "`kopt check`"),
        ("explian C7508", "`kopt explain`"),
        ("FILE compile", "`kopt compile"),
        ("FILE --kopt-place-bufers", "'--kopt-place-buffers'"),
        ("check FILE --jsno", "'--json'"),
        ("check FILE --max-regs 3", "'--max-registers'"),
        ("check FILE --deny spill", "register-spill"),
        ("compile FILE --output x", "'-o'"),
    ],
)
def test_a_mistyped_command_gets_the_right_suggestion(command, meant):
    words = [INPUTS / "split.ptx" if word == "FILE" else word for word in command.split()]
    done = run(KOPT, *words, check=False)
    assert (done.returncode, meant in done.stderr) == (2, True)


def test_a_file_with_a_bare_name_is_no_command(tmp_path):
    (tmp_path / "chek").write_text(SMALL.read_text())
    assert "gpu.module" in run(KOPT, "chek", cwd=tmp_path).stdout
