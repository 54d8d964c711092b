"""`kopt.enable` where a frontend is missing. test/frontends has the tests with real ones."""

import sys

import pytest

from support import IMPORT_KOPT, run

ENABLE = """
try:
    kopt.enable({})
except kopt.FrontendError as error:
    print(error)
"""


def enable(folder, arguments=""):
    script = f"{IMPORT_KOPT}sys.path.append('{folder}')\n{ENABLE.format(arguments)}"
    return run(sys.executable, "-I", "-S", "-c", script).stdout


def test_importing_kopt_imports_no_frontend(tmp_path):
    for name in ("triton", "torch", "cutlass", "pytest"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(1)")
    run(sys.executable, "-c", IMPORT_KOPT, env={"PYTHONPATH": tmp_path})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "neither is installed"),
        ("frontends='cute'", "and it is not installed; run: pip install 'nvidia-cutlass-dsl=="),
        ("frontends='pallas'", "the frontends are triton and cute, got 'pallas'"),
    ],
)
def test_a_missing_frontend(tmp_path, arguments, message):
    assert message in enable(tmp_path, arguments)


@pytest.mark.parametrize("version", ["2.3.1", "4.0.0+git1a2b"])
def test_a_version_that_is_not_supported(tmp_path, version):
    (tmp_path / "triton.py").write_text(f"__version__ = '{version}'")
    (line,) = enable(tmp_path).splitlines()
    assert line.startswith("kopt supports Triton 3.")
    assert f"and {version} is installed" in line
