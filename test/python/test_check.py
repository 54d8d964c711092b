"""`kopt check` on each format, and its use in CI."""

import re
import shutil
import struct

import pytest

import kopt
from cubins import BOUNDED, INPUTS, UNBOUNDED, assemble
from support import BUILD, KOPT, ROOT, SMALL, ids, run


def statuses(report):
    return {entry.name: entry.setmaxnreg.status for entry in report.kernels}


def two_kernels():
    return UNBOUNDED + BOUNDED[BOUNDED.index(".visible") :].replace("split", "bounded")


def test_only_the_kernel_that_lost_it_is_blamed(each_ptxas):
    report = kopt.check(two_kernels(), ptxas=each_ptxas)
    assert statuses(report) == {"split": "dropped", "bounded": "kept"}
    assert [(finding.kernel, finding.ptxas_code) for finding in report.diagnostics] == [
        ("split", "C7508")
    ]


@pytest.mark.parametrize(("flag", "code"), [("-c", "C7504"), ("-g", "C7505")])
def test_flags_that_drop_it(each_ptxas, flag, code):
    assert [
        finding.ptxas_code
        for finding in kopt.check(BOUNDED, ptxas=each_ptxas, ptxas_args=[flag]).errors
    ] == [code]


@pytest.mark.parametrize("example", ["gemm", "attention"])
def test_the_examples_on_each_ptxas(each_ptxas, example):
    (properties,) = kopt.compile(
        ROOT / "examples" / f"{example}.mlir", ptxas=each_ptxas
    ).report.kernels
    assert (properties.setmaxnreg.status, properties.wgmma, properties.local_memory_size) == (
        "kept",
        "pipelined",
        0,
    )


def test_a_dead_request_is_no_drop(each_ptxas):
    report = kopt.check(BOUNDED.replace(".reqntid 384", ".reqntid 128"), ptxas=each_ptxas)
    assert report.ok
    assert statuses(report) == {"split": "kept"}


def test_a_cubin_alone_leaves_the_rest_unknown(each_ptxas, tmp_path):
    assemble(each_ptxas, two_kernels(), tmp_path / "k")
    (tmp_path / "k.ptx").unlink()
    report = kopt.check(tmp_path / "k.cubin")
    assert report.ok
    assert statuses(report) == {"split": "unknown", "bounded": "kept"}
    assert {
        (entry.arch, tuple(entry.parameter_sizes), entry.dynamic_smem_bytes)
        for entry in report.kernels
    } == {("sm_90a", (8,), None)}
    assert ids(kopt.check(tmp_path / "k.cubin", require_setmaxnreg="bound*")) == []
    assert ids(kopt.check(tmp_path / "k.cubin", require_setmaxnreg="split")) == [
        "setmaxnreg-missing"
    ]
    assert ids(kopt.check(tmp_path / "k.cubin", require_setmaxnreg="typo")) == [
        "setmaxnreg-missing"
    ]


def test_a_folder_pairs_each_cubin_with_its_ptx(ptxas, tmp_path):
    assemble(ptxas, two_kernels(), tmp_path / "k")
    (tmp_path / "k.json").write_text("{}")
    report = kopt.check(tmp_path)
    assert statuses(report) == {"split": "dropped", "bounded": "kept"}
    assert statuses(kopt.check(tmp_path, kernels=["bounded"])) == {"bounded": "kept"}
    assert ids(kopt.check(tmp_path, arch="sm_80")) == ["no-kernel"]


def test_a_relocatable_cubin_is_named(ptxas, tmp_path):
    assemble(ptxas, BOUNDED, tmp_path / "k", "-c")
    assert ids(kopt.check((tmp_path / "k.cubin").read_bytes())) == ["relocatable-code"]


