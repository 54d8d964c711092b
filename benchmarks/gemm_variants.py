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
        if m // 128 * (n // 64) % 2:
            raise ValueError("the two output slots need an even number of 64 x 64 blocks")
        aliases = {
            "#tile_m": f"{m} : i32",
            "#tile_n": f"{n} : i32",
            "#stages": f"{stages} : i32",
            "#stage_bytes": f"{(m + n) * 128} : i32",
            "!a_ring": f"memref<{stages}x{m}x64xbf16, 3>",
            "!b_ring": f"memref<{stages}x{n}x64xbf16, 3>",
            "!barriers": f"memref<{stages}xi64, 3>",
            "!sums": f"vector<{m // 128}x{n // 2}xf32>",
        }
        text = SOURCE.read_text()
        for alias, value in aliases.items():
            text = re.sub(f"(?m)^{alias} = .*", f"{alias} = {value}", text)
        text = text.replace("1 registers auto", f"1 registers {self.producer}")
        return text.replace("2 registers auto", f"2 registers {self.consumer}")
