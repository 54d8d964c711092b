"""What `kopt.enable` adds to a launch that it has seen before. It needs a GPU and Triton."""

import importlib.util
import json
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import kopt

LAUNCHES, ROUNDS, PROCESSES = 200, 100, 2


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
    """The host's time for a launch. The kernels are so short that the queue never fills."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(LAUNCHES):
        launch()
    return (time.perf_counter() - start) / LAUNCHES * 1e6


def measure() -> dict[str, float]:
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
    if importlib.util.find_spec("quack"):
        from quack.gemm_interface import gemm
        from quack.softmax import softmax_fwd

        a = torch.randn(256, 256, device="cuda").bfloat16()
        cases["quack's softmax"] = lambda: softmax_fwd(a)
        cases["quack's GEMM"] = lambda: gemm(a, a, tuned=False)
    # Other load on the host only adds time, so the best round counts.
    rounds = [{name: microseconds(own) for name, own in cases.items()} for _ in range(ROUNDS)]
    return {name: min(times[name] for times in rounds) for name in cases}


def measure_apart(mode: str) -> dict[str, float]:
    """Measures in a new process, since kopt must already be on when a kernel compiles."""
    done = subprocess.run([sys.executable, __file__, mode], stdout=subprocess.PIPE, check=True)
    times: dict[str, float] = json.loads(done.stdout)
    print(mode, {name: round(own, 1) for name, own in times.items()}, flush=True)
    return times


def main() -> None:
    if sys.argv[1:]:
        with kopt.enable(deny="sync-unproven") if sys.argv[1] == "checked" else nullcontext():
            return print(json.dumps(measure()))
    runs = [(measure_apart("plain"), measure_apart("checked")) for _ in range(PROCESSES)]
    print(f"{torch.cuda.get_device_name()}, Triton {triton.__version__}; in microseconds")
    for name in runs[0][0]:
        plain, checked = (min(run[side][name] for run in runs) for side in (0, 1))
        print(f"{name:22} {plain:5.1f} -> {checked:5.1f}, {checked - plain:+.1f}")


if __name__ == "__main__":
    main()
