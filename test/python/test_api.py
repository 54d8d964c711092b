import json
import pickle
import random
import struct
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import pytest

import kopt
from gemm_variants import SOURCE, Variant
from kopt._arguments import encode_argument
from kopt._arrays import DeviceArray
from kopt._tensor_map import encode_map
from support import SMALL, ids, kernel

GREEDY = SMALL.read_text().replace("232", "240")
ABORTS_LLVM = kernel("nvvm.cluster.wait")


def test_text_bytes_and_paths_give_one_cubin(small):
    for source in (str(SMALL), SMALL.read_text(), SMALL.read_bytes()):
        assert (
            kopt.compile(source, "sm_90a", line_info=False).cubin
            == kopt.compile(SMALL, "sm_90a", line_info=False).cubin
        )
    properties = small.kernels["double"].properties
    assert (properties.register_count, properties["local_memory_size"]) == (168, 0)
    assert properties in small.report.kernels


def test_errors_are_structured():
    with pytest.raises(kopt.CompileError, match="24/240/240 fits") as raised:
        kopt.compile(GREEDY, "sm_90a")
    (finding,) = pickle.loads(pickle.dumps(raised.value)).diagnostics
    assert (finding.id, finding.kernel, finding.location) == (
        "register-pool-exceeded",
        "double",
        "<string>:8:5",
    )


def test_warnings_are_python_warnings():
    with pytest.warns(kopt.KoptWarning, match="gains nothing") as caught:
        kopt.compile(kernel("kopt.reg.alloc 200"), "sm_90a")
    assert caught[0].message.finding.id == "register-split-useless"
    assert caught[0].filename == __file__


def test_a_bad_option_is_an_error():
    with pytest.raises(kopt.CompileError, match="did you mean '--smem-layout'"):
        kopt.compile(SMALL, "sm_90a", smem_layuot="pack")


def test_modules_and_reports_pickle(small):
    copy = pickle.loads(pickle.dumps(small))
    assert (copy.cubin, copy.ptx, copy.report) == (small.cubin, small.ptx, small.report)
    assert copy.kernels["double"].properties.setmaxnreg.status == "kept"


def test_fatal_errors_in_llvm_spare_the_process_and_its_other_threads(small):
    def attempt(index):
        try:
            return kopt.compile(
                *((SMALL, "sm_90a") if index % 2 else (ABORTS_LLVM, "sm_80")), cache=False
            ).cubin
        except kopt.CompileError as error:
            return ids(error.report)

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(attempt, range(24))) == [["unsupported-on-target"], small.cubin] * 12


def test_deep_nesting_needs_no_stack_from_the_caller():
    results = []
    nested = kernel("scf.execute_region {\n" * 900 + "scf.yield }\n" * 900)
    previous = threading.stack_size(256 * 1024)
    thread = threading.Thread(target=lambda: results.append(kopt.compile(nested, "sm_90a")))
    thread.start()
    threading.stack_size(previous)
    thread.join()
    assert results[0].report.ok


def test_variants_compile_on_first_request():
    asked = []

    def source(arch, block):
        asked.append((arch, block))
        return "gpu.module @m { gpu.func @k() kernel { gpu.return } }"

    program = kopt.Program(source)
    assert asked == []
    assert program.properties("k", "sm_80", 1024).blocks_per_sm == 2
    assert program.properties("k", "sm_86", 1024).blocks_per_sm == 1
    assert program.properties("k", "sm_80", (1024, 1)).register_count > 0
    assert asked == [("sm_80", (1024, 1, 1)), ("sm_86", (1024, 1, 1))]


def test_a_program_has_defaults_that_a_variant_can_override():
    asked = []

    def source(arch, block):
        asked.append((arch, block))
        return kernel("", threads=None)

    program = kopt.Program(source, arch="sm_80", block=64)
    assert program.variant() is program.variant("sm_80", (64, 1))
    variants = [program.properties("k", **own) for own in ({}, {"arch": "sm_86"}, {"block": 32})]
    assert asked == [("sm_80", (64, 1, 1)), ("sm_86", (64, 1, 1)), ("sm_80", (32, 1, 1))]
    assert [(found.arch, tuple(found.block)) for found in variants] == asked
    with pytest.raises(ValueError, match="fixed block size"):
        kopt.Program(kernel("", threads=128), arch="sm_80", block=64).properties("k")


