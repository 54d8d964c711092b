"""The grid, the block and the dynamic shared memory size of a launch."""

import math
import operator
from collections.abc import Sequence

from kopt._report import KernelProperties


def dimensions(extent: int | Sequence[int], what: str) -> tuple[int, ...]:
    sizes = [
        operator.index(size) for size in (extent if isinstance(extent, Sequence) else [extent])
    ]
    if not 1 <= len(sizes) <= 3 or min(sizes) < 1:
        raise ValueError(f"the {what} must be one to three positive sizes, got {extent}")
    return (*sizes, 1, 1)[:3]


def _block_of(kernel: KernelProperties, given: int | Sequence[int] | None) -> tuple[int, ...]:
    if given is None and kernel.block is None:
        raise ValueError(f"'{kernel.name}' does not state its block size, so pass block=")
    block = dimensions(kernel.block or () if given is None else given, "block")
    if kernel.block and not kernel.block_assumed and list(block) != kernel.block:
        raise ValueError(f"'{kernel.name}' needs the block {kernel.block}, got {list(block)}")
    if (
        kernel.block
        and kernel.setmaxnreg.status == "kept"
        and math.prod(block) != math.prod(kernel.block)
    ):
        raise ValueError(f"the register split of '{kernel.name}' is proven only for {kernel.block}")
    return block


def _check_can_depend(kernel: KernelProperties) -> None:
    """Raises ValueError if a dependent launch would race with the previous grid."""
    if kernel.get("waits_for_previous_grid") is None:
        raise ValueError(
            f"'{kernel.name}' is from an older kopt; for dependent=True, compile it again"
        )
    if not kernel.waits_for_previous_grid:
        raise ValueError(
            f"'{kernel.name}' never waits for the previous grid, so it cannot take dependent=True; "
            "add kopt.grid.wait, or griddepcontrol.wait in PTX"
        )


def geometry_of(
    kernel: KernelProperties,
    grid: int | Sequence[int],
    block: int | Sequence[int] | None,
    extra_smem: int,
    dependent: bool,
) -> tuple[tuple[int, ...], tuple[int, ...], int]:
    """The grid, the block and the dynamic shared bytes of a launch. Raises ValueError."""
    blocks, threads = dimensions(grid, "grid"), _block_of(kernel, block)
    if any(size % unit for size, unit in zip(blocks, kernel.cluster or (), strict=False)):
        raise ValueError(f"the grid {list(blocks)} must be whole clusters of {kernel.cluster}")
    if operator.index(extra_smem) < 0:
        raise ValueError(f"extra_smem must not be negative, got {extra_smem}")
    if dependent:
        _check_can_depend(kernel)
    return blocks, threads, (kernel.dynamic_smem_bytes or 0) + extra_smem
