"""How busy the example GEMM and cuBLAS keep the tensor cores. Needs Hopper, PyTorch and ncu."""

import itertools
import sys

import torch

import kopt
import nsight
from gemm_shapes import OTHER_SHAPES, SHAPES, blocks_for
from gemm_variants import SOURCE, Variant

METRICS = {
    "gpu__time_duration.sum": "ns",
    "sm__cycles_elapsed.avg.per_second": "Hz",
    "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed": "% busy",
    "launch__grid_size": "blocks",
}


def launch_all() -> None:
    kernel, tile = kopt.compile(SOURCE).kernels["gemm"], Variant()
    for m, n, k in SHAPES + OTHER_SHAPES:
        a, b, c = (torch.randn(size, device="cuda").bfloat16() for size in ((m, k), (n, k), (m, n)))
        with torch.cuda.profiler.profile():
            torch.mm(a, b.T, out=c)
            kernel.launch(blocks_for(m, n, tile.tile_m, tile.tile_n), a, b, c, m, n, k)


def main() -> None:
    rows = nsight.profile(__file__, METRICS, "--cache-control=none", "--profile-from-start=off")
    launches = itertools.product(SHAPES + OTHER_SHAPES, ("cuBLAS", "kopt"))
    for (shape, side), row in zip(launches, rows, strict=True):
        figures = (f"{row[metric]} {unit}" for metric, unit in METRICS.items())
        print(shape, side, *figures, row["Kernel Name"], sep="  ")


if __name__ == "__main__":
    if "--launch" in sys.argv:
        launch_all()
    else:
        main()
