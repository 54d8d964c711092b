"""Makes PyTorch seem to have a GPU, whose memory is the host's."""

import functools
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from types import SimpleNamespace
from typing import Any

import torch

from kopt._frontends import fake_streams
from kopt._frontends.fake_tensors import (
    RedirectToCpu,
    caller_sees_real_device,
    is_on_fake_gpu,
    type_of_device,
)
from kopt._frontends.patches import set_attribute
from kopt._frontends.target import Target

_GPU = torch.device("cuda", 0)
# The fake GPU's memory is small, so that tests which need a large GPU skip themselves.
_MEMORY_BYTES = 8 << 30


def _pretend(undo: ExitStack, owner: Any, name: str, answer: Callable[..., Any]) -> None:
    real = getattr(owner, name, None)

    @functools.wraps(real or answer, updated=())
    def choose(*args: Any, **kwargs: Any) -> Any:
        return (real if real and caller_sees_real_device() else answer)(*args, **kwargs)

    set_attribute(undo, owner, name, choose)


def _pretend_on_tensors(undo: ExitStack, name: str, answer: Any) -> None:
    real = getattr(torch.Tensor, name)

    def get(tensor: Any) -> Any:
        return (
            real.__get__(tensor)
            if caller_sees_real_device() or not is_on_fake_gpu(tensor)
            else answer
        )

    set_attribute(undo, torch.Tensor, name, property(get))


def _pretend_class(undo: ExitStack, owner: Any, name: str, make: Callable[..., Any]) -> None:
    """Replaces a class with another class, so that subclassing and `isinstance` still work."""
    real = getattr(owner, name)

    class Meta(type(real)):  # type: ignore[misc]
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            if cls is not fake:
                return super().__call__(*args, **kwargs)
            return (real if caller_sees_real_device() else make)(*args, **kwargs)

        def __instancecheck__(cls, value: Any) -> bool:
            if cls is not fake:
                return bool(super().__instancecheck__(value))
            return isinstance(value, real) or type(value) is make

    fake = Meta(name, (real,), {"__module__": real.__module__})
    set_attribute(undo, owner, name, fake)


def _describe_gpu(undo: ExitStack, target: Target) -> None:
    major, minor = target.capability
    properties = SimpleNamespace(
        name=f"NVIDIA {target.arch}, run by kopt",
        major=major,
        minor=minor,
        total_memory=_MEMORY_BYTES,
        multi_processor_count=target.multiprocessors,
        max_threads_per_multi_processor=target.threads_per_sm,
        regs_per_multiprocessor=target.registers_per_sm,
        shared_memory_per_block=target.smem_bytes_without_opt_in,
        shared_memory_per_block_optin=target.smem_bytes_per_block,
        shared_memory_per_multiprocessor=target.smem_bytes_per_sm,
        warp_size=32,
    )
    answers = {
        "is_available": True,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "current_device": 0,
        "get_device_capability": target.capability,
        "get_device_name": properties.name,
        "get_device_properties": properties,
        "mem_get_info": (_MEMORY_BYTES, _MEMORY_BYTES),
        **dict.fromkeys(["current_stream", "default_stream"], fake_streams.Stream()),
        "stream": nullcontext(),
        **dict.fromkeys(["init", "set_device", "set_stream", "synchronize"]),
        **dict.fromkeys(["empty_cache", "reset_peak_memory_stats"]),
    }
    for name, answer in answers.items():
        _pretend(undo, torch.cuda, name, lambda *_, answer=answer, **__: answer)
    for name in ("manual_seed", "manual_seed_all"):
        _pretend(undo, torch.cuda, name, torch.default_generator.manual_seed)
    _pretend(undo, torch._C, "_cuda_getCurrentRawStream", lambda device: 0)
    _pretend_class(undo, torch.cuda, "Stream", fake_streams.Stream)
    _pretend_class(undo, torch.cuda, "Event", fake_streams.Event)
    for name in ("device", "device_of"):
        _pretend_class(undo, torch.cuda, name, lambda _: nullcontext())


def _redirect_names(undo: ExitStack, mode: RedirectToCpu) -> None:
    """Patches the functions that take a device but bypass every TorchFunctionMode."""
    generator, autocast = torch.Generator, torch.autocast.__init__
    _pretend_class(undo, torch, "Generator", lambda device=None: generator())
    set_default_device = torch.set_default_device

    def set_default(device: Any) -> None:
        mode.default_device = device if type_of_device(device) == "cuda" else None
        set_default_device(device if mode.default_device is None else None)

    def cast_on_cpu(
        self: Any, device_type: str, dtype: Any = None, *rest: Any, **more: Any
    ) -> None:
        if device_type == "cuda":
            device_type, dtype = "cpu", dtype or torch.float16
        autocast(self, device_type, dtype, *rest, **more)

    set_attribute(undo, torch, "set_default_device", set_default)
    set_attribute(undo, torch.autocast, "__init__", cast_on_cpu)
    for name in ("custom_fwd", "custom_bwd"):
        real = getattr(torch.amp, name)
        on_cpu = lambda *args, real=real, **more: real(*args, **more | {"device_type": "cpu"})  # noqa: E731
        set_attribute(undo, torch.amp, name, on_cpu)


def _reenter(undo: ExitStack, mode: RedirectToCpu) -> None:
    """Re-enters the mode in calls that run user code, as a mode is off while it handles a call."""

    def within_mode(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with mode:
                return function(*args, **kwargs)

        return call

    register = torch.library.Library.impl

    def register_for_cpu(
        library: Any, name: Any, kernel: Any, dispatch_key: str = "", **more: Any
    ) -> Any:
        key = dispatch_key or library.dispatch_key
        if library.ns in ("aten", "prims") or key not in ("CUDA", "CompositeExplicitAutograd"):
            return register(library, name, kernel, dispatch_key, **more)
        return register(library, name, within_mode(kernel), key.replace("CUDA", "CPU"), **more)

    backward = within_mode(torch.autograd._engine_run_backward)
    set_attribute(undo, torch.autograd, "_engine_run_backward", backward)
    set_attribute(undo, torch.library.Library, "impl", register_for_cpu)


def install(undo: ExitStack, target: Target) -> None:
    # Inductor would generate C++ for these CPU tensors, and Dynamo would see their real device.
    undo.enter_context(torch.compiler.set_stance("force_eager"))
    mode = RedirectToCpu()
    _describe_gpu(undo, target)
    for name, answer in {"device": _GPU, "is_cuda": True, "is_cpu": False}.items():
        _pretend_on_tensors(undo, name, answer)
    _pretend(undo, torch.Tensor, "get_device", lambda tensor: 0 if is_on_fake_gpu(tensor) else -1)
    _redirect_names(undo, mode)
    _reenter(undo, mode)
    undo.enter_context(mode)
