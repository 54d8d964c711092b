"""Inputs for the compile-time benchmarks."""

import statistics
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

KOPT = Path(__file__).parents[1] / "build/bin/kopt"

Command = Sequence[str | Path]


def small_kernel(index: int) -> str:
    """In upstream's ops alone, with the bounds that stock MLIR needs to keep setmaxnreg."""
    return f"""
  gpu.func @k{index}(%data: memref<4096xf32>, %steps: index) kernel
      attributes {{known_block_size = array<i32: 384, 1, 1>, nvvm.minctasm = 1 : i32}} {{
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c128 = arith.constant 128 : index
    %start = arith.constant {index}.0 : f32
    %thread = gpu.thread_id x
    %produces = arith.cmpi ult, %thread, %c128 : index
    scf.if %produces {{
      nvvm.setmaxregister decrease 40
      memref.store %start, %data[%thread] : memref<4096xf32>
    }} else {{
      nvvm.setmaxregister increase 232
      %sum = scf.for %step = %c0 to %steps step %c1 iter_args(%so_far = %start) -> f32 {{
        %at = arith.addi %thread, %step : index
        %value = memref.load %data[%at] : memref<4096xf32>
        %more = arith.addf %so_far, %value : f32
        scf.yield %more : f32
      }}
      memref.store %sum, %data[%thread] : memref<4096xf32>
    }}
    gpu.return
  }}"""


def many_kernels(count: int) -> str:
    kernels = "".join(small_kernel(index) for index in range(count))
    return f"module attributes {{gpu.container_module}} {{ gpu.module @kernels {{{kernels}\n}} }}\n"


def many_buffers(count: int) -> str:
    """A chain of exchanges, each through a buffer of its own."""
    steps = "".join(
        f"""
    %b{index} = kopt.smem.alloc : memref<32xi32, 3>
    memref.store %v{index}, %b{index}[%thread] : memref<32xi32, 3>
    gpu.barrier
    %v{index + 1} = memref.load %b{index}[%other] : memref<32xi32, 3>"""
        for index in range(count)
    )
    return in_kernel(f"{steps}\n    memref.store %v{count}, %data[%thread] : memref<?xi32>", 32)


def in_kernel(body: str, threads: int) -> str:
    return f"""gpu.module @kernels {{
  gpu.func @k(%data: memref<?xi32>, %mask: index) kernel
      attributes {{known_block_size = array<i32: {threads}, 1, 1>}} {{
    %thread = gpu.thread_id x
    %other = arith.xori %thread, %mask : index
    %v0 = memref.load %data[%thread] : memref<?xi32>{body}
    gpu.return
  }}
}}
"""


def many_conditionals(count: int) -> str:
    """One after another, each with a result."""
    steps = "".join(
        f"""
    %n{index} = arith.constant {index} : i32
    %p{index} = arith.cmpi sgt, %v{index}, %n{index} : i32
    %v{index + 1} = scf.if %p{index} -> i32 {{
      memref.store %v{index}, %data[%thread] : memref<?xi32>
      %next = memref.load %data[%other] : memref<?xi32>
      scf.yield %next : i32
    }} else {{
      scf.yield %v{index} : i32
    }}"""
        for index in range(count)
    )
    return in_kernel(steps, 128)


def many_loops(count: int) -> str:
    """One after another, each with an exchange through shared memory."""
    start = """
    %tile = kopt.smem.alloc : memref<32xi32, 3>
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index"""
    steps = "".join(
        f"""
    %v{index + 1} = scf.for %i = %c0 to %mask step %c1 iter_args(%mine = %v{index}) -> i32 {{
      memref.store %mine, %tile[%thread] : memref<32xi32, 3>
      gpu.barrier
      %first = memref.load %tile[%c0] : memref<32xi32, 3>
      gpu.barrier
      %sum = arith.addi %mine, %first : i32
      scf.yield %sum : i32
    }}"""
        for index in range(count)
    )
    end = f"\n    memref.store %v{count}, %data[%thread] : memref<?xi32>"
    return in_kernel(start + steps + end, 32)


def many_ring_steps(count: int) -> str:
    """An unrolled loop in each of two roles, which pass a tile through a ring in every step."""
    ring = "!kopt.ring<2 x (memref<32xi32, 3>)>"
    fills = "".join(
        f"""
        %tile{index} = kopt.ring.acquire %ring : {ring}
        memref.store %v0, %tile{index}[%lane] : memref<32xi32, 3>
        kopt.ring.commit %ring : {ring}"""
        for index in range(count)
    )
    drains = "".join(
        f"""
        %tile{index} = kopt.ring.wait %ring : {ring}
        %got{index} = memref.load %tile{index}[%lane] : memref<32xi32, 3>
        memref.store %got{index}, %data[%thread] : memref<?xi32>
        kopt.ring.release %ring : {ring}"""
        for index in range(count)
    )
    body = f"""
    %lane = gpu.lane_id
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %ring = kopt.ring.alloc : {ring}
    kopt.warp_specialize
    role "producer" warps 1 {{ scf.for %i = %c0 to %mask step %c1 {{{fills}
    }} }}
    role "consumer" warps 1 {{ scf.for %i = %c0 to %mask step %c1 {{{drains}
    }} }}"""
    return in_kernel(body, 64)


def divergent_buffers(count: int) -> str:
    """Each buffer is written by other threads than the last."""
    steps = "".join(
        f"""
    %b{index} = kopt.smem.alloc : memref<256xi32, 3>
    %n{index} = arith.constant {index + 1} : index
    %p{index} = arith.cmpi ult, %thread, %n{index} : index
    scf.if %p{index} {{
      memref.store %v{index}, %b{index}[%thread] : memref<256xi32, 3>
    }}
    gpu.barrier
    %v{index + 1} = memref.load %b{index}[%other] : memref<256xi32, 3>"""
        for index in range(count)
    )
    return in_kernel(f"{steps}\n    memref.store %v{count}, %data[%thread] : memref<?xi32>", 256)


def interleaved_seconds(commands: Mapping[str, Command], rounds: int) -> dict[str, float]:
    """The median wall time of each whole process. The first round only warms the caches."""
    samples: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds + 1):
        for name, command in commands.items():
            start = time.perf_counter()
            subprocess.run(
                command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            samples[name].append(time.perf_counter() - start)
    return {name: statistics.median(values[1:]) for name, values in samples.items()}


def peak_mebibytes(command: Command) -> float:
    """The largest resident set of the process or of any child."""
    timed = ["/usr/bin/time", "--format=%M", *command]
    done = subprocess.run(
        timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True
    )
    return int(done.stderr.splitlines()[-1]) / 1024
