"""`kernel.run` on what nvcc makes of CUDA C++, with and without optimisation."""

import math
import tempfile
from pathlib import Path

import numpy as np
import pytest

import kopt
from support import ROOT, run

SOURCE = ROOT / "test" / "Inputs" / "run.cu"
pytestmark = pytest.mark.filterwarnings("ignore::kopt.KoptWarning")


def build(nvcc, arch, *flags):
    with tempfile.TemporaryDirectory() as folder:
        ptx = Path(folder, "run.ptx")
        run(nvcc, f"-arch={arch}", "-std=c++17", "-ptx", *flags, SOURCE, "-o", ptx)
        return kopt.compile(ptx.read_text(), cache=False).kernels


@pytest.fixture(scope="module", params=["-lineinfo", "-G"])
def kernels(request, nvcc):
    return build(nvcc, "sm_90a", "-fmad=false", request.param)


def results(kernel, grid, block, words, **options):
    out = np.zeros(words, np.uint64)
    kernel.run(grid, out, block=block, **options)
    return out


def test_blocks_pass_a_barrier_of_the_grid(kernels):
    expected = np.zeros(20 * 64, np.uint64)
    for _ in range(3):
        expected = np.roll(expected, -40) + np.arange(len(expected), dtype=np.uint64)
    assert results(kernels["grid_barrier"], 20, 64, len(expected)).tolist() == expected.tolist()


def test_blocks_that_wait_for_later_ones_make_progress(kernels):
    assert results(kernels["each_waits_for_the_next"], 50, 32, 50).tolist() == [*range(51, 1, -1)]
    assert results(kernels["waits_behind_a_barrier"], 9, 96, 10).tolist() == [5] * 10


def test_the_lanes_of_one_warp_can_share_a_lock(kernels):
    assert results(kernels["every_lane_locks"], 3, 64, 2).tolist() == [0, 192]


def test_time_passes(kernels):
    assert results(kernels["sleeps"], 1, 1, 1).tolist() == [1]


@pytest.mark.parametrize(("name", "block"), [("depends_on_order", 32), ("blocks_race", 1)])
def test_the_bytes_do_not_depend_on_the_threads(kernels, name, block):
    options = {"allow": "global-race"} if name == "blocks_race" else {}
    runs = [
        results(kernels[name], 40, block, 2 + 40 * 32, threads=n, **options)
        for n in (1, 2, 3, 8, 8)
    ]
    assert runs[0].any()
    assert len({out.tobytes() for out in runs}) == 1


def test_printf_comes_in_the_order_of_the_blocks(kernels, capsys):
    results(kernels["prints"], 30, 2, 1, threads=4)
    assert capsys.readouterr().out.splitlines() == [
        f"-1|    {thread}|ff  |1099511627776|k|2.500|1.00e+10|{word}|%|-1|{block:3}"
        for block in range(30)
        for thread, word in enumerate(["even", "odd"])
    ]


def test_an_assertion_names_its_condition_and_its_thread(kernels):
    words = r"'out\[threadIdx.x\] \+ blockIdx.x < 2' at .*run.cu:\d+ fails in block 1, thread 2"
    with pytest.raises(kopt.RunError, match=words):
        kernels["asserts"].run(8, np.array([0, 0, 1, 0], np.uint64), block=4)


def even(n, trail):
    own = [n, 2 * n, 3 * n]
    return odd(n - 1, own) + own[n % 3] + trail[1] if n else trail[0]


def odd(n, trail):
    trail[1] += n
    return 2 * even(n - 1, trail) + odd(n // 4, trail) if n else 1


def test_calls_may_be_virtual_or_recursive(kernels):
    expected = [
        [
            t if t % 2 else t * t,
            [101, 2, 3, 4, 5, 6, t][t % 7],
            even(t % 11, [t, 1]),
            [[1, 0, 0], [2, 4, 6]][t % 2][t % 3] + ord("en"[t % 2]),
            (t // 2) ** 2,
        ]
        for t in range(40)
    ]
    assert results(kernels["calls"], 1, 40, 200).reshape(40, 5).tolist() == expected


def test_the_lanes_in_a_branch_form_a_group(kernels):
    total = sum(t for t in range(32) if t % 3)
    assert results(kernels["groups"], 1, 32, 32).tolist() == [
        total * (t % 3 > 0) for t in range(32)
    ]


def test_the_math_library_gives_its_usual_accuracy(kernels):
    found = results(kernels["mathematics"], 1, 64, 64 * 9).view(float).reshape(64, 9)
    x = (np.arange(64) - 20.5) * (1 + np.arange(64) ** 2 * 7.3) / 64
    expected = [np.sin(x), np.exp(x / 100), np.log(abs(x)), abs(x) ** 1.7, np.arctan2(x, 3)]
    expected += [[math.erf(y / 9) for y in x], np.cbrt(x)]
    np.testing.assert_allclose(found.T[:7], expected, 1e-15)
    np.testing.assert_allclose(found.T[7], np.sin((1e4 * x).astype("f4").astype(float)), 1e-6)
    assert found.T[8].tolist() == np.fmod(x, 0.7).tolist()


def test_an_array_can_stand_for_a_texture(kernels):
    out = np.full(4, 9, np.float32)
    kernels["fetches"].run(1, np.array([1, 2], np.float32), out, block=4)
    assert out.tolist() == [0, 1, 2, 0]


def test_launch_control_hands_out_each_tile_once(nvcc):
    owners = results(build(nvcc, "sm_100a")["steals"], 10, 1, 10)
    assert owners.tolist() == [1, 1, 1, 1, 5, 5, 5, 5, 9, 9]


@pytest.mark.parametrize(("name", "threads", "words"), [("calls", 40, 200), ("groups", 32, 32)])
def test_the_gpu_agrees(torch, nvcc, name, threads, words):
    kernel = build(nvcc, "sm_90a")[name]
    out = torch.zeros(words, dtype=torch.int64, device="cuda")
    kernel.launch(1, out, block=threads)
    assert out.tolist() == results(kernel, 1, threads, words).tolist()
