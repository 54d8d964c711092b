"""Tensors that seem to be on a GPU.

Every tensor is really on the CPU. It appears to be on the GPU unless it was created for the CPU, or
computed only from such tensors. PyTorch's own code sees the real device, so that it never calls the
CUDA driver.
"""

import sys
from collections.abc import Iterator
from typing import Any
from weakref import WeakSet

import torch
from torch.overrides import TorchFunctionMode

_SEE_REAL_DEVICE = {"torch", "kopt", "tvm_ffi"}
_HALVES = torch.float16, torch.bfloat16
# On the CPU, PyTorch sums these ops' gradients in 16 bits, which fails a GPU test's tolerances.
_REDUCED_IN_16_BITS = torch.nn.functional.layer_norm, torch.nn.functional.group_norm
# On the CPU, these have no `out_dtype`.
_PRODUCTS = torch.mm, torch.bmm, torch.addmm, torch.baddbmm
_host_storages: "WeakSet[Any]" = WeakSet()


def caller_sees_real_device() -> bool:
    """Whether the frame two above this one is in a package that must see the real device."""
    return sys._getframe(2).f_globals.get("__name__", "").partition(".")[0] in _SEE_REAL_DEVICE


def _storage_of(tensor: Any) -> Any:
    try:
        with torch._C.DisableTorchFunction():
            return tensor.untyped_storage()
    except RuntimeError:
        # The tensor is sparse, or wraps another tensor.
        return None


def is_on_fake_gpu(tensor: Any) -> bool:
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
        filter(lambda storage: storage is not None, map(_storage_of, _tensors_in(result)))
    )
    return result


def type_of_device(device: Any) -> str | None:
    if device is None or isinstance(device, int):
        return None if device is None else "cuda"
    return str(device).partition(":")[0]


def _move(tensor: Any, to_gpu: bool, copy: bool = False, **options: Any) -> Any:
    """Copies a tensor that changes device, so that the original and the result do not alias."""
    moved = tensor.to("cpu", copy=copy or to_gpu != is_on_fake_gpu(tensor), **options)
    return moved if to_gpu else _on_host(moved)


def _read_destination(args: Any, kwargs: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
    """Returns the device type and the other options among the arguments of `Tensor.to`."""
    options = dict(kwargs)
    first, *rest = args or [options.pop("device", None)]
    if isinstance(first, torch.Tensor):
        kind = "cuda" if is_on_fake_gpu(first) else first.device.type
        return kind, {**options, "dtype": first.dtype}
    if isinstance(first, torch.dtype):
        return None, options
    names = ("dtype", "non_blocking", "copy")
    return type_of_device(first), options | dict(zip(names, rest, strict=False))


def _in_single_precision(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    def widen(value: Any) -> Any:
        return value.float() if getattr(value, "dtype", None) in _HALVES else value

    out, dtype = kwargs.pop("out", None), kwargs.pop("out_dtype", args[0].dtype)
    result = func(*map(widen, args), **{name: widen(value) for name, value in kwargs.items()})
    return result.to(dtype) if out is None else out.copy_(result)


class RedirectToCpu(TorchFunctionMode):  # type: ignore[misc, unused-ignore]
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
        if func in _REDUCED_IN_16_BITS and args[0].dtype in _HALVES and is_on_fake_gpu(args[0]):
            return _in_single_precision(func, args, kwargs)
        if func in _PRODUCTS and kwargs.get("out_dtype"):
            return _in_single_precision(func, args, kwargs)
        if func is torch.Tensor.to:
            kind, options = _read_destination(args[1:], kwargs)
            # When PyTorch's own code asks for the CPU, it may mean a tensor's real device.
            if kind == "cuda" or (kind == "cpu" and not caller_sees_real_device()):
                return _move(args[0], kind == "cuda", **options)
        if self.default_device is not None and func in torch.utils._device._device_constructors():
            kwargs["device"] = kwargs.get("device") or self.default_device
        if kwargs.get("pin_memory"):
            kwargs["pin_memory"] = False
        kind = type_of_device(kwargs.get("device"))
        inputs = [tensor for value in (*args, *kwargs.values()) for tensor in _tensors_in(value)]
        if kind == "cuda":
            result = func(*args, **kwargs | {"device": "cpu"})
            return _move(result, True) if isinstance(result, torch.Tensor) else result
        result = func(*args, **kwargs)
        is_for_host = (
            not caller_sees_real_device() if kind else not any(map(is_on_fake_gpu, inputs))
        )
        if is_for_host and kind == "cpu" and any(result is tensor for tensor in inputs):
            return _move(result, to_gpu=False)
        return _on_host(result) if is_for_host else result
