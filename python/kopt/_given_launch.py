"""From the arguments of a launch to the options that describe it to the check."""

import numbers
from collections.abc import Iterator, Sequence
from typing import Any

from kopt._arguments import check_shape, declared_arguments, encode, naming_argument, ptx_type_of
from kopt._arrays import row_major_strides
from kopt._report import KernelProperties, Record
from kopt._tensor_map import TensorMap, check_map

# A memref is two pointers and an offset, and then its sizes and its strides.
_FIELD_BYTES, _OFFSET_FIELD = 8, 2


def _strides_of(array: Any, shape: tuple[int, ...]) -> Sequence[int]:
    if callable(getattr(array, "stride", None)):
        return tuple(array.stride())
    if getattr(array, "strides", None) and hasattr(array, "itemsize"):
        return [stride // array.itemsize for stride in array.strides]
    return row_major_strides(shape)


def _memref_fields(array: Any, declared: Record) -> Iterator[str]:
    if not isinstance(array, tuple | list) and not hasattr(array, "shape"):
        raise TypeError(f"expected an array or a shape, got {type(array).__name__}")
    shape = tuple(getattr(array, "shape", array))
    check_shape(shape, declared)
    if declared.parameters > 1:
        fields = [declared.offset or 0, *shape, *_strides_of(array, shape)]
        for index, value in enumerate(fields, _OFFSET_FIELD):
            yield f"+{index * _FIELD_BYTES}={value}"


def _assignments(
    value: Any, declared: Record | None, size: int, ptx_type: str | None
) -> Iterator[str]:
    """What follows the argument's position in each `--arg`."""
    kind = declared and declared.kind
    is_array = isinstance(value, tuple) or len(getattr(value, "shape", ())) > 0
    if declared and kind == "memref":
        yield from _memref_fields(value, declared)
    elif value is None:
        yield "=0"
    elif kind in (None, "pointer") and is_array:
        return
    else:
        (data,) = encode(value, declared, [size], ptx_type)
        is_float = isinstance(value, numbers.Real) and (
            declared.type in ("f32", "f64") if declared else not hasattr(value, "__index__")
        )
        number = int.from_bytes(data, "little")
        yield f"={float(value)!r}" if is_float and size >= 4 else f"={number:#x}"


def describe_arguments(kernel: KernelProperties, values: Sequence[Any]) -> dict[str, list[str]]:
    """The options `arg` and `copy_bytes`. Raises TypeError or ValueError."""
    options: dict[str, list[str]] = {"arg": [], "copy_bytes": []}
    sizes = kernel.parameter_sizes or []
    for index, (value, declared) in enumerate(declared_arguments(kernel, values)):
        with naming_argument(kernel, index):
            if declared and declared.kind == "tensor_map":
                # Its type tells the check all that it needs.
                if isinstance(value, TensorMap):
                    check_map(value, declared)
            elif isinstance(value, TensorMap):
                options["copy_bytes"].append(f"{index}={value.box_bytes}")
            elif value is not ...:
                ptx_type = None if declared else ptx_type_of(kernel, index)
                if ptx_type in ("f16", "f32", "f64") and isinstance(value, numbers.Real):
                    value = float(value)
                rest = _assignments(value, declared, sizes[0], ptx_type)
                options["arg"] += [f"{index}{text}" for text in rest]
        sizes = sizes[declared.parameters if declared else 1 :]
    return options
