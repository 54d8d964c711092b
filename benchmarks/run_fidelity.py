"""Compares `kopt run` with a Hopper GPU on random kernels.

A kernel that differs runs again with ptxas's optimiser off, which shows whether ptxas is at fault.
With --record, the GPU's results go to a file. With --replay, they come from one, and no GPU is
needed.
"""

import argparse
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import kopt

sys.path.append(str(Path(__file__).parents[1] / "test/python"))
import run_programs
import run_tiles

# Each family of kernels, and how many of its kernels one round has.
FAMILIES: dict[str, tuple[Callable[[int], Any], int]] = {
    "sequence": (run_programs.sequence, 50),
    "atomics": (run_programs.atomics, 1),
    "mma": (run_tiles.mma, 12),
    "wmma": (run_tiles.wmma, 12),
    "wgmma": (run_tiles.wgmma, 24),
    "tma": (run_tiles.tma, 39),
}


def on_cpu(name: str) -> tuple[Any, Any]:
    warnings.simplefilter("ignore", kopt.KoptWarning)
    family, seed = name.split("-")
    program = FAMILIES[family][0](int(seed))
    try:
        return program, program.on_cpu()
    except (kopt.RunError, kopt.CompileError) as error:
        return program, str(error)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--first-round", type=int, default=0)
    parser.add_argument("--record", type=Path)
    parser.add_argument("--replay", type=Path)
    given = parser.parse_args()
    names = [
        f"{family}-{given.first_round * FAMILIES[family][1] + index}"
        for family in given.families
        for index in range(given.rounds * FAMILIES[family][1])
    ]
    with ProcessPoolExecutor() as pool:
        runs = list(pool.map(on_cpu, names))

    warnings.simplefilter("ignore", kopt.KoptWarning)
    recorded = dict(np.load(given.replay)) if given.replay else {}
    failures = miscompiles = results = 0
    for name, (program, found) in zip(names, runs, strict=True):
        # A kernel that kopt refuses may fault on the GPU, and spoil the rest.
        if isinstance(found, str):
            problems = [found]
        else:
            if not given.replay:
                import torch

                recorded[name] = program.on_gpu(torch)
            problems = list(program.differences(found, recorded[name]))
            results += found.size
            if problems and not given.replay:
                recorded[name] = program.on_gpu(torch, ptxas_args=["-O0"])
                print(f"{name}: with ptxas's optimiser, {problems[0]}")
                problems = list(program.differences(found, recorded[name]))
                miscompiles += not problems
        failures += bool(problems)
        for problem in problems:
            print(f"{name}: {problem}")
    if given.record:
        np.savez_compressed(given.record, **recorded)
    print(f"{len(names) - failures} of {len(names)} kernels agree; {results:,} words compared")
    print(f"{miscompiles} of them only with ptxas's optimiser off")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
