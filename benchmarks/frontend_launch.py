"""What `kopt.enable` adds to a launch that it has seen before. It needs a GPU and Triton."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import kopt

LAUNCHES, ROUNDS = 2000, 7


@triton.jit
def add(x, y, out, n, factor):  # type: ignore[no-untyped-def]
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(out + i, tl.load(x + i, i < n) + factor * tl.load(y + i, i < n), i < n)


@triton.jit
def add_eleven(a, b, c, d, e, f, g, h, j, k, m, out, n):  # type: ignore[no-untyped-def]
    i = tl.program_id(0) % n
    total = tl.load(a + i) + tl.load(b + i) + tl.load(c + i) + tl.load(d + i) + tl.load(e + i)
    total += tl.load(f + i) + tl.load(g + i) + tl.load(h + i) + tl.load(j + i) + tl.load(k + i)
    tl.store(out + i, total + tl.load(m + i))


@triton.jit
def gather(x, indices, out):  # type: ignore[no-untyped-def]
    i = tl.arange(0, 128)
    tl.store(out + i, tl.load(x + tl.load(indices + i)))


@triton.jit
def copy_box(source, target):  # type: ignore[no-untyped-def]
    target.store([0, 0], source.load([0, 0]))


def microseconds(launch: Callable[[], Any]) -> float:
    """The host's time. The kernels are so short that the queue never fills."""
    launch()
    times = []
    for _ in range(ROUNDS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(LAUNCHES):
            launch()
        times.append((time.perf_counter() - start) / LAUNCHES * 1e6)
    return statistics.median(times)


def main() -> None:
    x = [torch.randn(32, 32, device="cuda") for _ in range(12)]
    indices = torch.arange(128, device="cuda")
    maps = [TensorDescriptor.from_tensor(tensor, [32, 32]) for tensor in x[:2]]
    compiled = torch.compile(lambda a, b: (a * b).relu())
    cases = {
        "3 tensors": lambda: add[(8,)](*x[:3], 1000, 0.5),
        "12 tensors": lambda: add_eleven[(8,)](*x, 1000),
        "indices that steer it": lambda: gather[(1,)](x[0], indices, x[1]),
        "2 descriptors": lambda: copy_box[(1,)](*maps),
        "torch.compile": lambda: compiled(*x[:2]),
    }
    print(f"{torch.cuda.get_device_name()}, Triton {triton.__version__}; in microseconds")
    plain = {name: microseconds(launch) for name, launch in cases.items()}
    torch.compiler.reset()
    with kopt.enable() as session:
        for name, launch in cases.items():
            checked = microseconds(launch)
            print(f"{name:22} {plain[name]:5.1f} -> {checked:5.1f}, {checked - plain[name]:+.1f}")
        print(session.summary())


if __name__ == "__main__":
    main()
