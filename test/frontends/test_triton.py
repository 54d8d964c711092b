"""Triton's and Gluon's launches, on the CPU or on a GPU."""

import contextvars
import importlib.util
import inspect
import sys

import pytest
import torch
import triton
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor as GluonDescriptor
from triton.tools.tensor_descriptor import TensorDescriptor

import kopt
import triton_kernels as kernels
from machine import DEVICE, HAS_GPU, marked_line, needs_no_gpu, randn


def fault_of(launch, *args, **options):
    with pytest.raises(kopt.RunError) as raised:
        launch(*args, **options)
    return raised.value.report.errors[0]


def assert_clean(session):
    summary = session.summary()
    assert "0 with a fault, 0 allowed, 0 not checked" in summary, summary


def test_a_launch_gives_its_results(session):
    x, y = randn(1000), torch.zeros(1000, device=DEVICE)
    kernels.scale[lambda meta: (triton.cdiv(1000, meta["BLOCK"]),)](x, y, 1000, 2.5)
    assert torch.equal(y, x * 2.5)
    kernels.scale[(0,)](x[:0], y[:0], 0, 2.5)
    assert session.summary().startswith("1 launch of 1 kernel")
    assert_clean(session)


def test_a_missing_mask_is_found_each_time_even_within_a_storage(session):
    x, y = randn(2000)[:1000], torch.zeros(1000, device=DEVICE)
    for _ in range(2):
        fault = fault_of(kernels.scale[(8,)], x, y, 1000, 2.0, MASKS=False)
        assert fault.id == "global-out-of-bounds"
        assert fault.location.startswith(marked_line(kernels, "no mask"))
        assert "of 'x', which has 1000" in fault.message
    assert not y.any()
    # The same integers, with a tensor that is long enough.
    kernels.scale[(8,)](randn(1024), y, 1000, 2.0, MASKS=False)


@pytest.mark.parametrize("device", ["cuda"] if HAS_GPU else ["cpu", "meta"])
def test_an_overflow_is_found_without_waiting_for_the_last_block(session, device):
    x = torch.empty(2**24 + 1, 128, dtype=torch.int8, device=device)
    fault = fault_of(kernels.fill_rows[(len(x),)], x, 128, WIDE=False)
    assert fault.id == "index-overflow"
    assert fault.location.startswith(marked_line(kernels, "overflows"))
    kernels.fill_rows[(3,)](x, 2**30, WIDE=True)


def test_every_kind_of_argument(session):
    out, x = torch.zeros(1, device=DEVICE), torch.ones(1, dtype=torch.int32, device=DEVICE)
    x = triton.reinterpret(x, triton.language.uint32)
    kernels.mixed[(1,)](out, (x, (8, 0.5)), None, 1, True, 1 << 44, 0.25, 32.0)
    assert out.item() == 1 + 8 + 0.5 + 1 + 16 + 0.25 + 32
    assert_clean(session)


def test_indices_decide_and_are_read_again_when_they_change(session):
    x, y, indices = randn(40), randn(32), torch.arange(32, device=DEVICE, dtype=torch.int32)
    kernels.gather[(1,)](x, indices, y, 2.0)
    assert torch.equal(y, 2 * x[:32])
    assert_clean(session)
    indices += 9
    fault = fault_of(kernels.gather[(1,)], x, indices, y, 2.0)
    assert fault.location.startswith(marked_line(kernels, "gathers"))
    # PyTorch does not know of these writes.
    kernels.count_up[(1,)](indices, 8)
    kernels.gather[(1,)](x, indices, y, 2.0)
    kernels.count_up[(1,)](indices, 10)
    assert "element 40" in fault_of(kernels.gather[(1,)], x, indices, y, 2.0).message


def test_a_table_of_pointers_leads_to_its_tensors(session):
    tensors = [torch.zeros(size, device=DEVICE) for size in (32, 32, 31)]
    table = torch.tensor([tensor.data_ptr() for tensor in tensors], device=DEVICE)
    kernels.add_one_through_table[(2,)](table)
    assert [tensor.sum().item() for tensor in tensors] == [32, 32, 0]
    assert_clean(session)
    assert fault_of(kernels.add_one_through_table[(3,)], table).id == "global-out-of-bounds"


@needs_no_gpu
def test_a_pointer_to_other_memory_is_unknown_and_no_fault(session):
    import numpy as np

    other = np.zeros(1 << 20, np.float32)
    fault = fault_of(kernels.add_one_through_table[(1,)], torch.tensor([other.ctypes.data]))
    assert (fault.id, other.any()) == ("run-unsupported", False)
    assert "0 with a fault, 0 allowed, 1 not checked" in session.summary()


