"""The memory behind a frontend's arguments."""

import bisect
import gc
import sys
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeVar

from kopt._arrays import DeviceArray, is_on_host, view_array, view_host_array, view_tensor

Found = TypeVar("Found")


def live_instances(kind: type[Found]) -> list[Found]:
    # `isinstance` would evaluate lazy proxies, and trigger the warnings of deprecated ones.
    return [found for found in gc.get_objects() if issubclass(type(found), kind)]


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def view_of(value: Any) -> DeviceArray:
    if is_tensor(value):
        return view_tensor(value)
    return view_host_array(value) if is_on_host(value) else view_array(value, 0)


def bytes_at(address: int, count: int, owner: Any = None) -> DeviceArray:
    return DeviceArray(address, -1, "i8", 1, (count,), (1,), owner)


def storage_of(view: DeviceArray) -> DeviceArray:
    """The whole allocation behind a view, or only the view if its library does not say."""
    if hasattr(view.capsule, "data_ptr"):
        return bytes_at(view.capsule.data_ptr(), view.capsule.nbytes(), view.capsule)
    return bytes_at(view.address, view.span, view)


def rest_of_storage(view: DeviceArray, element_bytes: int) -> DeviceArray:
    """A 1-D view from the start of this view to the end of its storage."""
    storage = storage_of(view)
    count = (storage.address + storage.span - view.address) // element_bytes
    return replace(view, shape=(count,), strides=(1,), element_bytes=element_bytes)


def without_overlaps(storages: Iterable[DeviceArray]) -> list[DeviceArray]:
    merged: list[DeviceArray] = []
    for storage in sorted(storages, key=lambda storage: storage.address):
        if merged and storage.address < merged[-1].address + merged[-1].span:
            last = merged.pop()
            count = max(last.span, storage.address + storage.span - last.address)
            storage = bytes_at(last.address, count, (last, storage))
        if storage.span:
            merged.append(storage)
    return merged


def storages_holding(addresses: Iterable[int]) -> list[DeviceArray]:
    """The storages of live tensors that contain any of the addresses. Takes about 0.1 s."""
    if "torch" not in sys.modules:
        return []
    torch, wanted, found = sys.modules["torch"], sorted(addresses), []
    for tensor in live_instances(torch.Tensor):
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
            continue
        try:
            storage = tensor.untyped_storage()
            start = storage.data_ptr()
        except RuntimeError:
            # The tensor is sparse, or wraps another tensor.
            continue
        first = bisect.bisect_left(wanted, start)
        if start and first < len(wanted) and wanted[first] < start + storage.nbytes():
            found.append(bytes_at(start, storage.nbytes(), storage))
    return found
