"""What only a GPU can show."""

import pytest
import torch

import kopt
import triton_kernels as kernels
from machine import marked_line, needs_gpu, randn

pytestmark = needs_gpu


def test_a_launch_is_checked_once_whatever_its_floats_and_its_data(session):
    for factor in (1.5, 2.5, float("nan")):
        kernels.scale[(8,)](randn(1000), randn(1000), 1000, factor)
        kernels.count_up[(1,)](torch.randint(9, (32,), device="cuda"), 7)
    assert session.summary().startswith("2 launches of 2 kernels")


def test_a_kernel_that_ran_before_is_checked_too_and_only_while_kopt_is_on():
    x = randn(1024)
    launch = kernels.scale[(8,)]
    launch(x[:1000], x, 1000, 1.0, MASKS=False)
    with kopt.enable(), pytest.raises(kopt.RunError):
        launch(x[:1000], x, 1000, 1.0, MASKS=False)
    launch(x[:1000], x, 1000, 1.0, MASKS=False)


@pytest.mark.parametrize("deny", [(), "sync-unproven"])
def test_a_capture_cannot_read_indices_and_says_so(deny):
    x, y, indices = randn(32), torch.zeros(32, device="cuda"), torch.arange(32, device="cuda")
    kernels.gather[(1,)](x, indices, randn(32), 2.0)
    with kopt.enable(deny=deny) as session, torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y.zero_()
        try:
            kernels.gather[(1,)](x, indices, y, 2.0)
        except kopt.RunError as error:
            assert deny and error.report.errors[0].id == "sync-unproven"
    graph.replay()
    assert torch.equal(y, 2 * x) != bool(deny)
    assert "1 not checked" in session.summary()


def model(x, weight, tokens):
    hidden = torch.nn.functional.layer_norm(weight[tokens] + x, x.shape[-1:])
    return torch.cat([hidden.softmax(-1), hidden.t().contiguous().t().relu()], 1).sum(0)


def test_torch_compile_is_checked_with_cold_and_warm_caches():
    args = randn(37, 100), randn(50, 100).requires_grad_(), torch.randint(50, (37,), device="cuda")
    torch.compile(model)(*args).sum().backward()
    for _ in range(2):
        torch.compiler.reset()
        with kopt.enable() as session:
            (result := torch.compile(model)(*args)).sum().backward()
        torch.testing.assert_close(result, model(*args), atol=1e-4, rtol=1e-4)
        assert "0 with a fault, 0 allowed, 0 not checked" in session.summary()


def test_a_users_kernel_under_torch_compile(session):
    @torch.compile(fullgraph=True)
    def double(x):
        y = torch.empty_like(x)
        kernels.scale[(8,)](x + 1, y, 1000, 2.0, MASKS=False, BLOCK=128)
        return y

    with pytest.raises(kopt.RunError) as raised:
        double(randn(1000))
    assert raised.value.report.errors[0].location.startswith(marked_line(kernels, "no mask"))


def test_another_target_than_the_gpu_is_refused():
    with pytest.raises(kopt.FrontendError, match="CUDA_VISIBLE_DEVICES"):
        kopt.enable("sm_75")
