import cutlass
from cutlass import cute


@cute.kernel
def add_kernel(x: cute.Tensor, y: cute.Tensor, number: cutlass.Float32):
    index = cute.arch.block_idx()[0] * 32 + cute.arch.thread_idx()[0]
    y[index] = x[index] + number  # no guard


@cute.jit
def add(x: cute.Tensor, y: cute.Tensor, number: cutlass.Float32):
    add_kernel(x, y, number).launch(grid=(2, 1, 1), block=(32, 1, 1), cluster=(2, 1, 1))


@cute.jit
def add_to_second_half(pointer: cute.Pointer):
    half = cute.make_tensor(pointer + 64, cute.make_layout(64))
    add(half, half, cutlass.Float32(1))
