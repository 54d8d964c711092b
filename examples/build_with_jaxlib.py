"""A frontend on jaxlib's MLIR, which has never heard of kopt's dialect."""

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _jax_mlir_ext

import kopt

EMPTY_KERNEL = """
gpu.module @kernels {
  gpu.func @k() kernel attributes {known_block_size = array<i32: 384, 1, 1>} { gpu.return }
}
"""


def new_context() -> ir.Context:
    registry, context = ir.DialectRegistry(), ir.Context()
    _jax_mlir_ext.register_dialects(registry)
    context.append_dialect_registry(registry)
    context.load_all_available_dialects()
    return context


def empty_kernel() -> tuple[ir.Module, ir.InsertionPoint]:
    module = ir.Module.parse(EMPTY_KERNEL)
    function = module.body.operations[0].regions[0].blocks[0].operations[0]
    return module, ir.InsertionPoint.at_block_begin(function.regions[0].blocks[0])


if __name__ == "__main__":
    with new_context(), ir.Location.unknown():
        module, body = empty_kernel()
        with body:
            smem = kopt.SmemAllocator(ir)
            tile = smem.allocate_tensor(ir.BF16Type.get(), (128, 64), swizzle=128, name="tile")
            state = smem.allocate(kopt.Struct(full=kopt.Array("i64", 4), turn="i32"), name="state")
            print(tile.type, state.full.type)
        print(kopt.compile(module, arch="sm_90a").report)
