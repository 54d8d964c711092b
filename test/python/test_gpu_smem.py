"""Shared memory on a Hopper GPU. These also run under compute-sanitizer."""

import random

import pytest

import kopt
from support import kernel


def build(source, **options):
    return kopt.compile(source, "sm_90a", **options).kernels["k"]


def words(torch, count=1024):
    return torch.full((count,), -1, dtype=torch.int32, device="cuda")


@pytest.mark.parametrize("static_bytes", [0, 4, 136])
@pytest.mark.parametrize("seed", range(3))
def test_addresses_are_as_planned(torch, seed, static_bytes):
    rng, body = random.Random(seed), []
    for index in range(8):
        shape = f"memref<{rng.randrange(1, 300)}x{rng.choice(['i8', 'f16', 'f64'])}, 3>"
        body.append(f"""
            %b{index} = kopt.smem.alloc {{alignment = {2 ** rng.randrange(4 + 3 * seed + 1)}}} : {shape}
            %p{index} = kopt.smem.address %b{index}[%c0] : {shape}
            %w{index} = llvm.ptrtoint %p{index} : !llvm.ptr<3> to i32
            %i{index} = arith.constant {index} : index
            memref.store %w{index}, %out[%i{index}] : memref<1024xi32>""")
    static = f"llvm.mlir.global internal @fixed() {{addr_space = 3 : i32}} : !llvm.array<{static_bytes} x i8>"
    if static_bytes:
        body.append("""
            %fixed = llvm.mlir.addressof @fixed : !llvm.ptr<3>
            %byte = arith.constant 1 : i8
            llvm.store volatile %byte, %fixed : i8, !llvm.ptr<3>""")
    compiled, out = (
        build(kernel("".join(body), threads=1, before=static * bool(static_bytes))),
        words(torch),
    )
    compiled.launch(1, out)

    planned = compiled.properties
    assert compiled.query_driver().items() <= planned.items()
    assert (planned.static_smem_bytes > 0) == (static_bytes > 0)
    for buffer, address in zip(planned.smem, out.tolist(), strict=False):
        assert address == 1024 + planned.static_smem_bytes + buffer.offset
        assert address % buffer.alignment == 0


