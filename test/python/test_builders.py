"""The builders, on jaxlib's MLIR."""

import inspect
import re
import runpy

import numpy as np
import pytest
from jaxlib.mlir import ir

import kopt
from build_with_jaxlib import build_gemm, new_context
from support import EXAMPLES, KOPT, ROOT, run


@pytest.fixture
def module():
    with new_context(), ir.Location.unknown():
        built, body, _ = kopt.Builder(ir).kernel("k", [], block=[384])
        with body:
            yield built


def test_the_example(capsys):
    runpy.run_path(EXAMPLES / "build_with_jaxlib.py", run_name="__main__")
    *fitting, largest = capsys.readouterr().out.splitlines()
    assert [line.split(": ")[1] for line in fitting] == ["no finding"] * 7
    assert largest == "128 x 256, 5 stages: smem-capacity"


def test_each_kind_of_allocation(module):
    smem = kopt.SmemAllocator(ir)
    inner = kopt.Union(bits="i32", halves=kopt.Array(ir.F16Type.get(), 4))
    smem.allocate(3, name="raw")
    state = smem.allocate(
        kopt.Struct(tag="i8", items=kopt.Array(inner, 2), wide=kopt.Array("i64", alignment=32)), 8
    )
    assert str(state.items[1].halves.type) == "memref<4xf16, 3>"
    assert str(state["wide"].type) == "memref<i64, 3>"
    smem.deallocate(smem.allocate_array("i4", 6))
    smem.allocate_tensor(ir.F32Type.get(), ((2, 4), 8), ((1, 16), 2))
    smem.size()
    (properties,) = kopt.compile(module, "sm_90a").report.kernels
    assert [(buffer.offset, buffer.size) for buffer in properties.smem] == [
        (0, 3),
        (32, 64),
        (96, 3),
        (100, 256),
    ]


def test_a_finding_points_at_the_python_line(module):
    line = inspect.currentframe().f_lineno + 1
    kopt.warpgroup_reg_alloc(ir, 232)
    with pytest.raises(kopt.CompileError) as raised:
        kopt.compile(module, "sm_90a")
    assert raised.value.diagnostics[0].location == f"{__file__}:{line}:1"


def test_a_dealloc_reaches_the_machine_code(module):
    kopt.warpgroup_reg_dealloc(ir, 40)
    with pytest.warns(kopt.KoptWarning):
        assert kopt.compile(module, "sm_90a").report.kernels[0].setmaxnreg.sass == [
            {"op": "dec", "count": 40}
        ]


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "at least 0", lambda smem: smem.allocate(-1)),
        (TypeError, "must be an integer", lambda smem: smem.allocate(1.5)),
        (ValueError, "power of two", lambda smem: smem.allocate(8, 12)),
        (ValueError, "at least 1", lambda smem: smem.allocate_array("f32", 0)),
        (TypeError, "numeric", lambda smem: smem.allocate_array(ir.NoneType.get(), 4)),
        (TypeError, "numeric", lambda smem: smem.allocate_array(str, 4)),
        (ValueError, "whole bytes", lambda smem: smem.allocate_array("i4", 3)),
        (ValueError, "nested alike", lambda smem: smem.allocate_tensor("f32", (2, 2), (1,))),
        (ValueError, "swizzle must be", lambda smem: smem.allocate_tensor("f32", 64, swizzle=8)),
        (ValueError, "multiple of 8", lambda smem: kopt.warpgroup_reg_alloc(ir, 44)),
    ],
)
def test_bad_arguments_are_refused_at_the_call(module, error, message, call):
    with pytest.raises(error, match=message):
        call(kopt.SmemAllocator(ir))
    assert "kopt." not in str(module)


def test_a_misused_ring_is_reported_at_its_python_line(module):
    ring = kopt.Builder(ir).ring(2, {"row": kopt.Tile("f32", [32])})
    ring.acquire()
    line = inspect.currentframe().f_lineno - 1
    with pytest.raises(kopt.CompileError, match=rf"test_builders.py:{line}:1: .* never commits"):
        kopt.compile(module, "sm_90a")


def build_with_tensor_memory():
    with new_context(), ir.Location.unknown():
        build = kopt.Builder(ir)
        module, body, _ = build.kernel("k", [], block=[128], cluster=[2])
        with body:
            results = build.ring(2, {"sums": kopt.Tile("f32", [128, 64], in_tmem=True)}, pair=True)
            cells = build.tmem_alloc("f32", [128, 48], name="left", pair=True)
            build.tmem_store(build.tmem_load("vector<8xf32>", cells, 0), cells, 8)
            left = build.tmem_view("f16", [128, 64], cells, 16)
            right = build.allocate_tensor("f16", [32, 64], swizzle=128)
            build.tmem_mma(left, right, *results.acquire(), accumulate=False)
            results.commit()
            build.tmem_address(*results.wait(), [0, build.tmem_size()])
            results.release()
            build.tmem_wait()
        return str(module)


