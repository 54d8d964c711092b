"""Launching, and the driver's view of a kernel, on a Hopper GPU."""

import ctypes
import pickle
import runpy

import pytest

import kopt
from support import EXAMPLES, SMALL, kernel

SCALE = kernel(
    """
    %x = memref.load %in[%tid] : memref<?xf32, strided<[?]>>
    %y = arith.mulf %x, %factor : f32
    memref.store %y, %out[%tid] : memref<128xf32>""",
    "%in: memref<?xf32, strided<[?]>>, %factor: f32, %out: memref<128xf32>",
)


def test_the_gemm_example_runs_beside_triton(torch, capsys):
    pytest.importorskip("triton")
    runpy.run_path(EXAMPLES / "launch_gemm.py")
    assert "correct" in capsys.readouterr().out


@pytest.mark.parametrize("bare_pointers", [False, True])
def test_the_small_example(torch, bare_pointers):
    module = pickle.loads(pickle.dumps(kopt.compile(SMALL, "sm_90a", bare_pointers=bare_pointers)))
    given, out = torch.randn(128, device="cuda"), torch.zeros(384, device="cuda")
    module.kernels["double"].launch(1, given, out)
    assert torch.equal(out[128:], (2 * given).repeat(2))


def test_strided_tensors_on_a_stream(torch):
    scale = kopt.compile(SCALE, "sm_90a").kernels["k"]
    given, out = torch.zeros(256, device="cuda"), torch.zeros(128, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        # On any other stream the launch would overtake this.
        torch.cuda._sleep(50_000_000)
        given += torch.arange(256, device="cuda")
        scale.launch(1, given[::2], 0.5, out)
        assert out.tolist() == list(range(128))


def test_cupy_arrays_and_an_explicit_stream(torch):
    cupy = pytest.importorskip("cupy")
    given, out, stream = (
        cupy.arange(128, dtype="f4"),
        cupy.zeros(128, "f4"),
        cupy.cuda.Stream(non_blocking=True),
    )
    kopt.compile(SCALE, "sm_90a").kernels["k"].launch(1, given, 2, out, stream=stream)
    stream.synchronize()
    assert out.tolist() == list(range(0, 256, 2))


def test_wrong_arguments_are_refused(torch):
    scale, good = kopt.compile(SCALE, "sm_90a").kernels["k"], torch.zeros(128, device="cuda")
    with pytest.raises(TypeError, match="expected elements of f32, got f16"):
        scale.launch(1, good.half(), 1.0, good)
    with pytest.raises(ValueError, match="not on the GPU"):
        scale.launch(1, good.cpu(), 1.0, good)
    with pytest.raises(ValueError, match="needs the block"):
        scale.launch(1, good, 1.0, good, block=64)


def test_a_kernel_from_ptx_takes_arguments_by_size(torch):
    ptx = kopt.compile(SMALL, "sm_90a", bare_pointers=True).ptx
    double = kopt.compile(ptx).kernels["double"]
    given, out = torch.ones(128, device="cuda"), torch.zeros(384, device="cuda")
    double.launch(1, given, ctypes.c_uint64(out.data_ptr()), extra_smem=512)
    assert out.sum() == 512


def test_local_memory_is_what_the_driver_says(torch):
    source = kernel(
        """
        %own = memref.alloca() : memref<64xi32>
        %word = memref.load %out[%tid] : memref<1024xi32>
        %at = arith.index_cast %word : i32 to index
        memref.store %word, %own[%at] : memref<64xi32>
        %back = memref.load %own[%tid] : memref<64xi32>
        %more = func.call @helper(%back, %tid) : (i32, index) -> i32
        memref.store %more, %out[%tid] : memref<1024xi32>""",
        before="""
        func.func @helper(%word: i32, %other: index) -> i32 attributes {no_inline} {
          %own = memref.alloca() : memref<100xi32>
          %at = arith.index_cast %word : i32 to index
          memref.store %word, %own[%at] : memref<100xi32>
          %back = memref.load %own[%other] : memref<100xi32>
          return %back : i32
        }""",
    )
    compiled = kopt.compile(source, "sm_90a").kernels["k"]
    assert compiled.properties.local_memory_size >= 656
    assert compiled.query_driver().items() <= compiled.properties.items()


def test_the_driver_loads_a_fatbin(torch):
    from cuda.bindings import driver

    torch.zeros(1, device="cuda")
    status, module = driver.cuModuleLoadData(kopt.compile(SMALL, "sm_90a", emit="fatbin").output)
    assert status == driver.CUresult.CUDA_SUCCESS
    assert driver.cuModuleGetFunction(module, b"double")[0] == driver.CUresult.CUDA_SUCCESS


@pytest.mark.parametrize("highest", [0, 1, 2, 4, 15])
def test_named_barriers_limit_the_blocks_as_the_driver_says(torch, highest):
    body = f"%id = arith.constant {highest} : i32\nnvvm.barrier id = %id"
    compiled = kopt.compile(kernel(body, threads=32), "sm_90a").kernels["k"]
    assert compiled.query_driver().blocks_per_sm == compiled.properties.blocks_per_sm
