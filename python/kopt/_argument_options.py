"""Describing a launch's arguments as the options of `kopt check` and `kopt run`."""

from typing import Any

from kopt._arrays import DeviceArray
from kopt._lent_arrays import LentArray, LentArrays

# From MLIR's float types to the names that `--arg` uses. Any other element type counts as an
# unsigned integer.
_FLOATS = {"f16": "f16", "bf16": "bf16", "f32": "f32", "f64": "f64"}
_FLOATS |= {"f8E4M3FN": "e4m3", "f8E5M2": "e5m2"}
# Every allocator aligns to this many bytes, so any remainder of an address is a slice's offset.
_ALLOCATOR_ALIGNMENT = 16
# Larger arrays of integers are seldom indices, and would take long to fetch from a GPU.
MAX_FETCHED_BYTES = 16 << 20


class ArgumentOptions:
    """The options that describe the arguments, and the memory behind them.

    `which` identifies an argument as the left side of `--arg` does, for example by its position.
    """

    def __init__(self) -> None:
        self.options: dict[str, list[str]] = {"arg": [], "view": [], "map": []}
        self.arrays = LentArrays()

    def set_bytes(self, position: int, offset: int, data: bytes) -> None:
        # With an offset, `--arg` reads the number as raw bits, even if the kernel takes a float.
        self.options["arg"].append(f"{position}+{offset}={int.from_bytes(data, 'little'):#x}")

    def describe(self, which: int | str, view: DeviceArray, element: str | None = None) -> None:
        """Adds an array's type and layout. Raises TypeError or ValueError.

        `element` overrides the view's element type, and is a name that `--arg` takes.
        """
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
