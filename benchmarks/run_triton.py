"""Runs Triton's GEMMs with `kernel.run`, for Hopper and Blackwell, and checks their products.

They are known to be right on the hardware, so they test kopt's model of it. This needs Triton and
PyTorch, and no GPU. The inputs are such that every product is exact.
"""

import argparse
from collections.abc import Iterator
from typing import Any

import torch
import triton
import triton.language as tl

from triton_workloads import compile_for_kopt

SIZE = 384
TYPES = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32, "i8": torch.int8}
TYPES |= {"fp8e4nv": torch.float8_e4m3fn, "fp8e5": torch.float8_e5m2, "u8": torch.uint8}
FP4 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6])


@triton.jit  # type: ignore[untyped-decorator]
def by_pointers(
    a: tl.tensor,
    b: tl.tensor,
    out: tl.tensor,
    n: tl.int32,
    height: tl.constexpr,
    flip: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * height + tl.arange(0, height)[:, None]
    columns = tl.program_id(1) * 128 + tl.arange(0, 128)[None, :]
    sums = tl.zeros((height, 128), tl.int32 if a.dtype.element_ty == tl.int8 else tl.float32)
    for first in range(0, n, 64):
        depth = first + tl.arange(0, 64)
        left = tl.load(a + (rows + depth[None, :] * n if flip else rows * n + depth[None, :]))
        right = tl.load(
            b + (columns + depth[:, None] * n if flip else columns * n + depth[:, None])
        )
        sums = tl.dot(left, right, sums, out_dtype=sums.dtype)
    tl.store(out + rows * n + columns, sums)


@triton.jit  # type: ignore[untyped-decorator]
def by_maps(a: tl.tensor, b: tl.tensor, out: tl.tensor, n: tl.int32, roles: tl.constexpr) -> None:
    left = tl.make_tensor_descriptor(a, [n, n], [n, 1], [128, 64])
    right = tl.make_tensor_descriptor(b, [n, n], [n, 1], [128, 64])
    result = tl.make_tensor_descriptor(out, [n, n], [n, 1], [128, 128])
    across = tl.cdiv(n, 128)
    for tile in tl.range(
        tl.program_id(0), across * across, tl.num_programs(0), warp_specialize=roles
    ):
        row, column = tile // across * 128, tile % across * 128
        sums = tl.zeros((128, 128), tl.float32)
        for first in range(0, n, 64):
            sums = tl.dot(left.load([row, first]), right.load([column, first]).T, sums)
        result.store([row, column], sums)


@triton.jit  # type: ignore[untyped-decorator]
def load_rows(
    data: tl.tensor, axis: tl.constexpr, step: tl.int32, width: tl.constexpr
) -> tl.tensor:
    rows = tl.program_id(axis) * 128 + tl.arange(0, 128)[:, None]
    return tl.load(data + (rows * 3 + step) * width + tl.arange(0, width)[None, :])


@triton.jit  # type: ignore[untyped-decorator]
def scaled(
    a: tl.tensor,
    a_scales: tl.tensor,
    b: tl.tensor,
    b_scales: tl.tensor,
    out: tl.tensor,
    n: tl.int32,
    a_kind: tl.constexpr,
    b_kind: tl.constexpr,
    run: tl.constexpr,
) -> None:
    sums = tl.zeros((128, 128), tl.float32)
    for step in range(n // 128):
        left = load_rows(a, 0, step, 64 if a_kind == "e2m1" else 128)
        right = load_rows(b, 1, step, 64 if b_kind == "e2m1" else 128)
        left_scales = load_rows(a_scales, 0, step, 128 // run)
        right_scales = load_rows(b_scales, 1, step, 128 // run)
        sums = tl.dot_scaled(left, left_scales, a_kind, right.T, right_scales, b_kind, sums)
    rows = tl.program_id(0) * 128 + tl.arange(0, 128)[:, None]
    tl.store(out + rows * n + tl.program_id(1) * 128 + tl.arange(0, 128)[None, :], sums)


def scaled_operand(kind: str, run: int) -> tuple[Any, Any, Any]:
    """Returns an operand's values, its elements as they are stored, and its scales."""
    codes = torch.randint(16, (SIZE, SIZE), dtype=torch.uint8)
    values, exponents = FP4[codes.long()], torch.randint(-1, 2, (SIZE, SIZE // run))
    stored = codes[:, ::2] | codes[:, 1::2] << 4 if kind == "e2m1" else values.to(TYPES["fp8e4nv"])
    scales = (exponents + 127).byte() if run == 32 else (2.0**exponents).to(TYPES["fp8e4nv"])
    return values * (2.0**exponents).repeat_interleave(run, 1), stored, scales


def cases() -> Iterator[tuple[Any, tuple[int, ...], list[Any], dict[str, Any], Any]]:
    """Each case is a kernel, its grid, its inputs, its constants and options, and the product."""
    a, b = torch.randint(-4, 5, (2, SIZE, SIZE)).float()
    for name in ("fp16", "bf16", "fp32", "i8", "fp8e4nv", "fp8e5"):
        inputs = [a.to(TYPES[name]), b.to(TYPES[name])]
        for height, flip in ((128, False), (64, True)):
            settings = {"height": height, "flip": flip}
            yield by_pointers, (SIZE // height, 3), inputs, settings, a.T @ b if flip else a @ b.T
    for roles in (False, True):
        yield by_maps, (2,), [a.half(), b.half()], {"roles": roles}, a @ b.T
    yield by_maps, (2,), [a.half(), b.half()], {"roles": False, "num_ctas": 2}, a @ b.T
    for a_kind, b_kind, run in [
        ("e4m3", "e4m3", 32),
        ("e4m3", "e2m1", 32),
        ("e2m1", "e2m1", 32),
        ("e2m1", "e2m1", 16),
    ]:
        (a, *left), (b, *right) = scaled_operand(a_kind, run), scaled_operand(b_kind, run)
        kinds = {"a_kind": a_kind, "b_kind": b_kind, "run": run}
        yield scaled, (3, 3), left + right, kinds, a @ b.T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sm", type=int, default=100)
    sm = parser.parse_args().sm
    torch.manual_seed(0)
    for kernel, grid, inputs, settings, product in cases():
        out = torch.zeros(SIZE, SIZE)
        report = compile_for_kopt(kernel, sm, grid, [*inputs, out, SIZE], settings)()
        print(kernel.__name__, inputs[0].dtype, settings, [d.id for d in report.diagnostics])
        torch.testing.assert_close(out, product, rtol=0, atol=0)


if __name__ == "__main__":
    main()
