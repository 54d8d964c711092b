"""Launches among PyTorch's streams, graphs and compiler, on a Hopper GPU."""

import gc
import itertools
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

import kopt
from kopt import _image
from kopt._arrays import view_array
from kopt._tensor_map import encode_map, explain_refusal
from support import EXAMPLES, kernel

ADD = kernel(
    """
    %x = memref.load %in[%tid] : memref<?xf32, strided<[?]>>
    %y = arith.addf %x, %amount : f32
    memref.store %y, %out[%tid] : memref<128xf32>""",
    "%in: memref<?xf32, strided<[?]>>, %amount: f32, %out: memref<128xf32>",
)


def compile_add():
    return kopt.compile(ADD, "sm_90a").kernels["k"]


@pytest.fixture
def x(torch):
    return torch.zeros(128, device="cuda")


@pytest.mark.parametrize("way", ["launch", "bound before", "bound inside"])
def test_a_graph_captures_the_launch(torch, x, way):
    add, graph = compile_add(), torch.cuda.CUDAGraph()
    bound = add.bind(1, x, 1.0, x) if way == "bound before" else None
    with torch.cuda.graph(graph):
        if way == "launch":
            add.launch(1, x, 1.0, x)
        else:
            (bound or add.bind(1, x, 1.0, x))()
    assert x.sum() == 0
    for _ in range(3):
        graph.replay()
    assert x.tolist() == [3] * 128


def test_a_bound_call_follows_the_current_stream_unless_given_one(torch, x):
    add, side, other = compile_add(), torch.cuda.Stream(), torch.cuda.Stream()
    y = torch.zeros_like(x)
    following, fixed = add.bind(1, x, 1.0, x), add.bind(1, x, 1.0, y, stream=other)
    x.fill_(0)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(500_000_000)
        x.fill_(10)
        following()
        fixed()
    torch.cuda.synchronize()
    assert (x[0], y[0]) == (11, 1)


def test_a_given_stream_waits_for_pending_work(torch, x):
    add, side = compile_add(), torch.cuda.Stream()
    add.launch(1, x, 0.0, x)
    torch.cuda._sleep(100_000_000)
    x.fill_(10)
    add.launch(1, x, 1.0, x, stream=side)
    torch.cuda.synchronize()
    assert x[0] == 11


def test_dropping_a_module_neither_waits_nor_breaks_a_graph(torch, x, monkeypatch):
    monkeypatch.setattr(_image, "_MOST_DROPPED", 1)
    first, second, captured = compile_add(), compile_add(), compile_add()
    first.launch(1, x, 0.0, x)
    second.launch(1, x, 0.0, x)
    torch.cuda._sleep(3_000_000_000)
    del first
    gc.collect()
    assert not torch.cuda.current_stream().query()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        del second
        gc.collect()
        captured.launch(1, x, 1.0, x)
    del captured
    gc.collect()
    assert _image._dropped
    compile_add().launch(1, x, 0.0, x)
    assert len(_image._dropped) <= 1
    graph.replay()
    assert x[0] == 1


def test_repeated_launches_see_each_change(torch, x):
    add, given = compile_add(), torch.arange(512.0, device="cuda")
    views = [given[:128], given[::4], given[128:256], given[:256:2]]
    for view, amount in itertools.product(views * 2, [1, 0.5, -2.0, True]):
        add.launch(1, view, amount, x)
        assert torch.equal(x, view + amount)
    with pytest.raises(TypeError, match="expected elements of f32, got i32"):
        add.launch(1, views[0].view(torch.int32), 1.0, x)
    with pytest.raises(TypeError):
        add.launch(1.0, views[0], 1.0, x)


def test_threads_with_no_context_share_a_kernel(torch):
    add, outs = compile_add(), [torch.zeros(128, device="cuda") for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: [add.launch(1, outs[n], n, outs[n]) for _ in range(500)], range(4)))
        pool.submit(add.bind(1, outs[0], 7.0, outs[0])).result()
    assert [out[0] for out in outs] == [7, 500, 1000, 1500]


def test_tensors_of_another_device(torch):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    x = torch.zeros(128, device="cuda:1")
    compile_add().launch(1, x, 1.0, x)
    assert (x[0], torch.cuda.current_device()) == (1, 0)


