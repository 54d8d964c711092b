"""Compiles a TMA GEMM with Triton, plain and warp-specialised, and without a GPU."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def product(left, right, out, size, specialize: tl.constexpr):
    a = tl.make_tensor_descriptor(left, [size, size], [size, 1], [128, 64])
    b = tl.make_tensor_descriptor(right, [size, size], [size, 1], [256, 64])
    c = tl.make_tensor_descriptor(out, [size, size], [size, 1], [128, 256])
    row, column = tl.program_id(0) * 128, tl.program_id(1) * 256
    sums = tl.zeros((128, 256), tl.float32)
    for step in tl.range(tl.cdiv(size, 64), warp_specialize=specialize):
        sums = tl.dot(a.load([row, step * 64]), b.load([column, step * 64]).T, sums)
    c.store([row, column], sums.to(tl.bfloat16))


signature = dict.fromkeys(("left", "right", "out"), "*bf16")
for specialize, warps in ((False, 8), (True, 4)):
    source = ASTSource(
        product, signature | {"size": "i32", "specialize": "constexpr"}, {"specialize": specialize}
    )
    triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": warps, "num_stages": 3})