def test_a_kernel_with_tensor_memory_is_safe():
    report = kopt.compile(build_with_tensor_memory(), "sm_100a").report
    (found,) = report.kernels
    assert (report.diagnostics, found.sync.verdict, found.tmem_columns) == ([], "safe", 256)


def build_with_a_cluster():
    """Two blocks each multiply the same two pages, and add up their products."""
    page, tile = kopt.Tile("f16", [32, 64], 128), kopt.Tile("f16", [64, 64])
    arguments = [page.tensor_map, "memref<?x?xf32>", kopt.Tile("f32", [32, 64]).tensor_map]
    with new_context(), ir.Location.unknown():
        build = kopt.Builder(ir)
        module, body, (pages, out, totals) = build.kernel(
            "k", arguments, block=[128], cluster=[2], constants=[0]
        )
        with body:
            build.grid_release()
            build.tma_prefetch(pages)
            ring = build.ring(1, {"a": tile})
            (empty,) = ring.acquire()
            for row in (0, 32):
                build.tma_load(pages, [32 - row, 0], empty, row=row, cache="evict_first")
            ring.commit()
            matrix = build.descriptor(*ring.wait(), [0, 0])
            unset = ir.Operation.create("ub.poison", [ir.Type.parse("vector<32xf32>")]).result
            build.wgmma_fence()
            issued = build.wgmma("f16", matrix, matrix, unset, depth=64, accumulate=False)
            build.wgmma_commit()
            share = build.cluster_reduce("add", *build.wgmma_wait(0, issued), "x", "vector<16xf32>")
            build.grid_wait()
            build.wgmma_store_global(share, out, [0, 0], rows=build.index("rank"), columns=20)
            turned = build.allocate_tensor("f32", [32, 64])
            build.wgmma_store(share, [0, 0], turned, [0, 0], transpose=True)
            build.tma_store(turned, totals, [0, 0], reduce="add")
        return str(module)


def test_a_kernel_with_a_cluster_runs():
    pages = np.random.default_rng(0).integers(-3, 3, (64, 64)).astype(np.float16)
    out, totals = np.zeros((2, 32), np.float32), np.zeros((32, 64), np.float32)
    kopt.compile(build_with_a_cluster(), "sm_90a").kernels["k"].run(2, pages, out, totals)
    gathered = np.roll(pages, 32, axis=0).astype(np.float32)
    sums = 2 * gathered @ gathered.T
    assert (out[0, :20] == sums[0, 32:52]).all() and not out[1].any() and not out[0, 20:].any()
    assert (totals == (sums[:, :32] + sums[:, 32:]).T).all()


def test_every_op_has_a_builder():
    with new_context(), ir.Location.unknown():
        build = kopt.Builder(ir)
        module, body, _ = build.kernel("k", [], block=[384])
        with body:
            turns, once = (build.ring(1, {"row": kopt.Tile("f32", [384])}) for _ in range(2))
            kopt.warpgroup_reg_dealloc(ir, 40)
            kopt.warpgroup_reg_alloc(ir, 48)
            turns.begin_turn()
            turns.end_turn()
            once.dealloc()
            buffer = build.allocate_array("i32", 8)
            build.store(build.load("i32", buffer, [0]), buffer, [1])
            build.address(buffer, [2])
            build.wgmma_coordinates([2, 8])
            build.print("bytes", build.size())
            build.require(build.load("i1", build.allocate_array("i1", 1), [0]), "it is set")
            build.deallocate(buffer)
        text = str(module)
    run(KOPT, input=text)
    text += build_with_tensor_memory() + build_with_a_cluster()
    built = set(re.findall(r'"(kopt\.[\w.]+)"\(', text + build_gemm(64, 64, 2)))
    listed = set(re.findall(r"(?m)^#+ `(kopt\.[\w.]+)`", (ROOT / "docs" / "ops.md").read_text()))
    # A host's memref cannot hold kopt's structs, so a StructView stands for the first.
    # Only kopt writes the other two.
    assert listed - built == {"kopt.smem.field", "kopt.cluster.send", "kopt.smem.in_use"}