def test_arguments_are_checked_against_the_parameters():
    source = kernel(
        "",
        "%a: memref<?x4xf32>, %n: i8, %x: bf16, %map: !llvm.ptr {llvm.byval = !llvm.array<16 x i8>}",
    )
    compiled = kopt.compile(source, "sm_90a").kernels["k"]
    properties = compiled.properties

    def encode(shape=(3, 4), strides=(4, 1), n=-1, by_value=bytes(16)):
        values = [DeviceArray(4096, 0, "f32", 4, shape, strides, None), n, 1.5, by_value]
        return [word for pair in enumerate(values) for word in encode_argument(properties, *pair)]

    assert [int.from_bytes(word, "little") for word in encode()] == [
        4096,
        4096,
        0,
        3,
        4,
        4,
        1,
        255,
        0x3FC0,
        0,
    ]
    for wrong, message in [
        ({"shape": (3, 5)}, "shape"),
        ({"strides": (8, 1)}, "strides"),
        ({"n": 256}, "fit"),
        ({"by_value": b"1"}, "16 bytes"),
    ]:
        with pytest.raises(ValueError, match=message):
            encode(**wrong)
    with pytest.raises(TypeError, match="integer"):
        encode(n=1.0)
    with pytest.raises(TypeError, match="takes 4 arguments, got 0"):
        compiled.launch(1)


@pytest.mark.parametrize("bare_pointers", [False, True])
@pytest.mark.parametrize(
    "argument", ["!llvm.ptr", "memref<3x4xf32>", "memref<3x4xf32, strided<[4, 1], offset: 8>>"]
)
def test_a_known_layout_takes_each_new_address(monkeypatch, argument, bare_pointers):
    def tensor_at(address):
        view = DeviceArray(address, 0, "f32", 4, (3, 4), (4, 1), None)
        layout = {"shape": view.shape, "stride": lambda: view.strides, "dtype": "f32"}
        return SimpleNamespace(view=view, data_ptr=lambda: address, __dlpack__=None, **layout)

    monkeypatch.setattr("kopt._launch.view_array", lambda tensor, stream: tensor.view)
    module = kopt.compile(kernel("", f"%a: {argument}"), "sm_90a", bare_pointers=bare_pointers)
    properties, launcher = module.kernels["k"].properties, module.kernels["k"]._launcher
    for tensor in map(tensor_at, (4096, 1 << 40, 4096)):
        wanted = b"".join(encode_argument(properties, 0, tensor.view))
        assert launcher._encode_tensor(0, tensor, 0) == wanted


def test_an_int_becomes_a_float_where_the_ptx_says_so():
    ptx = kopt.compile(kernel("", "%x: f32, %y: f64, %n: i32"), "sm_90a").ptx
    properties = kopt.compile(ptx).kernels["k"].properties
    assert properties.parameter_types == ["f32", "f64", "u32"]
    words = [encode_argument(properties, index, 2)[0] for index in range(3)]
    assert b"".join(words) == struct.pack("<fdi", 2, 2, 2)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"address": 4100}, "is off by 4"),
        ({"strides": (100, 1)}, "200 bytes.*multiple of 8 elements"),
        ({"strides": (1, 64)}, "contiguous"),
        ({"shape": (0, 64)}, "from 1 to 2"),
        ({"box": (512, 8)}, "1 to 256"),
        ({"box": (8, 4)}, "8 bytes"),
        ({"box": (8,)}, "each dimension"),
        ({"swizzle": 64}, "more than its swizzle"),
    ],
)
def test_a_map_that_the_driver_would_refuse_is_explained(change, reason):
    good = {"address": 4096, "shape": (64, 64), "strides": (64, 1), "box": (8, 64), "swizzle": 128}
    address, shape, strides, box, swizzle = (good | change).values()
    with pytest.raises(ValueError, match=reason):
        encode_map(DeviceArray(address, 0, "f16", 2, shape, strides, None), box, swizzle)


