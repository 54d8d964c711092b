"""The GEMMs of examples/, with other parameters."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"
SOURCE = EXAMPLES / "gemm.mlir"


@dataclass(frozen=True)
class Variant:
    """The parameters of gemm.mlir. The defaults are the example's own."""

    tile_m: int = 128
    tile_n: int = 256
    stages: int = 4

    def __str__(self) -> str:
        return f"{self.tile_m}x{self.tile_n}, {self.stages} stages"

    @property
    def slot_n(self) -> int:
        return math.gcd(self.tile_n, 64)

    @property
    def params(self) -> dict[str, int]:
        return asdict(self) | {"slot_n": self.slot_n}


@dataclass(frozen=True)
class Skinny:
    """The parameters of skinny_gemm.mlir."""

    tokens: int
    rows: int = 128
    splits: int = 2
    depth: int = 64

    def __str__(self) -> str:
        return f"skinny {self.tokens}x{self.rows}x{self.depth}, {self.splits} splits"

    @property
    def params(self) -> dict[str, int]:
        return asdict(self)

    def grid(self, m: int, n: int) -> tuple[int, int]:
        return self.splits * math.ceil(m / self.tokens), math.ceil(n / self.rows)


@dataclass(frozen=True)
class Transposed:
    """The parameters of gemm_transposed.mlir, in this folder."""

    tile_m: int
    slot_m: int
    down: int

    def __str__(self) -> str:
        return f"transposed {self.tile_m}x256, {self.down} down"

    @property
    def params(self) -> dict[str, int]:
        return asdict(self)

    def pairs(self, m: int, n: int) -> int:
        return math.ceil(m / (self.down * self.tile_m)) * math.ceil(n / (512 // self.down))
