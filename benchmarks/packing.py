"""The packer's speed and quality.

Usage: packing.py [FOLDER]

FOLDER holds instances in MiniMalloc's format, named NAME.CAPACITY.csv.
"""

import csv
import random
import statistics
import sys
import time
from pathlib import Path

import kopt


def timed(buffers: list[kopt.Buffer], capacity: int | None = None) -> tuple[kopt.Plan, float]:
    start = time.perf_counter()
    plan = kopt.pack_buffers(buffers, capacity)
    return plan, time.perf_counter() - start


def random_buffers(rng: random.Random, count: int, steps: int) -> list[kopt.Buffer]:
    buffers = []
    for _ in range(count):
        start = rng.randrange(steps)
        size, alignment = 8 * rng.randint(1, 2048), rng.choice([8, 16, 128, 1024])
        buffers.append(kopt.Buffer(size, alignment, start, start + rng.randint(1, 8)))
    return buffers


def main() -> None:
    rng = random.Random(0)
    for sizes in ((2, 20), (20, 20)):
        runs = [timed(random_buffers(rng, rng.randint(*sizes), 16)) for _ in range(200)]
        median = statistics.median(seconds for _, seconds in runs)
        proven = sum(plan.optimal for plan, _ in runs)
        print(
            f"{sizes[0]} to {sizes[1]} buffers: median {median * 1000:.2f} ms, "
            f"{proven} of 200 proven optimal"
        )
    for steps in (1000, 100, 10):
        plan, seconds = timed(random_buffers(rng, 1000, steps))
        print(f"1000 buffers over {steps} steps: {seconds:.2f} s")

    for path in sorted(Path(sys.argv[1]).glob("*.csv")) if len(sys.argv) > 1 else ():
        capacity = int(path.suffixes[0][1:])
        rows = csv.DictReader(path.read_text().splitlines())
        buffers = [
            kopt.Buffer(int(row["size"]), 1, int(row["lower"]), int(row["upper"])) for row in rows
        ]
        plan, seconds = timed(buffers, capacity)
        print(
            f"{path.name}: {len(buffers)} buffers, "
            f"{plan.size / capacity:.4f} of capacity, {seconds:.2f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