@pytest.mark.parametrize("arch", ["90a", "100a", "100f", "103a", "110a", "120a", "121a", "107a"])
def test_the_decoder_agrees_with_nvdisasm(nvdisasm, tmp_path, monkeypatch, arch):
    """kopt does not decode sm_107 itself, and hands it to nvdisasm."""
    if arch == "107a" and "13.5" not in run(nvdisasm, "--version").stdout:
        pytest.skip("needs an nvdisasm that knows sm_107")
    monkeypatch.setenv("KOPT_NVDISASM", str(nvdisasm) if arch == "107a" else "/missing")
    changes = "".join(
        f"setmaxnreg.{op}.sync.aligned.u32 {count};\nbar.sync 0;\n"
        for count in range(24, 249, 8)
        for op, count in (("dec", count), ("inc", 256))
    )
    ptx = f".version 9.4\n.target sm_{arch}\n.address_size 64\n.visible .entry k() .reqntid 128 .minnctapersm 1 {{\n{changes}}}"
    assemble(next((BUILD / "ptxas-newest").rglob("ptxas")), ptx, tmp_path / "k", arch=f"sm_{arch}")
    listed = re.findall(r"USETMAXREG\.(\w+).* (0x\w+)", run(nvdisasm, tmp_path / "k.cubin").stdout)
    assert len(listed) == 58
    (tmp_path / "k.ptx").unlink()
    assert kopt.check(tmp_path / "k.cubin").kernels[0].setmaxnreg.sass == [
        {"op": "dec" if op == "DEALLOC" else "inc", "count": int(count, 16)} for op, count in listed
    ]


def test_wgmma_is_read_from_the_machine_code(each_ptxas, tmp_path):
    wgmma = (INPUTS / "wgmma.ptx").read_text()
    assemble(each_ptxas, wgmma, tmp_path / "k")
    assert kopt.check(tmp_path / "k.cubin").kernels[0].wgmma == "pipelined"
    assemble(each_ptxas, wgmma, tmp_path / "k", "-O0")
    assert kopt.check((tmp_path / "k.cubin").read_bytes()).kernels[0].wgmma == "serialized"
    assert kopt.check(tmp_path).kernels[0].wgmma == "serialized"


def test_objects_archives_and_libraries(tmp_path):
    (tmp_path / "k").write_bytes(kopt.compile(SMALL, "sm_90a", emit="fatbin").output)
    for command in (
        "ld -r -b binary -z noexecstack k -o k.o",
        "ar rc k.a k.o",
        "ar rcT thin.a k.o",
        "ld -shared k.o -o k.so",
    ):
        run(*command.split(), cwd=tmp_path)
    for name in ("k", "k.o", "k.a", "thin.a", "k.so"):
        assert statuses(kopt.check(tmp_path / name)) == {"double": "kept"}, name
    assert ids(kopt.check(shutil.which("true"))) == ["no-kernel"]


@pytest.mark.parametrize("kind", ["cubin", "fatbin"])
def test_a_truncated_binary_is_an_error(kind):
    whole = kopt.compile(SMALL, "sm_90a", emit=kind).output
    for length in range(4, len(whole), 97):
        assert ids(kopt.check(whole[:length])) == ["invalid-input"], length


def test_a_decompression_bomb_is_refused():
    entry = struct.pack(
        "<HHIQIIHHIIIQQQ", 2, 0x101, 64, 8, 8, 0, 8, 1, 90, 0, 0, 0x8011, 0, 1 << 40
    ) + bytes(8)
    (finding,) = kopt.check(struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry)) + entry).diagnostics
    assert "over the limit of 512 MiB" in finding.message


def test_a_baseline_shows_what_changed(small, tmp_path):
    (tmp_path / "old.json").write_text(small.report.json)
    assert ids(kopt.check(SMALL, arch="sm_90a", baseline=tmp_path / "old.json")) == []
    (finding,) = kopt.check(
        SMALL.read_text().replace("128xf32, 3", "256xf32, 3"),
        arch="sm_90a",
        baseline=tmp_path / "old.json",
    ).errors
    assert "dynamic shared bytes 512 -> 1024" in finding.message


def test_names_stay_text_in_html(tmp_path):
    source = SMALL.read_text().replace('"tile"', '"</title><script>alert(1)</script>"')
    run(KOPT, "compile", "-", "--arch=sm_90a", "--html", tmp_path / "page.html", input=source)
    page = (tmp_path / "page.html").read_text()
    assert "&lt;script&gt;alert(1)" in page
    assert "<script" not in page
