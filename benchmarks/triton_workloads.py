"""Five everyday kernels in Triton, each with a launch and the result that it should give."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import mangle_type

import kopt


@triton.jit  # type: ignore[untyped-decorator]
def add(x: tl.tensor, y: tl.tensor, out: tl.tensor, n: tl.int32, block: tl.constexpr) -> None:
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


@triton.jit  # type: ignore[untyped-decorator]
def softmax(x: tl.tensor, out: tl.tensor, n: tl.int32, block: tl.constexpr) -> None:
    column = tl.arange(0, block)
    at = tl.program_id(0) * n + column
    row = tl.load(x + at, column < n, -float("inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, weights / tl.sum(weights, 0), column < n)


@triton.jit  # type: ignore[untyped-decorator]
def layer_norm(
    x: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    n: tl.int32,
    block: tl.constexpr,
) -> None:
    column = tl.arange(0, block)
    at, inside = tl.program_id(0) * n + column, column < n
    row = tl.load(x + at, inside, 0.0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row, 0) / n, 0.0)
    scale = tl.rsqrt(tl.sum(centred * centred, 0) / n + 1e-5)
    result = centred * scale * tl.load(weight + column, inside) + tl.load(bias + column, inside)
    tl.store(out + at, result, inside)


@triton.jit  # type: ignore[untyped-decorator]
def gemm(a: tl.tensor, b: tl.tensor, out: tl.tensor, n: tl.int32, block: tl.constexpr) -> None:
    rows = tl.program_id(0) * block + tl.arange(0, block)[:, None]
    columns = tl.program_id(1) * block + tl.arange(0, block)[None, :]
    sums = tl.zeros((block, block), tl.float32)
    for first in range(0, n, 64):
        depth = first + tl.arange(0, 64)
        left = tl.load(a + rows * n + depth[None, :], (rows < n) & (depth[None, :] < n), 0.0)
        right = tl.load(b + depth[:, None] * n + columns, (depth[:, None] < n) & (columns < n), 0.0)
        sums = tl.dot(left, right, sums)
    tl.store(out + rows * n + columns, sums.to(tl.float16), (rows < n) & (columns < n))


@triton.jit  # type: ignore[untyped-decorator]
def attention(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, n: tl.int32, block: tl.constexpr
) -> None:
    head = tl.program_id(1) * n * 64 + tl.arange(0, 64)[None, :]
    own = head + (tl.program_id(0) * block + tl.arange(0, block)[:, None]) * 64
    queries = tl.load(q + own)
    top, total = tl.full((block,), -float("inf"), tl.float32), tl.zeros((block,), tl.float32)
    sums = tl.zeros((block, 64), tl.float32)
    for first in range(0, n, 64):
        others = head + (first + tl.arange(0, 64)[:, None]) * 64
        scores = tl.dot(queries, tl.trans(tl.load(k + others))) * (1.44269504 / 8)
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
        sums = tl.dot(weights.to(tl.float16), tl.load(v + others), sums * decay[:, None])
        top, total = new_top, total * decay + tl.sum(weights, 1)
    tl.store(out + own, (sums / total[:, None]).to(tl.float16))


def specialise(kernel: Any, sm: int, arguments: list[Any], settings: dict[str, Any]) -> Any:
    """Compiles the kernel as Triton's own launch would."""
    constants = {name: value for name, value in settings.items() if name in kernel.arg_names}
    options = {name: value for name, value in settings.items() if name not in constants}
    types = [*map(mangle_type, arguments), *["constexpr"] * len(constants)]
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(arguments))}
    signature = dict(zip(kernel.arg_names, types, strict=True))
    source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
    return triton.compile(source, GPUTarget("cuda", sm, 32), options)


def compile_for_kopt(
    kernel: Any, sm: int, grid: tuple[int, ...], arguments: list[Any], settings: dict[str, Any]
) -> Callable[..., kopt.Report]:
    """Returns a function that runs the launch on kopt's executor."""
    built = specialise(kernel, sm, arguments, settings)
    ptxas = triton.backends.nvidia.compiler.get_ptxas(sm).path
    module = kopt.compile(built.asm["ptx"], ptxas=ptxas, dynamic_smem=built.metadata.shared)
    (compiled,) = module.kernels.values()
    blocks = (grid[0] * built.metadata.num_ctas, *grid[1:])
    scratch = torch.zeros(math.prod(blocks), built.metadata.global_scratch_size, dtype=torch.uint8)
    return lambda **given: compiled.run(blocks, *arguments, scratch, None, **given)


@dataclass
class Workload:
    """The kernel takes the inputs, the output, `n` and `block`."""

    kernel: Any
    grid: tuple[int, ...]
    inputs: list[Any]
    n: int
    block: int
    expected: Callable[..., Any]
    warps: int = 4

    def __post_init__(self) -> None:
        self.out = torch.zeros_like(self.inputs[0])
        self.arguments = [*self.inputs, self.out, self.n]
        self.settings = {"block": self.block, "num_warps": self.warps}

    def check(self) -> None:
        wanted = self.expected(*(tensor.float() for tensor in self.inputs))
        torch.testing.assert_close(self.out.float(), wanted, rtol=1e-2, atol=1e-2 * wanted.std())
        self.out.zero_()

    def interpret(self) -> None:
        self.kernel[self.grid](*self.arguments, self.block)

    def compile(self, sm: int) -> Callable[..., kopt.Report]:
        return compile_for_kopt(self.kernel, sm, self.grid, self.arguments, self.settings)

    def ptx(self, sm: int) -> str:
        return str(specialise(self.kernel, sm, self.arguments, self.settings).asm["ptx"])


def workloads(scale: int = 1) -> dict[str, Workload]:
    """`scale` multiplies the work."""
    torch.manual_seed(0)
    rows, half, functional = 4096 * scale, torch.float16, torch.nn.functional
    side = round(8 * math.cbrt(scale)) * 128
    return {
        "vector add": Workload(
            add, (rows,), list(torch.randn(2, rows * 1024)), rows * 1024, 1024, torch.add
        ),
        "softmax": Workload(
            softmax, (rows,), [torch.randn(rows, 1024)], 1024, 1024, lambda x: x.softmax(1)
        ),
        "layer norm": Workload(
            layer_norm,
            (rows,),
            [torch.randn(rows, 1024, dtype=half), *torch.randn(2, 1024, dtype=half)],
            1024,
            1024,
            lambda x, weight, bias: functional.layer_norm(x, [1024], weight, bias),
        ),
        "GEMM": Workload(
            gemm,
            (side // 128, side // 128),
            list(torch.randn(2, side, side, dtype=half)),
            side,
            128,
            torch.matmul,
            warps=8,
        ),
        "attention": Workload(
            attention,
            (8, 4 * scale),
            list(torch.randn(3, 4 * scale, 1024, 64, dtype=half)),
            1024,
            128,
            functional.scaled_dot_product_attention,
            warps=8,
        ),
    }
