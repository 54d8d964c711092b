"""Emitting kopt's ops through a frontend's own MLIR bindings, called the host here.

Each function takes the host's `ir` module and builds at its current insertion point. The ops are
unregistered there and use builtin types only, so a struct becomes a buffer of bytes with a view for
each member. Every size, offset and rule comes from the C++ side.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kopt import _native
from kopt._host import checked_integer, emit, memref_type, quoted
from kopt._report import Report

_REGISTER_COUNTS = range(24, 257, 8)


def _leaves(tree: Any) -> Iterator[Any]:
    for branch in tree if isinstance(tree, tuple | list) else [tree]:
        yield from _leaves(branch) if isinstance(branch, tuple | list) else [branch]


def _nesting(tree: Any) -> Any:
    return [_nesting(branch) for branch in tree] if isinstance(tree, tuple | list) else None


def _lay_out(memref: str, attributes: Mapping[str, int | None]) -> dict[str, Any]:
    given = ", ".join(
        f"{key} = {checked_integer(value, key, 0)}"
        for key, value in attributes.items()
        if value is not None
    )
    result = _native.lay_out(memref, f"{{{given}}}")
    for error in Report(result.report).errors:
        raise ValueError(error.message.removeprefix("'kopt.smem.alloc' op "))
    layout: dict[str, Any] = json.loads(result.output)
    return layout


def _numeric(element: Any) -> str:
    """Returns the text of an element type. Raises TypeError unless it is a number or a vector."""
    text = str(element)
    if (
        not re.fullmatch(r"[\w<>]+", text)
        or not Report(_native.lay_out(f"memref<8x{text}, 3>", "").report).ok
    ):
        raise TypeError(f"the element type must be numeric, got {text}")
    return text


@dataclass(frozen=True)
class Array:
    """A member of a `Struct` or `Union` that has a shape or an alignment of its own."""

    element: Any
    """A numeric MLIR type or its name, such as `"f32"`, or a `Struct` or `Union`."""
    shape: int | Sequence[int] = ()
    """One size or several. The default is a single element."""
    alignment: int | None = None
    """The alignment in bytes, if it must be more than the element's own."""

    def __post_init__(self) -> None:
        object.__setattr__(
            self,
            "shape",
            tuple(checked_integer(size, "an array's size", 1) for size in _leaves(self.shape)),
        )

    def _sizes(self) -> list[int]:
        return list(_leaves(self.shape))

    def __str__(self) -> str:
        element = str(self.element) if isinstance(self.element, Struct) else _numeric(self.element)
        aligned = (
            ""
            if self.alignment is None
            else f" align {checked_integer(self.alignment, 'alignment', 0)}"
        )
        return (memref_type(self._sizes(), element) if self.shape else element) + aligned