@pytest.mark.parametrize("blocks", [1, 2])
def test_descriptors_tensor_cores_and_clusters(session, blocks):
    a, b = randn(200, 192, dtype=torch.bfloat16), randn(192, 256, dtype=torch.bfloat16)
    c = torch.zeros(200, 256, device=DEVICE)
    boxes = [128, 64], [64, 128], [128, 128]
    maps = map(TensorDescriptor.from_tensor, (a, b, c), boxes)
    kernels.matmul[(2, 2)](*maps, 192, num_ctas=blocks)
    torch.testing.assert_close(c, a.float() @ b.float(), atol=1e-3, rtol=1e-3)
    assert_clean(session)


def test_a_descriptor_may_describe_another_tensor_than_its_base(session):
    x, y = randn(40 * 64), torch.zeros(16, 32, device=DEVICE)
    target = TensorDescriptor.from_tensor(y, [16, 32])
    kernels.copy_box[(1,)](
        TensorDescriptor(x[64:65], [39, 32], [64, 1], [16, 32], "nan"), target, 30
    )
    assert torch.equal(y[:9], x.view(40, 64)[31:, :32])
    assert y[9:].isnan().all()
    too_long = TensorDescriptor(x, [41, 32], [64, 1], [16, 32])
    assert fault_of(kernels.copy_box[(1,)], too_long, target, 30).id == "global-out-of-bounds"


@pytest.mark.skipif(
    not hasattr(TensorDescriptor, "round_f32_to_tf32"), reason="needs a newer Triton"
)
def test_a_descriptor_that_rounds_to_tf32(session):
    x, y = randn(16, 32), torch.zeros(16, 32, device=DEVICE)
    source = TensorDescriptor.from_tensor(x, [16, 32], round_f32_to_tf32=True)
    kernels.copy_box[(1,)](source, TensorDescriptor.from_tensor(y, [16, 32]), 0)
    assert not (y.view(torch.int32) % 2**13).any()
    torch.testing.assert_close(y, x, atol=0, rtol=2**-11)


def test_maps_in_scratch_memory(session):
    x, y = randn(40, 64), torch.zeros(40, 64, device=DEVICE)

    def launch():
        with pytest.raises(RuntimeError, match="no allocator was set"):
            kernels.double_through_own_maps[(3,)](x, y, 40)
        triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device=DEVICE))
        kernels.double_through_own_maps[(3,)](x, y, 40)

    contextvars.Context().run(launch)
    assert torch.equal(y, 2 * x)
    assert_clean(session)


def test_gluon(session):
    x, y = randn(32, 32), torch.zeros(32, 32, device=DEVICE)
    layout = gl.NVMMASharedLayout.get_default_for([32, 32], gl.float32)
    maps = [GluonDescriptor.from_tensor(tensor, [32, 32], layout) for tensor in (x, y)]
    kernels.gluon_copy[(1,)](*maps, 4096)
    assert torch.equal(x, y)
    assert_clean(session)
    # If kopt missed it, a GPU would hang.
    if not HAS_GPU:
        fault = fault_of(kernels.gluon_copy[(1,)], *maps, 8192)
        assert fault.id == "sync-deadlock"
        assert fault.location.startswith(marked_line(kernels, "waits"))


def test_the_summary_says_what_a_check_leaves_out_and_names_a_refused_launch(session):
    kernels.waits_for_previous_grid[(1,)](randn(1), launch_pdl=True)
    assert "not checked: waits_for_previous_grid: accesses ahead of" in session.summary()
    fault = fault_of(kernels.waits_for_previous_grid[(1, 70000)], randn(1))
    assert (fault.id, fault.kernel) == ("launch-invalid", "waits_for_previous_grid")
    assert fault.location.startswith(kernels.__file__)


def tuned(configurations, **options):
    configs = [triton.Config({"BLOCK": block, "MASKS": masks}) for block, masks in configurations]
    return triton.autotune(configs, ["n"], **options)(kernels.scale)[
        lambda meta: (triton.cdiv(meta["n"], meta["BLOCK"]),)
    ]


