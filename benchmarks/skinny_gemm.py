"""The skinny GEMM against cuBLAS, as chained layers in a CUDA graph. Needs Hopper and PyTorch."""

from collections.abc import Callable, Sequence
from functools import partial

import torch

import kopt
from gemm_variants import EXAMPLES, Skinny
from gpu_timing import capture, median_microseconds, print_bandwidths

LAYERS = 16
# The rows of X for each size of N and K.
BATCHES = {8192: (1, 16, 32, 64, 128, 256), 4096: (1, 16, 32, 64, 128)}
Layer = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], object]


def variants_for(m: int, size: int) -> list[Skinny]:
    """Variants of 128 blocks each. Few tokens leave room for enough stages of a greater depth."""
    tokens, depth = max(m, 16), 128 if m <= 64 else 64
    shapes = [(64, 2)] if size == 4096 else [(64, 1), (128, 2)]
    return [Skinny(tokens, rows, splits, depth) for rows, splits in shapes]


def in_cublas(x: torch.Tensor, w: torch.Tensor, y: torch.Tensor) -> None:
    torch.mm(x, w.T, out=y)


def in_kopt(
    kernel: kopt.Kernel, variant: Skinny, x: torch.Tensor, w: torch.Tensor, y: torch.Tensor
) -> None:
    kernel.launch(variant.grid(*y.shape), x, w, y, x.shape[1], dependent=True)


def checked_chain(
    layer: Layer, x: torch.Tensor, weights: Sequence[torch.Tensor]
) -> torch.cuda.CUDAGraph:
    """Captures a graph in which each layer reads the previous output, and checks every layer."""
    activations = [x, *(torch.empty_like(x) for _ in weights)]
    steps = list(zip(activations, weights, activations[1:], strict=False))
    graph = capture(lambda: [layer(*step) for step in steps])
    for y in activations[1:]:
        y.fill_(torch.nan)
    graph.replay()
    for given, w, y in steps:
        torch.testing.assert_close(y.float(), given.float() @ w.float().T, rtol=2**-7, atol=0.02)
    # The graph holds only addresses, so this keeps the arrays alive.
    graph.arrays = activations
    return graph


def main() -> None:
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    for size, batches in BATCHES.items():
        # Together the weights are far larger than L2.
        weights = [
            (torch.randn(size, size, device="cuda") / size**0.5).bfloat16() for _ in range(LAYERS)
        ]
        for m in batches:
            x = torch.randn(m, size, device="cuda").bfloat16()
            graphs = {"cuBLAS": checked_chain(in_cublas, x, weights)}
            jobs = [
                kopt.Job(EXAMPLES / "skinny_gemm.mlir", params=each.params, tag=each)
                for each in variants_for(m, size)
            ]
            for outcome in kopt.compile_many(jobs):
                assert outcome.module, outcome.error
                layer = partial(in_kopt, outcome.module.kernels["skinny_gemm"], outcome.job.tag)
                graphs[str(outcome.job.tag)] = checked_chain(layer, x, weights)
            times = median_microseconds(graphs, LAYERS)
            print(f"{m} x {size} x {size}")
            print_bandwidths("cuBLAS", times, 2 * size**2)


if __name__ == "__main__":
    main()
