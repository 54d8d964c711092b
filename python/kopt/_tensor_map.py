"""Tensor maps, and why the driver would refuse one."""

import ctypes
import sys
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from kopt._arguments import TENSOR_MAP_BYTES, check_element
from kopt._arrays import (
    DeviceArray,
    is_being_traced,
    is_on_host,
    stream_source,
    view_array,
    view_host_array,
)
from kopt._driver import bindings, call, context_for, inside
from kopt._report import Record

_TENSOR_MAP_TYPES = {"f16": "FLOAT16", "bf16": "BFLOAT16", "f32": "FLOAT32", "f64": "FLOAT64"}
_UNIT_BYTES = 16


def _outer_strides(view: DeviceArray) -> list[int]:
    """The byte strides of all dimensions but the last.

    A dimension of size 1 gets a valid stride, since its own is arbitrary and is never used.
    """
    return [
        stride * view.element_bytes if size > 1 else _UNIT_BYTES
        for size, stride in zip(view.shape[:-1], view.strides, strict=False)
    ]


def explain_refusal(view: DeviceArray, box: Sequence[int], swizzle: int | None) -> str | None:
    """The rule of cuTensorMapEncodeTiled that such a map breaks, if any."""
    if swizzle not in (None, 32, 64, 128):
        return f"swizzle must be 32, 64, 128 or None, got {swizzle}"
    if not 1 <= len(view.shape) <= 5:
        return f"a tensor map has 1 to 5 dimensions, and the array has {len(view.shape)}"
    if len(box) != len(view.shape):
        return f"the box needs a size for each dimension of {list(view.shape)}, got {list(box)}"
    if view.element_bytes not in (1, 2, 4, 8):
        return f"a tensor map cannot hold elements of {view.element}"
    if not all(1 <= size <= 2**32 for size in view.shape):
        return f"each size of the array must be from 1 to 2**32, got {list(view.shape)}"
    if view.strides[-1] != 1 and view.shape[-1] > 1:
        return (
            f"the last dimension must be contiguous, and its stride is {view.strides[-1]}; "
            "copy the array"
        )
    if view.address % _UNIT_BYTES:
        return (
            f"the array must be aligned to 16 bytes, but is off by "
            f"{view.address % _UNIT_BYTES}; slice it at an aligned offset, or copy it"
        )
    for dimension, stride in enumerate(_outer_strides(view)):
        if stride % _UNIT_BYTES or not 0 <= stride < 2**40:
            return (
                f"the stride of dimension {dimension} is {stride} bytes, and must be a multiple of "
                f"16 from 0 to 2**40; pad each row to a multiple of "
                f"{_UNIT_BYTES // view.element_bytes} elements"
            )
    if not all(1 <= size <= 256 for size in box):
        return f"each size of the box must be from 1 to 256, got {list(box)}"
    row = box[-1] * view.element_bytes
    if row % _UNIT_BYTES:
        return f"a row of the box has {row} bytes, and must have a multiple of 16"
    if swizzle and row > swizzle:
        return f"a row of the box has {row} bytes, which is more than its swizzle of {swizzle}"
    return None


def encode_map(view: DeviceArray, box: Sequence[int], swizzle: int | None) -> bytes:
    if reason := explain_refusal(view, box, swizzle):
        raise ValueError(reason)
    driver = bindings()
    element = _TENSOR_MAP_TYPES.get(view.element, f"UINT{8 * view.element_bytes}")
    with inside(context_for(view.device)):
        encoded = call(
            "cuTensorMapEncodeTiled",
            getattr(driver.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_{element}"),
            len(box),
            view.address,
            [driver.cuuint64_t(size) for size in reversed(view.shape)],
            # The driver reads no stride for one dimension, but wants a list.
            [driver.cuuint64_t(stride) for stride in _outer_strides(view)[::-1] or [0]],
            [driver.cuuint32_t(size) for size in reversed(box)],
            [driver.cuuint32_t(1)] * len(box),
            driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
            getattr(
                driver.CUtensorMapSwizzle,
                f"CU_TENSOR_MAP_SWIZZLE_{f'{swizzle}B' if swizzle else 'NONE'}",
            ),
            # Promotion to 256 bytes slows reads of a paged cache by a tenth, and does not help a
            # GEMM.
            driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
    return ctypes.string_at(encoded.getPtr(), TENSOR_MAP_BYTES)


class TensorMap:
    """A kernel argument that tells TMA how to move boxes of an array.

    A kernel that declares a `!kopt.tensor_map` also takes the plain array, so this class is needed
    only for other kernels, such as those from PTX. For a GPU array, `bytes` returns the encoded
    `CUtensorMap`. A map of a CPU array is for `Kernel.run` and `Kernel.check`.

    Raises `ValueError`, naming the rule, if the driver would refuse the map. A map that is built
    inside `torch.compile` raises it on first use.
    """

    def __init__(self, array: Any, box: Sequence[int], swizzle: int | None = None) -> None:
        self.array = array
        """The array, of one to five dimensions. Its last dimension must be contiguous."""
        self.box = tuple(box)
        """The size of a box, in the array's order of dimensions."""
        self.swizzle = swizzle
        """The swizzle in bytes: 32, 64, 128 or None."""
        # A traced tensor has no address, so a map built in a trace is encoded on first use.
        if not is_being_traced():
            self.element, self._bytes = self._encode()

    @cached_property
    def element(self) -> str:
        """MLIR's name for the array's element type, such as `"bf16"`."""
        return self._encode_untraced()[0]

    @cached_property
    def _bytes(self) -> bytes | None:
        return self._encode_untraced()[1]

    def _encode_untraced(self) -> tuple[str, bytes | None]:
        # The first use may be inside torch.compile too, whose tracer cannot follow `_encode`.
        encoded: tuple[str, bytes | None] = sys.modules["torch"].compiler.disable(self._encode)()
        return encoded

    def _encode(self) -> tuple[str, bytes | None]:
        """Checks the map. Returns its element type and, for a GPU array, its `CUtensorMap`."""
        if not is_on_host(self.array):
            view = view_array(self.array, stream_source([self.array])())
            return view.element, encode_map(view, self.box, self.swizzle)
        view = view_host_array(self.array)
        if reason := explain_refusal(view, self.box, self.swizzle):
            raise ValueError(reason)
        return view.element, None

    def __bytes__(self) -> bytes:
        if self._bytes is None:
            raise ValueError("the map's array is not on the GPU")
        return self._bytes


def check_map(given: TensorMap, declared: Record) -> None:
    check_element(given.element, declared)
    swizzle = declared.box.swizzle or None
    if (list(given.box), given.swizzle) != (declared.shape, swizzle):
        raise ValueError(
            f"expected the box {declared.shape} and the swizzle {swizzle}, "
            f"got {list(given.box)} and {given.swizzle}; pass the array itself"
        )
