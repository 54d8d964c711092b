"""Transposed and ragged stores of an accumulator, and TMA's reductions and rows, against NumPy."""

import functools

import ml_dtypes
import numpy as np
import pytest

import kopt
from support import kernel

DTYPES = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "i32": np.int32,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
}


@functools.cache
def build(body, arguments):
    module = kopt.compile(kernel(body, arguments), "sm_90a")
    assert module.report.diagnostics == []
    return module.kernels["k"]


def accumulator(blocks, columns):
    """Code that gives %sums the values of `numbered`, and its type."""
    ints, sums = (f"vector<{blocks}x{columns // 2}x{element}>" for element in ("i32", "f32"))
    return (
        f"""
        %rows, %columns = kopt.wgmma.coordinates : {ints}
        %step = arith.constant dense<{columns + 1}> : {ints}
        %line = arith.muli %rows, %step : {ints}
        %numbers = arith.addi %line, %columns : {ints}
        %period = arith.constant dense<251> : {ints}
        %small = arith.remui %numbers, %period : {ints}
        %sums = arith.sitofp %small : {ints} to {sums}""",
        sums,
    )


def numbered(blocks, columns):
    return (np.arange(64 * blocks)[:, None] * (columns + 1) + np.arange(columns)) % 251


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize(
    ("element", "blocks", "columns"), [("bf16", 2, 24), ("f32", 1, 8), ("f8E4M3FN", 1, 16)]
)
def test_a_global_store_writes_what_fits_and_nothing_else(
    execute, element, blocks, columns, transpose
):
    code, sums = accumulator(blocks, columns)
    array = f"memref<?x?x?x{element}, strided<[?, ?, 1], offset: ?>>"
    store = build(
        f"""{code}
        kopt.wgmma.store_global %sums, %c[%z, %y, %x] rows %down columns %across
            {"{transpose}" * transpose} : {sums} -> {array}""",
        f"%c: {array}, %z: i32, %y: i32, %x: i32, %down: i32, %across: i32",
    )
    tile = numbered(blocks, columns).T if transpose else numbered(blocks, columns)
    rng = np.random.default_rng(columns)
    for trial in range(24):
        # Half of the launches can store pairs, and the rest have odd offsets, strides or ends.
        unit = 1 + trial % 2
        pitch, skip, y, x = (unit * rng.integers((160, 0, 0, 0), (170, 4, 8, 8))).tolist()
        height, width = rng.integers(1, 150, 2) if trial % 4 < 2 else (150, 150)
        down, across = rng.integers(-3, 140, 2).tolist() if trial % 3 == 0 else (2**31 - 1, 1000)
        whole = np.full((2, 160, pitch), -1, DTYPES[element])
        expected = whole.copy()
        target = expected[1, :height, skip : skip + width][y:, x:][: max(down, 0), : max(across, 0)]
        part = tile[: target.shape[0], : target.shape[1]]
        target[: part.shape[0], : part.shape[1]] = part.astype(np.float32)
        execute(store, 1, whole[:, :height, skip : skip + width], 1, y, x, down, across)
        np.testing.assert_array_equal(whole.astype(np.float32), expected.astype(np.float32))


