"""examples/gemm.mlir with other tiles, stages and splits."""

import re
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "examples" / "gemm.mlir"


@dataclass(frozen=True)
class Variant:
    """The defaults are the example's own."""

    tile_m: int = 256
    tile_n: int = 192
    stages: int = 3
    producer: int | str = "auto"
    consumer: int | str = "auto"

    def __str__(self) -> str:
        split = "auto" if self.producer == "auto" else f"{self.producer}/{self.consumer}"
        return f"{self.tile_m}x{self.tile_n}, {self.stages} stages, {split}"

    def source(self) -> str:
        m, n, stages = self.tile_m, self.tile_n, self.stages
        aliases = {
            "#tile_m": f"{m} : i32",
            "#tile_n": f"{n} : i32",
            "!a_tile": f"memref<{m}x64xbf16, 3>",
            "!b_tile": f"memref<{n}x64xbf16, 3>",
            "!a_map": f"!kopt.tensor_map<{m}x64xbf16, swizzle = 128>",
            "!b_map": f"!kopt.tensor_map<{n // 2}x64xbf16, swizzle = 128>",
            "!ring": f"!kopt.ring<{stages} x (a: !a_tile, b: !b_tile)>",
            "!sums": f"vector<{m // 128}x{n // 2}xf32>",
        }
        text = SOURCE.read_text()
        for alias, value in aliases.items():
            text = re.sub(f"(?m)^{alias} = .*", f"{alias} = {value}", text)
        text = text.replace("1 registers auto", f"1 registers {self.producer}")
        return text.replace("2 registers auto", f"2 registers {self.consumer}")
