"""Does a Hopper GPU agree with kopt on which register splits hang?

Block 0 runs a generated split. Block 1 is a watchdog that traps if block 0 has not finished, so no
launch can spin. A trap ends its CUDA context, so a process stops at its first.

Run it on a GPU that nothing else uses. With several such processes at once, a launch has outlived
its watchdog until its process was killed, so they run one after another.
"""

import multiprocessing
import random
import sys
from collections import Counter
from dataclasses import dataclass

import kopt

KERNEL = """
gpu.module @kernels {{
  gpu.func @k(%done: !llvm.ptr) kernel attributes {{
      known_block_size = array<i32: {threads}, 1, 1>, nvvm.minctasm = {blocks} : i32}} {{
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c128 = arith.constant 128 : index
    %block = nvvm.read.ptx.sreg.ctaid.x : i32
    %watches = arith.cmpi eq, %block, %c1 : i32
    scf.if %watches {{
      %naps = arith.constant 200 : i32
      %nanoseconds = arith.constant 500000 : i32
      scf.for %nap = %c0 to %naps step %c1 : i32 {{
        nvvm.nanosleep %nanoseconds
      }}
      %threads = arith.constant {threads} : i32
      %finished = llvm.load volatile %done : !llvm.ptr -> i32
      %hangs = arith.cmpi ne, %finished, %threads : i32
      scf.if %hangs {{
        llvm.intr.trap
      }}
    }} else {{
      %thread = gpu.thread_id x
      %warpgroup = arith.divui %thread, %c128 : index
      scf.index_switch %warpgroup
      {cases}
      default {{
      }}
      %before = llvm.atomicrmw add %done, %c1 monotonic : !llvm.ptr, i32
    }}
    gpu.return
  }}
}}
"""


@dataclass(frozen=True)
class Split:
    """For each warpgroup, its count in each phase. A block barrier ends each phase but the last."""

    blocks: int
    entry: int
    counts: tuple[tuple[int, ...], ...]

    def source(self) -> str:
        cases = []
        for warpgroup, counts in enumerate(self.counts):
            phases = [
                "" if new == old else f"kopt.reg.{'alloc' if new > old else 'dealloc'} {new}\n"
                for old, new in zip((self.entry, *counts), counts, strict=False)
            ]
            cases.append(f"case {warpgroup} {{\n" + "gpu.barrier\n".join(phases) + "scf.yield\n}")
        return KERNEL.format(
            threads=128 * len(self.counts), blocks=self.blocks, cases="\n".join(cases)
        )


def generate(rng: random.Random) -> Split:
    """Most phases end within a step of the pool's size, where a wrong rule would show."""
    warpgroups, blocks, entry = rng.choice(
        [(2, 2, 128), (3, 1, 168), (3, 2, 80), (4, 1, 128), (5, 1, 96), (2, 3, 80)]
    )
    phases: list[list[int]] = []
    for _ in range(rng.choice([1, 1, 2, 3])):
        target = warpgroups * entry + rng.choice([-16, -8, 0, 0, 0, 8, 8])
        counts = [entry]
        while sum(counts) != target or max(counts) <= entry:
            counts = [
                entry if rng.random() < 0.15 else rng.randrange(24, 257, 8)
                for _ in range(warpgroups)
            ]
        phases.append(counts)
    if rng.random() < 0.15:
        # The deallocs come one barrier too late.
        phases.insert(0, [max(count, entry) for count in phases[0]])
    return Split(blocks, entry, tuple(zip(*phases, strict=True)))


def observe(module: kopt.Module) -> str:
    from cuda.bindings import driver

    kernel = module.kernels["k"]
    driver.cuInit(0)
    driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain(0)[1])
    done = driver.cuMemAlloc(4)[1]
    driver.cuMemsetD32(done, 0, 1)
    kernel.launch(2, int(done))
    status = driver.cuCtxSynchronize()[0].name
    return str({"CUDA_SUCCESS": "safe", "CUDA_ERROR_LAUNCH_FAILED": "hangs"}.get(status, status))


def observe_batch(modules: list[kopt.Module]) -> list[str]:
    seen: list[str] = []
    for module in modules:
        seen.append(observe(module) if set(seen) <= {"safe"} else "not run")
    return seen


def main() -> int:
    rng = random.Random(0)
    splits: dict[Split, None] = {}
    while len(splits) < 120:
        splits[generate(rng)] = None
    outcomes = kopt.compile_many(
        [split.source() for split in splits], arch="sm_90a", allow="register-pool-exceeded"
    )
    modules = [outcome.module for outcome in outcomes if outcome.module]
    assert len(modules) == len(splits), [
        str(outcome.error) for outcome in outcomes if outcome.error
    ]
    predicted = [module.kernels["k"].properties.setmaxnreg.pool for module in modules]
    # Starting CUDA takes seconds, so the splits that should finish share one process.
    batches = [[index for index, said in enumerate(predicted) if said == "safe"]]
    batches += [[index] for index, said in enumerate(predicted) if said != "safe"]
    observed = [""] * len(modules)
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        results = pool.imap(
            observe_batch, [[modules[index] for index in batch] for batch in batches]
        )
        for batch in batches:
            print(".", end="", flush=True)
            for index, seen in zip(batch, results.next(timeout=30), strict=True):
                observed[index] = seen
    print()
    for (said, seen), count in sorted(Counter(zip(predicted, observed, strict=True)).items()):
        print(f"kopt says {said:8} the GPU says {seen:8} {count}")
    wrong = [
        split for split, said, seen in zip(splits, predicted, observed, strict=True) if said != seen
    ]
    print(*wrong, sep="\n")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
