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
    """A member of a struct or union, with a shape or an alignment of its own."""

    element: Any
    shape: int | Sequence[int] = ()
    alignment: int | None = None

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
    """Members in C's layout. Each is a numeric type, an Array, a Struct or a Union."""

    _keyword = "struct"

    def __init__(self, members: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        given = {**(members or {}), **more}
        self.members = {
            name: member if isinstance(member, Array) else Array(member)
            for name, member in given.items()
        }
        fields = (f"{quoted(name)}: {member}" for name, member in self.members.items())
        self._text = f"!kopt.{self._keyword}<{', '.join(fields)}>"
        layout = _lay_out(f"memref<{self}, 3>", {})
        self.size: int = layout["size"]
        self.alignment: int = layout["alignment"]
        self.offsets: dict[str, int] = {
            member["name"]: member["offset"] for member in layout["members"]
        }

    def __str__(self) -> str:
        return self._text


class Union(Struct):
    """Members that all start at offset 0."""

    _keyword = "union"


class StructView:
    """An allocated struct or union. A member, by attribute or by key, is a memref of it.

    A nested struct gives another view, and an array of structs a list of them.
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
    """Allocates shared memory in the kernel that is being built."""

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
        """That many raw bytes, as a memref of i8; or a struct or union, as a StructView."""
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
        """Row-major unless `strides` is given. Nested shapes and strides are flattened."""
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
        emit(
            self._ir,
            "kopt.smem.dealloc",
            operands=[buffer._buffer if isinstance(buffer, StructView) else buffer],
        )

    def size(self) -> Any:
        """The kernel's dynamic shared bytes, as an index value."""
        return emit(self._ir, "kopt.smem.size", "index")


def _change_registers(ir: Any, op: str, count: int) -> None:
    if checked_integer(count, "a register count", 0) not in _REGISTER_COUNTS:
        raise ValueError(f"a register count must be a multiple of 8 in [24, 256], got {count}")
    emit(ir, op, attributes={"count": ir.IntegerAttr.get(ir.IntegerType.get_signless(32), count)})


def warpgroup_reg_alloc(ir: Any, count: int) -> None:
    """Raises the warpgroup's registers per thread to `count`."""
    _change_registers(ir, "kopt.reg.alloc", count)


def warpgroup_reg_dealloc(ir: Any, count: int) -> None:
    """Lowers the warpgroup's registers per thread to `count`."""
    _change_registers(ir, "kopt.reg.dealloc", count)
