"""A TMA and wgmma GEMM with a producer and two consumers, in CuTe DSL. It is only ever compiled."""

from typing import Any

import cutlass
import cutlass.cute as cute
from cutlass.cute.nvgpu import cpasync, warpgroup
from cutlass.cute.runtime import make_ptr
from cutlass.memory import SmemAllocator
from cutlass.tensor_utils import LayoutEnum
from cutlass.utils import hopper_helpers

TILE = (128, 256, 64)
STAGES = 4
STAGE_BYTES = (TILE[0] + TILE[1]) * TILE[2] * 2


@cute.kernel  # type: ignore[untyped-decorator]
def gemm(
    a_copy: cute.CopyAtom,
    a: cute.Tensor,
    b_copy: cute.CopyAtom,
    b: cute.Tensor,
    c: cute.Tensor,
    mma: cute.TiledMma,
    a_layout: cute.ComposedLayout,
    b_layout: cute.ComposedLayout,
    steps: cutlass.Int32,
) -> None:
    thread, _, _ = cute.arch.thread_idx()
    row, column, _ = cute.arch.block_idx()
    smem = SmemAllocator()
    a_ring = smem.allocate_tensor(cutlass.BFloat16, a_layout.outer, 1024, a_layout.inner)
    b_ring = smem.allocate_tensor(cutlass.BFloat16, b_layout.outer, 1024, b_layout.inner)
    full = smem.allocate_array(cutlass.Int64, STAGES)
    empty = smem.allocate_array(cutlass.Int64, STAGES)
    if thread < STAGES:
        cute.arch.mbarrier_init(full + thread, 1)
        cute.arch.mbarrier_init(empty + thread, 256)
    cute.arch.sync_threads()

    a_tiles = cute.local_tile(a, (TILE[0], TILE[2]), (row, None))
    b_tiles = cute.local_tile(b, (TILE[1], TILE[2]), (column, None))
    alone = cute.make_layout(1)
    a_to, a_from = cpasync.tma_partition(
        a_copy, 0, alone, cute.group_modes(a_ring, 0, 2), cute.group_modes(a_tiles, 0, 2)
    )
    b_to, b_from = cpasync.tma_partition(
        b_copy, 0, alone, cute.group_modes(b_ring, 0, 2), cute.group_modes(b_tiles, 0, 2)
    )
    warp = cute.arch.make_warp_uniform(cute.arch.warp_idx())
    if warp < 4:
        cute.arch.setmaxregister_decrease(40)
        if warp == 0:
            for step in cutlass.range(steps):
                stage = step % STAGES
                cute.arch.mbarrier_wait(empty + stage, (step // STAGES + 1) % 2)
                with cute.arch.elect_one():
                    cute.arch.mbarrier_arrive_and_expect_tx(full + stage, STAGE_BYTES)
                cute.copy(a_copy, a_from[None, step], a_to[None, stage], tma_bar_ptr=full + stage)
                cute.copy(b_copy, b_from[None, step], b_to[None, stage], tma_bar_ptr=full + stage)
    else:
        cute.arch.setmaxregister_increase(232)
        own = mma.get_slice(thread - 128)
        a_parts, b_parts = (
            mma.make_fragment_A(own.partition_A(a_ring)),
            mma.make_fragment_B(own.partition_B(b_ring)),
        )
        out = own.partition_C(cute.local_tile(c, TILE[:2], (row, column)))
        sums = cute.make_rmem_tensor(out.shape, cutlass.Float32)
        sums.fill(0.0)
        mma.set(warpgroup.Field.ACCUMULATE, True)
        for step in cutlass.range(steps):
            stage = step % STAGES
            cute.arch.mbarrier_wait(full + stage, step // STAGES % 2)
            warpgroup.fence()
            cute.gemm(
                mma, sums, a_parts[None, None, None, stage], b_parts[None, None, None, stage], sums
            )
            warpgroup.commit_group()
            warpgroup.wait_group(0)
            cute.arch.mbarrier_arrive(empty + stage)
        out.store(sums.load().to(cutlass.BFloat16))


@cute.jit  # type: ignore[untyped-decorator]
def launch(data: cute.Pointer, size: cutlass.Int32) -> None:
    matrix = cute.make_tensor(
        data, cute.make_layout((size, size), stride=(cute.assume(size, 64), 1))
    )
    k_major, half = cute.nvgpu.OperandMajorMode.K, cutlass.BFloat16
    mma = hopper_helpers.make_trivial_tiled_mma(
        half, half, k_major, k_major, cutlass.Float32, (2, 1, 1), (64, TILE[1])
    )
    a_layout = hopper_helpers.make_smem_layout_a(LayoutEnum.ROW_MAJOR, TILE, half, STAGES)
    b_layout = hopper_helpers.make_smem_layout_b(LayoutEnum.ROW_MAJOR, TILE, half, STAGES)
    load, first = cpasync.CopyBulkTensorTileG2SOp(), (None, None, 0)
    a = cpasync.make_tiled_tma_atom(load, matrix, cute.slice_(a_layout, first), (TILE[0], TILE[2]))
    b = cpasync.make_tiled_tma_atom(load, matrix, cute.slice_(b_layout, first), (TILE[1], TILE[2]))
    gemm(*a, *b, matrix, mma, a_layout, b_layout, size // TILE[2]).launch(
        grid=(size // TILE[0], size // TILE[1], 1), block=(384, 1, 1), min_blocks_per_mp=1
    )


def compile_gemm() -> Any:
    data = make_ptr(cutlass.BFloat16, 0, cutlass.AddressSpace.gmem, assumed_align=128)
    return cute.compile[cute.GPUArch("sm_90a")](launch, data, cutlass.Int32(4096))
