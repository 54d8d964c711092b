"""The grouped GEMM against torch._grouped_mm. Needs a Hopper GPU and PyTorch."""

import statistics
from functools import partial

import torch

import kopt
from gemm_variants import EXAMPLES
from gpu_timing import capture_repeated, median_microseconds

LAUNCHES = 4
# Experts, rows, n and k: four shapes of prefill, and two of decode.
SHAPES = [
    (8, 8192, 14336, 4096),
    (32, 16384, 4096, 7168),
    (128, 32768, 1536, 2048),
    (128, 32768, 2048, 768),
    (128, 256, 1536, 2048),
    (8, 64, 14336, 4096),
]


def uneven_counts(experts: int, rows: int) -> torch.Tensor:
    """Every fifth expert is empty."""
    popularity = torch.rand(experts) ** 2
    popularity[::5] = 0
    return torch.multinomial(popularity, rows, True).bincount(minlength=experts).int().cuda()


def main() -> None:
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    kernel = kopt.compile(EXAMPLES / "grouped_gemm.mlir").kernels["grouped_gemm"]
    blocks = torch.cuda.get_device_properties().multi_processor_count // 2 * 2
    torch.manual_seed(0)
    ratios = []
    for experts, rows, n, k in SHAPES:
        counts = uneven_counts(experts, rows)
        a, w, c = (
            torch.randn(shape, dtype=torch.bfloat16, device="cuda")
            for shape in ((rows, k), (experts, n, k), (rows, n))
        )
        w /= k**0.5
        expected = torch.cat(
            [part.float() @ w[e].float().T for e, part in enumerate(a.split(counts.tolist()))]
        )
        theirs = partial(torch._grouped_mm, a, w.transpose(1, 2), offs=counts.cumsum(0).int())
        torch.testing.assert_close(theirs().float(), expected, rtol=2**-7, atol=0.01)
        ours = kernel.bind(blocks, a, w, c, c, counts, experts, n, k, dependent=True)
        graphs = {
            "PyTorch": capture_repeated(theirs, LAUNCHES),
            "kopt": capture_repeated(ours, LAUNCHES),
        }
        c.fill_(torch.nan)
        graphs["kopt"].replay()
        torch.testing.assert_close(c.float(), expected, rtol=2**-7, atol=0.01)
        times = median_microseconds(graphs, LAUNCHES)
        ratios.append(times["PyTorch"] / times["kopt"])
        print(
            f"{experts} experts, {(counts == 0).sum()} of them empty, {rows} x {n} x {k}: "
            f"{times['PyTorch']:.0f} us in PyTorch, "
            f"{times['kopt']:.0f} us in kopt, {ratios[-1]:.3f}"
        )
    print(
        f"{statistics.geometric_mean(ratios):.3f} as a geometric mean, {min(ratios):.3f} at worst"
    )


if __name__ == "__main__":
    main()
