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
    # `isinstance` would wake lazy proxies, and trip the warnings of deprecated ones.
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
    """All the memory of which it is a view, as far as its library tells."""
    if hasattr(view.capsule, "data_ptr"):
        return bytes_at(view.capsule.data_ptr(), view.capsule.nbytes(), view.capsule)
    return bytes_at(view.address, view.span, view)


def rest_of_storage(view: DeviceArray, element_bytes: int) -> DeviceArray:
    """From its start to the end of its storage, as one row."""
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
    """Those of all live tensors that have one of the addresses. It takes a tenth of a second."""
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
            # It is sparse, or wraps another.
            continue
        first = bisect.bisect_left(wanted, start)
        if start and first < len(wanted) and wanted[first] < start + storage.nbytes():
            found.append(bytes_at(start, storage.nbytes(), storage))
    return found
