"""A tensor map that is built while torch.compile traces, and used outside the graph."""

import pytest
import torch

import kopt
from machine import DEVICE, needs_gpu, needs_no_gpu

TAKES_A_MAP = """
gpu.module @kernels {
  gpu.func @k(%map: !kopt.tensor_map<8x16xf32>) kernel
      attributes {known_block_size = array<i32: 32, 1, 1>} {
    gpu.return
  }
}
"""


def use_after_a_graph_break(use, box=(8, 16)):
    torch.compiler.reset()

    @torch.compile(backend="eager")
    def function(x):
        tensor_map = kopt.TensorMap(x + 1, box)
        torch._dynamo.graph_break()
        return use(tensor_map)

    return function(torch.ones(8, 16, device=DEVICE))


def test_the_map_has_its_element_type():
    assert use_after_a_graph_break(lambda tensor_map: tensor_map.element) == "f32"


@pytest.mark.parametrize("method", ["check", pytest.param("run", marks=needs_no_gpu)])
def test_a_kernel_takes_the_map(method):
    call = getattr(kopt.compile(TAKES_A_MAP, "sm_90a").kernels["k"], method)
    assert call(1, use_after_a_graph_break(lambda tensor_map: tensor_map)).ok


def test_a_bad_map_is_refused_on_first_use():
    tensor_map = use_after_a_graph_break(lambda tensor_map: tensor_map, box=(8, 1))
    with pytest.raises(ValueError, match="a row of the box has 4 bytes"):
        bytes(tensor_map)


@needs_no_gpu
def test_a_map_of_a_cpu_array_has_no_bytes():
    with pytest.raises(ValueError, match="not on the GPU"):
        use_after_a_graph_break(bytes)


@needs_gpu
def test_a_map_of_a_gpu_array_has_its_bytes():
    assert len(use_after_a_graph_break(bytes)) == 128
