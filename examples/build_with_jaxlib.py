"""A frontend on jaxlib's MLIR, which has never heard of kopt's dialect."""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import gpu

import kopt

EMPTY_KERNEL = """
gpu.module @kernels {
  gpu.func @k() kernel attributes {known_block_size = array<i32: 384, 1, 1>} { gpu.return }
}
"""


def empty_kernel() -> tuple[ir.Module, ir.InsertionPoint]:
    module = ir.Module.parse(EMPTY_KERNEL)
    kernels = next(op for op in module.body.operations if isinstance(op, gpu.GPUModuleOp))
    function = kernels.regions[0].blocks[0].operations[0]
    return module, ir.InsertionPoint.at_block_begin(function.regions[0].blocks[0])


if __name__ == "__main__":
    with ir.Context(), ir.Location.unknown():
        module, body = empty_kernel()
        with body:
            smem = kopt.SmemAllocator(ir)
            tile = smem.allocate_tensor(ir.BF16Type.get(), (128, 64), swizzle=128, name="tile")
            state = smem.allocate(kopt.Struct(full=kopt.Array("i64", 4), turn="i32"), name="state")
            print(tile.type, state.full.type)
        print(kopt.compile(module, arch="sm_90a").report)
