"""Inputs that are large in one way. benchmarks/scaling.py has their time and memory."""

import pytest

import kopt
from support import BUILD, ids, kernel
from workloads import divergent_buffers, many_conditionals


@pytest.mark.parametrize(
    ("count", "length", "has_threads"),
    [(3, 0, False), (4, 0, True), (129, 0, False), (129, 500, True)],
)
def test_threads_are_not_for_very_many_small_kernels(count, length, has_threads):
    body = ".reg .b32 x;" + "mov.b32 x, 0;" * length
    ptx = ".version 8.4\n.target sm_90a\n.address_size 64\n"
    ptx += "".join(f".entry k{index}() {{ {body} ret; }}\n" for index in range(count))
    newest = next((BUILD / "ptxas-newest").rglob("ptxas"))
    assert (b"split-compile" in kopt.compile(ptx, ptxas=newest).cubin) == has_threads


def test_each_of_many_conditionals_keeps_its_store():
    # The first would store what is there already.
    assert kopt.compile(many_conditionals(100), "sm_90a").ptx.count("st.global") == 99


def test_buffers_behind_divergent_branches_share_bytes():
    module = kopt.compile(divergent_buffers(200), "sm_90a", smem_layout="pack", args={"mask": 255})
    assert module.kernels["k"].properties.dynamic_smem_bytes == 2 * 1024


def test_the_search_for_sharing_gives_up_on_barriers_that_may_diverge():
    text = divergent_buffers(100).replace("ult, %thread", "ult, %other")
    text = text.replace("    }\n    gpu.barrier", "gpu.barrier }")
    (outcome,) = kopt.compile_many([text], arch="sm_90a", smem_layout="pack")
    assert "barrier-misuse" in ids(outcome.report)
    assert outcome.report.kernels[0].dynamic_smem_bytes == 100 * 1024


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("scf.for %i = %c0 to %tid step %c128 {}", "8192 loops, got 8193"),
        ("kopt.ring.wait %ring : !ring", "8192 acquires and waits on rings, got 8193"),
    ],
)
def test_a_kernel_past_a_limit_is_refused_before_it_is_lowered(step, message):
    body = "%ring = kopt.ring.alloc : !ring\n" + f"{step}\n" * 8193
    with pytest.raises(kopt.CompileError, match=message) as raised:
        kopt.compile("!ring = !kopt.ring<2 x (memref<4xf32, 3>)>\n" + kernel(body), "sm_90a")
    assert [finding.cause for finding in raised.value.diagnostics] == ["kernel-too-large"]
