"""From the bytes that CuTe DSL's host code passes to a kernel, back to the caller's tensors."""

import ctypes
import dataclasses
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from types import FrameType
from typing import Any

from kopt._arguments import POINTER_BYTES, TENSOR_MAP_BYTES
from kopt._arrays import DeviceArray
from kopt._frontends.launch import Argument, FrontendKernel, Launch
from kopt._frontends.tensors import is_tensor, rest_of_storage, view_of

# The attribute in which kopt stores the array that a `cute.Tensor` was made from.
SOURCE = "_kopt_source"
_MAX_FRAMES, _MAX_NESTING = 12, 4


def _members_of(value: Any) -> Iterable[Any]:
    if isinstance(value, tuple | list):
        return list(value)
    if isinstance(value, dict):
        return list(value.values())
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    return ()


def _arrays_in(value: Any, name: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
    if is_tensor(value):
        if type(value).__name__ in ("Tensor", "Parameter") and not value.is_sparse:
            yield name, value
    elif SOURCE in getattr(value, "__dict__", ()):
        yield name, getattr(value, SOURCE)
    elif depth < _MAX_NESTING:
        for member in _members_of(value):
            yield from _arrays_in(member, "", depth + 1)


@dataclasses.dataclass
class Candidate:
    array: Any
    view: DeviceArray
    # The name of the caller's variable.
    label: str


def find_candidates() -> dict[int, Candidate]:
    """Finds the arrays in the nearest stack frames, by address. The innermost frame wins."""
    found: dict[int, Candidate] = {}
    frame: FrameType | None = sys._getframe()
    for _ in range(_MAX_FRAMES):
        while frame and frame.f_globals.get("__name__", "").startswith("kopt."):
            if frame.f_code.co_name == "call_and_raise":
                break
            frame = frame.f_back
        if not frame:
            break
        earlier = set(found)
        is_dsl = frame.f_globals.get("__name__", "").startswith(("cutlass.", "kopt."))
        for variable, value in list(frame.f_locals.items()):
            for name, array in _arrays_in(value, "" if is_dsl else variable):
                view = view_of(array)
                known = found.setdefault(view.address, Candidate(array, view, name))
                if known.array is array:
                    known.label = known.label or name
                elif view.address not in earlier and _layout(known.view) != _layout(view):
                    # Two views start at this address and either may be meant, so use all the
                    # storage from there on.
                    known.view = dataclasses.replace(rest_of_storage(view, 1), element="i8")
        frame = frame.f_back
    found.pop(0, None)
    return found


def _layout(view: DeviceArray) -> tuple[Any, ...]:
    return view.element_bytes, view.shape, view.strides


def split_parameters(parameters: Sequence[bytes]) -> tuple[list[Argument], list[Any]]:
    """Splits the parameters into 64-bit words, and replaces each array's address by the array.

    Also returns the frontend's objects for those arrays.
    """
    candidates, arguments, arrays = find_candidates(), [], []
    for position, data in enumerate(parameters):
        for offset in range(0, len(data), POINTER_BYTES):
            word = data[offset : offset + POINTER_BYTES]
            known = candidates.get(int.from_bytes(word, "little"))
            if known and len(word) == POINTER_BYTES:
                arguments.append(Argument(position, known.view, known.label, offset))
                arrays.append(known.array)
            else:
                arguments.append(Argument(position, word, offset=offset))
    return arguments, arrays


def _find_read_bytes(kernel: FrontendKernel, sizes: Sequence[int]) -> list[bytearray]:
    """For each parameter, a mask of the bytes that the kernel reads. The others hold garbage."""
    masks = [bytearray(size) for size in sizes]
    uses = rf"(?m)^\s*([^\s.]\S*)\s.*\b{re.escape(kernel.name)}_param_(\d+)(?:\+(\d+))?"
    for opcode, position, offset in re.findall(uses, kernel.ptx) if sizes else ():
        mask = masks[int(position)]
        if load := re.fullmatch(r"ld\.param.*?(?:\.v(\d))?\.[a-z](\d+)", opcode):
            start, count = int(offset or 0), int(load[1] or 1) * int(load[2]) // 8
        else:
            # The parameter's address is taken. Only the first half of a tensor map has contents.
            start, count = 0, len(mask) // 2 if len(mask) == TENSOR_MAP_BYTES else len(mask)
        mask[start : start + count] = b"\1" * count
    return masks


def find_distinguishing_bytes(launch: Launch, sizes: Sequence[int]) -> Any:
    """The byte ranges that distinguish launches, as an array of cute_runtime.c's `Piece`."""
    masks = _find_read_bytes(launch.kernel, sizes)
    # Leave out addresses: another tensor of the same layout counts as the same launch.
    for argument, _ in launch.arrays:
        start = argument.offset or 0
        masks[argument.position][start : start + POINTER_BYTES] = bytes(POINTER_BYTES)
    numbers = [
        number
        for position, mask in enumerate(masks)
        for piece in re.finditer(b"\1+", mask)
        for number in (position, piece.start(), len(piece[0]))
    ]
    return (ctypes.c_int * (len(numbers) + 3))(*numbers)
