"""kopt calls a launch invalid exactly if the driver refuses it."""

import ctypes
import itertools

import pytest

import kopt
from kopt._arrays import view_array
from kopt._driver import bindings, call, context_for, inside
from kopt._tensor_map import encode_map
from support import ids, kernel

HEAD = ".version 8.0\n.target sm_90\n.address_size 64\n"
DIRECTIVES = ["", ".maxntid 128", ".reqntid 64, 2", ".reqnctapercluster 2", ".maxclusterrank 4"]
DIRECTIVES += [".explicitcluster"]
GRIDS = [(16, 1, 1), (3, 2, 1), (0, 1, 1), (16, 65535, 1), (16, 65536, 1), (16, 1, 65536)]
GRIDS += [(2**31, 1, 1)]
BLOCKS = [(64, 2, 1), (128, 1, 1), (1024, 1, 1), (1025, 1, 1), (1, 1, 64), (1, 1, 65), (32, 33, 1)]
CLUSTERS = [None, (2, 1, 1), (1, 2, 1), (8, 1, 1), (16, 1, 1), (16, 2, 1)]
# The kernel has 1,024 static bytes.
DYNAMIC_BYTES = [0, 231424, 231425]


def source(directive="", registers=1):
    loads = "".join(f"@never ld.volatile.global.b32 x{n}, [p];" for n in range(registers))
    stores = "".join(f"@never st.volatile.global.b32 [p], x{n};" for n in range(registers))
    return f"""{HEAD}.visible .entry k(.param .u64 data, .param .u32 flag) {directive} {{
      .shared .align 4 .b8 room[1024];
      .reg .pred never; .reg .b32 f, x<{registers}>; .reg .b64 p;
      ld.param.u64 p, [data]; ld.param.u32 f, [flag]; setp.ne.u32 never, f, 0;
      {loads} {stores}
      @never st.volatile.shared.b32 [room], f;
    }}"""


def is_accepted(function, grid, block, cluster, dynamic_bytes):
    driver = bindings()
    config = driver.CUlaunchConfig()
    config.gridDimX, config.gridDimY, config.gridDimZ = grid
    config.blockDimX, config.blockDimY, config.blockDimZ = block
    config.sharedMemBytes = dynamic_bytes
    if cluster:
        attribute = driver.CUlaunchAttribute()
        attribute.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
        sizes = attribute.value.clusterDim
        sizes.x, sizes.y, sizes.z = cluster
        config.attrs, config.numAttrs = [attribute], 1
    arguments = (0, 0), (ctypes.c_uint64, ctypes.c_uint32)
    (status,) = driver.cuLaunchKernelEx(config, function, arguments, 0)
    call("cuCtxSynchronize")
    return not status


@pytest.mark.parametrize(("directive", "registers"), [*((d, 1) for d in DIRECTIVES), ("", 100)])
def test_grids_blocks_clusters_and_shared_bytes(torch, directive, registers):
    text = source(directive, registers)
    names = bindings().CUfunction_attribute
    launches = [
        *itertools.product(GRIDS, BLOCKS[:1], CLUSTERS, [0]),
        *itertools.product(GRIDS[:1], BLOCKS, CLUSTERS, DYNAMIC_BYTES),
    ]
    with inside(context_for(None)):
        module = call("cuModuleLoadData", kopt.compile(text).cubin)
        function = call("cuModuleGetFunction", module, b"k")
        limit = names.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        call("cuFuncSetAttribute", function, limit, DYNAMIC_BYTES[1])
        allowed = names.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
        call("cuFuncSetAttribute", function, allowed, 1)
        theirs = {launch for launch in launches if not is_accepted(function, *launch)}
    ours = {
        (grid, block, cluster, size)
        for grid, block, cluster, size in launches
        if "launch-invalid"
        in ids(
            kopt.check(
                text,
                grid=grid,
                block=block,
                cluster=cluster,
                dynamic_smem=size,
                args={0: "u32[1]", 1: 0},
                max_steps=1,
            )
        )
    }
    assert 0 < len(theirs) < len(launches)
    assert (theirs - ours, ours - theirs) == (set(), set())


def test_tensor_maps(torch, monkeypatch):
    base = torch.zeros(1 << 16, dtype=torch.float16, device="cuda")
    monkeypatch.setattr("kopt._tensor_map.explain_refusal", lambda *_: None)
    text = HEAD + ".visible .entry k(.param .align 64 .b8 map[128]) .reqntid 32 { ret; }"
    boxes = [(8, 8), (8, 4), (8, 16), (8, 64), (256, 8), (257, 8), (8, 128), (0, 8), (256, 256)]
    for start, stride, box, swizzle in itertools.product(
        (0, 4, 8), (0, 8, 100, 128), boxes, (0, 32, 128)
    ):
        view = view_array(base.as_strided((64, 64), (stride, 1), start), 0)
        try:
            accepted = bool(encode_map(view, box, swizzle))
        except kopt.DriverError:
            accepted = False
        report = kopt.check(
            text,
            grid=1,
            args={0: "f16[64,64]"},
            view={0: f"offset={start},strides={stride}x1"},
            map={0: f"box={box[0]}x{box[1]},swizzle={swizzle}"},
        )
        assert ids(report) == ([] if accepted else ["launch-invalid"]), (
            start,
            stride,
            box,
            swizzle,
        )


def test_check_fetches_small_integer_arrays_from_the_gpu(torch):
    body = """%word = memref.load %indices[%tid] : memref<128xi32>
      %index = arith.index_cast %word : i32 to index
      %x = memref.load %in[%index] : memref<?xf32>
      memref.store %x, %out[%tid] : memref<?xf32>"""
    parameters = "%indices: memref<128xi32>, %in: memref<?xf32>, %out: memref<?xf32>"
    k = kopt.compile(kernel(body, parameters), "sm_90a").kernels["k"]
    indices = torch.arange(128, dtype=torch.int32, device="cuda").flip(0)
    data, out = torch.zeros(2, 128, device="cuda")
    assert k.check(1, indices, data, out).kernels[0].sync.verdict == "safe"
    assert ids(k.check(1, indices + 1, data, out)) == ["global-out-of-bounds"]
    assert set(ids(k.check(1, indices, data, data))) == {"global-race"}
