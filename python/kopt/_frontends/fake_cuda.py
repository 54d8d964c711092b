"""Makes PyTorch seem to have a GPU, whose memory is the host's.

Every tensor lies on the CPU. It counts as the GPU's unless it was made for the CPU, or from tensors
that all were. PyTorch's own code is told the truth, so that it never reaches for a driver.
"""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext
from types import SimpleNamespace
from typing import Any
from weakref import WeakSet

import torch
from torch.overrides import TorchFunctionMode

from kopt._frontends import timeless
from kopt._frontends.patches import set_attribute
from kopt._frontends.target import Target

_GPU = torch.device("cuda", 0)
# It is small, so that tests which need a large GPU skip themselves.
_MEMORY_BYTES = 8 << 30
_TOLD_THE_TRUTH = {"torch", "kopt", "tvm_ffi"}
_HALVES = torch.float16, torch.bfloat16
# On the CPU, PyTorch sums these ops' gradients in 16 bits, which fails a GPU test's tolerances.
_SUMMED_IN_HALVES = torch.nn.functional.layer_norm, torch.nn.functional.group_norm
# On the CPU, these have no `out_dtype`.
_PRODUCTS = torch.mm, torch.bmm, torch.addmm, torch.baddbmm
_host_storages: "WeakSet[Any]" = WeakSet()


def _caller_knows_better() -> bool:
    """Of the function that has called this one's caller."""
    return sys._getframe(2).f_globals.get("__name__", "").partition(".")[0] in _TOLD_THE_TRUTH


def _storage_of(tensor: Any) -> Any:
    try:
        with torch._C.DisableTorchFunction():
            return tensor.untyped_storage()
    except RuntimeError:
        # It is sparse, or wraps another.
        return None


def _is_on_gpu(tensor: Any) -> bool:
    storage = _storage_of(tensor)
    if storage is None:
        return True
    # Memory that cannot be resized is borrowed, as from NumPy.
    return storage.device.type == "cpu" and storage.resizable() and storage not in _host_storages


def _tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, tuple | list):
        for member in value:
            if isinstance(member, torch.Tensor):
                yield member


def _on_host(result: Any) -> Any:
    _host_storages.update(
        filter(lambda own: own is not None, map(_storage_of, _tensors_in(result)))
    )
    return result


def _type_of(device: Any) -> str | None:
    if device is None or isinstance(device, int):
        return None if device is None else "cuda"
    return str(device).partition(":")[0]


def _move(tensor: Any, to_gpu: bool, copy: bool = False, **options: Any) -> Any:
    """A tensor that changes sides is copied, so that a write to one leaves the other alone."""
    moved = tensor.to("cpu", copy=copy or to_gpu != _is_on_gpu(tensor), **options)
    return moved if to_gpu else _on_host(moved)


