"""A launch as an operator of PyTorch, which is how `torch.compile` takes it into a graph."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import torch

from kopt._launch import launchers
from kopt._tensor_map import TensorMap

# kopt does not know which arrays a kernel writes, so all count as written.
torch.library.define(
    "kopt::launch",
    "(int kernel, str kinds, Tensor(a!)[] tensors, SymInt[] integers, float[] floats, "
    "SymInt[] grid, SymInt[] block, SymInt extra_smem) -> ()",
)


def _launch(
    kernel: int,
    kinds: str,
    tensors: Sequence[Any],
    integers: Sequence[int],
    floats: Sequence[float],
    grid: Sequence[int],
    block: Sequence[int],
    extra_smem: int,
) -> None:
    arrays, numbers, reals = iter(tensors), iter(integers), iter(floats)
    values: list[Any] = []
    for kind in kinds:
        if kind == "m":
            array, swizzle = next(arrays), next(numbers)
            values.append(TensorMap(array, list(islice(numbers, array.dim())), swizzle or None))
        else:
            values.append(
                None if kind == "n" else next({"t": arrays, "i": numbers, "f": reals}[kind])
            )
    launchers[kernel].launch(grid, values, None, block or None, extra_smem)


torch.library.impl("kopt::launch", "CompositeExplicitAutograd", _launch)
torch.library.register_fake("kopt::launch", lambda *_: None)


def _sizes(extent: Any) -> list[Any]:
    return [] if extent is None else list(extent) if isinstance(extent, (tuple, list)) else [extent]


def record(
    kernel: int, grid: Any, values: Sequence[Any], stream: Any, block: Any, extra_smem: int
) -> None:
    """Runs under the tracer."""
    if stream is not None:
        raise ValueError("inside torch.compile a launch uses the current stream")
    kinds, tensors, integers, floats = "", [], [], []
    for value in values:
        if isinstance(value, TensorMap):
            kinds += "m"
            tensors.append(value.array)
            integers += [value.swizzle or 0, *value.box]
        elif isinstance(value, torch.Tensor):
            kinds += "t"
            tensors.append(value)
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
    tensors = [tensor.detach() if tensor.requires_grad else tensor for tensor in tensors]
    torch.ops.kopt.launch(
        kernel, kinds, tensors, integers, floats, _sizes(grid), _sizes(block), extra_smem
    )
