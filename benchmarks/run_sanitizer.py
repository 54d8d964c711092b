"""Compares `kopt run` with compute-sanitizer on random kernels that reach near an array's edges.

It needs a GPU, and compute-sanitizer on the PATH.
"""

import argparse
import re
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import kopt
from kopt._driver import call, context_for, inside

sys.path.append(str(Path(__file__).parents[1] / "test/python"))
from launch_programs import Bounds

RULES = {"global-out-of-bounds", "global-misaligned"}


def compile_one(seed: int) -> tuple[Bounds, kopt.Kernel]:
    program = Bounds(seed, dense=True)
    text = program.ptx.replace(".entry k(", f".entry seed{seed}(")
    return program, kopt.compile(text).kernels[f"seed{seed}"]


def launch_all(count: int) -> None:
    with inside(context_for(None)):
        for seed in range(count):
            program, kernel = compile_one(seed)
            data, out = (
                int(call("cuMemAlloc", size))
                for size in (program.blocks * program.row, 4 * program.blocks * program.threads)
            )
            kernel.launch(program.blocks, data, 0, 0, out, block=program.threads)
            call("cuCtxSynchronize")


def is_found_by_kopt(seed: int) -> bool:
    program, kernel = compile_one(seed)
    data = np.ones(program.blocks * program.row, np.uint8)
    out = np.zeros(program.blocks * program.threads, np.uint32)
    try:
        kernel.run(
            program.blocks, data, None, None, out, block=program.threads, allow="global-race"
        )
    except kopt.RunError as error:
        return any(finding.id in RULES for finding in error.report.diagnostics)
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", type=int, default=1000)
    parser.add_argument("--launch", action="store_true", help="only launch them")
    given = parser.parse_args()
    warnings.simplefilter("ignore", kopt.KoptWarning)
    if given.launch:
        return launch_all(given.kernels)
    command = ["compute-sanitizer", "--padding", "4096", "--print-limit", "0"]
    command += ["--destroy-on-device-error", "kernel", "--show-backtrace", "no"]
    command += [sys.executable, __file__, "--launch", "--kernels", str(given.kernels)]
    log = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    theirs = {int(seed) for seed in re.findall(r"Invalid __global__.*\n.* at .*?seed(\d+)", log)}
    ours = set(filter(is_found_by_kopt, range(given.kernels)))
    counts = Counter((seed in theirs, seed in ours) for seed in range(given.kernels))
    print(f"both {counts[True, True]}, neither {counts[False, False]}")
    print("only compute-sanitizer:", sorted(theirs - ours))
    print("only kopt:", sorted(ours - theirs))
    sys.exit(bool(theirs - ours))


if __name__ == "__main__":
    main()
