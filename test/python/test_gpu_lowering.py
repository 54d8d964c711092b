"""Lowerings whose result only a Hopper GPU can show."""

import pytest

import kopt
from support import kernel

FP8 = {"f8E4M3FN": "float8_e4m3fn", "f8E5M2": "float8_e5m2"}
WIDE = {"f16": "half", "bf16": "bfloat16", "f32": "float", "f64": "double"}


def convert(torch, op, values, source, target, result_type, lanes):
    """Applies the op to all the values, `lanes` at a time, or as scalars with 0."""
    types = [f"vector<{lanes}x{kind}>" if lanes else kind for kind in (source, target)]
    dialect, tails = ("vector", [f", {kind}" for kind in types]) if lanes else ("memref", ["", ""])
    body = f"""%block = gpu.block_id x
        %lanes = arith.constant {lanes or 1} : index
        %at = arith.muli %block, %lanes : index
        %x = {dialect}.load %in[%at] : memref<?x{source}>{tails[0]}
        %y = arith.{op} %x : {types[0]} to {types[1]}
        {dialect}.store %y, %out[%at] : memref<?x{target}>{tails[1]}"""
    compiled = kopt.compile(
        kernel(body, f"%in: memref<?x{source}>, %out: memref<?x{target}>", 1), "sm_90a"
    )
    count = len(values) // (lanes or 1)
    out = torch.zeros(count * (lanes or 1)).to(result_type).cuda()
    compiled.kernels["k"].launch(count, values.cuda(), out)
    return out.cpu().double()


def nearest(torch, values, narrow):
    """Rounds to even among the type's values, and to infinity or NaN past the largest."""
    codes = torch.arange(128, dtype=torch.uint8).view(narrow).double()
    finite = int(codes.isfinite().sum())
    grid = torch.cat([codes[:finite], 2 * codes[finite - 1 : finite] - codes[finite - 2]])
    size = values.double().abs().clamp(max=grid[-1])
    above = torch.bucketize(size, grid).clamp(1, finite)
    lean = (grid[above] - size) - (size - grid[above - 1])
    chosen = torch.where((lean < 0) | (lean == 0) & (above % 2 == 0), above, above - 1)
    return torch.where(values.isnan(), torch.nan, codes[chosen].copysign(values.double()))


@pytest.mark.parametrize("lanes", [0, 3])
@pytest.mark.parametrize("wide", WIDE)
@pytest.mark.parametrize("narrow", FP8)
def test_fp8_conversions_on_the_gpu(torch, narrow, wide, lanes):
    narrow_type, wide_type = getattr(torch, FP8[narrow]), getattr(torch, WIDE[wide])
    every = torch.arange(258).to(torch.uint8).view(narrow_type)
    widened = convert(torch, "extf", every, narrow, wide, wide_type, lanes)
    torch.testing.assert_close(widened, every.double(), rtol=0, atol=0, equal_nan=True)
    # Every f16, which includes every tie, and the neighbours of each.
    halves = torch.arange(65536).to(torch.int16).view(torch.half).to(wide_type)
    values = torch.cat([halves, *(halves.nextafter(halves * factor) for factor in (0, 2))])
    rounded = convert(torch, "truncf", values, wide, narrow, narrow_type, lanes)
    expected = nearest(torch, values, narrow_type)
    torch.testing.assert_close(rounded, expected, rtol=0, atol=0, equal_nan=True)


def test_initial_values_on_the_gpu(torch):
    before = f"""memref.global "private" constant @squares : memref<100xi32, 3> = dense<{[n * n for n in range(100)]}>
        llvm.mlir.global internal @seven(7 : i32) {{addr_space = 3 : i32}} : i32"""
    body = """%squares = memref.get_global @squares : memref<100xi32, 3>
        %seven = llvm.mlir.addressof @seven : !llvm.ptr<3>
        %x = memref.load %squares[%tid] : memref<100xi32, 3>
        %y = llvm.load %seven : !llvm.ptr<3> -> i32
        %sum = arith.addi %x, %y : i32
        memref.store %sum, %out[%tid] : memref<1024xi32>"""
    out = torch.zeros(1024, dtype=torch.int32, device="cuda")
    kopt.compile(kernel(body, threads=100, before=before), "sm_90a").kernels["k"].launch(1, out)
    assert out[:100].tolist() == [n * n + 7 for n in range(100)]
