"""Building a whole kernel through a frontend's own MLIR bindings.

kopt verifies these ops when it compiles the module, and reports an error at the Python line that
built the op.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal

from kopt._builders import SmemAllocator
from kopt._host import caller_location, checked_integer, create, emit, memref_type, quoted

_AUTO, _NO_COUNT = 0, -1


def _optional(operand: Any) -> list[Any]:
    """An optional operand, as a list."""
    return [] if operand is None else [operand]


@dataclass(frozen=True)
class Tile:
    """A member of a ring's stage, in shared or in tensor memory, or the box of a tensor map."""

    element: Any
    shape: Sequence[int]
    swizzle: int | None = None
    in_tmem: bool = False

    @property
    def memref(self) -> str:
        return memref_type(self.shape, str(self.element), ", 6" if self.in_tmem else ", 3")

    @property
    def tensor_map(self) -> str:
        """The type of a kernel argument that moves such boxes."""
        box = "".join(f"{size}x" for size in self.shape)
        swizzle = f", swizzle = {self.swizzle}" if self.swizzle else ""
        return f"!kopt.tensor_map<{box}{self.element}{swizzle}>"


@dataclass(frozen=True)
class Role:
    """Give `warpgroups` or `warps`."""

    name: str
    warpgroups: int = 0
    warps: int = 0
    registers: int | Literal["auto"] | None = None


class Ring:
    """Each method is the op `kopt.ring.*` of its name. A stage is a list of tiles."""

    def __init__(self, ir: Any, value: Any, tiles: Sequence[Tile]) -> None:
        self._ir, self._value, self._types = ir, value, [tile.memref for tile in tiles]

    def _step(self, name: str, results: Sequence[str] = ()) -> list[Any]:
        return list(create(self._ir, f"kopt.ring.{name}", results, [self._value]).results)

    def acquire(self) -> list[Any]:
        return self._step("acquire", self._types)

    def commit(self) -> None:
        self._step("commit")

    def wait(self) -> list[Any]:
        return self._step("wait", self._types)

    def release(self) -> None:
        self._step("release")

    def begin_turn(self) -> None:
        self._step("begin_turn")

    def end_turn(self) -> None:
        self._step("end_turn")

    def dealloc(self) -> None:
        self._step("dealloc")


