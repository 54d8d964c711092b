"""`kopt run` and `kernel.run` on the project's own kernels, against NumPy and the GPU."""

import re
import signal
import subprocess
import sys
import time

import ml_dtypes
import numpy as np
import pytest

import kopt
import ptx_reference
import run_programs
import run_tiles
import test_ptx_semantics
from support import EXAMPLES, IMPORT_KOPT, KOPT, ids, kernel, run, run_kopt

BF16, FP8 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn
RAGGED = [(4, 8, 16), (300, 392, 400)]
FAMILIES = [run_programs.sequence, run_programs.atomics]
FAMILIES += [run_tiles.mma, run_tiles.wmma, run_tiles.wgmma, run_tiles.tma]


def example(name, arch="sm_90a"):
    (only,) = kopt.compile(EXAMPLES / f"{name}.mlir", arch).kernels.values()
    return only


def normal(*shape, dtype=BF16):
    return np.random.default_rng(shape).standard_normal(shape, np.float32).astype(dtype)


def gemm_arguments(m, n, k):
    return [normal(m, k), normal(n, k), np.zeros((m, n), BF16), m, n, k]


def fp8_arguments(m, n, k):
    blocks = -(-k // 128)
    scales = [normal(*shape, dtype=np.float32) for shape in ((blocks, m), (-(-n // 128), blocks))]
    return [
        normal(m, k, dtype=FP8),
        normal(n, k, dtype=FP8),
        *scales,
        np.zeros((m, n), BF16),
        m,
        n,
        k,
    ]


def attention_arguments(causal):
    q, k, v = normal(3, 2 * 384, 128)
    return [q, k, v, np.zeros_like(q), 384, causal]


def to_gpu(torch, value):
    if not isinstance(value, np.ndarray):
        return value
    return torch.from_numpy(value.view(np.uint8)).cuda().view(getattr(torch, value.dtype.name))


@pytest.mark.parametrize(("m", "n", "k"), RAGGED)
@pytest.mark.parametrize(("name", "arch"), [("gemm", "sm_90a"), ("gemm_blackwell", "sm_100a")])
def test_a_gemm_gives_the_product(name, arch, m, n, k):
    a, b, c, *_ = arguments = gemm_arguments(m, n, k)
    report = example(name, arch).run(4, *arguments)
    assert (ids(report), report.kernels[0].sync.verdict) == ([], "safe")
    np.testing.assert_allclose(c.astype(float), a.astype(float) @ b.astype(float).T, 2**-8, 1e-4)


def test_the_fp8_gemm_gives_the_product():
    a, b, a_scales, b_scales, c, _, n, k = arguments = fp8_arguments(*RAGGED[1])
    example("fp8_gemm").run(4, *arguments)
    a = a.astype(float) * a_scales.T.repeat(128, 1)[:, :k]
    b = b.astype(float) * b_scales.repeat(128, 0).repeat(128, 1)[:n, :k]
    np.testing.assert_allclose(c.astype(float), a @ b.T, 2**-8, 0.1)


@pytest.mark.parametrize("causal", [False, True])
def test_attention_agrees_with_numpy(causal):
    arguments = attention_arguments(causal)
    example("attention").run((3, 2), *arguments)
    q, k, v, out = (x.astype(float).reshape(2, 384, 128) for x in arguments[:4])
    weights = np.exp(q @ k.swapaxes(1, 2) / 128**0.5) * (np.tri(384) if causal else 1)
    np.testing.assert_allclose(out, weights / weights.sum(2, keepdims=True) @ v, 1e-2, 1e-2)


@pytest.mark.parametrize(("m", "n", "k"), [*RAGGED, (1000, 776, 2064)])
@pytest.mark.parametrize(("name", "make"), [("gemm", gemm_arguments), ("fp8_gemm", fp8_arguments)])
def test_a_gemm_gives_the_gpus_bits(torch, name, make, m, n, k):
    arguments = make(m, n, k)
    on_gpu = [to_gpu(torch, value) for value in arguments]
    example(name).launch(6, *on_gpu)
    example(name).run(6, *arguments)
    assert on_gpu[-4].view(torch.int16).cpu().numpy().tobytes() == arguments[-4].tobytes()


@pytest.mark.parametrize("causal", [False, True])
def test_attention_agrees_with_the_gpu(torch, causal):
    # These are PyTorch's tensors on both sides.
    on_gpu = [to_gpu(torch, value) for value in attention_arguments(causal)]
    on_cpu = [value.cpu() if torch.is_tensor(value) else value for value in on_gpu]
    example("attention").launch((3, 2), *on_gpu)
    example("attention").run((3, 2), *on_cpu)
    torch.testing.assert_close(on_cpu[3], on_gpu[3].cpu(), rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize("family", ptx_reference.FAMILIES)
def test_a_run_computes_what_the_reference_does(family):
    ptx, forms, expected = test_ptx_semantics.cases(family, repeats=1)
    module = kopt.compile(ptx)
    for index in range(0, len(forms), max(len(forms) // 12, 1)):
        out = np.zeros(ptx_reference.LANES, np.uint64)
        module.kernels[f"k{index}"].run(1, out)
        assert out.tolist() == expected[index], forms[index].text


@pytest.mark.filterwarnings("ignore::kopt.KoptWarning")
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("family", FAMILIES)
def test_a_random_kernel_gives_the_gpus_results(torch, family, seed):
    program = family(seed)
    assert list(program.differences(program.on_cpu(), program.on_gpu(torch))) == []


COPY = kernel(
    "%x = memref.load %in[%tid] : memref<?xf32, strided<[?], offset: ?>>\n"
    "memref.store %x, %out[%tid] : memref<?xf32>\n"
    'kopt.print "x", %x : f32',
    "%in: memref<?xf32, strided<[?], offset: ?>>, %out: memref<?xf32>",
    threads=4,
)


@pytest.fixture(scope="module")
def copy():
    return kopt.compile(COPY, "sm_90a", cache=False).kernels["k"]


def test_python_writes_in_place_through_views(copy, capsys):
    whole = np.arange(16, dtype=np.float32)
    report = copy.run(1, whole[1:9:2], whole[11:15])
    assert whole[10:].tolist() == [10, 1, 3, 5, 7, 15]
    assert report.output == capsys.readouterr().out
    assert report.output.splitlines()[3] == "block 0, thread 3: x = 7"


def test_a_failed_run_leaves_the_arrays_as_they_were(copy):
    whole = np.full(4, 9, np.float32)
    with pytest.raises(kopt.RunError, match="thread 3 writes element 3 of 'out', which has 3"):
        copy.run(1, np.ones(4, np.float32), whole[:3])
    assert whole.tolist() == [9] * 4


def test_a_read_only_array_is_not_written(copy):
    frozen = np.broadcast_to(np.float32(2), 4)
    out = np.frombuffer(bytes(16), np.float32)
    with pytest.raises(kopt.RunError, match="'out', which is read-only"):
        copy.run(1, frozen, out)


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.zeros(4), "expected elements of f32, got f64"),
        (np.zeros((2, 2), np.float32), "expected the shape"),
        (np.zeros(4, np.float32)[::-1], "negative stride"),
        (np.zeros(4, ">f4"), "big-endian"),
        ([0.0] * 4, "expected an array on the CPU, got list"),
    ],
)
def test_a_bad_array_is_named(copy, array, words):
    with pytest.raises((TypeError, ValueError), match=f"argument 0 of 'k': .*{words}"):
        copy.run(1, array, np.zeros(4, np.float32))


PASS_ON = f"{run_programs.HEADER}.entry k(.param .u64 array) .reqntid 1 {{ ret; }}"


@pytest.mark.parametrize(
    "array",
    [
        np.arange(24, dtype=np.int16).reshape(2, 3, 4).T,
        np.arange(6, dtype=">f8").reshape(2, 3),
        np.array([True, False]),
        np.array(7, np.uint64),
        np.zeros((0, 3), np.float16),
    ],
)
def test_any_npy_file_comes_back_with_its_values(tmp_path, array):
    np.save(tmp_path / "in put.npy", array)
    options = ["--arg", "array=@in put.npy", "--save", "0=out.npy", "--print", "array"]
    status, report = run_kopt("run", "-", *options, input=PASS_ON, cwd=tmp_path)
    assert (status, report["printed"]) == (0, {"array": array.ravel().tolist()})
    saved = np.load(tmp_path / "out.npy")
    assert (saved.shape, saved.tolist()) == (array.shape, array.tolist())


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(8, np.float32))
    (tmp_path / "x.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-1])
    status, report = run_kopt("run", "-", "--arg", "array=@x.npy", input=PASS_ON, cwd=tmp_path)
    assert status == 2
    assert re.search(r"array=@x.npy: .*32 bytes, but has 31", report["diagnostics"][0]["message"])


def test_a_file_that_cannot_be_saved_leaves_the_arrays_as_they_were(tmp_path):
    kernel = example("producer_consumer")
    x, y = np.ones(128, np.float32), np.zeros(384, np.float32)
    # Its folder is fine, so this fails only after the kernel has run.
    with pytest.raises(kopt.RunError, match="cannot write"):
        kernel.run(1, x, y, save=f"1={tmp_path / ('y' * 300)}")
    assert not y.any()


@pytest.mark.parametrize("unwritable", ["y" * 300, "/dev/full"], ids=["long name", "full disk"])
def test_no_file_is_saved_unless_all_are(tmp_path, unwritable):
    (tmp_path / "old.npy").write_text("as it was")
    saves = [f"--save=0={name}" for name in ("old.npy", "new.npy", unwritable)]
    status, report = run_kopt(
        "run", "-", "--arg=0=f32[4]:ones", *saves, input=PASS_ON, cwd=tmp_path
    )
    assert status == 2
    assert f"cannot write '{unwritable}'" in report["diagnostics"][0]["message"]
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"old.npy": "as it was"}


COUNT_FOREVER = f"""{run_programs.HEADER}.entry k(.param .u64 out) .reqntid 1 {{
  .reg .b64 i, at; .reg .pred more; ld.param.u64 at, [out]; mov.u64 i, 0;
  again: add.u64 i, i, 2; st.global.u64 [at], i; setp.ne.u64 more, i, 7; @more bra again;
}}"""


def test_ctrl_c_stops_a_run_in_python_and_puts_the_array_back():
    script = f"""{IMPORT_KOPT}
import os, signal, threading, time, numpy
k, out = kopt.compile({COUNT_FOREVER!r}).kernels["k"], numpy.zeros(1, "u8")
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt():
    while not out[0]:
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=interrupt).start()
try:
    k.run(1, out, max_steps=4_000_000_000)
except KeyboardInterrupt:
    print(out[0])
"""
    assert run(sys.executable, "-c", script).stdout == "0\n"


def test_a_long_run_shows_progress_and_stops_on_ctrl_c(tmp_path):
    pty = pytest.importorskip("pty")
    (tmp_path / "k.ptx").write_text(COUNT_FOREVER)
    ours, theirs = pty.openpty()
    options = ["--arg", "0=u64[1]", "--save", "0=out.npy", "--max-steps", "4000000000"]
    with (
        subprocess.Popen(
            [KOPT, "run", "k.ptx", *options],
            stderr=theirs,
            cwd=tmp_path,
            # A background job starts with SIGINT ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
        open(ours, "rb", buffering=0) as terminal,
    ):
        time.sleep(0.1)
        shown = terminal.read(200)
        process.send_signal(signal.SIGINT)
    assert b"\r" in shown
    assert process.returncode == -signal.SIGINT
    assert [path.name for path in tmp_path.iterdir()] == ["k.ptx"]