@pytest.mark.parametrize(
    ("element", "columns", "rows", "width", "swizzle"),
    [
        ("bf16", 32, 16, 64, 128),
        ("f16", 152, 152, 64, 128),
        ("bf16", 16, 8, 128, 0),
        ("f32", 24, 24, 64, 0),
    ],
)
def test_a_transposed_block_goes_into_a_tile(execute, element, columns, rows, width, swizzle):
    code, sums = accumulator(width // 64, columns)
    tile, box = (
        f"memref<{rows}x{width}x{element}, 3>",
        kopt.Tile(element, (rows, width), swizzle).tensor_map,
    )
    body = f"{code}\n%tile = kopt.smem.alloc : {tile}\n%zero = arith.constant 0 : i32\n%c64 = arith.constant 64 : index\n"
    for part in range(columns // rows):
        body += f"%y{part} = arith.constant {part * rows} : i32\n"
        for block in range(width // 64):
            body += f"kopt.wgmma.store %sums block (%c{block}, %c{part}), %tile[%c0, %c{64 * block}] {{transpose}} : {sums} -> {tile}\n"
        body += f"kopt.tma.store %tile, %out[%y{part}, %zero] : {tile} -> {box}\n"
    out = np.zeros((columns, width), DTYPES[element])
    execute(build(body, f"%out: {box}"), 1, out)
    np.testing.assert_array_equal(out.astype(np.float32), numbered(width // 64, columns).T)


@pytest.mark.parametrize(
    ("element", "kind", "combine"),
    [
        ("f32", "add", np.add),
        ("bf16", "add", np.add),
        ("i32", "add", np.add),
        ("f16", "min", np.minimum),
        ("bf16", "max", np.maximum),
        ("i32", "and", np.bitwise_and),
        ("i32", "or", np.bitwise_or),
        ("i32", "xor", np.bitwise_xor),
    ],
)
def test_blocks_reduce_into_one_box(execute, element, kind, combine):
    tile, box = kopt.Tile(element, (8, 32)).memref, kopt.Tile(element, (8, 32)).tensor_map
    ring = f"!kopt.ring<1 x ({tile})>"
    body = f"""
        kopt.tma.prefetch %out : {box}
        %ring = kopt.ring.alloc : {ring}
        %zero = arith.constant 0 : i32
        %eight = arith.constant 8 : i32
        %block = kopt.index "block"
        %y = arith.muli %block, %eight : i32
        %empty = kopt.ring.acquire %ring : {ring}
        kopt.tma.load %in[%y, %zero], %empty {{cache = "evict_first"}} : {box} -> {tile}
        kopt.ring.commit %ring : {ring}
        %full = kopt.ring.wait %ring : {ring}
        kopt.tma.store %full, %out[%zero, %zero] {{reduce = "{kind}", cache = "evict_last"}} : {tile} -> {box}"""
    values = np.random.default_rng(0).integers(-20, 20, (4, 8, 32)).astype(DTYPES[element])
    out = values[3].copy()
    execute(build(body, f"%in: {box}, %out: {box}"), 3, values[:3].reshape(24, 32), out)
    np.testing.assert_array_equal(out, functools.reduce(combine, values))


@pytest.mark.parametrize(
    ("rows", "boxes", "swizzle"), [(16, 2, 128), (1, 1, 128), (4, 3, 128), (2, 2, 0)]
)
def test_small_boxes_gather_rows_into_a_tile_and_scatter_them_again(execute, rows, boxes, swizzle):
    pages, width = 32 // rows, 64 * boxes
    tile, box = (
        kopt.Tile("f16", (boxes, 32, 64)).memref,
        kopt.Tile("f16", (rows, 64), swizzle).tensor_map,
    )
    ring = f"!kopt.ring<1 x ({tile})>"
    body = f"""
        %ring = kopt.ring.alloc : {ring}
        %zero = arith.constant 0 : i32
        %rows = arith.constant {rows} : i32
        %end = arith.constant 32 : i32
        %empty = kopt.ring.acquire %ring : {ring}
        scf.for %row = %zero to %end step %rows : i32 {{
          %index = arith.index_castui %row : i32 to index
          %y = memref.load %table[%index] : memref<32xi32>
          kopt.tma.load %in[%y, %zero], %empty[%row] : {box} -> {tile}
        }}
        kopt.ring.commit %ring : {ring}
        %full = kopt.ring.wait %ring : {ring}
        scf.for %row = %zero to %end step %rows : i32 {{
          kopt.tma.store %full[%row], %out[%row, %zero] : {tile} -> {box}
        }}"""
    values = np.random.default_rng(0).standard_normal((64, width)).astype(np.float16)
    table = (
        (rows * np.random.default_rng(1).permutation(64 // rows)[:pages, None] + np.arange(rows))
        .astype(np.int32)
        .ravel()
    )
    out = np.zeros((32, width), np.float16)
    execute(build(body, f"%in: {box}, %out: {box}, %table: memref<32xi32>"), 1, values, out, table)
    np.testing.assert_array_equal(out, values[table])
