"""The time and the memory of `kernel.run`, beside Triton's interpreter on the same kernels.

It needs Triton and PyTorch, and no GPU. Each result is checked, and the best time counts.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

NAMES = ["vector add", "softmax", "layer norm", "GEMM", "attention"]


def best_time(run: Callable[[], object], check: Callable[[], None], rounds: int) -> float:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
        check()
    return min(times)


def megabytes(field: str) -> float:
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6


def time_triton(name: str, scale: int) -> float:
    # Triton reads this as it is imported.
    os.environ["TRITON_INTERPRET"] = "1"
    import triton_workloads

    workload = triton_workloads.workloads(scale)[name]
    return best_time(workload.interpret, workload.check, rounds=2)


def time_kopt(name: str, scale: int, sm: int) -> tuple[float, float, float, float]:
    """Returns seconds on all cores and on one, and megabytes in arrays and in everything else."""
    import triton_workloads

    workload = triton_workloads.workloads(scale)[name]
    run = workload.compile(sm)
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    sync = run().kernels[0].sync
    assert sync and sync.verdict == "safe"
    added = megabytes("VmHWM") - before
    arrays = sum(tensor.nbytes for tensor in (*workload.inputs, workload.out)) / 1e6
    on_all, on_one = (best_time(partial(run, threads=n), workload.check, rounds=3) for n in (0, 1))
    return on_all, on_one, arrays, added


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--scale", type=int, default=1)
    parser.add_argument("--sm", type=int, default=90)
    given = parser.parse_args()
    print(f"{len(os.sched_getaffinity(0))} cores")
    print("| Kernel | Triton, s | kopt, s | Ratio | One thread, s | Arrays, MB | Added, MB |")
    ratios = []
    fresh = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool:
        for name in given.names:
            theirs = pool.submit(time_triton, name, given.scale).result()
            ours, alone, arrays, added = pool.submit(
                time_kopt, name, given.scale, given.sm
            ).result()
            ratios.append(theirs / ours)
            print(
                f"| {name} | {theirs:.2f} | {ours:.3f} | {ratios[-1]:.1f} | {alone:.3f} "
                f"| {arrays:.0f} | {added:.0f} |"
            )
    print(f"geometric mean {statistics.geometric_mean(ratios):.1f}")


if __name__ == "__main__":
    main()
