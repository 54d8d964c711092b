"""Kernels with rings of random shapes, and what each must compute."""

import random
from dataclasses import dataclass

import numpy as np

TILE = "memref<4x64xf32, 3>"
FILLS = {
    "stores": """%x = memref.load %in[%from, %x_column] : memref<?x64xf32>
        memref.store %x, %tile[%x_row, %x_column] : !tile""",
    "cp.async": """%token = nvgpu.device_async_copy %in[%from, %x_column],
        %tile[%x_row, %x_column], 1 : memref<?x64xf32> to !tile""",
}


@dataclass(frozen=True)
class RingProgram:
    """Each stage holds four rows of the input. Each consumer thread sums one of its elements."""

    stages: int = 2
    fill: str = "tma"
    producer_warps: int = 1
    consumer_warps: tuple = (4,)
    # How many stages a consumer holds at once.
    held: int = 1
    # The stages of one turn, or 0 if every consumer gets every stage.
    turn: int = 0
    cluster: int = 1
    registers: str = ""

    @classmethod
    def of_seed(cls, seed):
        pick = random.Random(seed)
        stages, turn = pick.randint(1, 5), pick.choice([0, 0, 1, 2, 3])
        fill = pick.choice(["tma", "tma", *FILLS])
        sizes = [4, 8] if turn else [1, 2, 3, 4, 8]
        return cls(
            stages,
            fill,
            pick.randint(1, 4),
            tuple(pick.choices(sizes, k=pick.randint(1, 2))),
            1 if turn else pick.randint(1, stages),
            turn,
            pick.choice([1, 2, 4]) if fill == "tma" else 1,
            pick.choice(["", "", "registers auto"]),
        )

    def consumers(self):
        """The first warp and the warps of each."""
        first = self.producer_warps
        for warps in self.consumer_warps:
            first += 0 if warps % 4 else -first % 4
            yield first, warps
            first += warps

    def _fill(self):
        if self.fill == "tma":
            shared = '{multicast = "cluster"}' if self.cluster > 1 else ""
            return f"""%y = arith.index_castui %top : index to i32
                kopt.tma.load %map[%y, %zero], %tile {shared} : !map -> !tile"""
        return f"""%threads = arith.constant {32 * self.producer_warps} : index
            scf.for %element = %tid to %c256 step %threads {{
              %x_row = arith.divui %element, %c64 : index
              %x_column = arith.remui %element, %c64 : index
              %from = arith.addi %top, %x_row : index
              {FILLS[self.fill]}
            }}"""

    def _consumer(self, number, warps):
        def loop(start, end, first):
            return f"""scf.for %i = {start} to {end} step %c1 iter_args(%sum = {first}) -> f32 {{
              %tile = kopt.ring.wait %ring : !ring
              %x = memref.load %tile[%row, %column] : !tile
              %more = arith.addf %sum, %x : f32
              %holds_enough = arith.cmpi uge, %i, %lag : index
              scf.if %holds_enough {{ kopt.ring.release %ring : !ring }}
              scf.yield %more : f32
            }}"""

        body = f"%total = {loop('%c0', '%n', '%nothing')}"
        if self.turn:
            body = f"""%before = arith.constant {sum(self.consumer_warps[:number]) // 4} : index
            %length = arith.constant {self.turn} : index
            %lap = arith.constant {self.turn * sum(self.consumer_warps) // 4} : index
            %place = arith.addi %own, %before : index
            %first = arith.muli %place, %length : index
            %total = scf.for %t = %first to %n step %lap iter_args(%so_far = %nothing) -> f32 {{
              %whole = arith.addi %t, %length : index
              %end = arith.minui %whole, %n : index
              kopt.ring.begin_turn %ring : !ring
              %next = {loop("%t", "%end", "%so_far")}
              kopt.ring.end_turn %ring : !ring
              scf.yield %next : f32
            }}"""
        size = f"warps {warps}" if warps % 4 else f"warpgroups {warps // 4}"
        return f"""role "consumer{number}" (%own) {size} {self.registers} {{
            {body}
            memref.store %total, %out[%block, %tid] : memref<?x1024xf32>
          }}"""

    def source(self):
        constants = "\n".join(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 4, 64, 256))
        cluster = f"nvvm.cluster_dim = array<i32: {self.cluster}, 1, 1>" * (self.cluster > 1)
        consumers = "\n".join(self._consumer(*role) for role in enumerate(self.consumer_warps))
        return f"""!tile = {TILE}
        !ring = !kopt.ring<{self.stages} x (!tile)>
        !map = !kopt.tensor_map<{4 // self.cluster}x64xf32>
        gpu.module @kernels {{
        gpu.func @k(%map: !map, %in: memref<?x64xf32>, %out: memref<?x1024xf32>, %count: i32)
            kernel attributes {{{cluster}}} {{
          %ring = kopt.ring.alloc {{name = "rows"}} : !ring
          {constants}
          %zero = arith.constant 0 : i32
          %nothing = arith.constant 0.0 : f32
          %lag = arith.constant {self.held - 1} : index
          %n = arith.index_castui %count : i32 to index
          %tid = gpu.thread_id x
          %block = gpu.block_id x
          %mine = arith.remui %tid, %c256 : index
          %row = arith.divui %mine, %c64 : index
          %column = arith.remui %mine, %c64 : index
          kopt.warp_specialize
          role "producer" warps {self.producer_warps} {self.registers} {{
            scf.for %i = %c0 to %n step %c1 {{
              %top = arith.muli %i, %c4 : index
              %tile = kopt.ring.acquire %ring : !ring
              {self._fill()}
              kopt.ring.commit %ring : !ring
            }}
          }}
          {consumers}
          gpu.return
        }}
        }}"""

    def expected(self, rows):
        """What each block writes."""
        stages, sums, taker = rows.reshape(-1, 256), np.zeros(1024, np.float32), 0
        takers = sum(self.consumer_warps) // 4
        for first, warps in self.consumers():
            for thread in range(32 * first, 32 * (first + warps)):
                own = taker + (thread - 32 * first) // 128
                sums[thread] = sum(
                    stage[thread % 256]
                    for index, stage in enumerate(stages)
                    if not self.turn or index // self.turn % takers == own
                )
            taker += warps // 4
        return sums