@pytest.mark.parametrize("swizzle", [None, 32, 64, 128])
def test_a_tile_from_tma_reads_back_through_the_accessors(torch, swizzle):
    columns = (swizzle or 64) // 4
    tile, half = (
        f"memref<32x{columns}xi32, 3>",
        f"memref<19x{columns}xi32, strided<[{columns}, 1], offset: {13 * columns}>, 3>",
    )
    compiled = build(
        kernel(
            f"""
        %pad = kopt.smem.alloc : memref<3xi8, 3>
        %tile = kopt.smem.alloc {{{f"swizzle = {swizzle}" * bool(swizzle)}}} : {tile}
        %full = kopt.smem.alloc : memref<1xi64, 3>
        %barrier = kopt.smem.address %full[%c0] : memref<1xi64, 3>
        %zero = arith.constant 0 : i32
        %one = arith.constant 1 : i32
        %first = arith.cmpi eq, %tid, %c0 : index
        scf.if %first {{
          nvvm.mbarrier.init %barrier, %one : !llvm.ptr<3>, i32
          nvvm.fence.proxy {{kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}}
          %bytes = arith.constant {32 * columns * 4} : i32
          %state = nvvm.mbarrier.arrive.expect_tx %barrier, %bytes : !llvm.ptr<3>, i32 -> i64
          %start = kopt.smem.address %tile[%c0, %c0] : {tile}
          %to = llvm.addrspacecast %start : !llvm.ptr<3> to !llvm.ptr<7>
          nvvm.cp.async.bulk.tensor.shared.cluster.global %to, %map, %barrier, box[%zero, %zero] : !llvm.ptr<7>, !llvm.ptr
        }}
        gpu.barrier
        // A bounded wait, so that a wrong copy fails the test and cannot hang it.
        %tries = arith.constant 1000 : index
        %no = arith.constant false
        %came = scf.for %try = %c0 to %tries step %c1 iter_args(%done = %no) -> i1 {{
          %now = scf.if %done -> i1 {{
            scf.yield %done : i1
          }} else {{
            %passed = nvvm.mbarrier.try_wait %barrier, %zero : !llvm.ptr<3>, i32 -> i1
            scf.yield %passed : i1
          }}
          scf.yield %now : i1
        }}
        %columns = arith.constant {columns} : index
        %lower = memref.subview %tile[13, 0] [19, {columns}] [1, 1] : {tile} to {half}
        %rows = arith.constant 19 : index
        %in_lower = arith.cmpi ult, %tid, %rows : index
        scf.for %column = %c0 to %columns step %c1 {{
          %value = kopt.smem.load %tile[%tid, %column] : {tile} -> i32
          memref.store %value, %scalars[%tid, %column] : memref<?x?xi32>
        }}
        scf.if %in_lower {{
          scf.for %column = %c0 to %columns step %c4 {{
            %four = kopt.smem.load %lower[%tid, %column] : {half} -> vector<4xi32>
            vector.store %four, %vectors[%tid, %column] : memref<?x?xi32>, vector<4xi32>
          }}
        }}""",
            "%scalars: memref<?x?xi32>, %map: !llvm.ptr {llvm.byval = !llvm.array<128 x i8>}, %vectors: memref<?x?xi32>",
            32,
        ),
        # The kernel reads the tile even if its wait gives up.
        allow=["sync-unproven"],
    )
    source = torch.arange(32 * columns, dtype=torch.int32, device="cuda").view(32, columns)
    scalars, vectors = torch.full_like(source, -1), torch.full_like(source[13:], -1)
    compiled.launch(1, scalars, kopt.TensorMap(source, source.shape, swizzle), vectors)
    assert torch.equal(scalars, source)
    assert torch.equal(vectors, source[13:])


@pytest.mark.parametrize(
    ("element", "bits"), [("i4", 4), ("f4E2M1FN", 4), ("f6E3M2FN", 6), ("i2", 2)]
)
def test_packed_stores_from_many_threads_keep_their_neighbours(torch, element, bits):
    packed = f"memref<1016x{element}, 3>"
    compiled = build(
        kernel(
            f"""
        %left = kopt.smem.alloc : memref<1xi8, 3>
        %packed = kopt.smem.alloc : {packed}
        %right = kopt.smem.alloc : memref<1xi8, 3>
        %guard = arith.constant 90 : i8
        %first = arith.cmpi eq, %tid, %c0 : index
        scf.if %first {{
          memref.store %guard, %left[%c0] : memref<1xi8, 3>
          memref.store %guard, %right[%c0] : memref<1xi8, 3>
        }}
        gpu.barrier
        // Neighbours are written by different warps.
        %stride = arith.constant 33 : index
        %count = arith.constant 1016 : index
        %far = arith.muli %tid, %stride : index
        %place = arith.remui %far, %count : index
        %word = memref.load %out[%place] : memref<1024xi32>
        %narrow = arith.trunci %word : i32 to i{bits}
        %value = arith.bitcast %narrow : i{bits} to {element}
        memref.store %value, %packed[%place] : {packed}
        gpu.barrier
        %back = kopt.smem.load %packed[%tid] : {packed} -> {element}
        %raw = arith.bitcast %back : {element} to i{bits}
        %wide = arith.extui %raw : i{bits} to i32
        memref.store %wide, %out[%tid] : memref<1024xi32>
        scf.if %first {{
          %l = memref.load %left[%c0] : memref<1xi8, 3>
          %r = memref.load %right[%c0] : memref<1xi8, 3>
          %both = arith.addi %l, %r : i8
          %sum = arith.extui %both : i8 to i32
          memref.store %sum, %out[%count] : memref<1024xi32>
        }}""",
            threads=1016,
        )
    )
    given = torch.randint(0, 1 << 20, (1024,), dtype=torch.int32, device="cuda")
    out = given.clone()
    compiled.launch(1, out)
    assert torch.equal(out[:1016], given[:1016] % (1 << bits))
    assert out[1016] == 180