def _read_destination(args: Any, kwargs: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
    """From the arguments of `Tensor.to`."""
    options = dict(kwargs)
    first, *rest = args or [options.pop("device", None)]
    if isinstance(first, torch.Tensor):
        kind = "cuda" if _is_on_gpu(first) else first.device.type
        return kind, {**options, "dtype": first.dtype}
    if isinstance(first, torch.dtype):
        return None, options
    names = ("dtype", "non_blocking", "copy")
    return _type_of(first), options | dict(zip(names, rest, strict=False))


def _in_single_precision(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    def widen(value: Any) -> Any:
        return value.float() if getattr(value, "dtype", None) in _HALVES else value

    out, dtype = kwargs.pop("out", None), kwargs.pop("out_dtype", args[0].dtype)
    result = func(*map(widen, args), **{name: widen(value) for name, value in kwargs.items()})
    return result.to(dtype) if out is None else out.copy_(result)


class _Redirect(TorchFunctionMode):  # type: ignore[misc, unused-ignore]
    default_device: Any = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if func in (torch.Tensor.cuda, torch.Tensor.cpu):
            return _move(args[0], to_gpu=func is torch.Tensor.cuda)
        if func is torch.Tensor.pin_memory:
            return _on_host(args[0].clone())
        if func is torch.Tensor.record_stream:
            return None
        if func is torch._C._nn._parse_to:
            return func(*args, **kwargs)
        if func in _SUMMED_IN_HALVES and args[0].dtype in _HALVES and _is_on_gpu(args[0]):
            return _in_single_precision(func, args, kwargs)
        if func in _PRODUCTS and kwargs.get("out_dtype"):
            return _in_single_precision(func, args, kwargs)
        if func is torch.Tensor.to:
            kind, options = _read_destination(args[1:], kwargs)
            # To PyTorch, the CPU is also where the GPU's tensors are.
            if kind == "cuda" or (kind == "cpu" and not _caller_knows_better()):
                return _move(args[0], kind == "cuda", **options)
        if self.default_device is not None and func in torch.utils._device._device_constructors():
            kwargs["device"] = kwargs.get("device") or self.default_device
        if kwargs.get("pin_memory"):
            kwargs["pin_memory"] = False
        kind = _type_of(kwargs.get("device"))
        inputs = [own for value in (*args, *kwargs.values()) for own in _tensors_in(value)]
        if kind == "cuda":
            result = func(*args, **kwargs | {"device": "cpu"})
            return _move(result, True) if isinstance(result, torch.Tensor) else result
        result = func(*args, **kwargs)
        is_for_host = not _caller_knows_better() if kind else not any(map(_is_on_gpu, inputs))
        if is_for_host and kind == "cpu" and any(result is own for own in inputs):
            return _move(result, to_gpu=False)
        return _on_host(result) if is_for_host else result


def _pretend(undo: ExitStack, owner: Any, name: str, answer: Callable[..., Any]) -> None:
    real = getattr(owner, name, None)

    @functools.wraps(real or answer, updated=())
    def choose(*args: Any, **kwargs: Any) -> Any:
        return (real if real and _caller_knows_better() else answer)(*args, **kwargs)

    set_attribute(undo, owner, name, choose)


def _pretend_on_tensors(undo: ExitStack, name: str, answer: Any) -> None:
    real = getattr(torch.Tensor, name)

    def get(tensor: Any) -> Any:
        return real.__get__(tensor) if _caller_knows_better() or not _is_on_gpu(tensor) else answer

    set_attribute(undo, torch.Tensor, name, property(get))


def _pretend_class(undo: ExitStack, owner: Any, name: str, make: Callable[..., Any]) -> None:
    """It stays a class, which code may derive from or test for."""
    real = getattr(owner, name)

    class Meta(type(real)):  # type: ignore[misc]
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            if cls is not fake:
                return super().__call__(*args, **kwargs)
            return (real if _caller_knows_better() else make)(*args, **kwargs)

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
        **dict.fromkeys(["current_stream", "default_stream"], timeless.Stream()),
        "stream": nullcontext(),
        **dict.fromkeys(["init", "set_device", "set_stream", "synchronize"]),
        **dict.fromkeys(["empty_cache", "reset_peak_memory_stats"]),
    }
    for name, answer in answers.items():
        _pretend(undo, torch.cuda, name, lambda *_, answer=answer, **__: answer)
    for name in ("manual_seed", "manual_seed_all"):
        _pretend(undo, torch.cuda, name, torch.default_generator.manual_seed)
    _pretend(undo, torch._C, "_cuda_getCurrentRawStream", lambda device: 0)
    _pretend_class(undo, torch.cuda, "Stream", timeless.Stream)
    _pretend_class(undo, torch.cuda, "Event", timeless.Event)
    for name in ("device", "device_of"):
        _pretend_class(undo, torch.cuda, name, lambda _: nullcontext())


def _redirect_names(undo: ExitStack, mode: _Redirect) -> None:
    """These take a device, and no mode sees them."""
    generator, autocast = torch.Generator, torch.autocast.__init__
    _pretend_class(undo, torch, "Generator", lambda device=None: generator())
    set_default_device = torch.set_default_device

    def set_default(device: Any) -> None:
        mode.default_device = device if _type_of(device) == "cuda" else None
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


def _reenter(undo: ExitStack, mode: _Redirect) -> None:
    """A mode is off while it handles a call, and these calls run the user's code."""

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
    # Inductor would only write C++ for these tensors, and Dynamo would see through the disguise.
    undo.enter_context(torch.compiler.set_stance("force_eager"))
    mode = _Redirect()
    _describe_gpu(undo, target)
    for name, answer in {"device": _GPU, "is_cuda": True, "is_cpu": False}.items():
        _pretend_on_tensors(undo, name, answer)
    _pretend(undo, torch.Tensor, "get_device", lambda tensor: 0 if _is_on_gpu(tensor) else -1)
    _redirect_names(undo, mode)
    _reenter(undo, mode)
    undo.enter_context(mode)