def test_the_autotuner_hides_no_configuration_even_with_its_results_on_disk(arch):
    x, y, configurations = randn(1000), randn(1000), [(8, False), (16, True), (32, False)]
    with kopt.enable(arch, allow="global-out-of-bounds"):
        tuned(configurations, cache_results=True)(randn(1024), y, 1000, 2.0)
    if HAS_GPU:
        tuned(configurations, cache_results=True)(randn(1024), y, 1000, 2.0)
    with kopt.enable(arch):
        fault = fault_of(tuned(configurations, cache_results=True), x, y, 1000, 2.0)
        assert fault.id == "global-out-of-bounds"
        tuned(configurations[:2])(x, y, 1000, 2.0)
        assert torch.equal(y, 2 * x)


def test_a_configuration_that_does_not_fit_is_left_to_the_autotuner(session):
    a, b = randn(128, 1024, dtype=torch.bfloat16), randn(1024, 128, dtype=torch.bfloat16)
    c = torch.zeros(128, 128, device=DEVICE)
    maps = map(TensorDescriptor.from_tensor, (a, b, c), ([128, 128], [128, 128], [128, 128]))
    configs = [triton.Config({}, num_stages=stages) for stages in (8, 2)]
    kernel = triton.autotune(configs, ["k"])(kernels.matmul)
    kernel[(1, 1)](*maps, 1024)
    assert kernel.best_config.num_stages == 2
    assert_clean(session)


def test_do_bench_and_the_figures_of_a_kernel(session):
    x, sums = randn(3, 256), randn(3)
    assert triton.testing.do_bench(lambda: kernels.sum_rows[(3,)](x, sums, 256)) > 0
    torch.testing.assert_close(sums, x.sum(1))
    compiled = kernels.sum_rows[(3,)](x, sums, 256)
    assert (8 <= compiled.n_regs <= 40, compiled.n_spills) == (True, 0)


def import_copy(folder):
    folder.mkdir()
    (path := folder / "moved_kernels.py").write_text(inspect.getsource(kernels))
    spec = importlib.util.spec_from_file_location("moved_kernels", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def test_a_warm_cache_with_no_ptx_and_an_old_path(arch, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TRITON_STORE_BINARY_ONLY", "1")
    x = randn(100)
    with kopt.enable(arch), triton.knobs.compilation.scope():
        triton.knobs.compilation.store_binary_only = True
        kernels.scale.warmup(x, x, 100, 2.0, MASKS=False, grid=(1,))
    kernels.scale.device_caches.clear()
    assert not list(tmp_path.glob("cache/*/*.ptx"))
    for folder in ("first", "second"):
        moved = import_copy(tmp_path / folder)
        with kopt.enable(arch):
            fault = fault_of(moved.scale[(1,)], x, x, 100, 2.0, MASKS=False)
        assert fault.location.startswith(marked_line(moved, "no mask"))


def test_a_finding_can_be_allowed_for_a_kernel_or_for_a_while(arch):
    out = torch.zeros(1, dtype=torch.int32, device=DEVICE)
    with kopt.enable(arch, allow="other:global-race") as session:
        assert fault_of(kernels.last_writer_wins[(2,)], out).id == "global-race"
        with kopt.allow("last_*:global-race"):
            kernels.last_writer_wins[(2,)](out)
        assert fault_of(kernels.last_writer_wins[(2,)], out).id == "global-race"
        assert "2 with a fault, 1 allowed" in session.summary()


def test_an_allowed_overrun_reads_what_it_would_on_a_gpu(session):
    x, sums = randn(1, 256), randn(1)
    with kopt.allow("global-out-of-bounds"):
        kernels.sum_rows[(1,)](x[:, :8], sums, 256)
    torch.testing.assert_close(sums, x.sum(1))


def test_the_frontend_keeps_its_ptxas_and_kopt_needs_none(arch, monkeypatch):
    monkeypatch.setenv("KOPT_PTXAS", sys.executable + "-is-no-ptxas")
    own = triton.knobs.nvidia.ptxas.path
    with kopt.enable(arch) as session:
        assert triton.knobs.nvidia.ptxas.path == own
        kernels.count_up[(1,)](torch.zeros(32, dtype=torch.int32, device=DEVICE), 7)
        assert_clean(session)


@needs_no_gpu
def test_the_interpreter_is_set_aside_and_the_target_is_the_one_chosen(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    for arch in ("sm_100", "sm_80"):
        with kopt.enable(arch):
            moved, x, y = import_copy(tmp_path / arch), randn(16, 32), torch.zeros(16, 32)
            maps = [TensorDescriptor.from_tensor(tensor, [16, 32]) for tensor in (x, y)]
            assert f".target {arch}" in moved.copy_box[(1,)](*maps, 0).asm["ptx"]
            assert torch.equal(x, y)
    assert triton.knobs.runtime.interpret
