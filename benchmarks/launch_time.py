"""The time and the memory of checking huge launches, and of running blocks that share memory.

It needs nvcc, and no GPU. Time and memory are measured for the whole process.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
# The kernel, its grid, its block and its arguments.
Launch = tuple[str, int, int, str]
HUGE: list[Launch] = [
    ("rows", 2_500_000, 256, "f16[2500000,4096] 4096"),
    ("unsigned_rows", 20_000, 1024, "u8[20000,1000000] 1000000 i32[20480000]"),
    ("look_back", 2**30, 32, f"i32[{2**30}] i32[1]:0 i32[{2**30}]:zeros i32[{2**30}]"),
]


def sharing(blocks: int) -> list[Launch]:
    return [
        ("look_back", blocks, 32, f"i32[{blocks}]:iota i32[1]:0 i32[{blocks}]:zeros i32[{blocks}]"),
        ("locked", blocks, 32, "i32[1]:0 f32[1]:0"),
        ("split_sums", blocks, 64, f"f32[{blocks},64]:ones f32[64]:zeros i32[1]:0"),
        ("float_maximum", blocks, 64, f"f32[{64 * blocks}]:random f32[1]:0"),
        ("one_value", blocks, 64, "f32[2]:ones i32[1] f32[1]"),
    ]


def measure(command: str, ptx: Path, launch: Launch) -> str:
    name, grid, block, values = launch
    words = [str(ROOT / "build/bin/kopt"), command, str(ptx), "--json", f"--kernel=^{name}$"]
    words += [f"--grid={grid}", f"--block={block}"]
    words += [f"--arg={index}={value}" for index, value in enumerate(values.split())]
    start = time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        assert process.stdout
        sync = json.load(process.stdout)["kernels"][0]["sync"]
        usage = os.wait4(process.pid, 0)[2]
    assert sync["verdict"] == "safe"
    return (
        f"| {command} {name} | {sync['blocks_checked']:,} of {grid:,} "
        f"| {time.perf_counter() - start:.2f} | {usage.ru_maxrss / 1024:.0f} |"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        ptx, source = Path(folder, "k.ptx"), ROOT / "test/Inputs/launches.cu"
        flags = ["-arch=sm_90a", "-std=c++17", "-ptx", "-DFIXED=1"]
        subprocess.run(["nvcc", *flags, source, "-o", ptx], check=True)
        print("| | Blocks | Seconds | Peak MiB |")
        for launch in HUGE:
            print(measure("check", ptx, launch))
        for pair in zip(sharing(10_000), sharing(100_000), strict=True):
            print(*(measure("run", ptx, launch) for launch in pair), sep="\n")


if __name__ == "__main__":
    main()
