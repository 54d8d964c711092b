"""From the arguments of a launch to a run on the CPU."""

from collections.abc import Sequence
from typing import Any

from kopt._arguments import (
    check_element,
    check_shape,
    declared_arguments,
    encode,
    naming_argument,
    ptx_type_of,
)
from kopt._arrays import DeviceArray, is_array, view_host_array
from kopt._native import LentArray
from kopt._report import KernelProperties, Record
from kopt._tensor_map import TensorMap, check_map

# As `--arg` names them. Any other element counts as an unsigned integer.
_FLOATS = {"f16": "f16", "bf16": "bf16", "f32": "f32", "f64": "f64"}
_FLOATS |= {"f8E4M3FN": "e4m3", "f8E5M2": "e5m2"}
# An allocator aligns to this, so what lies beyond it comes from a slice.
_SURE_ALIGNMENT = 16


class CpuLaunch:
    """The options that describe the arguments, and the memory behind them."""

    def __init__(self, kernel: KernelProperties, values: Sequence[Any]) -> None:
        """Raises TypeError or ValueError."""
        self.options: dict[str, list[str]] = {"arg": [], "view": [], "map": []}
        self.arrays: list[LentArray] = []
        sizes = kernel.parameter_sizes or []
        for index, (value, declared) in enumerate(declared_arguments(kernel, values)):
            with naming_argument(kernel, index):
                ptx_type = None if declared else ptx_type_of(kernel, index)
                self._add(index, value, declared, sizes[0], ptx_type)
            sizes = sizes[declared.parameters if declared else 1 :]

    def _add(
        self, index: int, value: Any, declared: Record | None, size: int, ptx_type: str | None
    ) -> None:
        kind = declared and declared.kind
        if isinstance(value, TensorMap):
            if declared and kind == "tensor_map":
                check_map(value, declared)
            else:
                box = "x".join(map(str, value.box))
                self.options["map"].append(f"{index}=box={box},swizzle={value.swizzle or 0}")
            self._add_array(index, view_host_array(value.array))
        elif declared and kind in ("memref", "tensor_map"):
            view = view_host_array(value)
            check_element(view.element, declared)
            if kind == "memref":
                check_shape(view.shape, declared)
            self._add_array(index, view)
        elif is_array(value) and kind in (None, "pointer") and not _is_record(value):
            self._add_array(index, view_host_array(value))
        elif value is None:
            self.options["arg"].append(f"{index}=null")
        else:
            (data,) = encode(value, declared, [size], ptx_type)
            # With an offset, a number stands for bits even where the kernel takes a float.
            self.options["arg"].append(f"{index}+0={int.from_bytes(data, 'little'):#x}")

    def _add_array(self, index: int, view: DeviceArray) -> None:
        if view.element_bytes not in (1, 2, 4, 8):
            raise TypeError(f"kopt cannot run on elements of {view.element_bytes} bytes")
        strides = [step * (size > 1) for size, step in zip(view.shape, view.strides, strict=True)]
        if min(strides, default=0) < 0 or view.address % view.element_bytes:
            raise ValueError("the array has a negative stride, or is not aligned; copy it")
        element = _FLOATS.get(view.element, f"u{8 * view.element_bytes}")
        self.options["arg"].append(f"{index}={element}[{','.join(map(str, view.shape))}]")
        offset = view.address % _SURE_ALIGNMENT // view.element_bytes
        steps = "x".join(str(max(step, 0)) for step in view.strides)
        self.options["view"].append(f"{index}=offset={offset},strides={steps}")
        last = sum((size - 1) * step for size, step in zip(view.shape, strides, strict=True))
        span = (last + 1) * view.element_bytes if all(view.shape) else 0
        self.arrays.append(LentArray(str(index), view.address, span, view.is_writable, view))


def _is_record(value: Any) -> bool:
    """A structured array of NumPy's stands for a struct that is passed by value."""
    return bool(getattr(getattr(value, "dtype", None), "names", None))
