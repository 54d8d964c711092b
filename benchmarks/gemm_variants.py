"""examples/gemm.mlir with other tiles, stages and splits."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "examples" / "gemm.mlir"

# A larger tile leaves no registers in which to keep its results for the next.
LARGEST_KEPT_TILE = 128 * 256
STORE_AT_ONCE = """
    func.call @store(%rounded, %c0, %all, %slots, %c, %own_top, %column)
        : (!results, i32, i32, !slots, !c_map, i32, i32) -> ()
    scf.yield %nothing, %c0, %c0, %all : !results, i32, i32, i32"""


@dataclass(frozen=True)
class Variant:
    """The defaults are the example's own."""

    tile_m: int = 128
    tile_n: int = 256
    stages: int = 4
    producer: int | str = "auto"
    consumer: int | str = "auto"

    def __str__(self) -> str:
        split = "auto" if self.producer == "auto" else f"{self.producer}/{self.consumer}"
        return f"{self.tile_m}x{self.tile_n}, {self.stages} stages, {split}"

    @property
    def slot_n(self) -> int:
        return math.gcd(self.tile_n, 64)

    def source(self) -> str:
        m, n, stages, slot = self.tile_m, self.tile_n, self.stages, self.slot_n
        aliases = {
            "#tile_m": f"{m} : i32",
            "#tile_n": f"{n} : i32",
            "!a_tile": f"memref<{m}x64xbf16, 3>",
            "!b_tile": f"memref<{n}x64xbf16, 3>",
            "!a_map": f"!kopt.tensor_map<{m}x64xbf16, swizzle = 128>",
            "!b_map": f"!kopt.tensor_map<{n // 2}x64xbf16, swizzle = 128>",
            "!ring": f"!kopt.ring<{stages} x (a: !a_tile, b: !b_tile)>",
            "!sums": f"vector<{m // 128}x{n // 2}xf32>",
            "!results": f"vector<{m // 128}x{n // 2}xbf16>",
            "#slot_n": f"{slot} : i32",
            "!slot": f"memref<64x{slot}xbf16, 3>",
            "!c_map": f"!kopt.tensor_map<64x{slot}xbf16, swizzle = {2 * slot}>",
        }
        text = SOURCE.read_text()
        for alias, value in aliases.items():
            text = re.sub(f"(?m)^{alias} = .*", f"{alias} = {value}", text)
        if m * n > LARGEST_KEPT_TILE:
            text = re.sub("scf.yield %rounded.*", STORE_AT_ONCE, text)
        text = text.replace("1 registers auto", f"1 registers {self.producer}")
        return text.replace("2 registers auto", f"2 registers {self.consumer}")
