"""The ways in which suites ask for a GPU."""

import copy

import numpy as np
import pytest
import torch

import kopt
from machine import needs_no_gpu
from triton_kernels import scale

pytestmark = needs_no_gpu


@pytest.fixture(autouse=True)
def fake_cuda():
    with kopt.enable("sm_100", fake_cuda=True) as session:
        yield session


def doubled(x):
    assert x.is_cuda and x.device.type == "cuda"
    y = torch.empty(x.shape, device=x.device)
    with torch.cuda.device(x.device):
        scale[(1,)](x.contiguous(), y, x.numel(), 2.0)
    return y


def with_default_device():
    torch.set_default_device("cuda")
    try:
        return torch.ones(3)
    finally:
        torch.set_default_device(None)


def within_device():
    with torch.device("cuda"):
        return torch.ones(3)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(3, device="cuda"),
        lambda: torch.ones(3, device=0),
        lambda: torch.tensor([1.0] * 3, device=torch.device("cuda:0")),
        lambda: torch.ones(3).cuda(),
        lambda: torch.ones(3, pin_memory=True).to("cuda", non_blocking=True),
        lambda: torch.ones(3).half().to(device="cuda", dtype=torch.float32),
        lambda: torch.ones(3).to(torch.cuda.current_device(), torch.float32),
        lambda: torch.ones(3).to(torch.zeros(1).cuda()),
        lambda: torch.from_numpy(np.ones(3, np.float32)).cuda(),
        lambda: torch.as_tensor(np.ones(3, np.float32), device="cuda"),
        lambda: torch.ones_like(torch.zeros(3), device="cuda"),
        lambda: torch.zeros(3).cuda().new_ones(3) * torch.tensor(1.0),
        lambda: torch.rand(3, device="cuda", generator=torch.Generator("cuda")).ceil(),
        lambda: torch.nn.LayerNorm(3).cuda().weight,
        lambda: copy.deepcopy(torch.nn.LayerNorm(3).to("cuda")).weight,
        lambda: torch.nn.LayerNorm(3, device="cuda").weight,
        lambda: torch.compile(lambda x: doubled(x) / 2)(torch.ones(3).cuda()),
        with_default_device,
        within_device,
    ],
)
def test_each_way_to_make_a_tensor_of_the_gpu(make):
    assert doubled(make()).tolist() == [2, 2, 2]


def test_the_two_sides_stay_apart():
    host = torch.ones(3)
    gpu = host.cuda()
    back = gpu.cpu()
    scale[(1,)](gpu, gpu, 3, 2.0)
    assert [own.sum().item() for own in (host, gpu, back)] == [3, 6, 3]
    assert [own.is_cuda for own in (host, host + 1, gpu, gpu[1:], back)] == [0, 0, 1, 1, 0]
    assert gpu.to("cuda") is gpu and host.cpu() is host
    assert not gpu.to("cpu").is_cuda and not torch.nn.LayerNorm(3).weight.is_cuda


def test_backward_an_optimizer_and_a_custom_op():
    class Double(torch.autograd.Function):
        forward = backward = staticmethod(lambda _, x: doubled(x))

    @torch.library.custom_op("kopt_test::double", mutates_args=(), device_types="cuda")
    def double(x: torch.Tensor) -> torch.Tensor:
        return doubled(x)

    x = torch.ones(3, device="cuda", requires_grad=True)
    optimizer = torch.optim.Adam([x], lr=1)
    Double.apply(x).sum().backward()
    optimizer.step()
    assert x.grad.is_cuda and double(x.grad).tolist() == [4, 4, 4]
    torch.testing.assert_close(x, torch.zeros(3, device="cuda"))


def test_a_reference_in_bf16_is_as_exact_as_on_a_gpu():
    x = torch.randn(256, 64, device="cuda", generator=torch.manual_seed(0)).bfloat16()
    gradients = []
    for dtype in (torch.bfloat16, torch.float32):
        norm = torch.nn.LayerNorm(64).to("cuda", dtype)
        norm(x.to(dtype)).backward(x.to(dtype))
        gradients.append(norm.weight.grad.bfloat16())
    assert torch.equal(*gradients)
    assert torch.equal(torch.mm(x.t(), x, out_dtype=torch.float32), x.t().float() @ x.float())


def test_questions_about_the_gpu():
    assert torch.cuda.is_available() and torch.cuda.device_count() == 1
    assert torch.cuda.get_device_capability("cuda") == (10, 0)
    assert torch.cuda.get_device_properties(0).shared_memory_per_block_optin == 232448
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    with torch.cuda.stream(stream := torch.cuda.Stream()), torch.autocast("cuda"):
        start.record()
        x = torch.ones(2, 2).cuda()
        assert (x @ x).dtype == torch.float16
    torch.cuda.current_stream().wait_stream(stream)
    torch.cuda.synchronize()
    assert start.elapsed_time(end) > 0 and isinstance(stream, torch.cuda.Stream)


def test_all_is_as_before_afterwards(fake_cuda):
    x = torch.ones(1, device="cuda")
    fake_cuda.disable()
    assert (torch.cuda.is_available(), x.is_cuda, x.device.type) == (False, False, "cpu")
    with kopt.enable():
        assert not torch.cuda.is_available()