def test_struct_members_and_the_runtime_buffer_do_not_overlap(torch):
    stages = "memref<128x!kopt.struct<tag: i8, pair: memref<2xi32>, wide: i64>, 3>"
    rest = "memref<?xi8, #gpu.address_space<workgroup>>"
    compiled = build(
        kernel(f"""
        %all = kopt.smem.alloc : {stages}
        %rest = gpu.dynamic_shared_memory : {rest}
        %other = arith.xori %tid, %c32 : index
        %word = arith.index_cast %tid : index to i32
        %ones = arith.constant -1 : i8
        %long = arith.constant -1 : i64
        %pair = kopt.smem.field %all[%tid] "pair" : {stages} -> memref<2xi32, 3>
        %tag = kopt.smem.field %all[%tid] "tag" : {stages} -> memref<i8, 3>
        %wide = kopt.smem.field %all[%tid] "wide" : {stages} -> memref<i64, 3>
        memref.store %word, %pair[%c1] : memref<2xi32, 3>
        memref.store %ones, %tag[] : memref<i8, 3>
        memref.store %long, %wide[] : memref<i64, 3>
        memref.store %ones, %rest[%tid] : {rest}
        gpu.barrier
        %theirs = kopt.smem.field %all[%other] "pair" : {stages} -> memref<2xi32, 3>
        %seen = memref.load %theirs[%c1] : memref<2xi32, 3>
        %size = memref.dim %rest, %c0 : {rest}
        %extra = arith.index_cast %size : index to i32
        %sum = arith.addi %seen, %extra : i32
        memref.store %sum, %out[%tid] : memref<1024xi32>""")
    )
    out = words(torch)
    compiled.launch(1, out, extra_smem=60000)
    assert out[:128].tolist() == [(thread ^ 32) + 60000 for thread in range(128)]


@pytest.mark.parametrize("seed", range(6))
def test_packed_kernels_give_the_same_results(torch, seed):
    """A chain of exchanges, each through a buffer of its own, some with no barrier after them."""
    rng, allocs, body = random.Random(seed), [], []
    for index in range(8):
        shape = f"memref<{rng.choice([256, 384, 1024])}xi32, 3>"
        allocs.append(f"%b{index} = kopt.smem.alloc : {shape}")
        body.append(f"""
            memref.store %v{index}, %b{index}[%tid] : {shape}
            gpu.barrier
            %m{index} = arith.constant {rng.randrange(32, 256)} : index
            %at{index} = arith.xori %tid, %m{index} : index
            %r{index} = memref.load %b{index}[%at{index}] : {shape}
            %s{index} = arith.muli %r{index}, %r{index} : i32
            %v{index + 1} = arith.addi %s{index}, %v{index} : i32
            {"gpu.barrier" * (rng.random() < 0.5)}""")
    loop = f"""
        scf.for %lap = %c0 to %c4 step %c1 {{
          {chr(10).join(allocs)}
          %v0 = memref.load %out[%tid] : memref<1024xi32>
          {"".join(body)}
          memref.store %v8, %out[%tid] : memref<1024xi32>
        }}"""
    given = torch.randint(0, 1000, (1024,), dtype=torch.int32, device="cuda")
    bump, pack = (
        build(kernel(loop, threads=256), smem_layout=layout) for layout in ("bump", "pack")
    )
    expected, actual = given.clone(), given.clone()
    bump.launch(1, expected)
    pack.launch(1, actual)
    assert pack.properties.dynamic_smem_bytes < bump.properties.dynamic_smem_bytes
    assert torch.equal(actual, expected)
    assert not torch.equal(actual, given)