def test_pack_buffers():
    buffers = [
        kopt.Buffer(4096, 128, 0, 3),
        kopt.Buffer(100, 4, 2, 5),
        kopt.Buffer(4096, 128, 3, 5),
    ]
    assert kopt.pack_buffers(buffers) == kopt.Plan([0, 4096, 0], 4196, optimal=True)
    assert kopt.pack_buffers(buffers, capacity=10).size == 4196
    assert kopt.pack_buffers(buffers, conflicts=[(0, 2)]).size == 8292
    assert kopt.pack_buffers([]) == kopt.Plan([], 0, optimal=True)
    for wrong in (kopt.Buffer(-1), kopt.Buffer(1, 3), kopt.Buffer(1, 1, 5, 4), kopt.Buffer(2**62)):
        with pytest.raises(ValueError):
            kopt.pack_buffers([wrong])


@pytest.mark.parametrize("size", [1.5, "8", True])
def test_pack_buffers_names_a_value_that_is_not_an_integer(size):
    with pytest.raises(TypeError, match=f"size must be an integer, got {type(size).__name__}"):
        kopt.pack_buffers([kopt.Buffer(size)])


def test_a_tight_capacity_is_met():
    """A rectangle is cut into pieces, so a plan with no waste exists."""
    rng, pieces = random.Random(5), [(0, 200, 65536)]
    while len(pieces) < 120:
        start, end, size = pieces.pop(rng.randrange(len(pieces)))
        time, share = rng.randint(start, end), rng.randint(0, size)
        halves = (
            [(start, time, size), (time, end, size)]
            if rng.random() < 0.6
            else [(start, end, share), (start, end, size - share)]
        )
        pieces += [piece for piece in halves if piece[0] < piece[1] and piece[2]]
    assert (
        kopt.pack_buffers(
            [kopt.Buffer(size, 1, start, end) for start, end, size in pieces], 65536
        ).size
        == 65536
    )


def sweep(executor):
    seen = []
    jobs = [kopt.Job(SMALL, tag="good"), kopt.Job(GREEDY), kopt.Job(ABORTS_LLVM, "sm_80"), "{"]
    outcomes = kopt.compile_many(
        jobs, executor, arch="sm_90a", progress=lambda *counts: seen.append(counts)
    )
    outcomes = pickle.loads(pickle.dumps(outcomes))
    assert [ids(outcome.report) for outcome in outcomes] == [
        [],
        ["register-pool-exceeded"],
        ["unsupported-on-target"],
        ["invalid-input"],
    ]
    assert [outcome.ok for outcome in outcomes] == [True, False, False, False]
    assert outcomes[0].job.tag == "good"
    assert seen == [(done, 4) for done in (1, 2, 3, 4)]


def test_compile_many_on_threads_and_processes():
    sweep(None)
    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        sweep(executor)


def test_compile_many_on_dask():
    from distributed import Client

    with Client(
        n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"
    ) as client:
        sweep(client.get_executor())


def test_a_launch_job_ignores_the_stream_as_check_does(small):
    double, launch = small.kernels["double"], (1, (128,), (384,))
    (outcome,) = kopt.check_many([kopt.LaunchJob(double, *launch, stream=7)])
    assert outcome.ok and outcome.report == double.check(*launch, stream=7)


def test_the_default_variant_is_the_example():
    assert kopt.compile(SOURCE, params=Variant().params).cubin == kopt.compile(SOURCE).cubin


def test_html_and_sarif_are_written_by_every_call(small, tmp_path):
    pages = {"html": tmp_path / "page.html", "sarif": str(tmp_path / "findings.sarif")}

    def written():
        texts = [Path(path).read_text() for path in pages.values()]
        for path in pages.values():
            Path(path).unlink()
        return texts[0], json.loads(texts[1])["runs"][0]["results"]

    assert kopt.compile(SMALL, "sm_90a", **pages).report.html() == written()[0]
    assert kopt.check(small.cubin, **pages).html() == written()[0]
    assert small.kernels["double"].check(1, ..., ..., **pages).html() == written()[0]
    with pytest.raises(kopt.CompileError):
        kopt.compile(SMALL, "sm_80", **pages)
    assert written()[1][0]["ruleId"] == "setmaxnreg-unsupported"
    kopt.compile_many([kopt.Job(SMALL, arch) for arch in ("sm_90a", "sm_100a")], **pages)
    assert all(arch in pages["html"].read_text() for arch in ("sm_90a", "sm_100a"))
    with pytest.raises(ValueError, match="is an input"):
        kopt.check(pages["html"], **pages)