def test_a_bound_call_under_another_context(torch, x):
    from cuda.bindings import driver

    bound = compile_add().bind(1, x, 1.0, x)
    context = driver.cuCtxCreate(None, 0, 0)[1]
    try:
        bound()
        assert int(driver.cuCtxGetCurrent()[1]) == int(context)
    finally:
        driver.cuCtxDestroy(context)
    assert x[0] == 1


def test_the_cuda_array_interface(torch, x):
    given = torch.arange(256.0, device="cuda")[::2]
    foreign = types.SimpleNamespace(__cuda_array_interface__=given.__cuda_array_interface__)
    compile_add().launch(1, foreign, 1, x)
    assert torch.equal(x, given + 1)


def test_an_int_for_a_float_of_ptx(torch, x):
    source = kernel(
        "memref.store %a, %out[%tid] : memref<128xf32>", "%a: f32, %out: memref<128xf32>"
    )
    fill = kopt.compile(kopt.compile(source, "sm_90a", bare_pointers=True).ptx).kernels["k"]
    fill.launch(1, 3, x)
    assert x[0] == 3


def test_a_cluster_of_16(torch):
    source = kernel(
        """%rank = nvvm.read.ptx.sreg.cluster.ctarank : i32
        %block = gpu.block_id x
        memref.store %rank, %out[%block] : memref<1024xi32>""",
        attributes="nvvm.cluster_dim = array<i32: 16, 1, 1>",
    )
    out = torch.zeros(1024, dtype=torch.int32, device="cuda")
    kopt.compile(source, "sm_90a").kernels["k"].launch(32, out)
    assert out[:32].tolist() == list(range(16)) * 2


def test_kopt_refuses_the_maps_that_the_driver_does(torch, monkeypatch):
    base = torch.zeros(1 << 16, dtype=torch.float16, device="cuda")
    monkeypatch.setattr("kopt._tensor_map.explain_refusal", lambda *_: None)
    boxes = [(8, 8), (8, 4), (8, 64), (257, 8), (8, 128), (0, 8)]
    for start, stride, box, swizzle in itertools.product(
        (0, 4, 8), (0, 8, 100, 128), boxes, (None, 32, 128)
    ):
        view = view_array(base.as_strided((64, 64), (stride, 1), start), 0)
        try:
            accepted = bool(encode_map(view, box, swizzle))
        except kopt.DriverError:
            accepted = False
        assert accepted == (explain_refusal(view, box, swizzle) is None), (
            start,
            stride,
            box,
            swizzle,
        )


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_torch_compile_takes_a_whole_graph(torch, mode):
    add = compile_add()

    def function(given, amount):
        out = torch.empty(128, device="cuda")
        add.launch(1, given.sin()[::2], amount, out)
        add.bind((1, 1), out, 1, out)()
        return out * 2

    compiled = torch.compile(function, fullgraph=True, mode=mode)
    for size, amount in [(256, 0.5), (256, 0.5), (256, 0.5), (256, 2.0), (512, 3.0)]:
        given = torch.randn(size, device="cuda")
        torch.testing.assert_close(compiled(given, amount), (given.sin()[:256:2] + amount + 1) * 2)


def test_torch_compile_takes_a_call_that_was_bound_outside(torch, x):
    bound = compile_add().bind(1, x, 1.0, x)

    @torch.compile(fullgraph=True)
    def function():
        bound()
        return x * 2

    assert [function()[0] for _ in range(2)] == [2, 4]


@pytest.mark.parametrize("explicit_map", [False, True])
def test_torch_compile_takes_the_gemm(torch, explicit_map):
    gemm = kopt.compile(EXAMPLES / "gemm.mlir").kernels["gemm"]
    box = tuple(gemm.properties.arguments[0].shape)
    weight = torch.nn.Parameter(torch.randn(384, 256, dtype=torch.bfloat16, device="cuda"))

    @torch.compile(fullgraph=True, dynamic=True)
    def function(a):
        (m, k), n = a.shape, weight.shape[0]
        c = a.new_empty(m, n)
        gemm.launch(132, kopt.TensorMap(a, box, 128) if explicit_map else a, weight, c, m, n, k)
        return c.relu()

    for m in (512, 1024):
        a = torch.randn(m, 256, dtype=torch.bfloat16, device="cuda")
        torch.testing.assert_close(
            function(a), (a @ weight.detach().T).relu(), rtol=2e-2, atol=2e-2
        )
