"""kopt.cluster.reduce, against NumPy."""

import math

import numpy as np
import pytest

import kopt

KINDS = {"add": np.add, "min": np.minimum, "max": np.maximum}
ROUNDS = 3


def source(kind, along, cluster, element, shape, share, warps):
    """A role that does not start the block reduces in a loop, so its buffer and phases are reused."""
    whole, own = (f"vector<{'x'.join(map(str, each))}x{element}>" for each in (shape, share))
    flat, own_flat = (f"vector<{math.prod(each)}x{element}>" for each in (shape, share))
    array = f"memref<?x?x?x?x{element}>"
    return f"""gpu.module @m [#nvvm.target<chip = "sm_90a">] {{
      gpu.func @k(%in: {array}, %out: {array}) kernel
          attributes {{nvvm.cluster_dim = array<i32: {cluster[0]}, {cluster[1]}, 1>}} {{
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c32 = arith.constant 32 : index
        %rounds = arith.constant {ROUNDS} : index
        %rank = kopt.index "rank"
        %block = arith.index_castui %rank : i32 to index
        %tid = gpu.thread_id x
        kopt.warp_specialize
        role "idle" warps 1 {{
        }}
        role "reducer" warps {warps} {{
          %thread = arith.subi %tid, %c32 : index
          scf.for %round = %c0 to %rounds step %c1 {{
            %flat = vector.load %in[%round, %block, %thread, %c0] : {array}, {flat}
            %value = vector.shape_cast %flat : {flat} to {whole}
            %total = kopt.cluster.reduce {kind} %value along "{along}" : {whole} -> {own}
            %result = vector.shape_cast %total : {own} to {own_flat}
            vector.store %result, %out[%round, %block, %thread, %c0] : {array}, {own_flat}
          }}
        }}
        gpu.return
      }}
    }}"""


@pytest.mark.parametrize(
    ("kind", "along", "cluster", "element", "shape", "share", "warps"),
    [
        ("add", "x", (2, 1), "f32", (8,), (4,), 4),
        ("add", "x", (3, 2), "f32", (2, 6), (2, 2), 1),
        ("add", "y", (2, 4), "f32", (3,), (3,), 2),
        ("max", "cluster", (2, 2), "f32", (4,), (1,), 3),
        ("min", "y", (3, 2), "i32", (2, 4), (2, 2), 1),
        ("max", "x", (8, 1), "i32", (2,), (2,), 2),
        ("add", "cluster", (4, 4), "i32", (16,), (1,), 1),
        ("add", "y", (2, 1), "f32", (4,), (4,), 1),
    ],
)
def test_each_block_gets_the_total_in_the_order_of_the_blocks(
    execute, kind, along, cluster, element, shape, share, warps
):
    module = kopt.compile(source(kind, along, cluster, element, shape, share, warps))
    assert module.report.diagnostics == []
    blocks, dtype = math.prod(cluster), {"f32": np.float32, "i32": np.int32}[element]
    values = (
        1000 * np.random.default_rng(0).standard_normal((ROUNDS, blocks, 32 * warps, *shape))
    ).astype(dtype)
    out = np.zeros((ROUNDS, blocks, 32 * warps, math.prod(share)), dtype)
    execute(module.kernels["k"], cluster, values.reshape(*out.shape[:3], -1), out)
    ranks = np.arange(blocks).reshape(cluster[::-1])
    for group in {"x": ranks, "y": ranks.T, "cluster": ranks.reshape(1, -1)}[along]:
        total = KINDS[kind].accumulate(values[:, group], axis=1, dtype=dtype)[:, -1]
        for place, rank in enumerate(group):
            own = total if share == shape else np.split(total, len(group), axis=-1)[place]
            np.testing.assert_array_equal(out[:, rank], own.reshape(out[:, rank].shape))


def test_a_block_that_skips_a_round_is_found():
    text = source("add", "x", (2, 1), "f32", (4,), (2,), 1).replace(
        "%c0 to %rounds", "%block to %rounds"
    )
    with pytest.raises(kopt.CompileError, match=r"sync-deadlock|cluster-early-exit"):
        kopt.compile(text)
