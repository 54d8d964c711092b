"""`pytest --kopt`, as a project would run it."""

import os
import re
from pathlib import Path

import pytest

import triton_kernels
from machine import marked_line, needs_no_gpu

SUITE = """
import contextlib, pytest, torch
from machine import DEVICE, randn
from triton_kernels import *

# The options of pytest still hold.
import kopt
kopt.enable(allow="barrier-misuse")

def overrun():
    scale[(1,)](randn(100), randn(100), 100, 2.0, MASKS=False)

def test_clean():
    scale[(1,)](randn(100), randn(100), 100, 2.0)

@pytest.mark.kopt_allow("global-out-of-bounds")
def test_allowed():
    overrun()

def test_mask():
    overrun()

def test_overflow():
    fill_rows[(3,)](torch.empty(2**31 + 128, dtype=torch.int8, device=DEVICE), 2**30, False)

def test_caught():
    with contextlib.suppress(Exception):
        overrun()

def test_allowed_for_its_kernel():
    last_writer_wins[(2,)](torch.zeros(1, dtype=torch.int32, device=DEVICE))

@pytest.mark.kopt_allow("global-rice")
def test_misspelt():
    pass
"""


@pytest.fixture
def project(pytester, monkeypatch):
    here = Path(__file__).parent
    monkeypatch.setenv("PYTHONPATH", f"{here}:{os.environ.get('PYTHONPATH', '')}")
    pytester.makeini("[pytest]\nkopt_allow = last_writer_wins:global-race")
    return pytester


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_finding_fails_the_test_that_made_the_launch(project, workers):
    project.makepyfile(test_suite=SUITE)
    result = project.runpytest_subprocess("--kopt", "-n", workers, "-rfE")
    result.assert_outcomes(passed=3, failed=3, errors=1)
    text = result.stdout.str()
    assert set(re.findall(r"FAILED \S+::test_(\w+)", text)) == {"mask", "overflow", "caught"}
    for mark in ("no mask", "overflows"):
        assert f"{marked_line(triton_kernels, mark)} RunError" in text
    assert "did you mean global-race" in text
    assert "6 launches of 3 kernels" in text
    assert "1 with no fault, 3 with a fault, 2 allowed, 0 not checked" in text
    assert "_frontends" not in text.split("= FAILURES =")[1]


@pytest.mark.parametrize("workers", ["0", "1"])
def test_a_fault_outside_any_test_fails_the_run(project, workers):
    project.makepyfile(test_suite=SUITE + "test_caught()")
    result = project.runpytest_subprocess("--kopt", "-n", workers, "-k", "test_clean")
    assert (result.ret, result.parseoutcomes()["passed"]) == (1, 1)
    assert "outside any test" in result.stdout.str()


@needs_no_gpu
def test_a_suite_that_asks_for_cuda_as_it_is_imported(project):
    project.makeconftest("import torch\nCAPABILITY = torch.cuda.get_device_capability()")
    project.makepyfile(
        test_suite="import torch, conftest\nfrom triton_kernels import scale\n"
        "def test_it():\n"
        "    x = torch.ones(4, device='cuda')\n"
        "    assert '.target sm_100a' in scale[(1,)](x, x, 4, 3.0).asm['ptx']\n"
        "    assert (x.tolist(), conftest.CAPABILITY) == ([3] * 4, (10, 0))\n"
    )
    result = project.runpytest_subprocess("--kopt", "--kopt-fake-cuda", "--kopt-arch=sm_100")
    result.assert_outcomes(passed=1)


def test_it_is_off_unless_asked_for_and_says_when_it_saw_nothing(project):
    project.makepyfile(test_suite="import sys\ndef test_it(): assert 'kopt' not in sys.modules")
    project.runpytest_subprocess().assert_outcomes(passed=1)
    assert "kopt saw no launch" in project.runpytest_subprocess("--kopt").stdout.str()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--kopt-arch=sm_90", "--kopt-arch needs --kopt"),
        ("--kopt --kopt-arch=sm_91", "did you mean"),
        ("--kopt --kopt-option=max-step=3", "did you mean '--max-steps'"),
        ("--kopt --kopt-deny=spill", "unknown finding id 'spill'"),
    ],
)
def test_a_bad_option_gets_one_message(project, options, message):
    result = project.runpytest_subprocess(*options.split())
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert message in result.stderr.str()
    assert "Traceback" not in result.stderr.str()


def test_the_manual_shows_what_its_example_prints(project):
    page = (Path(__file__).parents[2] / "docs/checking.md").read_text()
    project.makepyfile(test_add=re.search(r"(?ms)^```python\n(.*?)^```", page)[1])
    printed = project.runpytest_subprocess("--kopt").stdout.str().replace(f"{project.path}/", "")
    (fault,) = re.findall(r"(?m)^fault: test_add.py:\d+", page)
    assert fault in printed