class Struct:
    """A struct type in C's layout, for `SmemAllocator.allocate`.

    The members come in a mapping, as keyword arguments, or both. Each is a numeric MLIR type or its
    name, an `Array`, a `Struct` or a `Union`. `str` returns the type's MLIR text. Raises
    `TypeError` or `ValueError` for an invalid member, or if there is none.
    """

    _keyword = "struct"

    def __init__(self, members: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        given = {**(members or {}), **more}
        self.members = {
            name: member if isinstance(member, Array) else Array(member)
            for name, member in given.items()
        }
        """A dictionary of each member, as an `Array`, by its name."""
        fields = (f"{quoted(name)}: {member}" for name, member in self.members.items())
        self._text = f"!kopt.{self._keyword}<{', '.join(fields)}>"
        layout = _lay_out(f"memref<{self}, 3>", {})
        self.size: int = layout["size"]
        """The size in bytes, including padding."""
        self.alignment: int = layout["alignment"]
        """The alignment in bytes."""
        self.offsets: dict[str, int] = {
            member["name"]: member["offset"] for member in layout["members"]
        }
        """The offset in bytes of each member, by its name."""

    def __str__(self) -> str:
        return self._text


class Union(Struct):
    """A `Struct` whose members all start at offset 0."""

    _keyword = "union"


class StructView:
    """An allocated struct or union, as `SmemAllocator.allocate` returns it.

    `view.name` or `view["name"]` builds a memref of that member at the current insertion point. For
    a nested struct it returns another view, and for an array of structs a list of views.
    """

    def __init__(self, ir: Any, struct: Struct, buffer: Any, offset: int = 0) -> None:
        self._ir, self._struct, self._buffer, self._offset = ir, struct, buffer, offset

    def __getitem__(self, name: str) -> Any:
        member, offset = self._struct.members[name], self._offset + self._struct.offsets[name]
        if isinstance(member.element, Struct):
            return self._nested(member.element, member._sizes(), offset)
        index = self._ir.IntegerAttr.get(self._ir.IndexType.get(), offset)
        shift = emit(self._ir, "arith.constant", "index", attributes={"value": index})
        return emit(
            self._ir,
            "memref.view",
            memref_type(member._sizes(), str(member.element), ", 3"),
            [self._buffer, shift],
        )

    def _nested(self, struct: Struct, shape: Sequence[int], offset: int) -> Any:
        if not shape:
            return StructView(self._ir, struct, self._buffer, offset)
        step = _lay_out(memref_type(shape[1:], str(struct), ", 3"), {})["size"]
        return [self._nested(struct, shape[1:], offset + index * step) for index in range(shape[0])]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._struct.members:
            raise AttributeError(name)
        return self[name]


class SmemAllocator:
    """Allocates shared memory in the kernel that is being built.

    `ir` is the `ir` module of your MLIR bindings. Each method builds at the current insertion
    point, with the calling Python line as the location, and raises `TypeError` or `ValueError` for
    an invalid argument. An `alignment` is a power of two in bytes, up to 1024. A `name` labels the
    buffer in the report.
    """

    def __init__(self, ir: Any) -> None:
        self._ir = ir

    def _alloc(self, memref: str, name: str | None, **numbers: int | None) -> Any:
        ir = self._ir
        _lay_out(memref, numbers)
        wide = ir.IntegerType.get_signless(64)
        attributes = {
            key: ir.IntegerAttr.get(wide, value)
            for key, value in numbers.items()
            if value is not None
        }
        if name is not None:
            attributes["name"] = ir.StringAttr.get(name)
        return emit(ir, "kopt.smem.alloc", memref, attributes=attributes)

    def allocate(
        self, what: int | Struct, alignment: int | None = None, *, name: str | None = None
    ) -> Any:
        """Allocates raw bytes, or a struct or union.

        If `what` is a number of bytes, returns a memref of `i8`. If it is a `Struct` or a `Union`,
        returns a `StructView`.
        """
        if not isinstance(what, Struct):
            return self._alloc(
                memref_type([checked_integer(what, "a size in bytes", 0)], "i8", ", 3"),
                name,
                alignment=alignment,
            )
        alignment = _lay_out(f"memref<{what}, 3>", {"alignment": alignment})["alignment"]
        return StructView(self._ir, what, self.allocate(what.size, alignment, name=name))

    def allocate_array(
        self, element: Any, count: int = 1, alignment: int | None = None, *, name: str | None = None
    ) -> Any:
        """Allocates `count` elements of a numeric type, and returns a 1-D memref."""
        return self.allocate_tensor(
            element, checked_integer(count, "an array's size", 1), alignment=alignment, name=name
        )

    def allocate_tensor(
        self,
        element: Any,
        shape: Any,
        strides: Any = None,
        *,
        alignment: int | None = None,
        swizzle: int | None = None,
        name: str | None = None,
    ) -> Any:
        """Allocates a buffer of a numeric type, and returns a memref.

        The layout is row-major unless `strides` is given, in elements. `shape` and `strides` may be
        nested alike, as in CuTe, and are flattened. `swizzle` is 32, 64 or 128 bytes.
        """
        layout = ""
        if strides is not None:
            if _nesting(shape) != _nesting(strides):
                raise ValueError(
                    f"the shape {shape} and the strides {strides} must be nested alike"
                )
            steps = [checked_integer(stride, "a stride", 0) for stride in _leaves(strides)]
            layout = f", strided<{steps}>"
        sizes = [checked_integer(size, "a size", 0) for size in _leaves(shape)]
        return self._alloc(
            memref_type(sizes, _numeric(element), f"{layout}, 3"),
            name,
            alignment=alignment,
            swizzle=swizzle,
        )

    def deallocate(self, buffer: Any) -> None:
        """Ends the use of a memref or a `StructView`, with `kopt.smem.dealloc`."""
        emit(
            self._ir,
            "kopt.smem.dealloc",
            operands=[buffer._buffer if isinstance(buffer, StructView) else buffer],
        )

    def size(self) -> Any:
        """Returns the kernel's total bytes of dynamic shared memory, as an `index` value."""
        return emit(self._ir, "kopt.smem.size", "index")


def _change_registers(ir: Any, op: str, count: int) -> None:
    if checked_integer(count, "a register count", 0) not in _REGISTER_COUNTS:
        raise ValueError(f"a register count must be a multiple of 8 in [24, 256], got {count}")
    emit(ir, op, attributes={"count": ir.IntegerAttr.get(ir.IntegerType.get_signless(32), count)})


def warpgroup_reg_alloc(ir: Any, count: int) -> None:
    """Builds `kopt.reg.alloc`, which raises the warpgroup's registers per thread to `count`.

    `ir` is the `ir` module of your MLIR bindings. Raises `ValueError` unless `count` is a multiple
    of 8 from 24 to 256.
    """
    _change_registers(ir, "kopt.reg.alloc", count)


def warpgroup_reg_dealloc(ir: Any, count: int) -> None:
    """Builds `kopt.reg.dealloc`, which lowers the warpgroup's registers per thread to `count`.

    The arguments and errors are those of `warpgroup_reg_alloc`.
    """
    _change_registers(ir, "kopt.reg.dealloc", count)
