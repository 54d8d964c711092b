"""Does a Hopper GPU agree with kopt on which register splits hang?

Block 0 runs a generated split. Block 1 is a watchdog that traps if block 0 has not finished, so no
launch can spin. A trap ends its CUDA context, so a process stops at its first trap.

Run it on a GPU that nothing else uses. With several such processes at once, a launch has outlived
its watchdog until its process was killed, so they run one after another.
"""

import multiprocessing
import random
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import kopt

SPLITS = 200
POOLS = 4
TRIPS = 3
KERNEL = """.version 8.4
.target sm_90a
.address_size 64
.visible .entry k(.param .u64 counter, .param .u32 count)
.reqntid {threads} .minnctapersm {blocks} {{
  .reg .b32 bit, trips, i, x; .reg .b64 done; .reg .pred p;
  ld.param.u64 done, [counter];
  ld.param.u32 trips, [count];
  mov.u32 x, %ctaid.x; setp.eq.u32 p, x, 1; @p bra watch;
  mov.u32 x, %tid.x; shr.u32 x, x, 5; shl.b32 bit, 1, x;
  {body}
  red.global.add.u32 [done], 1;
  ret;
watch:
  mov.u32 i, 0;
nap:
  nanosleep.u32 500000; add.u32 i, i, 1; setp.lt.u32 p, i, 200; @p bra nap;
  ld.volatile.global.u32 x, [done]; setp.ne.u32 p, x, {threads}; @p trap;
}}
"""

#: For each warp, the count that it changes to, or None.
Phase = tuple[int | None, ...]


def repeat(label: str, lines: list[str]) -> list[str]:
    again = f"add.u32 i, i, 1; setp.lt.u32 p, i, trips; @p bra {label};"
    return ["mov.u32 i, 0;", f"{label}:", *lines, again]


@dataclass(frozen=True)
class Split:
    """A sequence of phases of register changes. A block barrier ends each phase."""

    blocks: int
    entry: int
    phases: tuple[Phase, ...]
    loops_ahead: int
    is_in_loop: bool

    def changes(self) -> Iterator[list[str | None]]:
        """Each warp's op in each phase, for two trips if there is a loop."""
        held = [self.entry] * len(self.phases[0])
        for phase in self.phases * (1 + self.is_in_loop):
            pairs = list(zip(held, phase, strict=True))
            yield [
                f"{'inc' if new > old else 'dec'}.sync.aligned.u32 {new}" if new else None
                for old, new in pairs
            ]
            held = [new or old for old, new in pairs]

    def keeps_directions(self) -> bool:
        changes = list(self.changes())
        return changes[: len(self.phases)] == changes[-len(self.phases) :]

    def differs_by_warp(self) -> bool:
        return any(
            count != phase[warp - warp % POOLS]
            for phase in self.phases
            for warp, count in enumerate(phase)
        )

    def source(self) -> str:
        lines = []
        for number, ops in zip(range(len(self.phases)), self.changes(), strict=False):
            for index, op in enumerate(dict.fromkeys(filter(None, ops))):
                warps = sum(1 << warp for warp, own in enumerate(ops) if own == op)
                skip = f"skip{number}_{index}"
                lines.append(f"and.b32 x, bit, {warps}; setp.eq.u32 p, x, 0; @p bra {skip};")
                lines.append(f"setmaxnreg.{op}; {skip}:")
            lines.append("bar.sync 0;")
        lines = repeat("tile", lines) if self.is_in_loop else lines
        for loop in range(self.loops_ahead):
            lines = repeat(f"ahead{loop}", ["bar.sync 0;"]) + lines
        threads = 32 * len(self.phases[0])
        return KERNEL.format(threads=threads, blocks=self.blocks, body="\n  ".join(lines))


def fill_pool(rng: random.Random, warps: int, entry: int, excess: int) -> list[int]:
    counts = [entry]
    while sum(counts) != warps * entry + excess or max(counts) <= entry:
        counts = [entry if rng.random() < 0.15 else rng.randrange(24, 257, 8) for _ in range(warps)]
    return counts


def generate(rng: random.Random) -> Split:
    """Makes a split whose use of each pool is close to the limit, where a wrong rule would show."""
    warps, blocks, entry = rng.choice(
        [(8, 2, 128), (12, 1, 168), (12, 2, 80), (16, 1, 128), (20, 1, 96), (10, 1, 168)]
    )
    by_warp = warps % POOLS or rng.random() < 0.5
    targets = []
    for _ in range(rng.choice([1, 1, 2, 3])):
        counts = [entry] * warps
        # With one pool over its limit and the others under, the block's total still fits.
        tested = rng.randrange(POOLS) if by_warp else 0
        for pool in range(POOLS):
            excess = rng.choice([-16, -8, 0, 0, 0, 8, 8] if pool == tested else [-8, 0])
            counts[pool::POOLS] = fill_pool(rng, len(counts[pool::POOLS]), entry, excess)
        targets.append(counts if by_warp else [counts[w - w % POOLS] for w in range(warps)])
    if rng.random() < 0.15:
        # The deallocs come one barrier too late.
        targets.insert(0, [max(count, entry) for count in targets[0]])
    is_in_loop = rng.random() < 0.5
    if is_in_loop:
        # A warpgroup that does not return to its entry register count changes the second trip.
        stays = rng.randrange(2 * warps // POOLS)
        targets.append([n if w // POOLS == stays else entry for w, n in enumerate(targets[-1])])
    phases = tuple(
        tuple(None if new == old else new for old, new in zip(before, after, strict=True))
        for before, after in zip([[entry] * warps, *targets], targets, strict=False)
    )
    return Split(blocks, entry, phases, rng.choice([0, 0, 1, 3]), is_in_loop)


def observe(module: kopt.Module) -> str:
    from cuda.bindings import driver

    kernel = module.kernels["k"]
    driver.cuInit(0)
    driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain(0)[1])
    done = driver.cuMemAlloc(4)[1]
    driver.cuMemsetD32(done, 0, 1)
    kernel.launch(2, int(done), TRIPS)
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
    while len(splits) < SPLITS:
        if (split := generate(rng)).keeps_directions():
            splits[split] = None
    print(sum(split.differs_by_warp() for split in splits), "differ within a warpgroup")
    print(sum(split.is_in_loop for split in splits), "are in a loop")
    print(sum(split.loops_ahead > 0 for split in splits), "have loops ahead")
    outcomes = kopt.compile_many(
        [split.source() for split in splits], allow="register-pool-exceeded"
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
