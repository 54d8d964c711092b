"""From the arguments of a Triton kernel to the parameters of its PTX."""

import ctypes
import functools
import operator
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kopt._arrays import DeviceArray
from kopt._frontends.launch import Argument, FrontendKernel, Launch, Unsupported
from kopt._frontends.tensors import bytes_at, is_tensor, rest_of_storage, view_of

WARP_SIZE = 32
# Indexed by the codes of `tensormap.replace`, which Triton's metadata uses.
_MAP_ELEMENTS = ["u8", "u16", "u32", "i32", "u64", "i64", "f16", "f32", "f32", "f64", "bf16"]
_SWIZZLE_BYTES = [0, 32, 64, 128]


@dataclass(frozen=True)
class Parameter:
    """An argument, or a member of a tuple argument, that is not a constexpr."""

    name: str
    type: str
    # Its index among the arguments, and then in each tuple.
    path: tuple[int, ...]

    @property
    def is_pointer(self) -> bool:
        return self.type.startswith("*")

    @property
    def is_descriptor(self) -> bool:
        return self.type.startswith("tensordesc")

    @property
    def is_float(self) -> bool:
        return self.type.startswith(("f", "bf"))

    def pick(self, args: Any) -> Any:
        return functools.reduce(operator.getitem, self.path, args)


def _leaves(name: str, kind: Any, path: tuple[int, ...]) -> Iterator[Parameter]:
    if isinstance(kind, tuple):
        for index, member in enumerate(kind):
            member_name = (
                f"{name}.{kind._fields[index]}" if hasattr(kind, "_fields") else f"{name}[{index}]"
            )
            yield from _leaves(member_name, member, (*path, index))
    elif kind != "constexpr":
        yield Parameter(name, kind, path)


def parameters_of(source: Any) -> list[Parameter]:
    entries = enumerate(source.signature.items())
    return [leaf for index, (name, kind) in entries for leaf in _leaves(f"{name}", kind, (index,))]


def tensor_behind(value: Any) -> Any:
    """The tensor under a descriptor or a `triton.reinterpret` wrapper, or None."""
    while value is not None and not is_tensor(value):
        value = getattr(value, "base", None)
    return value


def _integer(value: Any, size: int) -> bytes:
    return (operator.index(value) % (1 << 8 * size)).to_bytes(size, "little")


def _scalar(kind: str, value: Any) -> bytes:
    if kind[0] in "iu":
        return _integer(value, (int(kind[1:]) + 7) // 8)
    if kind in ("fp16", "fp64"):
        return struct.pack("<e" if kind == "fp16" else "<d", value)
    # Triton truncates to bf16 instead of rounding.
    return bytes(ctypes.c_float(value))[2 if kind == "bf16" else 0 :]


def _pointer(value: Any) -> DeviceArray | bytes:
    if isinstance(value, DeviceArray):
        return value
    if (tensor := tensor_behind(value)) is not None:
        return view_of(tensor)
    return _integer(value.data_ptr() if hasattr(value, "data_ptr") else value or 0, 8)


def _described_memory(descriptor: Any, element_bytes: int) -> tuple[DeviceArray, bool]:
    """Returns the memory that a descriptor covers, and whether that is exactly its tensor.

    Any other descriptor gets all of the storage from its base address on.
    """
    view = _pointer(descriptor.base)
    if not isinstance(view, DeviceArray):
        raise Unsupported("the base of a descriptor is not a tensor")
    stated = tuple(descriptor.shape), tuple(descriptor.strides), element_bytes
    if (view.shape, view.strides, view.element_bytes) == stated:
        return view, True
    return rest_of_storage(view, element_bytes), False


def _tensor_map(name: str, descriptor: Any, layout: dict[str, Any]) -> Argument:
    if layout["fp4_padded"] or layout.get("is_im2col") or layout["elem_type"] >= len(_MAP_ELEMENTS):
        raise Unsupported(f"the descriptor '{name}' is for im2col, or for 4-bit elements")
    view, is_whole = _described_memory(descriptor, layout["elem_size"])
    extents = {"box": layout["block_size"]}
    if not is_whole:
        extents |= {"sizes": descriptor.shape, "strides": descriptor.strides}
    settings = [f"{key}={'x'.join(map(str, sizes))}" for key, sizes in extents.items()]
    settings += [f"swizzle={_SWIZZLE_BYTES[layout['swizzle']]}", f"fill={descriptor.padding}"]
    settings += ["type=tf32"] * getattr(descriptor, "round_f32_to_tf32", False)
    return Argument(
        0, view, name, map=",".join(settings), element=_MAP_ELEMENTS[layout["elem_type"]]
    )


def _descriptor(name: str, descriptor: Any, layout: dict[str, Any] | None) -> Iterator[Argument]:
    sizes, strides = descriptor.shape, descriptor.strides
    if layout:
        yield _tensor_map(name, descriptor, layout)
    else:
        # Without TMA, a descriptor is passed as a pointer and the fields that a map would hold.
        yield Argument(0, _described_memory(descriptor, descriptor.base.dtype.itemsize)[0], name)
        yield from (Argument(0, _integer(number, 8)) for number in (*sizes, *strides))
        yield Argument(0, _integer(descriptor.padding == "nan", 1))
        if hasattr(descriptor, "round_f32_to_tf32"):
            yield Argument(0, _integer(descriptor.round_f32_to_tf32, 1))
    yield from (Argument(0, _integer(size, 4)) for size in sizes)
    yield from (Argument(0, _integer(stride, 8)) for stride in strides)


def scratch_bytes(metadata: Any, grid: Sequence[int], kind: str) -> int:
    blocks = grid[0] * grid[1] * grid[2] * metadata.num_ctas
    return int(blocks * getattr(metadata, f"{kind}_scratch_size"))


def size_only(count: int) -> DeviceArray | None:
    return bytes_at(0, count) if count else None


def describe_launch(
    kernel: FrontendKernel,
    metadata: Any,
    grid: Sequence[int],
    arguments: Sequence[tuple[Parameter, Any]],
    scratches: Sequence[Any],
) -> Launch:
    """`scratches` are the kernel's and the profiler's scratch buffers. Raises Unsupported."""
    layouts = iter(metadata.tensordesc_meta or ())
    passed: list[Argument] = []
    for parameter, value in arguments:
        name = parameter.name
        if parameter.is_descriptor:
            passed += _descriptor(name, value, next(layouts, None))
        elif parameter.is_pointer:
            passed.append(Argument(0, _pointer(value), name))
        else:
            bits = _scalar(parameter.type, value)
            passed.append(Argument(0, bits, name, is_float=parameter.is_float))
    passed += [Argument(0, _pointer(scratch), "scratch memory") for scratch in scratches]
    if len(passed) != len(kernel.properties.parameter_sizes or ()):
        raise Unsupported("its PTX has parameters that kopt does not know")
    blocks = metadata.num_ctas
    return Launch(
        kernel,
        grid=(grid[0] * blocks, *grid[1:]),
        block=(WARP_SIZE * metadata.num_warps, 1, 1),
        cluster=(blocks, 1, 1) if blocks > 1 else None,
        smem_bytes=metadata.shared,
        arguments=[replace(arg, position=position) for position, arg in enumerate(passed)],
    )
