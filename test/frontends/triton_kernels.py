import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

# Triton 3.9 has renamed these.
tma_load = getattr(tma, "async_load", tma.async_copy_global_to_shared)
tma_store = getattr(tma, "async_store", tma.async_copy_shared_to_global)


@triton.jit
def scale(x, y, n, factor, MASKS: tl.constexpr = True, BLOCK: tl.constexpr = 128):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if MASKS:  # noqa: SIM108
        values = tl.load(x + i, mask=i < n)
    else:
        values = tl.load(x + i)  # no mask
    tl.store(y + i, values * factor, mask=i < n)


@triton.jit
def fill_rows(x, stride, WIDE: tl.constexpr):
    row = tl.program_id(0)
    if WIDE:
        row = row.to(tl.int64)
    start = row * stride  # overflows
    tl.store(x + start + tl.arange(0, 128), 1)


@triton.jit
def gather(x, indices, y, factor):
    i = tl.arange(0, 32)
    tl.store(y + i, factor * tl.load(x + tl.load(indices + i)))  # gathers


@triton.jit
def count_up(out, first):
    tl.store(out + tl.arange(0, 32), first + tl.arange(0, 32))


@triton.jit
def mixed(out, pair, absent, one, flag, big, half: tl.float16, double: tl.float64):
    tl.static_assert(absent is None)
    total = tl.load(pair[0]) + pair[1][0] + pair[1][1] + one + (big >> 40) + half + double
    tl.store(out, tl.where(flag, total, 0))


@triton.jit
def add_one_through_table(table):
    x = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32)) + tl.arange(0, 32)
    tl.store(x, tl.load(x) + 1)


@triton.jit
def matmul(a, b, c, k):
    row, column = 128 * tl.program_id(0), 128 * tl.program_id(1)
    sums = tl.zeros((128, 128), tl.float32)
    for depth in range(0, k, a.block_shape[1]):
        sums = tl.dot(a.load([row, depth]), b.load([depth, column]), sums)
    c.store([row, column], sums)


@triton.jit
def copy_box(source, target, row):
    target.store([0, 0], source.load([row, 0]))


@triton.jit
def double_through_own_maps(x, y, rows):
    source = tl.make_tensor_descriptor(x, [rows, 64], [64, 1], [16, 64])
    target = tl.make_tensor_descriptor(y, [rows, 64], [64, 1], [16, 64])
    row = 16 * tl.program_id(0)
    target.store([row, 0], 2 * source.load([row, 0]))


@triton.jit
def sum_rows(x, sums, WIDTH: tl.constexpr):
    row = tl.program_id(0)
    tl.store(sums + row, tl.sum(tl.load(x + row * WIDTH + tl.arange(0, WIDTH))))


@triton.jit
def last_writer_wins(out):
    tl.store(out, tl.program_id(0))  # races


@triton.jit
def waits_for_previous_grid(out):
    tl.extra.cuda.gdc_wait()
    tl.store(out, 1)


@gluon.jit
def gluon_copy(source, target, EXPECTED_BYTES: gl.constexpr):
    tile = gl.allocate_shared_memory(source.dtype, source.block_type.shape, source.layout)
    full = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
    mbarrier.init(full, count=1)
    mbarrier.expect(full, EXPECTED_BYTES)
    tma_load(source, [0, 0], full, tile)
    mbarrier.wait(full, 0)  # waits
    tma_store(target, [0, 0], tile)
    tma.store_wait(0)
