"""Rings on a busy GPU. A missing fence is harmless in one block, and wrong in many."""

import contextlib
import re
import warnings

import pytest

import kopt
from ring_programs import RingProgram
from support import EXAMPLES

# Each thread reads a row, so every load has a bank conflict, and is slow enough to be overtaken.
ROW_SUMS = """
!tile = memref<128x32xf32, 3>
!ring = !kopt.ring<2 x (!tile)>
!row = memref<128xf32, 3>
gpu.module @kernels {
  gpu.func @k(%in: !kopt.tensor_map<128x32xf32>, %out: OUTPUT {llvm.noalias}, %count: i32) kernel {
    %ring = kopt.ring.alloc : !ring
    %results = kopt.ring.alloc : !kopt.ring<2 x (!row)>
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %rows = arith.constant 128 : i32
    kopt.warp_specialize
    role warpgroups 1 {
      %c0 = arith.constant 0 : index
      %tid = gpu.thread_id x
      %block = nvvm.read.ptx.sreg.ctaid.x : i32
      %first = arith.muli %block, %count : i32
      scf.for %i = %zero to %count step %one : i32 {
        %tile = kopt.ring.wait %ring : !ring
        %row = vector.load %tile[%tid, %c0] : !tile, vector<32xf32>
        kopt.ring.release %ring : !ring
        %sum = vector.reduction <add>, %row : vector<32xf32> into f32
        %place = arith.addi %first, %i : i32
        STORE
      }
    }
    role warps 1 {
      scf.for %i = %zero to %count step %one : i32 {
        %top = arith.muli %i, %rows : i32
        %tile = kopt.ring.acquire %ring : !ring
        kopt.tma.load %in[%top, %zero], %tile : !kopt.tensor_map<128x32xf32> -> !tile
        kopt.ring.commit %ring : !ring
      }
    }
    gpu.return
  }
}"""
BY_STORES = ROW_SUMS.replace(
    "STORE",
    """%start = arith.muli %place, %rows : i32
    %thread = arith.index_castui %tid : index to i32
    %element = arith.addi %start, %thread : i32
    %to = llvm.getelementptr %out[%element] : (!llvm.ptr, i32) -> !llvm.ptr, f32
    llvm.store %sum, %to : f32, !llvm.ptr""",
).replace("OUTPUT", "!llvm.ptr")
BY_TMA = ROW_SUMS.replace(
    "STORE",
    """%result = kopt.ring.acquire %results : !kopt.ring<2 x (!row)>
    memref.store %sum, %result[%tid] : !row
    kopt.tma.store %result, %out[%place, %zero] : !row -> OUTPUT""",
).replace("OUTPUT", "!kopt.tensor_map<1x128xf32>")
KINDS = [
    RingProgram(fill="stores", producer_warps=2),
    RingProgram(fill="cp.async", producer_warps=2),
    RingProgram(),
    RingProgram(stages=1),
    RingProgram(stages=3, held=2, consumer_warps=(2, 3)),
    RingProgram(turn=2, consumer_warps=(8,)),
    RingProgram(cluster=2),
    RingProgram(cluster=4, turn=1, consumer_warps=(4, 4)),
]


@contextlib.contextmanager
def beside_another_kernel(torch):
    """Keeps shared memory and the memory system busy from another stream."""
    other, side = kopt.compile(BY_STORES, "sm_90a").kernels["k"], torch.cuda.Stream()
    rows, out = (
        torch.zeros(1024 * 128, 32, device="cuda"),
        torch.zeros(264 * 1024, 128, device="cuda"),
    )
    for _ in range(8):
        other.launch(264, rows, out, 1024, stream=side)
    yield
    torch.cuda.synchronize()


@pytest.fixture(params=["alone", "beside another kernel"])
def load(request, torch):
    if request.param == "alone":
        return contextlib.nullcontext()
    return beside_another_kernel(torch)


def count_wrong_sums(torch, kernel, load, **launch):
    blocks, count = 528, 128
    rows = torch.randint(100, (count * 128, 32), device="cuda").float()
    out = torch.zeros(blocks * count, 128, device="cuda")
    with load:
        kernel.launch(blocks, kopt.TensorMap(rows, (128, 32)), out, count, **launch)
    return int((out.view(blocks, -1) != rows.sum(1)).sum())


@pytest.mark.parametrize("source", [BY_STORES, BY_TMA], ids=["stores", "a ring of TMA stores"])
def test_slow_loads(torch, load, source):
    assert count_wrong_sums(torch, kopt.compile(source, "sm_90a").kernels["k"], load) == 0


def test_that_kernel_is_wrong_without_the_fence_before_its_refill(torch):
    module = kopt.compile(BY_STORES, "sm_90a")
    refill = module.ptx.index("shared::cluster.global")
    *_, fence = re.finditer(r"fence\.proxy\.async[^;]*;", module.ptx[:refill])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", kopt.KoptWarning)
        faulty = kopt.compile(module.ptx[: fence.start()] + module.ptx[fence.end() :]).kernels["k"]
    smem = module.kernels["k"].properties.dynamic_smem_bytes
    assert count_wrong_sums(torch, faulty, contextlib.nullcontext(), extra_smem=smem) > 0


@pytest.mark.parametrize("program", KINDS, ids=range(len(KINDS)))
def test_each_kind_of_ring(torch, load, program):
    kernel = kopt.compile(program.source(), "sm_90a").kernels["k"]
    blocks, count = 132 * 16, 300
    rows = torch.randint(100, (4 * count, 64), device="cuda").float()
    out = torch.zeros(blocks, 1024, device="cuda")
    with load:
        kernel.launch(blocks, rows, rows, out, count)
    assert (out.cpu().numpy() == program.expected(rows.cpu().numpy())).all()


def test_the_rings_that_feed_the_tensor_cores(torch, load):
    gemm = kopt.compile(EXAMPLES / "gemm.mlir").kernels["gemm"]
    a, b = (torch.randint(-2, 3, (4096, 1024), device="cuda").bfloat16() for _ in range(2))
    c = torch.zeros(4096, 4096, dtype=torch.bfloat16, device="cuda")
    with load:
        gemm.launch(264, a, b, c, 4096, 4096, 1024)
    assert torch.equal(c, (a.float() @ b.float().T).bfloat16())
