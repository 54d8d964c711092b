"""The three inference examples give the right values, under `kopt run` and on a GPU."""

import functools
import math
import re
import warnings

import ml_dtypes
import numpy as np
import pytest

import kopt
from kopt._cluster_waves import find_cluster_waves
from support import EXAMPLES

BF16 = ml_dtypes.bfloat16
NAMES = ["skinny_gemm", "grouped_gemm", "paged_decode"]


@functools.cache
def example(name, **params):
    module = kopt.compile(EXAMPLES / f"{name}.mlir", params=params)
    (kernel,) = module.kernels.values()
    assert module.report.diagnostics == []
    assert (kernel.properties.wgmma, kernel.properties.local_memory_size) == ("pipelined", 0)
    return kernel


def normal(rng, *shape, scale=1.0):
    return (scale * rng.standard_normal(shape)).astype(BF16)


def poisoned(*shape):
    return np.full(shape, np.nan, BF16)


def assert_close(got, expected):
    np.testing.assert_allclose(got.astype(np.float64), expected, rtol=2**-7, atol=0.01)


@pytest.mark.parametrize("name", NAMES)
def test_each_is_short_and_has_no_raw_nvvm(name):
    text = (EXAMPLES / f"{name}.mlir").read_text()
    code = [line for line in text.splitlines() if line.split("//")[0].strip()]
    assert len(code) <= 130
    assert set(re.findall(r"\bnvvm\.\w+", text)) <= {"nvvm.target", "nvvm.cluster_dim"}
    assert "inline_asm" not in text and "Preconditions:" in text


@pytest.mark.parametrize("name", [*NAMES, "gemm"])
def test_each_is_pipelined_with_every_ptxas(each_ptxas, name):
    report = kopt.compile(EXAMPLES / f"{name}.mlir", ptxas=each_ptxas).report
    assert (report.diagnostics, report.kernels[0].wgmma) == ([], "pipelined")


@pytest.mark.parametrize(
    ("m", "n", "k", "tokens", "rows", "splits", "depth"),
    [
        (16, 256, 2048, 16, 128, 2, 64),
        (1, 64, 8, 16, 128, 2, 64),
        (37, 200, 328, 16, 128, 2, 64),
        (50, 136, 200, 64, 64, 1, 128),
        (100, 128, 520, 128, 128, 4, 64),
        (250, 136, 704, 256, 128, 2, 64),
        (24, 64, 576, 24, 64, 3, 64),
    ],
)
def test_skinny_gemm(execute, m, n, k, tokens, rows, splits, depth):
    rng = np.random.default_rng(m)
    kernel = example("skinny_gemm", tokens=tokens, rows=rows, splits=splits, depth=depth)
    x, w, y = normal(rng, m, k), normal(rng, n, k, scale=k**-0.5), poisoned(m, n)
    grid = splits * math.ceil(m / tokens), math.ceil(n / rows)
    execute(kernel, grid, x, w, y, k, dependent=True)
    assert_close(y, x.astype(np.float64) @ w.astype(np.float64).T)


def test_the_skinny_gemm_reduces_in_the_bytes_of_its_ring():
    buffers = {each.name: each for each in example("skinny_gemm", tokens=256).properties.smem}
    ring_end = max(buffers[name].offset + buffers[name].size for name in ("tiles.w", "tiles.x"))
    assert buffers["reduce"].size == 64 * 1024
    assert buffers["reduce"].offset + buffers["reduce"].size <= ring_end


@pytest.mark.parametrize(
    ("old", "new", "culprit"),
    [
        ("      kopt.grid.wait\n", "", None),
        (" {kopt.constant}", "", "'w'"),
        (
            "      kopt.grid.wait\n",
            "%one = arith.cmpi eq, %split, %c0 : i32\nscf.if %one { kopt.grid.wait }\n",
            "'x'",
        ),
    ],
)
def test_the_skinny_gemm_needs_its_wait_and_its_mark(old, new, culprit):
    text = (EXAMPLES / "skinny_gemm.mlir").read_text()
    kernel = kopt.compile(text.replace(old, new)).kernels["skinny_gemm"]
    launch = (2, 1), (16, 512), (128, 512), (16, 128), 512
    if culprit is None:
        with pytest.raises(ValueError, match="never waits for the previous grid"):
            kernel.check(*launch, dependent=True)
        with pytest.raises(ValueError, match="never waits for the previous grid"):
            kopt.LaunchJob(kernel, *launch, dependent=True)
        return
    finding = kernel.check(*launch, dependent=True).errors[0]
    assert finding.id == "dependency-wait-missing" and culprit in finding.message
    (outcome,) = kopt.check_many([kopt.LaunchJob(kernel, *launch, dependent=True)])
    assert outcome.report.errors[0].message == finding.message


