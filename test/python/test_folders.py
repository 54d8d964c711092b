"""Which files a scan takes, pairs, names and passes over."""

import gzip
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

import kopt
from cubins import BOUNDED, UNBOUNDED, assemble, roles
from support import SMALL, ids


@pytest.mark.parametrize("name", ["k.cubin", "k.sm_90a.cubin"])
def test_a_cubin_finds_its_ptx(ptxas, tmp_path, name):
    assemble(ptxas, UNBOUNDED, tmp_path / "k")
    cubin = (tmp_path / "k.cubin").rename(tmp_path / name)
    for inputs in (cubin, tmp_path, [tmp_path / "k.ptx", cubin]):
        assert ids(kopt.check(inputs)) == ["setmaxnreg-dropped"]


def test_other_ptx_of_that_name_is_checked_by_itself(ptxas, tmp_path):
    assemble(ptxas, BOUNDED, tmp_path / "k")
    (tmp_path / "k.ptx").write_text(UNBOUNDED.replace("split", "stranger"))
    assert ids(kopt.check(tmp_path / "k.cubin")) == []
    assert [finding.kernel for finding in kopt.check(tmp_path).errors] == ["stranger"]


def test_links_are_followed_once(ptxas, tmp_path):
    for name in ("top", "elsewhere"):
        (tmp_path / name).mkdir()
    assemble(ptxas, UNBOUNDED, tmp_path / "elsewhere" / "k")
    for link, target in [
        ("top/a", "elsewhere"),
        ("top/b", "elsewhere"),
        ("elsewhere/back", "top"),
        ("top/gone", "nothing"),
        ("top/self", "top/self"),
    ]:
        (tmp_path / link).symlink_to(tmp_path / target)
    report = kopt.check(tmp_path / "top")
    assert (ids(report), len(report.kernels)) == (["setmaxnreg-dropped"], 1)


def test_files_without_device_code_fail_nothing(ptxas, tmp_path):
    assemble(ptxas, BOUNDED, tmp_path / "k")
    host = Path(shutil.which("true")).read_bytes()
    for name, content in {
        "true": host,
        "cut.o": host[:200],
        "empty.a": b"!<arch>\n",
        "damaged.a": b"!<arch>\nnonsense",
        "book.ptx": b"<pretext/>",
        "empty.ptx": b"",
        "other.log": "Nothing to do\n".encode("utf-16"),
    }.items():
        (tmp_path / name).write_bytes(content)
    assert ids(kopt.check(tmp_path, max_registers=255)) == []


def test_skipped_code_is_named_and_fails_a_gate(ptxas, tmp_path):
    assemble(ptxas, BOUNDED, tmp_path / "k")
    shutil.copy(SMALL, tmp_path / "source.mlir")
    (tmp_path / "packed.cubin.gz").write_bytes(gzip.compress(b"code"))
    (tmp_path / "pointer.cubin").write_text("version 1")
    (tmp_path / "cut.log").write_bytes(b"\xff\xfe\0")
    (tmp_path / "device.ll").write_text('target triple = "nvptx64-nvidia-cuda"')
    with zipfile.ZipFile(tmp_path / "some.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.write(tmp_path / "k.cubin", "k.cubin")
    with tarfile.open(tmp_path / "all.tar", "w") as archive:
        archive.add(tmp_path / "k.cubin", "k.cubin")
    report = kopt.check(tmp_path)
    assert (report.ok, ids(report)) == (True, ["code-skipped"] * 7)
    assert not kopt.check(tmp_path, max_registers=255).ok


def test_damaged_device_code_is_still_an_error(ptxas, tmp_path):
    assemble(ptxas, BOUNDED, tmp_path / "k")
    (tmp_path / "cut").write_bytes((tmp_path / "k.cubin").read_bytes()[:300])
    assert ids(kopt.check(tmp_path)) == ["invalid-input"]


def test_a_large_library_is_skimmed_and_says_so():
    def fatbin(ptx):
        return kopt.compile(ptx, emit="fatbin").output

    plain = fatbin(roles((None, "bar.sync 0;")) + ("//" + " " * 1000 + "\n") * 17_000)
    library = plain + fatbin(BOUNDED)
    report = kopt.check(library)
    assert [(found.id, found.severity) for found in report.diagnostics] == [
        ("code-skipped", "remark")
    ]
    assert [entry.sync and entry.sync.verdict for entry in report.kernels] == [None, "safe"]
    assert report.kernels[0].setmaxnreg.status == "none"
    for option in ({"kernels": ["k"]}, {"deny": ["smem-race"]}):
        assert kopt.check(library, **option).kernels[0].sync.verdict == "safe"
