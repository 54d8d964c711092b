"""GEMMs of random shapes that multiply into tensor memory."""

import random
from dataclasses import dataclass

BYTES = {"f16": 2, "bf16": 2, "f32": 4, "f8E4M3FN": 1, "f8E5M2": 1}


@dataclass(frozen=True)
class TmemProgram:
    element: str = "bf16"
    width: int = 128
    swizzle: int = 128
    stages: int = 2
    # The stages of the ring of sums, or 0 for a buffer that the multiplier reads itself.
    results: int = 2
    multiplier_warps: int = 1
    epilogue_warpgroups: int = 1
    takes_turns: bool = False
    pair: bool = False
    cluster: tuple = (1, 1)
    multicast: str = ""
    # A role of its own stores A to tensor memory.
    a_in_tmem: bool = False
    # The multiplier's threads read the tiles too.
    peeks: bool = False
    registers: str = ""

    @classmethod
    def of_seed(cls, seed):
        pick = random.Random(seed)
        pair, results = pick.random() < 0.5, pick.randint(0, 3)
        cluster = pick.choice([(2, 1), (2, 2), (4, 1), *([] if pair else [(1, 1)] * 3)])
        return cls(
            pick.choice(list(BYTES)),
            pick.choice([64, 128]),
            pick.choice([32, 64, 128]),
            pick.randint(1, 4),
            results,
            pick.choice([1, 1, 2, 4]) if results else 4,
            pick.randint(1, 2),
            pick.random() < 0.4,
            pair,
            cluster,
            pick.choice(["", "x", "y", "cluster"]),
            pick.random() < 0.3,
            pick.random() < 0.3,
            pick.choice(["", "", "registers auto"]),
        )

    def _load(self, tile):
        shared = f'{{multicast = "{self.multicast}"}}' if self.multicast else ""
        return f"kopt.tma.load %map[%tile, %depth], {tile} {shared} : !map -> !b"

    def _multiplier(self):
        wait, release = "", ""
        if self.a_in_tmem:
            wait = "%left = kopt.ring.wait %lefts : !lefts"
            release = "kopt.ring.release %lefts : !lefts"
        peek = "%x = kopt.smem.load %b[%i0, %i0] : !b -> !element\nmemref.store %x, %seen[] : memref<!element>"
        return f"""{"%sums = kopt.ring.acquire %results : !results" if self.results else ""}
      scf.for %step = %c0 to %steps step %c1 : i32 {{
        %a, %b = kopt.ring.wait %tiles : !tiles
        {wait}
        %continues = arith.cmpi ne, %step, %c0 : i32
        kopt.tmem.mma {"%left" if self.a_in_tmem else "%a"}, %b, %sums accumulate %continues
            : {"!left" if self.a_in_tmem else "!a"}, !b -> !sums
        {peek if self.peeks else ""}
        {release}
        kopt.ring.release %tiles : !tiles
      }}
      {"kopt.ring.commit %results : !results" if self.results else "kopt.tmem.wait" + WRITE_OUT}"""

    def _epilogue(self):
        turn = "kopt.ring.{}_turn %results : !results" if self.takes_turns else ""
        groups = self.epilogue_warpgroups
        return f"""role "epilogue" (%group) warpgroups {groups} {self.registers} {{
      %first = {"arith.index_castui %group : index to i32" if turn else "arith.constant 0 : i32"}
      %stride = arith.constant {groups if turn else 1} : i32
      scf.for %tile = %first to %count step %stride : i32 {{
        {turn.format("begin")}
        %sums = kopt.ring.wait %results : !results
        {turn.format("end")}
        {WRITE_OUT}
        kopt.ring.release %results : !results
      }}
    }}"""

    def _storer(self, depth):
        return f"""role "storer" warpgroups 1 {self.registers} {{
      %row = vector.load %in[%i0] : memref<128x!element>, vector<{depth}x!element>
      scf.for %tile = %c0 to %count step %c1 : i32 {{ scf.for %step = %c0 to %steps step %c1 : i32 {{
        %left = kopt.ring.acquire %lefts : !lefts
        kopt.tmem.store %row, %left[%i0] : vector<{depth}x!element> -> !left
        kopt.ring.commit %lefts : !lefts
      }} }}
    }}"""

    def source(self):
        depth, rows = self.swizzle // BYTES[self.element], self.width >> self.pair
        x, y = self.cluster
        sharers = {"": 1, "x": x, "y": y, "cluster": x * y}[self.multicast]
        pair = "{pair}" if self.pair else ""
        warps = self.multiplier_warps
        return f"""!element = {self.element}
!a = memref<128x{depth}x!element, 3>
!b = memref<{rows}x{depth}x!element, 3>
!left = memref<128x{depth}x!element, 6>
!sums = memref<128x{self.width}xf32, 6>
!a_map = !kopt.tensor_map<128x{depth}x!element, swizzle = {self.swizzle}>
!map = !kopt.tensor_map<{rows // sharers}x{depth}x!element, swizzle = {self.swizzle}>
!tiles = !kopt.ring<{self.stages} x (a: !a, b: !b)>
!lefts = !kopt.ring<2 x (!left)>
!results = !kopt.ring<{self.results or 1} x (!sums)>
gpu.module @kernels {{
  gpu.func @k(%a_map: !a_map, %map: !map, %in: memref<128x!element>, %seen: memref<!element>,
              %out: memref<32xf32>, %count: i32, %steps: i32) kernel
      attributes {{nvvm.cluster_dim = array<i32: {x}, {y}, 1>}} {{
    %i0 = arith.constant 0 : index
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %step_depth = arith.constant {depth} : i32
    %tiles = kopt.ring.alloc : !tiles
    {f"%lefts = kopt.ring.alloc {pair} : !lefts" if self.a_in_tmem else ""}
    {f"%results = kopt.ring.alloc {pair} : !results" if self.results else f"%sums = kopt.tmem.alloc {pair} : !sums"}
    kopt.warp_specialize
    role "loader" warps 1 {self.registers} {{
      scf.for %tile = %c0 to %count step %c1 : i32 {{ scf.for %step = %c0 to %steps step %c1 : i32 {{
        %depth = arith.muli %step, %step_depth : i32
        %a, %b = kopt.ring.acquire %tiles : !tiles
        kopt.tma.load %a_map[%tile, %depth], %a : !a_map -> !a
        {self._load("%b")}
        kopt.ring.commit %tiles : !tiles
      }} }}
    }}
    role "multiplier" {"warpgroups 1" if warps == 4 else f"warps {warps}"} {self.registers} {{
      scf.for %tile = %c0 to %count step %c1 : i32 {{
        {self._multiplier()}
      }}
    }}
    {self._storer(depth) if self.a_in_tmem else ""}
    {self._epilogue() if self.results else ""}
    gpu.return
  }}
}}
"""


WRITE_OUT = """
        %part = kopt.tmem.load %sums[%i0] : !sums -> vector<32xf32>
        vector.store %part, %out[%i0] : memref<32xf32>, vector<32xf32>"""
