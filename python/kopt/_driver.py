"""The CUDA driver, through NVIDIA's cuda-bindings, which is imported only when a GPU is needed."""

import importlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any


class DriverError(RuntimeError):
    """The GPU, its driver or the package cuda-bindings is missing, or a driver call has failed."""


@cache
def bindings() -> Any:
    try:
        driver = importlib.import_module("cuda.bindings.driver")
        (status,) = driver.cuInit(0)
    except (ImportError, RuntimeError) as error:
        raise DriverError(
            f"this needs a GPU, its driver, and the package cuda-bindings: {error}"
        ) from error
    if status:
        raise DriverError(f"this needs a GPU: cuInit failed with {status.name}")
    return driver


def call(function: str, *arguments: Any) -> Any:
    status, *results = getattr(bindings(), function)(*arguments)
    if status:
        raise DriverError(f"{function} failed with {status.name}")
    return results[0] if results else None


@cache
def _primary_context(device: int) -> Any:
    return call("cuDevicePrimaryCtxRetain", call("cuDeviceGet", device))


def context_for(device: int | None) -> Any:
    """The current context if it is on that device, or else the device's primary context."""
    current = call("cuCtxGetCurrent")
    if int(current) and device in (None, int(call("cuCtxGetDevice"))):
        return current
    return _primary_context(device or 0)


@contextmanager
def inside(context: Any) -> Iterator[None]:
    call("cuCtxPushCurrent", context)
    try:
        yield
    finally:
        call("cuCtxPopCurrent")


def launch_config(
    blocks: Sequence[int], threads: Sequence[int], smem_bytes: int, dependent: bool, stream: int
) -> Any:
    driver = bindings()
    config = driver.CUlaunchConfig()
    config.gridDimX, config.gridDimY, config.gridDimZ = blocks
    config.blockDimX, config.blockDimY, config.blockDimZ = threads
    config.sharedMemBytes, config.hStream = smem_bytes, driver.CUstream(stream)
    if dependent:
        early = driver.CUlaunchAttribute()
        early.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        early.value.programmaticStreamSerializationAllowed = 1
        config.attrs, config.numAttrs = [early], 1
    return config


def stream_handle(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    return int(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream)))


def is_capturing(stream: int) -> bool:
    # The default stream cannot be captured, and querying it can break another stream's capture.
    return stream > 1 and bool(call("cuStreamIsCapturing", stream))


def order_streams(first: int, then: int) -> None:
    """Makes `then` wait for the work that is now on `first`. Their context must be current."""
    if max(first, 1) == max(then, 1) or is_capturing(first) or is_capturing(then):
        return
    event = call("cuEventCreate", bindings().CUevent_flags.CU_EVENT_DISABLE_TIMING)
    try:
        call("cuEventRecord", event, first)
        call("cuStreamWaitEvent", then, event, 0)
    finally:
        call("cuEventDestroy", event)
