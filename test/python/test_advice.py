"""A fix is in the reader's own terms, and one cause is one finding."""

import re
import textwrap

import pytest

import kopt
from cubins import BOUNDED, WGMMA, assemble, hold, roles
from support import BUILD, run


def check_text(tmp_path, name, text, **options):
    (path := tmp_path / name).write_text(text)
    return kopt.check(path, **options)


@pytest.mark.parametrize("width", [None, 50, 72])
def test_a_plain_target_is_one_finding(each_ptxas, tmp_path, width):
    (source := tmp_path / "k.ptx").write_text(WGMMA.replace("sm_90a", "sm_90"))
    log = run(each_ptxas, "-arch=compute_90", source.name, cwd=tmp_path, check=False).stderr
    assert log.count("not supported") > 2
    if width:
        log = "\n".join(textwrap.fill(line, width) for line in log.splitlines())
    for report in (check_text(tmp_path, "build.log", log), kopt.check(source)):
        (finding,) = report.diagnostics
        assert "-gencode arch=compute_90a,code=sm_90a" in finding.fix


def test_another_chip_gets_another_cure(tmp_path):
    ptx = re.sub(r"\.version \S+", ".version 8.7", WGMMA).replace("sm_90a", "sm_100a")
    (finding,) = check_text(tmp_path, "k.ptx", ptx).diagnostics
    assert "for sm_90a and not for sm_100a" in finding.fix


@pytest.mark.parametrize(
    ("arch", "size", "cure"), [("sm_90", 50000, "extern __shared__"), ("sm_90a", 300000, "less")]
)
def test_a_static_array_that_is_too_large(tmp_path, arch, size, cure):
    code = f".shared .b8 tile[{size}]; st.volatile.shared.u32 [tile], %group;"
    (finding,) = check_text(tmp_path, "k.ptx", roles((None, code), arch=arch)).diagnostics
    assert (finding.id, str(size) in finding.message) == ("smem-capacity", True)
    assert cure in finding.fix


@pytest.mark.parametrize(("version", "release"), [("8.7", "12.8"), ("9.4", "13.4")])
def test_newer_ptx_names_the_release(tmp_path, version, release):
    oldest = next((BUILD / "ptxas-oldest").rglob("ptxas"))
    ptx = re.sub(r"\.version \S+", f".version {version}", BOUNDED)
    (finding,) = check_text(tmp_path, "k.ptx", ptx, ptxas=oldest).diagnostics
    assert f"CUDA {release} or later" in finding.fix


@pytest.mark.parametrize(("flag", "cure"), [("-g", "-lineinfo"), ("-O0", "without -O0")])
def test_no_fence_is_advised_with_optimisation_off(each_ptxas, tmp_path, flag, cure):
    def has_injections(report):
        return any(finding.ptxas_code in ("C7517", "C7519") for finding in report.diagnostics)

    report = check_text(tmp_path, "k.ptx", WGMMA, ptxas=each_ptxas, ptxas_args=[flag])
    assert not has_injections(report)
    (finding,) = (f for f in report.diagnostics if f.id == "wgmma-serialized")
    assert cure in finding.fix
    log = assemble(each_ptxas, WGMMA, tmp_path / "k", flag)
    assert not has_injections(check_text(tmp_path, "build.log", log))


def test_an_extern_call_is_not_sent_to_kopts_flags(tmp_path):
    ptx = roles((None, "call missing;")).replace(".visible", ".extern .func missing();\n.visible")
    (finding,) = check_text(tmp_path, "k.ptx", ptx).diagnostics
    assert ("-rdc=true" in finding.fix, "--link" in finding.fix) == (True, False)


@pytest.mark.parametrize(
    ("counts", "values"),
    [
        ((200, 152, 152), (10, 160, 160)),
        ((40, 232, 232), (60, 100, 100)),
        ((168, 168, 160), (8, 8, 200)),
    ],
)
def test_the_split_that_is_offered_does_not_spill(tmp_path, counts, values):
    def check(split):
        parts = ((count, hold(live)) for count, live in zip(split, values, strict=True))
        return check_text(tmp_path, "k.ptx", roles(*parts))

    (finding,) = (f for f in check(counts).diagnostics if f.id == "register-spill")
    assert finding.fix.endswith("nothing spills")
    (entry,) = check([int(count) for count in re.findall(r"\d+", finding.fix)]).kernels
    assert (entry.setmaxnreg.pool, entry.spill_store_bytes) == ("safe", 0)


def test_no_split_is_offered_where_none_helps(tmp_path):
    ptx = roles((24, hold(4)), (240, hold(280)), (240, hold(280)))
    (finding,) = check_text(tmp_path, "k.ptx", ptx).diagnostics
    assert finding.fix.startswith("keep fewer values live")
