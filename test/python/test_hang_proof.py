"""The proof that no launch hangs, against runs of random kernels on many launches."""

import os
import re
import warnings

import numpy as np
import pytest

import kopt
from hang_programs import HangProgram
from ring_programs import RingProgram
from support import EXAMPLES, ROOT
from tmem_programs import TmemProgram

KERNELS = int(os.environ.get("KOPT_HANG_SEEDS", "160"))
STEPS = re.findall(r"(?ms)^```mlir\n(.*?)^```", (ROOT / "docs" / "tutorial.md").read_text())
HANGS = {"sync-deadlock", "barrier-misuse"}


def sync_of(source, arch="sm_90a", **options):
    (kernel,) = kopt.compile(source, arch, **options).kernels.values()
    return kernel.properties.sync


def compile_with_faults(program):
    """None for a mistake that is certain, since that stops the build."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", kopt.KoptWarning)
        try:
            return kopt.compile(program.source(), "sm_90a", allow=sorted(HANGS)).kernels["k"]
        except kopt.CompileError:
            assert program.mistake
            return None


def hangs_in_some_launch(program, kernel):
    tiles = np.zeros((2, 32), np.float32)
    for grid, counts, *numbers in program.launches(16):
        out = np.zeros((grid, 512), np.float32)
        try:
            kernel.run(grid, tiles, tiles, np.array(counts, np.int32), out, *numbers, threads=1)
        except kopt.RunError as error:
            if HANGS & {finding.id for finding in error.report.errors}:
                return True
    return False


@pytest.mark.parametrize("half", range(2))
def test_no_kernel_that_is_proven_hangs(half):
    proven = {True: [], False: []}
    hanging = 0
    for seed in range(half * KERNELS // 2, (half + 1) * KERNELS // 2):
        program = HangProgram(seed)
        if not (kernel := compile_with_faults(program)):
            continue
        is_proven, hangs = kernel.properties.sync.hang_free, hangs_in_some_launch(program, kernel)
        assert not (hangs and (is_proven or not program.mistake)), seed
        proven[not program.mistake].append(is_proven)
        hanging += hangs
    print(f"proven: {sum(proven[True])} of {len(proven[True])} correct; {hanging} kernels hang")
    assert np.mean(proven[True]) >= 0.9
    assert hanging >= len(proven[False]) // 2


@pytest.mark.parametrize(
    "name", ["gemm", "fp8_gemm", "attention", "grouped_gemm", "skinny_gemm", "paged_decode"]
)
def test_the_examples_cannot_hang(name):
    assert sync_of(EXAMPLES / f"{name}.mlir").hang_free


def test_the_blackwell_gemm_cannot_hang():
    assert sync_of(EXAMPLES / "gemm_blackwell.mlir", "sm_100a").hang_free


def test_blocks_that_share_a_sequence_cannot_hang():
    assert sync_of(EXAMPLES / "paged_decode.mlir", params={"splits": 4, "page": 16}).hang_free


@pytest.mark.parametrize("step", range(len(STEPS)))
def test_the_tutorial_cannot_hang(step):
    sync = sync_of(STEPS[step])
    # The last step's coordinates depend on the launch, and TMA has rules for them.
    assert (sync.hang_free, sync.any_launch) == (True, step < 3)


@pytest.mark.parametrize("seed", range(16))
def test_rings_with_turns_and_in_tensor_memory_cannot_hang(seed):
    assert sync_of(RingProgram.of_seed(seed).source()).hang_free
    assert sync_of(TmemProgram.of_seed(seed).source(), "sm_100a").hang_free


def test_a_requirement_that_overflows_excuses_too_little():
    source = (EXAMPLES / "attention.mlir").read_text()
    product = """%covered = arith.muli %blocks, %c128 : i32
        %fits = arith.cmpi eq, %covered, %length : i32"""
    with pytest.warns(kopt.KoptWarning, match="grid 33554432, length=0"):
        assert not sync_of(re.sub("%fits = .*", product, source)).hang_free