@pytest.mark.parametrize(
    ("counts", "n", "k", "blocks"),
    [
        ([0, 130, 1, 0, 64, 200, 0], 512, 128, 6),
        ([65, 63], 200, 72, 2),
        ([0, 0], 256, 64, 2),
        ([3, 0, 256, 7], 264, 520, 10),
        ([1, 0, 70, 64, 0, 3], 768, 200, 4),
    ],
)
def test_grouped_gemm(execute, counts, n, k, blocks):
    rng = np.random.default_rng(n)
    rows = sum(counts)
    a, w, c = (
        normal(rng, rows + 3, k),
        normal(rng, len(counts), n, k, scale=k**-0.5),
        poisoned(rows + 3, n),
    )
    arguments = a, w, c, c, np.array(counts, np.int32), len(counts), n, k
    execute(example("grouped_gemm"), blocks, *arguments, dependent=True)
    owners = np.repeat(np.arange(len(counts)), counts)
    assert_close(
        c[:rows], np.einsum("rk,rnk->rn", a[:rows].astype(np.float32), w.astype(np.float32)[owners])
    )
    assert np.isnan(c[rows:].astype(np.float32)).all()


@pytest.mark.parametrize(
    ("page", "splits", "group", "lengths"),
    [
        (64, 1, 4, [1, 64, 333]),
        (16, 1, 8, [17, 130]),
        (64, 4, 4, [1, 700]),
        (32, 8, 64, [65, 1000]),
        (16, 2, 1, [129]),
    ],
)
def test_paged_decode(execute, page, splits, group, lengths):
    rng = np.random.default_rng(page + splits)
    heads, pages = 2, math.ceil(max(lengths) / page)
    table = rng.permutation(len(lengths) * pages).astype(np.int32).reshape(-1, pages)
    q, o = normal(rng, len(lengths), heads, group, 128), poisoned(len(lengths), heads, group, 128)
    k, v = (normal(rng, table.size, heads, page, 128) for _ in "kv")
    # Pages that no sequence reaches may hold anything, and so may their entries.
    for entries, length in zip(table, lengths, strict=True):
        unused = entries[math.ceil(length / page) :]
        k[unused], v[unused], unused[:] = np.nan, np.nan, -1
    kernel = example("paged_decode", page=page, splits=splits)
    execute(
        kernel,
        (splits, heads, len(lengths)),
        q,
        k,
        v,
        o,
        table,
        np.array(lengths, np.int32),
        dependent=True,
    )
    for sequence, head in np.ndindex(len(lengths), heads):
        keys, values = (
            each[table[sequence], head].reshape(-1, 128)[: lengths[sequence]].astype(np.float64)
            for each in (k, v)
        )
        weights = np.exp(q[sequence, head].astype(np.float64) @ keys.T / math.sqrt(128))
        assert_close(o[sequence, head], weights @ values / weights.sum(1, keepdims=True))


@pytest.mark.parametrize("params", [{}, {"tile_m": 256, "tile_n": 160, "stages": 3, "slot_n": 32}])
def test_the_gemm_with_other_tiles(execute, params):
    rng = np.random.default_rng(0)
    m, n, k = 600, 328, 72
    a, b, c = normal(rng, m, k), normal(rng, n, k, scale=k**-0.5), poisoned(m, n)
    execute(example("gemm", **params), 2, a, b, c, m, n, k, dependent=True)
    assert_close(c, a.astype(np.float64) @ b.astype(np.float64).T)


@pytest.mark.parametrize("how", ["stream", "graph", "compiled"])
def test_a_chain_of_dependent_launches_equals_one_of_ordinary_launches(torch, how):
    size, layers = 2048, 24
    kernel = example("skinny_gemm")
    weights = [torch.randn(size, size, device="cuda").bfloat16() / size**0.5 for _ in range(layers)]
    x = torch.randn(16, size, device="cuda").bfloat16()

    def chain(dependent):
        # Two arrays serve in turn, so a layer overwrites what the one before has read.
        now, spare = x.clone(), torch.empty_like(x)
        for w in weights:
            kernel.launch((2, size // 128), now, w, spare, size, dependent=dependent)
            now, spare = spare, now
        return now

    expected = chain(False)
    if how == "graph":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = chain(True)
    for _ in range(20):
        if how == "graph":
            result.zero_()
            graph.replay()
        else:
            result = (torch.compile(chain, fullgraph=True) if how == "compiled" else chain)(True)
        assert torch.equal(result, expected)


def test_a_launch_warns_of_clusters_that_cost_a_wave(torch):
    kernel = example("skinny_gemm", tokens=32, splits=4)
    sms = torch.cuda.get_device_properties().multi_processor_count

    def launch(clusters):
        x, w, y = (
            torch.zeros(shape, device="cuda").bfloat16()
            for shape in ((32, 64), (128 * clusters, 64), (32, 128 * clusters))
        )
        kernel.launch((4, clusters), x, w, y, 64)

    with pytest.warns(kopt.KoptWarning, match="take 2 waves") as caught:
        launch(sms // 4)
    assert (caught[0].filename, caught[0].message.finding.id) == (__file__, "cluster-waves")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        launch(sms // 8)


@pytest.mark.parametrize(
    ("clusters", "waves"), [(30, None), (32, 2), (33, 2), (60, None), (64, 3), (1000, None)]
)
def test_when_clusters_cost_a_wave(clusters, waves):
    properties = example("skinny_gemm", tokens=32, splits=4).properties
    finding = find_cluster_waves(
        properties, 4 * clusters, resident_blocks=132, resident_clusters=30
    )
    assert finding is None if waves is None else f"so {clusters} take {waves} waves" in str(finding)
