"""A persistent TMA GEMM in Triton, for comparison with kopt's."""

from collections.abc import Callable
from typing import Any

import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

TILE_M, TILE_N, TILE_K = 128, 256, 64


@triton.jit  # type: ignore[untyped-decorator]
def gemm(a: tl.tensor, b: tl.tensor, c: tl.tensor, m: tl.int32, n: tl.int32, k: tl.int32) -> None:
    rows, columns = tl.cdiv(m, 128), tl.cdiv(n, 256)
    for tile in tl.range(tl.program_id(0), rows * columns, tl.num_programs(0), flatten=True):
        top = tile // (16 * columns) * 16
        height = tl.minimum(rows - top, 16)
        within = tile % (16 * columns)
        row, column = (top + within % height) * 128, within // height * 256
        sums = tl.zeros((128, 256), tl.float32)
        for step in range(tl.cdiv(k, 64)):
            sums = tl.dot(a.load([row, step * 64]), b.load([column, step * 64]).T, sums)
        c.store([row, column], sums.to(tl.bfloat16))


def bind(a: Any, b: Any, c: Any, blocks: int) -> Callable[[], object]:
    boxes = ((a, [TILE_M, TILE_K]), (b, [TILE_N, TILE_K]), (c, [TILE_M, TILE_N]))
    maps = [TensorDescriptor.from_tensor(tensor, box) for tensor, box in boxes]
    return lambda: gemm[(blocks,)](*maps, *c.shape, a.shape[1], num_warps=8, num_stages=3)
