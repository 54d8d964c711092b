"""From the arguments of a launch to the options that describe it to a check or a run."""

from collections.abc import Hashable, Sequence
from typing import Any

from kopt._argument_options import MAX_FETCHED_BYTES, ArgumentOptions
from kopt._arguments import (
    check_element,
    check_shape,
    declared_arguments,
    element_of,
    encode,
    naming_argument,
    ptx_type_of,
)
from kopt._arrays import (
    DeviceArray,
    copy_to_host,
    is_array,
    is_on_gpu,
    row_major_strides,
    stream_source,
    view_array,
    view_host_array,
)
from kopt._report import KernelProperties, Record
from kopt._tensor_map import TensorMap, check_map


class RunArguments(ArgumentOptions):
    """Describes the arguments of `Kernel.run`, whose arrays are on the CPU."""

    def __init__(self, kernel: KernelProperties, values: Sequence[Any]) -> None:
        """Raises TypeError or ValueError."""
        super().__init__()
        sizes = kernel.parameter_sizes or []
        for index, (value, declared) in enumerate(declared_arguments(kernel, values)):
            with naming_argument(kernel, index):
                ptx_type = None if declared else ptx_type_of(kernel, index)
                self._add(index, value, declared, sizes[0], ptx_type)
            sizes = sizes[declared.parameters if declared else 1 :]

    def _add(
        self, index: int, value: Any, declared: Record | None, size: int, ptx_type: str | None
    ) -> None:
        kind = declared and declared.kind
        if isinstance(value, TensorMap):
            if declared and kind == "tensor_map":
                check_map(value, declared)
            else:
                box = "x".join(map(str, value.box))
                self.options["map"].append(f"{index}=box={box},swizzle={value.swizzle or 0}")
            self._add_array(index, value.array, None)
        elif kind in ("memref", "tensor_map"):
            self._add_array(index, value, declared)
        elif kind in (None, "pointer") and self._is_array(value) and not _is_record(value):
            self._add_array(index, value, None)
        elif value is None:
            self.options["arg"].append(f"{index}=null")
        else:
            (data,) = encode(value, declared, [size], ptx_type)
            self.set_bytes(index, 0, data)

    def _is_array(self, value: Any) -> bool:
        return is_array(value)

    def _add_array(self, index: int, value: Any, declared: Record | None) -> None:
        view = view_host_array(value)
        if declared:
            check_element(view.element, declared)
        self._describe(index, view, declared)
        self.lend(index, view.address, view, view)

    def _describe(self, index: int, view: DeviceArray, declared: Record | None) -> None:
        if declared and declared.kind == "memref":
            check_shape(view.shape, declared)
        self.describe(index, view)


class CheckArguments(RunArguments):
    """Describes the arguments of `Kernel.check`.

    An array may also be on a GPU or be only a shape, and `...` leaves an argument out.
    """

    def __init__(self, kernel: KernelProperties, values: Sequence[Any]) -> None:
        self._first_uses: dict[Hashable, int] = {}
        super().__init__(kernel, values)

    def _add(
        self, index: int, value: Any, declared: Record | None, size: int, ptx_type: str | None
    ) -> None:
        if value is not ...:
            super()._add(index, value, declared, size, ptx_type)

    def _is_array(self, value: Any) -> bool:
        return is_array(value) or isinstance(value, tuple) or len(getattr(value, "shape", ())) > 0

    def _add_array(self, index: int, value: Any, declared: Record | None) -> None:
        view = _view_anywhere(value)
        if view is None or (declared and view.element != element_of(declared)[0]):
            self._add_shape(index, value, declared)
        elif not is_on_gpu(value):
            self._describe(index, view, declared)
            self.lend(index, view.address, view, view)
        else:
            self._add_device_array(index, value, view, declared)

    def _repeats(self, index: int, identity: Hashable) -> bool:
        """Whether an earlier argument is the same array. If so, adds the option that says so."""
        first = self._first_uses.setdefault(identity, index)
        if first != index:
            self.options["arg"].append(f"{index}=same:{first}")
        return first != index

    def _add_device_array(
        self, index: int, value: Any, view: DeviceArray, declared: Record | None
    ) -> None:
        if self._repeats(index, (view.address, view.element, view.shape, view.strides)):
            return
        self._describe(index, view, declared)
        if view.element.startswith("i") and view.span <= MAX_FETCHED_BYTES:
            address, owner = copy_to_host(view, stream_source([value])())
            self.lend(index, address, view, owner)

    def _add_shape(self, index: int, value: Any, declared: Record | None) -> None:
        if not isinstance(value, tuple | list) and not hasattr(value, "shape"):
            raise TypeError(f"expected an array or a shape, got {type(value).__name__}")
        shape = tuple(getattr(value, "shape", value))
        size = getattr(getattr(value, "dtype", None), "itemsize", 0)
        element, size = element_of(declared) if declared else (f"opaque{8 * size}", size)
        # A bare shape does not say how many bytes lie behind a pointer.
        if not size or (hasattr(value, "shape") and self._repeats(index, id(value))):
            return
        self._describe(
            index,
            DeviceArray(0, 0, element, size, shape, _strides_of(value, shape), None),
            declared,
        )
        if not hasattr(value, "shape"):
            # A bare shape has no strides, so the memref's type decides them.
            self.options["view"].pop()


def _view_anywhere(value: Any) -> DeviceArray | None:
    """Views an array on any device. Returns None if it has no memory, as a meta tensor has none."""
    if not is_array(value) or getattr(value, "is_meta", False):
        return None
    return (
        view_array(value, stream_source([value])()) if is_on_gpu(value) else view_host_array(value)
    )


def _strides_of(array: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    if callable(getattr(array, "stride", None)):
        return tuple(array.stride())
    if getattr(array, "strides", None) and hasattr(array, "itemsize"):
        return tuple(stride // array.itemsize for stride in array.strides)
    return row_major_strides(shape)


def _is_record(value: Any) -> bool:
    """Whether it is a NumPy structured array, which represents a struct passed by value."""
    return bool(getattr(getattr(value, "dtype", None), "names", None))
