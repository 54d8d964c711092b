"""A launch as a PyTorch operator, so that `torch.compile` can put it in a graph."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import torch

from kopt._launchers import LaunchShape, launchers
from kopt._tensor_map import TensorMap

# `kinds` has a letter for each argument: i (integer), f (float), n (None), t (tensor) or m (tensor
# map). T and M are a tensor and a map that the kernel may write.
torch.library.define(
    "kopt::launch",
    "(int kernel, str kinds, Tensor[] read, Tensor(a!)[] written, SymInt[] integers, "
    "float[] floats, SymInt[] grid, SymInt[] block, SymInt extra_smem, bool dependent) -> ()",
)


def _launch(
    kernel: int,
    kinds: str,
    read: Sequence[Any],
    written: Sequence[Any],
    integers: Sequence[int],
    floats: Sequence[float],
    grid: Sequence[int],
    block: Sequence[int],
    extra_smem: int,
    dependent: bool,
) -> None:
    inputs, outputs, numbers, reals = iter(read), iter(written), iter(integers), iter(floats)
    sources: dict[str, Iterator[Any]] = {"i": numbers, "f": reals}
    sources |= {"t": inputs, "T": outputs, "m": inputs, "M": outputs}
    values: list[Any] = []
    for kind in kinds:
        if kind in "mM":
            array, swizzle = next(sources[kind]), next(numbers)
            values.append(TensorMap(array, list(islice(numbers, array.dim())), swizzle or None))
        else:
            values.append(None if kind == "n" else next(sources[kind]))
    launchers[kernel].launch((grid, block or None, extra_smem, dependent), values, None)


torch.library.impl("kopt::launch", "CompositeExplicitAutograd", _launch)
torch.library.register_fake("kopt::launch", lambda *_: None)


def _sizes(extent: Any) -> list[Any]:
    return [] if extent is None else list(extent) if isinstance(extent, (tuple, list)) else [extent]


def record(
    kernel: int,
    may_write: Sequence[bool],
    shape: LaunchShape,
    values: Sequence[Any],
    stream: Any,
) -> None:
    """Adds the launch to the graph. This function runs under torch.compile's tracer."""
    grid, block, extra_smem, dependent = shape
    if stream is not None:
        raise ValueError("inside torch.compile a launch uses the current stream")
    if len(values) != len(may_write):
        raise TypeError(f"the kernel takes {len(may_write)} arguments, got {len(values)}")
    is_array = [isinstance(value, (torch.Tensor, TensorMap)) for value in values]
    # PyTorch removes an operator that writes nothing, but the kernel may print or write through a
    # raw pointer.
    if not any(is_array[index] and may_write[index] for index in range(len(values))):
        may_write = is_array
    kinds, integers, floats = "", [], []
    read: list[Any] = []
    written: list[Any] = []
    for index, value in enumerate(values):
        if is_array[index]:
            kind, tensor = "t", value
            if isinstance(value, TensorMap):
                kind, tensor = "m", value.array
                integers += [value.swizzle or 0, *value.box]
            kinds += kind.upper() if may_write[index] else kind
            tensors = written if may_write[index] else read
            tensors.append(tensor.detach() if tensor.requires_grad else tensor)
        elif isinstance(value, float):
            kinds += "f"
            floats.append(value)
        elif isinstance(value, (int, torch.SymInt)):
            kinds += "i"
            integers.append(value + 0)
        elif value is None:
            kinds += "n"
        else:
            raise TypeError("inside torch.compile an argument is a tensor, a map, a number or None")
    torch.ops.kopt.launch(
        kernel,
        kinds,
        read,
        written,
        integers,
        floats,
        _sizes(grid),
        _sizes(block),
        extra_smem,
        dependent,
    )
