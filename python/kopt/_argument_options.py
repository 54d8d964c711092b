"""How the options of a check or a run spell an argument."""

from typing import Any

from kopt._arrays import DeviceArray
from kopt._lent_arrays import LentArray, LentArrays

# As `--arg` names them. Any other element counts as an unsigned integer.
_FLOATS = {"f16": "f16", "bf16": "bf16", "f32": "f32", "f64": "f64"}
_FLOATS |= {"f8E4M3FN": "e4m3", "f8E5M2": "e5m2"}
# An allocator aligns to this, so what lies beyond it comes from a slice.
_ALLOCATOR_ALIGNMENT = 16
# Larger arrays of integers are seldom indices, and would take long to fetch from a GPU.
MAX_FETCHED_BYTES = 16 << 20


class ArgumentOptions:
    """The options that describe the arguments, and the memory behind them.

    Each `which` is as for `--arg`.
    """

    def __init__(self) -> None:
        self.options: dict[str, list[str]] = {"arg": [], "view": [], "map": []}
        self.arrays = LentArrays()

    def set_bytes(self, position: int, offset: int, data: bytes) -> None:
        # With an offset, a number stands for bits even where the kernel takes a float.
        self.options["arg"].append(f"{position}+{offset}={int.from_bytes(data, 'little'):#x}")

    def describe(self, which: int | str, view: DeviceArray, element: str | None = None) -> None:
        """`element` is as `--arg` names it. Raises TypeError or ValueError."""
        if view.element_bytes not in (1, 2, 4, 8):
            raise TypeError(f"kopt cannot run on elements of {view.element_bytes} bytes")
        strides = [step * (size > 1) for size, step in zip(view.shape, view.strides, strict=True)]
        if min(strides, default=0) < 0 or view.address % view.element_bytes:
            raise ValueError("the array has a negative stride, or is not aligned; copy it")
        element = element or _FLOATS.get(view.element, f"u{8 * view.element_bytes}")
        self.options["arg"].append(f"{which}={element}[{','.join(map(str, view.shape))}]")
        offset = view.address % _ALLOCATOR_ALIGNMENT // view.element_bytes
        steps = "x".join(str(max(step, 0)) for step in view.strides)
        self.options["view"].append(f"{which}=offset={offset},strides={steps}")

    def lend(self, which: int | str, address: int, view: DeviceArray, owner: Any) -> None:
        self.arrays.append(LentArray(str(which), address, view.span, view.is_writable, owner))
