"""The examples against versions with handwritten barriers, and the FP8 GEMM against cuBLAS.

Needs a Hopper GPU and PyTorch.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

import kopt
from gemm_shapes import SHAPES, blocks_for
from gemm_variants import SOURCE, Variant
from gpu_timing import interleaved_tflops, print_against

ROOT = Path(__file__).parents[1]
FORMS = {"by hand": ROOT / "test" / "Inputs" / "released", "rings": ROOT / "examples"}

Contenders = dict[str, Callable[[], object]]


def forms_of(name: str) -> dict[str, kopt.Kernel]:
    return {form: kopt.compile(at / f"{name}.mlir").kernels[name] for form, at in FORMS.items()}


def compare(title: str, flops: float, contenders: Contenders, out: torch.Tensor) -> None:
    """The first contender is the reference, for the result and for the speed."""
    results = []
    for launch in contenders.values():
        out.fill_(torch.nan)
        launch()
        results.append(out.float())
        torch.testing.assert_close(results[-1], results[0], rtol=2**-6, atol=0.05)
    print(title)
    print_against(next(iter(contenders)), interleaved_tflops(flops, contenders))


def gemm() -> None:
    kernels = forms_of("gemm")
    # Use the same tile as the version with handwritten barriers.
    kernels["rings"] = kopt.compile(SOURCE, params=Variant(256, 192, 3).params).kernels["gemm"]
    for m, n, k in SHAPES:
        a, b, c = (torch.randn(size, device="cuda").bfloat16() for size in ((m, k), (n, k), (m, n)))
        maps = [kopt.TensorMap(x, (rows, 64), 128) for x, rows in ((a, 256), (b, 96), (c, 64))]
        grid = blocks_for(m, n, 256, 192)
        launches: Contenders = {
            form: kernel.bind(grid, *maps, m, n, k) for form, kernel in kernels.items()
        }
        launches["cuBLAS"] = partial(torch.mm, a, b.T, out=c)
        compare(f"GEMM, {m} x {n} x {k}", 2 * m * n * k, launches, c)


def attention() -> None:
    heads, length = 64, 8192
    kernels = forms_of("attention")
    arrays = [torch.randn(heads * length, 128, device="cuda").bfloat16() for _ in range(4)]
    maps = [kopt.TensorMap(array, (128, 64), 128) for array in arrays]
    for causal in (False, True):
        launches: Contenders = {
            form: kernel.bind((length // 128, heads), *maps, length, causal)
            for form, kernel in kernels.items()
        }
        flops = 4 * heads * length**2 * 128 / (1 + causal)
        compare(f"attention, causal: {causal}", flops, launches, arrays[-1])


def fp8_gemm() -> None:
    kernel = kopt.compile(FORMS["rings"] / "fp8_gemm.mlir").kernels["fp8_gemm"]
    for m, n, k in SHAPES:
        a, b = (torch.randn(rows, k, device="cuda").to(torch.float8_e4m3fn) for rows in (m, n))
        a_scales = torch.rand(k // 128, m, device="cuda")
        b_scales = torch.rand(n // 128, k // 128, device="cuda")
        c = torch.empty(m, n, dtype=torch.bfloat16, device="cuda")
        grid = blocks_for(m, n, 128, 256)
        launches: Contenders = {
            "cuBLAS": partial(
                torch._scaled_mm, a, b.T, a_scales.T, b_scales.T, out_dtype=c.dtype, out=c
            ),
            "rings": kernel.bind(grid, a, b, a_scales, b_scales, c, m, n, k),
        }
        compare(f"FP8 GEMM, {m} x {n} x {k}", 2 * m * n * k, launches, c)


if __name__ == "__main__":
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    gemm()
    attention()
    fp8_gemm()
