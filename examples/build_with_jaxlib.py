"""A frontend on jaxlib's MLIR, which does not include kopt's dialect.

It builds C = A * B^T in bf16 for any tile and number of stages, and sweeps them. To run one:

    gemm = kopt.compile(build_gemm(128, 128, 4), "sm_90a").kernels["gemm"]
    gemm.launch((math.ceil(m / 128), math.ceil(n / 128)), a, b, c, m, n, k)
"""

import itertools
from typing import Any

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _jax_mlir_ext
from jaxlib.mlir.dialects import arith, scf

import kopt

DEPTH = 64


def new_context() -> ir.Context:
    registry, context = ir.DialectRegistry(), ir.Context()
    _jax_mlir_ext.register_dialects(registry)
    context.append_dialect_registry(registry)
    context.load_all_available_dialects()
    return context


def number(value: int) -> Any:
    return arith.constant(ir.IntegerType.get_signless(32), value)


def build_gemm(tile_m: int, tile_n: int, stages: int) -> str:
    """A block computes one tile, and each consumer warpgroup computes 64 of its rows."""
    with new_context(), ir.Location.unknown():
        build = kopt.Builder(ir)
        a_tile, b_tile, c_tile = (
            kopt.Tile("bf16", (rows, DEPTH), 128) for rows in (tile_m, tile_n, 64)
        )
        module, body, (a, b, c, _, _, k) = build.kernel(
            "gemm", [a_tile.tensor_map, b_tile.tensor_map, c_tile.tensor_map, "i32", "i32", "i32"]
        )
        with body:
            ring = build.ring(stages, {"a": a_tile, "b": b_tile}, name="tiles")
            slots = build.ring(2, {"slot": c_tile}, name="c", per_warpgroup=True)
            row = arith.muli(build.index("block", 0), number(tile_m))
            column = arith.muli(build.index("block", 1), number(tile_n))
            (producer, _), (consumer, warpgroup) = build.roles(
                kopt.Role("producer", warps=1, registers="auto"),
                kopt.Role("consumer", warpgroups=tile_m // 64, registers="auto"),
            )

        with producer:
            loop = scf.ForOp(number(0), k, number(DEPTH))
            with ir.InsertionPoint(loop.body):
                left, right = ring.acquire()
                build.tma_load(a, [row, loop.induction_variable], left)
                build.tma_load(b, [column, loop.induction_variable], right)
                ring.commit()
                scf.YieldOp([])

        with consumer:
            own_rows = arith.muli(warpgroup, arith.constant(ir.IndexType.get(), 64))
            sums_type = ir.VectorType.get([tile_n // 2], ir.F32Type.get())
            zeros = ir.DenseElementsAttr.get_splat(sums_type, ir.FloatAttr.get_f32(0.0))
            loop = scf.ForOp(number(0), k, number(DEPTH), [arith.constant(sums_type, zeros)])
            with ir.InsertionPoint(loop.body):
                left, right = ring.wait()
                operands = build.descriptor(left, [own_rows, 0]), build.descriptor(right, [0, 0])
                (sums,) = build.wgmma_fence(loop.inner_iter_args[0])
                sums = build.wgmma("bf16", *operands, sums, depth=DEPTH)
                build.wgmma_commit()
                done = build.wgmma_wait(0, sums)
                ring.release()
                scf.YieldOp(done)

            top = arith.addi(row, arith.index_castui(row.type, own_rows))
            for block in range(tile_n // 64):
                (slot,) = slots.acquire()
                build.wgmma_store(loop.results[0], (0, block), slot, [0, 0])
                build.tma_store(slot, c, [top, arith.addi(column, number(64 * block))])
        return str(module.operation.get_asm(enable_debug_info=True))


if __name__ == "__main__":
    shapes = itertools.product((64, 128), (128, 256), (2, 5))
    jobs = [kopt.Job(build_gemm(*shape), tag=shape) for shape in shapes]
    for outcome in kopt.compile_many(jobs, arch="sm_90a"):
        assert outcome.report is not None, outcome.error
        findings = [finding.id for finding in outcome.report.diagnostics]
        print("{} x {}, {} stages:".format(*outcome.job.tag), *findings or ["no finding"])
