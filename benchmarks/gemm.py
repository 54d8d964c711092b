"""The bf16 GEMM against cuBLAS and Triton. Needs a Hopper GPU and PyTorch."""

import itertools
import re
import statistics
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

import kopt
import triton_gemm
from gemm_shapes import OTHER_SHAPES, SHAPES, blocks_for, clusters_for
from gemm_variants import EXAMPLES, SOURCE, Skinny, Transposed, Variant
from gpu_timing import interleaved_tflops, print_against

TILES = [
    (128, 128),
    (128, 192),
    (128, 240),
    (128, 256),
    (256, 128),
    (256, 160),
    (256, 192),
    (256, 256),
]
LARGE = Variant(256, 192, 3)
SKINNY = Skinny(256)
TRANSPOSED = [
    Transposed(128, 64, 1),
    Transposed(160, 32, 2),
    Transposed(192, 64, 1),
    Transposed(200, 40, 1),
]


def choose_variants() -> dict[Variant, kopt.Kernel]:
    """Keeps the variants with no finding, and of those the deepest pipeline for each tile."""
    variants = [Variant(*tile, stages) for tile, stages in itertools.product(TILES, (3, 4, 6))]
    kept, rejected = {}, defaultdict[str, int](int)
    for outcome in kopt.compile_many(
        kopt.Job(SOURCE, params=variant.params, tag=variant) for variant in variants
    ):
        assert outcome.report is not None, outcome.error
        if outcome.report.diagnostics:
            rejected[outcome.report.diagnostics[0].id] += 1
        elif outcome.module:
            kept[outcome.job.tag] = outcome.module.kernels["gemm"]
    print(f"{len(variants)} variants; rejected before any launch: {dict(rejected)}")
    deepest = {(variant.tile_m, variant.tile_n): variant.stages for variant in kept}
    return {
        variant: kernel
        for variant, kernel in kept.items()
        if variant.stages == deepest[variant.tile_m, variant.tile_n]
    }


def without_setmaxnreg(kernel: kopt.Kernel) -> kopt.Kernel:
    """The kernel as if ptxas ignored setmaxnreg: each thread keeps its register count at entry."""
    ptx = re.sub("setmaxnreg.*", "", kopt.compile(SOURCE, params=LARGE.params).ptx)
    module = kopt.compile_many([ptx])[0].module
    assert module is not None
    print("without setmaxnreg:", *(finding.id for finding in module.report.diagnostics))
    # PTX does not say how much shared memory it needs.
    module.kernels["gemm"].properties["dynamic_smem_bytes"] = kernel.properties.dynamic_smem_bytes
    return module.kernels["gemm"]


def bind(
    kernel: kopt.Kernel, variant: Variant, a: torch.Tensor, b: torch.Tensor, c: torch.Tensor
) -> Callable[[], object]:
    # A kernel from PTX does not declare its tensor maps, so they are built here.
    boxes = ((a, variant.tile_m, 64), (b, variant.tile_n // 2, 64), (c, 64, variant.slot_n))
    maps = [
        kopt.TensorMap(tensor, (rows, width), swizzle=2 * width) for tensor, rows, width in boxes
    ]
    for key, figure in kernel.query_driver().items():
        assert kernel.properties[key] == figure or kernel.properties.arguments is None, (
            f"the driver's {key} is {figure}"
        )
    m, n = c.shape
    grid = blocks_for(m, n, variant.tile_m, variant.tile_n)
    return kernel.bind(grid, *maps, m, n, a.shape[1], dependent=True)


def main() -> None:
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    kernels = {str(variant): (kernel, variant) for variant, kernel in choose_variants().items()}
    variants = list(kernels)
    kernels["setmaxnreg removed"] = without_setmaxnreg(kernels[str(LARGE)][0]), LARGE

    skinny = kopt.compile(EXAMPLES / "skinny_gemm.mlir", params=SKINNY.params).kernels[
        "skinny_gemm"
    ]
    source = Path(__file__).with_name("gemm_transposed.mlir")
    transposed = {
        each: kopt.compile(source, params=each.params).kernels["gemm"] for each in TRANSPOSED
    }
    variants += map(str, [SKINNY, *TRANSPOSED])

    best = []
    for m, n, k in SHAPES + OTHER_SHAPES:
        a, b, c = (
            torch.randn(shape, dtype=torch.bfloat16, device="cuda")
            for shape in ((m, k), (n, k), (m, n))
        )
        contenders: dict[str, Callable[[], object]] = {
            "cuBLAS": partial(torch.mm, a, b.T, out=c),
            "Triton": triton_gemm.bind(a, b, c, blocks_for(m, n, 128, 256)),
        }
        contenders |= {name: bind(*entry, a, b, c) for name, entry in kernels.items()}
        for each, kernel in transposed.items():
            grid = each.down * clusters_for(each.pairs(m, n)), 2 // each.down
            contenders[str(each)] = kernel.bind(grid, a, b, c, m, n, k, dependent=True)
        if m <= SKINNY.tokens:
            contenders[str(SKINNY)] = skinny.bind(SKINNY.grid(m, n), a, b, c, k, dependent=True)
        reference = a.double() @ b.double().T
        for launch in contenders.values():
            c.fill_(torch.nan)
            launch()
            torch.testing.assert_close(c.double(), reference, rtol=2**-8, atol=0.02)
        print(f"{m} x {n} x {k}")
        ratios = print_against("cuBLAS", interleaved_tflops(2 * m * n * k, contenders))
        best.append(max(ratios.get(name, 0) for name in variants))
    print(
        f"the best variant for each shape, of cuBLAS: {statistics.geometric_mean(best):.3f} "
        f"as a geometric mean, and {min(best):.3f} at worst"
    )


if __name__ == "__main__":
    main()
