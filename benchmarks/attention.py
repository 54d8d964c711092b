"""Forward attention against PyTorch's back ends. Needs a Hopper GPU and PyTorch."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

import kopt
from gpu_timing import interleaved_tflops, print_against

SOURCE = Path(__file__).parents[1] / "examples" / "attention.mlir"
BATCH, HEADS, LENGTH, HEAD_SIZE = 4, 16, 8192, 128


def in_pytorch(
    backend: SDPBackend, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool
) -> torch.Tensor:
    with sdpa_kernel(backend):
        return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal)


def main() -> None:
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    module = kopt.compile(SOURCE)
    assert not module.report.diagnostics
    shape = (BATCH, HEADS, LENGTH, HEAD_SIZE)
    q, k, v, o = (torch.randn(shape, dtype=torch.bfloat16, device="cuda") for _ in range(4))
    rows = [tensor.view(-1, HEAD_SIZE) for tensor in (q, k, v, o)]
    for causal in (False, True):
        launch = module.kernels["attention"].bind(
            (LENGTH // 128, BATCH * HEADS), *rows, LENGTH, causal
        )
        o.fill_(torch.nan)
        launch()
        for head in range(BATCH * HEADS):
            exact = (tensor.flatten(0, 1)[head, None].float() for tensor in (q, k, v))
            reference = in_pytorch(SDPBackend.MATH, next(exact), next(exact), next(exact), causal)
            torch.testing.assert_close(
                o.flatten(0, 1)[head, None].float(),
                reference,
                rtol=1e-2,
                atol=1e-2 if causal else 1e-3,
            )
        contenders: dict[str, Callable[[], object]] = {
            "cuDNN": partial(in_pytorch, SDPBackend.CUDNN_ATTENTION, q, k, v, causal),
            "FlashAttention-2": partial(in_pytorch, SDPBackend.FLASH_ATTENTION, q, k, v, causal),
            "kopt": launch,
        }
        print("causal" if causal else "not causal")
        flops = 4 * BATCH * HEADS * LENGTH**2 * HEAD_SIZE / (2 if causal else 1)
        print_against("cuDNN", interleaved_tflops(flops, contenders))


if __name__ == "__main__":
    main()
