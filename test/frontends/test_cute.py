"""CuTe DSL's launches, on the CPU or on a GPU."""

import subprocess
import sys

import pytest
import torch

import kopt
from machine import HAS_GPU, marked_line, randn

cutlass = pytest.importorskip("cutlass", reason="needs CuTe DSL")
cute = pytest.importorskip("cutlass.cute")
kernels = pytest.importorskip("cute_kernels")
from_dlpack = cute.runtime.from_dlpack


def call_directly(x, y, number):
    kernels.add(from_dlpack(x), from_dlpack(y), number)


def call_compiled(x, y, number):
    tensors = [from_dlpack(tensor).mark_layout_dynamic() for tensor in (x, y)]
    cute.compile(kernels.add, *tensors, number)(*tensors, number)


def call_through_ffi(x, y, number):
    fake = cute.runtime.make_fake_compact_tensor(cutlass.Float32, (cute.sym_int(),))
    cute.compile(kernels.add, fake, fake, number, options="--enable-tvm-ffi")(x, y, number)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("call", [call_directly, call_compiled, call_through_ffi])
def test_results_and_findings(session, call):
    x, y = randn(64), randn(64) * 0
    call(x, y, 2.0)
    assert torch.equal(y, x + 2)
    with pytest.raises(kopt.RunError) as raised:
        call(x[:60], y[:60], 3.0)
    fault = raised.value.report.errors[0]
    assert fault.location.startswith(marked_line(kernels, "no guard"))
    assert "of 'x', which has 60" in fault.message
    assert torch.equal(y, x + 2)
    assert "1 with no fault, 1 with a fault, 0 allowed, 0 not checked" in session.summary()


def test_two_views_that_start_together_both_reach_to_the_end_of_their_storage(session):
    x = randn(64) * 0
    call_compiled(x[:8], x, 2.0)
    assert x.tolist() == [2] * 64
    short = randn(60)
    with pytest.raises(kopt.RunError, match="global-out-of-bounds"):
        call_compiled(short[:8], short, 2.0)


def test_a_raw_pointer_leads_to_its_tensor(session):
    def add_to(x):
        pointer = cute.runtime.make_ptr(cutlass.Float32, x.data_ptr(), cute.AddressSpace.gmem)
        kernels.add_to_second_half(pointer)

    x, short = randn(128) * 0, randn(100)
    add_to(x)
    assert x.tolist() == [0] * 64 + [1] * 64
    with pytest.raises(kopt.RunError, match="global-out-of-bounds"):
        add_to(short)


def test_two_functions_of_one_name_keep_their_own_ptx(session):
    def make(number):
        @cute.jit
        def same(x: cute.Tensor):
            kernels.add(x, x, cutlass.Float32(number))

        return cute.compile(same, from_dlpack(x))

    x = randn(64) * 0
    for compiled in [make(1), make(10)]:
        compiled(from_dlpack(x))
    assert x.tolist() == [11] * 64


def test_a_function_outlives_the_session_that_compiled_it(arch):
    tensor = randn(64) * 0
    with kopt.enable(arch):
        x = from_dlpack(tensor)
        compiled = cute.compile(kernels.add, x, x, 1.0)
        compiled(x, x, 1.0)
    with kopt.enable(arch) as session:
        compiled(x, x, 1.0)
    assert tensor.tolist() == [2] * 64
    assert "1 with no fault" in session.summary()


QUACK = """
import kopt
session = kopt.enable({arch!r}, fake_cuda=True)
import quack, torch
from quack.gemm_interface import gemm
a, b = (torch.randn(*shape, device="cuda").bfloat16() for shape in [(200, 128), (128, 256)])
torch.testing.assert_close(quack.softmax(a), a.softmax(-1))
torch.testing.assert_close(gemm(a, b, tuned=False), (a.float() @ b.float()).bfloat16())
"""


def test_quack_agrees_with_pytorch(arch):
    """In a process of its own, where kopt comes before the import of the DSL."""
    pytest.importorskip("tvm_ffi")
    command = [sys.executable, "-c", QUACK.format(arch=arch)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    where = "checked ahead of the GPU" if HAS_GPU else "run on the CPU"
    assert f"kopt: 2 launches of 2 kernels, {where}" in done.stderr
    assert "2 with no fault" in done.stderr
