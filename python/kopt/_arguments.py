"""From Python values to the bytes of a kernel's parameters."""

import ctypes
import numbers
import operator
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from kopt._arrays import DeviceArray, row_major_strides
from kopt._report import KernelProperties, Record

_FLOAT_FORMATS = {"f16": "<e", "f32": "<f", "f64": "<d"}
POINTER_BYTES, TENSOR_MAP_BYTES = 8, 128


def _integer(value: Any, size: int, bits: int) -> bytes:
    number = operator.index(value)
    if not -(1 << bits - 1) <= number < 1 << bits:
        raise ValueError(f"{number} does not fit in {bits} bits")
    return (number % (1 << bits)).to_bytes(size, "little")


def _scalar(value: Any, name: str, size: int) -> bytes:
    if name != "bf16" and name not in _FLOAT_FORMATS:
        return _integer(value, size, 1 if name == "i1" else 8 * size)
    if not isinstance(value, numbers.Real):
        raise TypeError(f"expected a number, got {type(value).__name__}")
    if name != "bf16":
        return struct.pack(_FLOAT_FORMATS[name], value)
    (bits,) = struct.unpack("<I", struct.pack("<f", value))
    return struct.pack("<H", (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 & 0xFFFF)


def _by_value(value: Any, size: int) -> bytes:
    if hasattr(value, "getPtr"):
        if (type(value).__name__, size) != ("CUtensorMap", TENSOR_MAP_BYTES):
            raise TypeError(f"expected {size} bytes, got {type(value).__name__}")
        return ctypes.string_at(value.getPtr(), size)
    if isinstance(value, int | float | str | DeviceArray):
        raise TypeError(f"expected a tensor map or {size} bytes, got {type(value).__name__}")
    data = bytes(value)
    if len(data) != size:
        raise ValueError(f"expected {size} bytes, got {len(data)}")
    return data


def element_of(declared: Record) -> tuple[str, int]:
    """The declared element type, as DeviceArray names it, and its size in bytes."""
    element = "i64" if declared.type == "index" else re.sub("^[su]i", "i", declared.type)
    bits = re.match(r"(?:i|b?f)(\d+)", element)
    return element, (int(bits[1]) + 7) // 8 if bits else 0


def check_element(element: str, declared: Record) -> None:
    if element != element_of(declared)[0]:
        raise TypeError(f"expected elements of {declared.type}, got {element}")


def check_shape(shape: Sequence[int], declared: Record) -> None:
    if len(shape) != len(declared.shape) or any(
        size not in (None, given) for size, given in zip(declared.shape, shape, strict=True)
    ):
        raise ValueError(f"expected the shape {declared.shape}, got {list(shape)}")


def _memref(array: Any, declared: Record, sizes: Sequence[int]) -> list[bytes]:
    if not isinstance(array, DeviceArray):
        raise TypeError(f"expected an array on the GPU, got {type(array).__name__}")
    check_element(array.element, declared)
    check_shape(array.shape, declared)
    # A row-major memref of dynamic shape assumes strides that it does not state.
    wanted = list(row_major_strides(array.shape) if declared.contiguous else declared.strides)
    if any(
        size > 1 and stride not in (None, given)
        for stride, given, size in zip(wanted, array.strides, array.shape, strict=True)
    ):
        raise ValueError(f"expected the strides {wanted}, got {list(array.strides)}")

    offset = declared.offset or 0
    base = array.address - offset * array.element_bytes
    fields = (
        [base] if declared.parameters == 1 else [base, base, offset, *array.shape, *array.strides]
    )
    return [_integer(field, size, 8 * size) for field, size in zip(fields, sizes, strict=False)]


def _is_float(value: Any) -> bool:
    return isinstance(value, float) or getattr(getattr(value, "dtype", None), "kind", "") == "f"


def _untyped(value: Any, size: int, ptx_type: str | None) -> bytes:
    """Encodes a value for a kernel from PTX, which declares only a size and perhaps a type."""
    is_float = ptx_type == f"f{8 * size}"
    if is_float and isinstance(value, numbers.Real):
        return _scalar(value, f"f{8 * size}", size)
    if ptx_type in (f"u{8 * size}", f"s{8 * size}") and _is_float(value):
        raise TypeError(f"expected an integer for .{ptx_type}, got {type(value).__name__}")
    if isinstance(value, DeviceArray):
        if is_float:
            raise TypeError("expected a number, got an array")
        if size != POINTER_BYTES:
            wanted = "a kopt.TensorMap" if size == TENSOR_MAP_BYTES else f"{size} bytes"
            raise TypeError(f"expected {wanted}, got an array, which passes as a pointer")
        return _integer(value.address, size, 8 * size)
    if hasattr(value, "tobytes"):
        return _by_value(value.tobytes(), size)
    if isinstance(value, int | float) and size <= 8:
        return _scalar(value, f"{'f' if isinstance(value, float) else 'i'}{8 * size}", size)
    return _by_value(value, size)


def encode(
    value: Any, declared: Record | None, sizes: Sequence[int], ptx_type: str | None = None
) -> list[bytes]:
    """The bytes of each parameter that one argument takes.

    `sizes` has the sizes of the kernel's parameters, starting with this argument's first.
    """
    size = sizes[0]
    if declared is None:
        return [_untyped(value, size, ptx_type)]
    if declared.kind == "memref":
        return _memref(value, declared, sizes)
    if declared.kind == "pointer":
        return [
            _integer(
                value.address if isinstance(value, DeviceArray) else 0 if value is None else value,
                size,
                8 * size,
            )
        ]
    if declared.kind == "scalar":
        return [_scalar(value, declared.type, size)]
    return [_by_value(value, size)]


def ptx_type_of(kernel: KernelProperties, parameter: int) -> str | None:
    # A report that an earlier version stored has no types.
    types: list[str] | None = kernel.get("parameter_types")
    return types[parameter] if types else None


def declared_arguments(
    kernel: KernelProperties, values: Sequence[Any]
) -> list[tuple[Any, Record | None]]:
    """Pairs each value with its argument's declaration, which is None for a kernel from PTX."""
    declared: Sequence[Record | None] = (
        [None] * len(kernel.parameter_sizes or []) if kernel.arguments is None else kernel.arguments
    )
    if len(values) != len(declared):
        raise TypeError(f"'{kernel.name}' takes {len(declared)} arguments, got {len(values)}")
    return list(zip(values, declared, strict=True))


@contextmanager
def naming_argument(kernel: KernelProperties, index: int) -> Iterator[None]:
    """Adds the argument's index and the kernel's name to an error."""
    try:
        yield
    except (TypeError, ValueError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"argument {index} of '{kernel.name}': {error}") from None


def parameters_of(kernel: KernelProperties, index: int) -> slice:
    """The positions of the PTX parameters that an argument takes."""
    if kernel.arguments is None:
        return slice(index, index + 1)
    first = sum(argument.parameters for argument in kernel.arguments[:index])
    return slice(first, first + kernel.arguments[index].parameters)


def encode_argument(kernel: KernelProperties, index: int, value: Any) -> list[bytes]:
    """An array must be a DeviceArray already. Raises TypeError or ValueError."""
    arguments = kernel.arguments
    sizes = (kernel.parameter_sizes or [])[parameters_of(kernel, index)]
    if arguments is None:
        return encode(value, None, sizes, ptx_type_of(kernel, index))
    parameters = encode(value, arguments[index], sizes) if sizes else None
    if parameters is None or list(map(len, parameters)) != sizes:
        raise TypeError("kopt cannot pass a value of this argument's type")
    return parameters
