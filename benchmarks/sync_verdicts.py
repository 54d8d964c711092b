"""Does a Hopper GPU agree with kopt on which pipelines are right?

Each pipeline is a variant of pipeline.cu, correct or with one mistake. kopt checks it on launches
that it makes up. The GPU then runs it many times at several sizes. A wait on an mbarrier gives up
and traps, and a watchdog on another stream ends any other hang. A trap ends its CUDA context, so a
process stops at its first trap. With `--no-gpu`, only kopt's verdicts are printed.
"""

import multiprocessing
import random
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import kopt

PIPELINES, REPEATS, GRID = 200, 10, 4
#: The number of tiles and of steps in each launch.
SIZES = [(3, 1), (9, 2), (13, 7), (16, 12)]
SOURCE = Path(__file__).with_name("pipeline.cu")
FAULTS = [
    "sync-deadlock",
    "smem-race",
    "barrier-misuse",
    "proxy-fence-missing",
    "smem-out-of-bounds",
    "cluster-early-exit",
    "instruction-misuse",
]
WATCHDOG = """.version 8.4
.target sm_90a
.address_size 64
.visible .entry k(.param .u64 flag) .reqntid 1 {
  .reg .b32 i, x; .reg .b64 done; .reg .pred p;
  ld.param.u64 done, [flag]; mov.u32 i, 0;
nap:
  ld.volatile.global.u32 x, [done]; setp.ne.u32 p, x, 0; @p ret;
  nanosleep.u32 100000; add.u32 i, i, 1; setp.lt.u32 p, i, 4000; @p bra nap;
  trap;
}
"""


class Pipeline(NamedTuple):
    producer: str
    release: str
    epilogue: str
    stages: int
    consumers: int
    mistake: str


def generate(rng: random.Random) -> Pipeline:
    """A mistake may have no effect on the variant that it is planted in."""
    enums = dict(re.findall(r"enum (\w+) \{([^}]*)\}", SOURCE.read_text()))
    names = {kind: re.findall(r"\w+", values) for kind, values in enums.items()}
    return Pipeline(
        rng.choice(names["Producer"]),
        rng.choice(names["Release"]),
        rng.choice(names["Epilogue"]),
        rng.randint(1, 5),
        rng.choice([1, 2, 3, 4, 8]),
        rng.choice(names["Mistake"]) if rng.random() < 0.8 else "None",
    )


def build(pipeline: Pipeline) -> kopt.Module:
    macros = [f"-D{name.upper()}={value}" for name, value in pipeline._asdict().items()]
    command = ["nvcc", "-ptx", "-arch=sm_90a", "-w", *macros, str(SOURCE), "-o", "-"]
    ptx = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    (outcome,) = kopt.compile_many([ptx], allow=FAULTS)
    assert outcome.module, outcome.error
    return outcome.module


def observe(module: kopt.Module, width: int, watchdog: kopt.Module) -> str:
    import numpy
    from cuda.bindings import driver

    def call(name: str, *arguments: Any) -> Any:
        status, *results = getattr(driver, name)(*arguments)
        if status:
            raise kopt.DriverError(status.name)
        return results[0] if results else None

    call("cuInit", 0)
    call("cuCtxSetCurrent", call("cuDevicePrimaryCtxRetain", 0))
    work, watch = (call("cuStreamCreate", 1) for _ in range(2))
    source, result, flag = (int(call("cuMemAlloc", 1 << 20)) for _ in range(3))
    rng = numpy.random.default_rng(0)
    for tiles, steps in SIZES * REPEATS:
        values = rng.integers(0, 100, (tiles, steps, width)).astype(numpy.float32)
        sums = numpy.empty((tiles, width), numpy.float32)
        # Loading a module waits for whatever runs, so both are bound first.
        guard = watchdog.kernels["k"].bind(1, flag, stream=int(watch))
        run = module.kernels["k"].bind(GRID, source, result, tiles, steps, stream=int(work))
        try:
            call("cuMemcpyHtoD", source, values.ctypes.data, values.nbytes)
            call("cuMemsetD32", flag, 0, 1)
            call("cuCtxSynchronize")
            guard()
            run()
            call("cuStreamWriteValue32", work, flag, 1, 0)
            call("cuCtxSynchronize")
            call("cuMemcpyDtoH", sums.ctypes.data, result, sums.nbytes)
        except kopt.DriverError:
            return "fails"
        if not numpy.array_equal(sums, values.sum(1)[:, ::-1]):
            return "wrong"
    return "right"


def observe_until_failure(jobs: list[tuple[kopt.Module, int]], watchdog: kopt.Module) -> list[str]:
    seen: list[str] = []
    while len(seen) < len(jobs) and "fails" not in seen:
        seen.append(observe(*jobs[len(seen)], watchdog))
    return seen


def observe_all(jobs: list[tuple[kopt.Module, int]]) -> list[str]:
    watchdog = kopt.compile(WATCHDOG)
    seen: list[str] = []
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        while len(seen) < len(jobs):
            batch = pool.apply_async(observe_until_failure, (jobs[len(seen) :], watchdog))
            seen += batch.get(timeout=60)
            print(len(seen), end=" ", flush=True)
    print()
    return seen


def main() -> int:
    rng = random.Random(0)
    pipelines: dict[Pipeline, None] = {}
    while len(pipelines) < PIPELINES:
        pipelines[generate(rng)] = None
    with ThreadPoolExecutor() as threads:
        modules = list(threads.map(build, pipelines))
    verdicts = [module.report.kernels[0]["sync"].verdict for module in modules]
    jobs = [(module, 32 * one.consumers) for module, one in zip(modules, pipelines, strict=True)]
    observed = ["not run"] * len(jobs) if "--no-gpu" in sys.argv else observe_all(jobs)
    rows = list(zip(pipelines, verdicts, observed, strict=True))
    for (said, seen), count in sorted(Counter(row[1:] for row in rows).items()):
        print(f"kopt says {said:8} the GPU's result is {seen:8} {count}")
    for said in ("safe", "conditional", "broken"):
        mistakes = (one.mistake for one, own, seen in rows if own == said and seen != "fails")
        print(f"{said}, and the launch does not fail:", dict(Counter(mistakes)))
    wrong = [
        (one, said, seen)
        for one, said, seen in rows
        if (said not in ("broken", "conditional") and seen in ("fails", "wrong"))
        or (said not in ("safe", "conditional") and one.mistake == "None")
    ]
    print(*wrong, sep="\n")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
