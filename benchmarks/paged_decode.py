"""Paged decode attention against cuDNN on a contiguous cache. Needs a Hopper GPU and PyTorch."""

from functools import partial

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

import kopt
from gemm_variants import EXAMPLES
from gpu_timing import capture_repeated, median_microseconds, print_bandwidths

HEADS, GROUP, HEAD_SIZE, LAUNCHES = 8, 4, 128, 4
# The batch, the length, and the example's parameters to try.
CASES = [
    (64, 4096, [{"page": 64}, {"page": 16}]),
    (4, 16384, [{"page": 64, "splits": 8, "stages": 3}, {"page": 16, "splits": 4}]),
]


def in_pytorch(
    backend: SDPBackend, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor
) -> torch.Tensor:
    with sdpa_kernel(backend):
        one_token = q.view(len(q), -1, 1, HEAD_SIZE)
        return scaled_dot_product_attention(one_token, k, v, enable_gqa=True).view_as(q)


def scattered(cache: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
    """Splits the contiguous cache into pages, in the order of the page table."""
    pages = cache.unflatten(2, (table.shape[1], -1)).transpose(1, 2).flatten(0, 1)
    return pages[table.flatten().argsort()].contiguous()


def measure(batch: int, length: int, variants: list[dict[str, int]]) -> None:
    q, o = torch.randn(2, batch, HEADS, GROUP, HEAD_SIZE, dtype=torch.bfloat16, device="cuda")
    k, v = torch.randn(2, batch, HEADS, length, HEAD_SIZE, dtype=torch.bfloat16, device="cuda")
    # Peaked attention weights keep the outputs near 1, so that a wrong page is noticed.
    q *= 4
    expected = torch.softmax(q.float() @ k.float().mT / HEAD_SIZE**0.5, -1) @ v.float()
    lengths = torch.full((batch,), length, dtype=torch.int32, device="cuda")
    graphs, alive = {}, []
    for name, backend in (
        ("cuDNN", SDPBackend.CUDNN_ATTENTION),
        ("FlashAttention-2", SDPBackend.FLASH_ATTENTION),
    ):
        theirs = partial(in_pytorch, backend, q, k, v)
        torch.testing.assert_close(theirs().float(), expected, rtol=2**-6, atol=0.01)
        graphs[name] = capture_repeated(theirs, LAUNCHES)
    for params in variants:
        kernel = kopt.compile(EXAMPLES / "paged_decode.mlir", params=params).kernels["paged_decode"]
        table = (
            torch.randperm(batch * length // params["page"], device="cuda").int().view(batch, -1)
        )
        arrays = q, scattered(k, table), scattered(v, table), o, table, lengths
        alive.append(kernel.bind((params.get("splits", 1), HEADS, batch), *arrays, dependent=True))
        name = ", ".join(f"{key} {value}" for key, value in params.items())
        graphs[name] = capture_repeated(alive[-1], LAUNCHES)
        o.fill_(torch.nan)
        graphs[name].replay()
        torch.testing.assert_close(o.float(), expected, rtol=2**-6, atol=0.01)
    times = median_microseconds(graphs, LAUNCHES)
    print(f"{batch} sequences of {length}")
    print_bandwidths("cuDNN", times, 4 * k.numel())


if __name__ == "__main__":
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    for case in CASES:
        measure(*case)
