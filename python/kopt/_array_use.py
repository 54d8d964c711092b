"""How a kernel uses the array of one argument, and what the array must therefore satisfy."""

import math
from dataclasses import dataclass

from kopt._arguments import parameters_of
from kopt._arrays import DeviceArray
from kopt._report import KernelProperties


def _repeats_elements(array: DeviceArray) -> bool:
    """Whether two of the array's indices are certain to share an address."""
    steps = [
        (size, abs(stride))
        for size, stride in zip(array.shape, array.strides, strict=True)
        if size > 1
    ]
    span = 1 + sum((size - 1) * stride for size, stride in steps)
    return 0 not in array.shape and (
        any(stride == 0 for _, stride in steps) or math.prod(array.shape) > span
    )


@dataclass(frozen=True)
class ArrayUse:
    # The alignment in bytes that the kernel states for its pointer.
    alignment: int
    # How far the array's first element lies from that pointer, in elements.
    offset: int
    may_write: bool
    surely_stores: bool

    @classmethod
    def of(cls, kernel: KernelProperties, index: int) -> "ArrayUse":
        declared = kernel.arguments[index] if kernel.arguments else None
        # A memref's pointers are its first two parameters. A stored report may lack these keys.
        parameters = parameters_of(kernel, index)
        alignments = (kernel.get("parameter_alignments") or [])[parameters][:2]
        writes = (kernel.get("parameter_writes") or [])[parameters][:2]
        return cls(
            max(alignments, default=1),
            (declared and declared.offset) or 0,
            set(writes) != {"none"},
            "store" in writes,
        )

    def check_address(self, address: int) -> None:
        if address % self.alignment:
            raise ValueError(
                f"the kernel states an alignment of {self.alignment} bytes, and the array starts "
                f"{address % self.alignment} past a multiple; "
                "slice it at an aligned offset, or copy it"
            )

    def check(self, array: DeviceArray) -> None:
        if 0 not in array.shape:
            self.check_address(array.address - self.offset * array.element_bytes)
        if self.surely_stores and _repeats_elements(array):
            raise ValueError(
                f"the kernel stores to this array, whose strides {list(array.strides)} put "
                "several elements at one address; pass a contiguous array"
            )
