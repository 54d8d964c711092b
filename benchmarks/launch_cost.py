"""The host's time for a launch, against Triton's and PyTorch's."""

import itertools
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import kopt

ROUNDS, CALLS = 21, 300
EXAMPLES = Path(__file__).parents[1] / "examples"
ADD = """gpu.module @m {
  gpu.func @add(%x: memref<?xf32>, %y: memref<?xf32>, %amount: f32, %n: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %i = gpu.thread_id x
    %a = memref.load %x[%i] : memref<?xf32>
    %b = arith.addf %a, %amount : f32
    memref.store %b, %y[%i] : memref<?xf32>
    gpu.return
  }
}"""


@triton.jit
def triton_add(x, y, amount, n):  # type: ignore[no-untyped-def]
    i = tl.arange(0, 128)
    tl.store(y + i, tl.load(x + i) + amount)


@triton.jit
def triton_maps(a, b, c, m, n, k):  # type: ignore[no-untyped-def]
    c.store([0, 0], a.load([0, 0]) + b.load([0, 0]))


def microseconds(contenders: dict[str, Callable[[], Any]]) -> dict[str, float]:
    """The calls of a round fit in the driver's queue, so none waits for the GPU."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _, (name, call) in itertools.product(range(ROUNDS), contenders.items()):
        call()
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            call()
        samples[name].append((time.perf_counter() - start) / CALLS * 1e6)
    return {name: statistics.median(values) for name, values in samples.items()}


def main() -> None:
    add = kopt.compile(ADD, "sm_90a").kernels["add"]
    gemm = kopt.compile(EXAMPLES / "gemm.mlir").kernels["gemm"]
    x, y = torch.zeros(2, 128, device="cuda")
    a, b, c = torch.zeros(3, 256, 256, dtype=torch.bfloat16, device="cuda")
    maps = [TensorDescriptor.from_tensor(array, [64, 64]) for array in (a, b, c)]
    fresh = itertools.cycle(torch.zeros(5000, 128, device="cuda"))
    contenders: dict[str, Callable[[], Any]] = {
        "PyTorch's add, with out=": lambda: torch.add(x, y, out=y),
        "kopt, bound": add.bind(1, x, y, 1.0, 128),
        "kopt, bound, three maps": gemm.bind(2, a, b, c, 256, 256, 256),
        "Triton": lambda: triton_add[(1,)](x, y, 1.0, 128),
        "kopt": lambda: add.launch(1, x, y, 1.0, 128),
        "kopt, a new tensor each time": lambda: add.launch(1, x, next(fresh), 1.0, 128),
        "Triton, three maps": lambda: triton_maps[(2,)](*maps, 256, 256, 256),
        "kopt, three maps": lambda: gemm.launch(2, a, b, c, 256, 256, 256),
    }
    for title, stream in (("default", torch.cuda.current_stream()), ("side", torch.cuda.Stream())):
        print(f"on the {title} stream")
        with torch.cuda.stream(stream):
            for name, cost in microseconds(contenders).items():
                print(f"  {name:32}{cost:6.2f} microseconds")


if __name__ == "__main__":
    main()