class Builder(SmemAllocator):
    """Builds kopt's ops at the insertion point. An index or a coordinate may be a Python int."""

    def _attributes(self, **given: bool | int | str | None) -> dict[str, Any]:
        ir = self._ir
        return {
            key: ir.UnitAttr.get()
            if value is True
            else ir.StringAttr.get(value)
            if isinstance(value, str)
            else ir.IntegerAttr.get(ir.IntegerType.get_signless(64), checked_integer(value, key, 0))
            for key, value in given.items()
            if value is not None and value is not False
        }

    def _numbers(self, values: Sequence[Any], kind: str = "index") -> list[Any]:
        def constant(number: int) -> Any:
            value = self._ir.IntegerAttr.get(self._ir.Type.parse(kind), number)
            return emit(self._ir, "arith.constant", kind, attributes={"value": value})

        return [constant(value) if isinstance(value, int) else value for value in values]

    def kernel(
        self,
        name: str,
        arguments: Sequence[Any],
        *,
        block: Sequence[int] | None = None,
        cluster: Sequence[int] | None = None,
        constants: Sequence[int] = (),
    ) -> tuple[Any, Any, list[Any]]:
        """A module with one empty kernel, the insertion point of its body, and its arguments.

        Each argument is a type, or its text. A kernel with roles needs no `block`.
        `constants` has the positions of the arrays that are marked `kopt.constant`.
        """
        location = caller_location(self._ir)
        location.context.allow_unregistered_dialects = True
        extents = ", ".join(
            f"{key} = array<i32: {', '.join(map(str, (*extent, 1, 1)[:3]))}>"
            for key, extent in {"known_block_size": block, "nvvm.cluster_dim": cluster}.items()
            if extent
        )
        if not set(constants) <= set(range(len(arguments))):
            raise ValueError(f"constants must be positions of arguments, got {list(constants)}")
        signature = ", ".join(
            f"%{index}: {kind}" + " {kopt.constant}" * (index in constants)
            for index, kind in enumerate(arguments)
        )
        # The custom syntax of these two ops is more stable across MLIR versions than their generic
        # form.
        module = self._ir.Module.parse(
            f"gpu.module @kernels {{ gpu.func @{quoted(name)}({signature}) kernel "
            f"attributes {{{extents}}} {{ gpu.return {location} }} {location} }}"
        )
        body = module.body.operations[0].regions[0].blocks[0].operations[0].regions[0].blocks[0]
        return module, self._ir.InsertionPoint.at_block_begin(body), list(body.arguments)

    def index(self, kind: str, dimension: int = 0) -> Any:
        """An i32: "thread", "block", "blocks", "cluster", "clusters" or "rank"."""
        return emit(
            self._ir, "kopt.index", "i32", [], self._attributes(kind=kind, dimension=dimension)
        )

    def grid_release(self) -> None:
        emit(self._ir, "kopt.grid.release")

    def grid_wait(self) -> None:
        emit(self._ir, "kopt.grid.wait")

    def require(self, condition: Any, message: str) -> None:
        """States that the i1 holds in every real launch."""
        emit(self._ir, "kopt.require", None, [condition], self._attributes(message=message))

    def print(self, label: str, *values: Any) -> None:
        """Shows the values under `kopt run`. It runs no instruction on the GPU."""
        emit(self._ir, "kopt.print", None, list(values), self._attributes(label=label))

    def roles(self, *roles: Role) -> list[tuple[Any, Any]]:
        """For each role, its insertion point, and the index of the warpgroup or warp within it."""
        ir = self._ir
        counts = [
            _NO_COUNT
            if role.registers is None
            else _AUTO
            if role.registers == "auto"
            else checked_integer(role.registers, "a register count", 1)
            for role in roles
        ]
        attributes = {
            "warpgroups": ir.DenseI32ArrayAttr.get([role.warpgroups for role in roles]),
            "registers": ir.DenseI32ArrayAttr.get(counts),
            "names": ir.ArrayAttr.get([ir.StringAttr.get(role.name) for role in roles]),
        }
        if any(role.warps for role in roles):
            attributes["warps"] = ir.DenseI32ArrayAttr.get([role.warps for role in roles])
        op = create(ir, "kopt.warp_specialize", attributes=attributes, regions=len(roles))
        blocks = [region.blocks.append(ir.IndexType.get()) for region in op.regions]
        return [(ir.InsertionPoint(block), block.arguments[0]) for block in blocks]

    def ring(
        self,
        stages: int,
        tiles: Mapping[str, Tile],
        *,
        name: str | None = None,
        per_warpgroup: bool = False,
        pair: bool = False,
    ) -> Ring:
        members = ", ".join(
            f"{quoted(member)}: {tile.memref}"
            + (f" swizzle {tile.swizzle}" if tile.swizzle else "")
            for member, tile in tiles.items()
        )
        kind = f"!kopt.ring<{checked_integer(stages, 'the number of stages', 1)} x ({members})>"
        attributes = self._attributes(name=name, per_warpgroup=per_warpgroup, pair=pair)
        return Ring(
            self._ir, emit(self._ir, "kopt.ring.alloc", kind, [], attributes), list(tiles.values())
        )

    def tma_load(
        self,
        tensor_map: Any,
        coordinates: Sequence[Any],
        tile: Any,
        multicast: str | None = None,
        *,
        row: Any = None,
        cache: str | None = None,
    ) -> None:
        """With `row`, the box fills the tile's rows from that one on."""
        operands = [tensor_map, *self._numbers([*coordinates, *_optional(row)], "i32"), tile]
        attributes = self._attributes(multicast=multicast, cache=cache, has_row=row is not None)
        emit(self._ir, "kopt.tma.load", None, operands, attributes)

    def tma_store(
        self,
        tile: Any,
        tensor_map: Any,
        coordinates: Sequence[Any],
        *,
        row: Any = None,
        reduce: str | None = None,
        cache: str | None = None,
    ) -> None:
        operands = [tile, tensor_map, *self._numbers([*coordinates, *_optional(row)], "i32")]
        attributes = self._attributes(reduce=reduce, cache=cache, has_row=row is not None)
        emit(self._ir, "kopt.tma.store", None, operands, attributes)

    def tma_prefetch(self, tensor_map: Any) -> None:
        emit(self._ir, "kopt.tma.prefetch", None, [tensor_map])

    def cluster_reduce(
        self, kind: str, value: Any, along: str = "cluster", result: Any = None
    ) -> Any:
        """`kind` is "add", "min" or "max". With `result`, each block gets a share of that type."""
        attributes = self._attributes(kind=kind, along=along)
        return emit(
            self._ir,
            "kopt.cluster.reduce",
            value.type if result is None else result,
            [value],
            attributes,
        )

    def address(self, view: Any, indices: Sequence[Any]) -> Any:
        return emit(self._ir, "kopt.smem.address", "!llvm.ptr<3>", [view, *self._numbers(indices)])

    def load(self, result: Any, view: Any, indices: Sequence[Any]) -> Any:
        return emit(self._ir, "kopt.smem.load", result, [view, *self._numbers(indices)])

    def store(self, value: Any, view: Any, indices: Sequence[Any]) -> None:
        emit(self._ir, "kopt.smem.store", None, [value, view, *self._numbers(indices)])

    def descriptor(self, view: Any, indices: Sequence[Any]) -> Any:
        return emit(self._ir, "kopt.smem.descriptor", "i64", [view, *self._numbers(indices)])

    def wgmma(
        self,
        element: Any,
        a: Any,
        b: Any,
        accumulator: Any,
        *,
        depth: int,
        accumulate: Any = None,
        transpose_a: bool = False,
        transpose_b: bool = False,
    ) -> Any:
        attributes = self._attributes(depth=depth, transpose_a=transpose_a, transpose_b=transpose_b)
        attributes["element"] = self._ir.TypeAttr.get(self._ir.Type.parse(str(element)))
        operands = [
            a,
            b,
            accumulator,
            *self._numbers(_optional(accumulate), "i1"),
        ]
        return emit(self._ir, "kopt.wgmma", accumulator.type, operands, attributes)

    def wgmma_fence(self, *registers: Any) -> list[Any]:
        types = [value.type for value in registers]
        return list(create(self._ir, "kopt.wgmma.fence", types, registers).results)

    def wgmma_commit(self) -> None:
        emit(self._ir, "kopt.wgmma.commit")

    def wgmma_wait(self, pending: int, *registers: Any) -> list[Any]:
        types, attributes = [value.type for value in registers], self._attributes(pending=pending)
        return list(create(self._ir, "kopt.wgmma.wait", types, registers, attributes).results)

    def wgmma_store(
        self,
        accumulator: Any,
        block: Sequence[Any],
        view: Any,
        indices: Sequence[Any],
        *,
        transpose: bool = False,
    ) -> None:
        operands = [accumulator, *self._numbers(block), view, *self._numbers(indices)]
        emit(self._ir, "kopt.wgmma.store", None, operands, self._attributes(transpose=transpose))

    def wgmma_store_global(
        self,
        accumulator: Any,
        array: Any,
        coordinates: Sequence[Any],
        *,
        rows: Any = None,
        columns: Any = None,
        transpose: bool = False,
    ) -> None:
        numbers = [list(coordinates), _optional(rows), _optional(columns)]
        attributes = self._attributes(transpose=transpose)
        attributes["operandSegmentSizes"] = self._ir.DenseI32ArrayAttr.get(
            [1, 1, *map(len, numbers)]
        )
        operands = [accumulator, array, *self._numbers(list(chain(*numbers)), "i32")]
        emit(self._ir, "kopt.wgmma.store_global", None, operands, attributes)

    def wgmma_coordinates(self, shape: Sequence[int]) -> list[Any]:
        """The rows, and the columns, of an accumulator of that shape."""
        kind = f"vector<{''.join(f'{size}x' for size in shape)}i32>"
        return list(create(self._ir, "kopt.wgmma.coordinates", [kind, kind]).results)

    def tmem_alloc(
        self,
        element: Any,
        shape: Sequence[int],
        *,
        name: str | None = None,
        alignment: int | None = None,
        pair: bool = False,
    ) -> Any:
        attributes = self._attributes(name=name, alignment=alignment, pair=pair)
        kind = Tile(element, shape, in_tmem=True).memref
        return emit(self._ir, "kopt.tmem.alloc", kind, [], attributes)

    def tmem_size(self) -> Any:
        return emit(self._ir, "kopt.tmem.size", "index")

    def tmem_view(self, element: Any, shape: Sequence[int], view: Any, index: Any) -> Any:
        kind = Tile(element, shape, in_tmem=True).memref
        return emit(self._ir, "kopt.tmem.view", kind, [view, *self._numbers([index])])

    def tmem_address(self, view: Any, indices: Sequence[Any]) -> Any:
        return emit(self._ir, "kopt.tmem.address", "!llvm.ptr<6>", [view, *self._numbers(indices)])

    def tmem_load(self, result: Any, view: Any, index: Any) -> Any:
        return emit(self._ir, "kopt.tmem.load", result, [view, *self._numbers([index])])

    def tmem_store(self, value: Any, view: Any, index: Any) -> None:
        emit(self._ir, "kopt.tmem.store", None, [value, view, *self._numbers([index])])

    def tmem_mma(
        self,
        a: Any,
        b: Any,
        sums: Any,
        *,
        accumulate: Any = None,
        transpose_a: bool = False,
        transpose_b: bool = False,
        by_thread: bool = False,
    ) -> None:
        attributes = self._attributes(
            transpose_a=transpose_a, transpose_b=transpose_b, by_thread=by_thread
        )
        operands = [a, b, sums, *self._numbers(_optional(accumulate), "i1")]
        emit(self._ir, "kopt.tmem.mma", None, operands, attributes)

    def tmem_wait(self) -> None:
        emit(self._ir, "kopt.tmem.wait")
